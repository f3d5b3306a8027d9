import { z } from 'zod';
import { fleetTuningApiVersion, fleetTuningKind, fleetTuningSpecSchema } from '../../api/fleet-tuning.js';
import { ignoreAnnotation } from '../../api/names.js';
import { isError } from '../../api/problem.js';
import { objectNameFor } from '../../api/syntax.js';
import { checkFleetSpec } from '../../rollout/plan.js';
import { nearest } from '../../text/nearest.js';
import { plainValueOf } from '../../text/yaml/documents.js';
import { lineAt, textAt } from '../../text/yaml/paths.js';
import { isNull, type Node } from '../../text/yaml/tree.js';
import { fleetLayer } from '../../tuned/layers/stack.js';
import { bareKey } from '../../tuned/layers/sysctls.js';
import { type FiledObject, inputAt, type UnfiledInput } from './model.js';
import { schemaFindings, unknownFieldFindings } from './object.js';

const badName = 'this cannot be a name; use lower-case letters, digits, "-" and "."';

const manifestSchema = z.object({
  apiVersion: z.literal(fleetTuningApiVersion),
  kind: z.literal(fleetTuningKind),
  metadata: z.looseObject({ name: z.string().refine((name) => objectNameFor('', name) === name, badName) }),
  spec: fleetTuningSpecSchema,
  status: z.unknown().optional(),
});

/** To pass over one whose kind is misspelt would hide its overrides, and show it as removed. */
export function isMeantAsFleetTuning(object: Node): boolean {
  return nearest(textAt(object, 'kind') ?? '', [fleetTuningKind]) !== undefined;
}

/** A FleetTuning, checked as its API server and the controller would. */
export function fleetTuningInput({ object, findings: read }: FiledObject): UnfiledInput {
  const name = textAt(object, 'metadata', 'name') ?? '';
  const lineInSpec = (...path: readonly (string | number)[]): number => lineAt(object, 'spec', ...path);
  // An API server drops a known field that is null, and keeps an unknown one.
  const parsed = manifestSchema.safeParse(plainValueOf(object, (field) => !isNull(field)));
  const spec = parsed.data?.spec;
  const input = inputAt('fleettuning', name, object.line, [
    ...read,
    ...unknownFieldFindings(manifestSchema, object, 'error'),
    ...schemaFindings(parsed.error, object, 'InvalidFleetTuning'),
    ...(spec ? checkFleetSpec(spec) : []).map(({ path, ...found }) => ({ ...found, line: lineInSpec(...path) })),
  ]);
  if (spec === undefined || input.findings.some(isError)) return input;
  const { sysctls, defaults } = spec;
  const nodePools = spec.nodePools?.length ? spec.nodePools : undefined;
  const keyLines = new Map(
    (['defaults', 'sysctls'] as const).flatMap((field) =>
      Object.keys(spec[field] ?? {}).map((key) => [bareKey(key), lineInSpec(field, key)]),
    ),
  );
  // The controller refuses a spec that has errors, so no annotation may hide those.
  const ignore = textAt(object, 'metadata', 'annotations', ignoreAnnotation);
  return {
    ...input,
    ignore,
    fleetSpec: spec,
    layer: { name: fleetLayer(name), sysctls, defaults, nodePools, keyLines },
  };
}

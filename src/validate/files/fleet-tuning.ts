import { z } from 'zod';
import { fleetTuningApiVersion, specSchema } from '../../api/fleet-tuning.js';
import { type Finding, isError } from '../../api/problem.js';
import { checkFleetSpec } from '../../rollout/spec.js';
import { nodeAt, textAt } from '../../source/objects.js';
import { excerpt, quote } from '../../text/findings.js';
import { nearest } from '../../text/nearest.js';
import { isNull, type Node } from '../../text/yaml/tree.js';
import { fleetLayer } from '../../tuned/layers/stack.js';
import { bareKey } from '../../tuned/layers/sysctls.js';
import { finding } from '../model.js';
import type { FiledObject } from './bare-tuneds.js';
import { type Draft, draftAt } from './model.js';

const manifestSchema = z.object({
  apiVersion: z.literal(fleetTuningApiVersion),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string() }),
  spec: specSchema,
  status: z.unknown().optional(),
});

/** A FleetTuning, checked as its API server and the controller would. */
export function draftOfFleetTuning({ object, findings: read }: FiledObject): Draft {
  const name = textAt(object, 'metadata', 'name') ?? '';
  const lineOf = (path: readonly PropertyKey[]): number =>
    nodeAt(object, ...path.map(String))?.line ?? lineOf(path.slice(0, -1));
  const parsed = manifestSchema.safeParse(storedValueOf(object));
  const spec = parsed.data?.spec;
  const findings = [
    ...read,
    ...unknownFieldsIn(object, manifestSchema, []),
    ...(parsed.error?.issues ?? []).map((issue) =>
      finding('InvalidFleetTuning', lineOf(issue.path), `${excerpt(issue.path.join('.'), 300)}: ${fixFor(issue)}`),
    ),
    ...(spec === undefined ? [] : checkFleetSpec(spec)).map(({ path, ...found }) => ({
      ...found,
      line: lineOf(['spec', ...path]),
    })),
  ];
  const draft = draftAt('fleettuning', name, object.line, findings);
  if (spec === undefined || findings.some(isError)) return draft;
  const { sysctls, nodePools } = spec;
  const keyLines = new Map(Object.keys(sysctls).map((key) => [bareKey(key), lineOf(['spec', 'sysctls', key])]));
  return {
    ...draft,
    layer: { name: fleetLayer(name), sysctls, nodePools: nodePools?.length ? nodePools : undefined, keyLines },
  };
}

function fixFor(issue: z.core.$ZodIssue): string {
  if (issue.code === 'invalid_value') return `write ${issue.values.map((one) => `"${String(one)}"`).join(' or ')}`;
  if (issue.code !== 'invalid_type') return 'it has the wrong type; correct it';
  const wanted: Readonly<Record<string, string>> = {
    string: 'a string (quote a number)',
    array: 'a list',
    number: 'a number',
    boolean: 'true or false',
  };
  return `it must be ${wanted[issue.expected] ?? 'a mapping'}`;
}

/** An API server drops a field that is null. */
function storedValueOf(node: Node): unknown {
  if (node.type === 'list') return node.items.map(storedValueOf);
  if (node.type === 'scalar') return typeof node.value === 'bigint' ? Number(node.value) : node.value;
  const fields = [...node.fields].filter(([, child]) => !isNull(child));
  return Object.fromEntries(fields.map(([name, child]) => [name, storedValueOf(child)]));
}

/** A server would drop these, and a misspelt selector then selects every cluster. */
function unknownFieldsIn(node: Node, schema: unknown, path: readonly string[]): Finding[] {
  if (schema instanceof z.ZodArray)
    return node.type === 'list' ? node.items.flatMap((item) => unknownFieldsIn(item, schema.element, path)) : [];
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodPrefault)
    return unknownFieldsIn(node, schema.unwrap(), path);
  if (!(schema instanceof z.ZodObject) || schema.def.catchall !== undefined || node.type !== 'mapping') return [];
  const known = new Map<string, unknown>(Object.entries(schema.shape));
  return [...node.fields].flatMap(([name, child]) => {
    if (known.has(name)) return unknownFieldsIn(child, known.get(name), [...path, name]);
    const meant = nearest(name, [...known.keys()]);
    const fix = meant === undefined ? 'correct its indentation, or remove it' : `did you mean "${meant}"?`;
    const place = path.length === 0 ? 'at the top of a FleetTuning' : `in "${path.join('.')}"`;
    return finding('UnknownField', child.line, `${quote(name)} is not a field ${place}; ${fix}`);
  });
}

import { z } from 'zod';
import { fleetTuningApiVersion, fleetTuningSpecSchema } from '../../api/fleet-tuning.js';
import { isError } from '../../api/problem.js';
import { type UnknownField, unknownFields } from '../../api/stored.js';
import { checkFleetSpec } from '../../rollout/plan.js';
import { excerpt, quote } from '../../text/findings.js';
import { nearest } from '../../text/nearest.js';
import { textAt } from '../../text/yaml/paths.js';
import { isNull, type Node } from '../../text/yaml/tree.js';
import { fleetLayer } from '../../tuned/layers/stack.js';
import { bareKey } from '../../tuned/layers/sysctls.js';
import { finding } from '../model.js';
import type { FiledObject } from './bare-tuneds.js';
import { inputAt, type UnfiledInput } from './model.js';

const manifestSchema = z.object({
  apiVersion: z.literal(fleetTuningApiVersion),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string() }),
  spec: fleetTuningSpecSchema,
  status: z.unknown().optional(),
});

/** A FleetTuning, checked as its API server and the controller would. */
export function fleetTuningInput({ object, findings: read }: FiledObject): UnfiledInput {
  const name = textAt(object, 'metadata', 'name') ?? '';
  const lineOf = (path: readonly PropertyKey[]): number => path.reduce(childOrSelf, object).line;
  // An API server drops a known field that is null, and keeps an unknown one.
  const unknown = unknownFields(manifestSchema, valueOf(object));
  const parsed = manifestSchema.safeParse(valueOf(object, (field) => !isNull(field)));
  const spec = parsed.data?.spec;
  const findings = [
    ...read,
    ...unknown.map((field) => finding('UnknownField', lineOf(field.path), describeUnknown(field))),
    ...(parsed.error?.issues ?? []).map((issue) =>
      finding('InvalidFleetTuning', lineOf(issue.path), `${excerpt(issue.path.join('.'), 300)}: ${fixFor(issue)}`),
    ),
    ...(spec === undefined ? [] : checkFleetSpec(spec)).map(({ path, ...found }) => ({
      ...found,
      line: lineOf(['spec', ...path]),
    })),
  ];
  const draft = inputAt('fleettuning', name, object.line, findings);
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

function childOrSelf(node: Node, key: PropertyKey): Node {
  if (node.type === 'scalar') return node;
  return (node.type === 'list' ? node.items[Number(key)] : node.fields.get(String(key))) ?? node;
}

function valueOf(node: Node, keeps: (field: Node) => boolean = () => true): unknown {
  if (node.type === 'list') return node.items.map((item) => valueOf(item, keeps));
  if (node.type === 'scalar') return typeof node.value === 'bigint' ? Number(node.value) : node.value;
  const fields = [...node.fields].filter(([, field]) => keeps(field));
  return Object.fromEntries(fields.map(([name, field]) => [name, valueOf(field, keeps)]));
}

function describeUnknown({ path, known }: UnknownField): string {
  const name = path.at(-1) ?? '';
  const meant = nearest(name, known);
  const fix = meant === undefined ? 'correct its indentation, or remove it' : `did you mean "${meant}"?`;
  const place = path.length === 1 ? 'at the top of a FleetTuning' : `in "${path.slice(0, -1).join('.')}"`;
  return `${quote(name)} is not a field ${place}; ${fix}`;
}

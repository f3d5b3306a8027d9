import { hash } from 'node:crypto';
import { acceptAnnotation, deferredAnnotation } from './names.js';
import type { StringMap } from './tuned.js';

/** A Tuned, hosted or still in its source, as far as it decides what a node does. */
export interface Content {
  /** In the hosted cluster. */
  readonly name: string;
  /** Of its spec. */
  readonly digest: string;
  readonly annotations: StringMap;
}

const steeringAnnotations = [deferredAnnotation, acceptAnnotation];

/** Tells versions of one Tuned apart. Unlike a generation, it does not repeat after a delete and a create. */
export function stampOf({ digest, annotations }: Content): string {
  return shortHash([digest, ...steeringAnnotations.map((key) => annotations[key] ?? '')]);
}

/** Of all the Tuneds that a node sees, in any order. Agents and controllers of different releases must agree on it. */
export function contentHashOf(tuneds: readonly Content[]): string {
  return shortHash(tuneds.toSorted(byName).map((tuned) => [tuned.name, stampOf(tuned)]));
}

/** The Node Tuning Operator's list of what a command line depends on, without its leading version. */
export function depsOf(tuneds: readonly { readonly name: string; readonly generation: number }[]): string {
  return tuneds
    .toSorted(byName)
    .map(({ name, generation }) => `${name}:${generation}`)
    .join(',');
}

/** Not lodash's `sortBy`, which is a hundred modules, since even `--help` loads this one. */
function byName(a: { readonly name: string }, b: { readonly name: string }): number {
  return Number(a.name > b.name) - Number(a.name < b.name);
}

function shortHash(value: unknown): string {
  return shortDigest(JSON.stringify(value), 16);
}

/** The first `length` hex digits of a text's SHA-256. Names and stored formats hold these, so it must never change. */
export function shortDigest(text: string, length: number): string {
  return hash('sha256', text).slice(0, length);
}

/** Values that Go's encoder leaves out, so that having them and lacking them mean the same. */
const zeroValues: ReadonlyMap<string, unknown> = new Map<string, unknown>([
  ['debug', false],
  ['verbosity', 0],
]);

/** Deeper than any manifest may nest. It keeps a hosted object, which anyone may have written, from exhausting the stack. */
const maxDepth = 128;

/**
 * A Tuned's spec with sorted keys, and without nulls, empty collections and zero values. Two specs
 * mean the same exactly when these are equal, whoever encoded them: the Node Tuning Operator adds
 * `operand: {tunedConfig: {}}` and drops `match: []`.
 */
export function meaningOf(spec: unknown, depth = 0): unknown {
  if (typeof spec !== 'object' || spec === null) return spec;
  if (depth > maxDepth) return '(nested too deeply)';
  if (Array.isArray(spec)) return spec.map((item) => meaningOf(item, depth + 1));
  // A plain loop, since this runs on the event loop for every version of every Tuned.
  const meaning: Record<string, unknown> = {};
  for (const key of Object.keys(spec).toSorted()) {
    const value = meaningOf(Reflect.get(spec, key), depth + 1);
    if (isBlank(value) || isZero(key, value, depth)) continue;
    if (key === '__proto__') Object.defineProperty(meaning, key, { value, enumerable: true });
    else meaning[key] = value;
  }
  return meaning;
}

/** What caches hold in place of a spec. */
export function digestOf(spec: unknown): string {
  return hash('sha256', JSON.stringify(meaningOf(spec ?? {})), 'base64');
}

/** Below the top, an empty `managementState` is a label, and means something. */
function isZero(key: string, value: unknown, depth: number): boolean {
  return key === 'managementState' ? depth === 0 && value === '' : zeroValues.get(key) === value;
}

function isBlank(value: unknown): boolean {
  return value === undefined || value === null || (typeof value === 'object' && Object.keys(value).length === 0);
}

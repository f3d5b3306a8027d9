import { createHash } from 'node:crypto';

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
  return createHash('sha256')
    .update(JSON.stringify(meaningOf(spec ?? {})))
    .digest('base64');
}

/** Below the top, an empty `managementState` is a label, and means something. */
function isZero(key: string, value: unknown, depth: number): boolean {
  return key === 'managementState' ? depth === 0 && value === '' : zeroValues.get(key) === value;
}

function isBlank(value: unknown): boolean {
  return value === undefined || value === null || (typeof value === 'object' && Object.keys(value).length === 0);
}

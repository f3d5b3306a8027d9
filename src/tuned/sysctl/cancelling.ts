import type { Finding } from '../../api/problem.js';
import { hasOtherNames, otherKeyOf, poolSizeKbOf, settingNameOf } from './aliases.js';
import { sysctlFinding } from './findings.js';
import { parseSysctlValue, singleInteger } from './parse-value.js';

/** Writing one of a pair sets the other to 0. */
const zeroing: ReadonlyMap<string, string> = new Map(
  [
    ['vm.dirty_bytes', 'vm.dirty_ratio'],
    ['vm.dirty_background_bytes', 'vm.dirty_background_ratio'],
    ['vm.overcommit_kbytes', 'vm.overcommit_ratio'],
  ].flatMap(([one = '', other = '']): [string, string][] => [
    [one, other],
    [other, one],
  ]),
);

/** The key that the kernel sets to 0 when this one is written. */
export function zeroedBy(key: string): string | undefined {
  return zeroing.get(key);
}

/** The other sysctl that decides the same thing: one that zeroes it, or its other name. */
export function rivalOf(key: string): string | undefined {
  return zeroedBy(key) ?? otherKeyOf(key);
}

/** Equal for the keys and files that decide the same thing. It is absent for one that has no rival. */
export function contestOf(keyOrPath: string, hugePageKb?: number): string | undefined {
  const name = settingNameOf(keyOrPath, hugePageKb);
  const zeroed = zeroedBy(name);
  if (zeroed !== undefined) return zeroed < name ? zeroed : name;
  return hasOtherNames(name) ? name : undefined;
}

/** Whether another key or file decides the same thing, on some node. */
export function mayHaveRival(keyOrPath: string): boolean {
  return contestOf(keyOrPath, poolSizeKbOf(keyOrPath)) !== undefined;
}

/** Whether a key and its rival cannot both have these values. One that is not known is absent. */
export function cancels(key: string, own: string | undefined, rivals: string | undefined): boolean {
  const [one, other] = [parseSysctlValue(own ?? ''), parseSysctlValue(rivals ?? '')];
  const [a, b] = [singleInteger(one), singleInteger(other)];
  // A 0 only spells out what the other key does anyway, as in TuneD's own `postgresql` profile.
  if (zeroedBy(key) !== undefined) return a !== 0n && b !== 0n;
  if (a === undefined || b === undefined || a === b) return false;
  const [lower, higher] = a < b ? [one, other] : [other, one];
  return lower.operator !== '>' && higher.operator !== '<';
}

/** What is taken for granted in calling these one setting. Empty if nothing is. */
export function assumedOf(names: readonly string[]): string {
  const sizeKb = names.map(poolSizeKbOf).find((one) => one !== undefined);
  return sizeKb === undefined ? '' : ` where the default size of a huge page is ${sizeKb} kB`;
}

/**
 * Keys that cancel each other in one resolved profile, given in the order written. Each finding is on the later key,
 * which is the one that holds.
 */
export function checkSysctlsTogether(
  settings: readonly { key: string; value: string }[],
  hugePageKb?: number,
): { key: string; cancelled: string; finding: Finding }[] {
  const seen = new Set<string>();
  const latest = new Map<string, { key: string; value: string }>();
  return settings.toReversed().flatMap((earlier) => {
    const contest = contestOf(earlier.key, hugePageKb);
    if (contest === undefined || seen.has(earlier.key)) return [];
    seen.add(earlier.key);
    const later = latest.get(contest);
    if (later === undefined) latest.set(contest, earlier);
    if (later === undefined || !cancels(contest, earlier.value, later.value)) return [];
    const cause = zeroedBy(contest)
      ? 'writing one zeroes the other'
      : `they are two names for one setting${assumedOf([earlier.key, later.key])}`;
    const message = `"${later.key}" cancels "${earlier.key}": ${cause}; keep one of them`;
    return [{ key: later.key, cancelled: earlier.key, finding: sysctlFinding('CancellingSysctls', message) }];
  });
}

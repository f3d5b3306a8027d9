import type { Finding } from '../../api/problem.js';
import { sysctlFinding } from './findings.js';
import { parseSysctlValue, singleInteger } from './parse-value.js';

/** Writing one of a pair sets the other to 0. */
const zeroingPairs: readonly (readonly string[])[] = [
  ['vm.dirty_bytes', 'vm.dirty_ratio'],
  ['vm.dirty_background_bytes', 'vm.dirty_background_ratio'],
  ['vm.overcommit_kbytes', 'vm.overcommit_ratio'],
];

const aliasPairs: readonly (readonly string[])[] = [
  ['net.ipv4.ip_forward', 'net.ipv4.conf.all.forwarding'],
  ['net.nf_conntrack_max', 'net.netfilter.nf_conntrack_max'],
];

const rivalPairs = [...zeroingPairs, ...aliasPairs];

/** The key that the kernel sets to 0 when this one is written. */
export function zeroedBy(key: string): string | undefined {
  return zeroingPairs.find((pair) => pair.includes(key))?.find((other) => other !== key);
}

/** The other key that decides the same thing: one that zeroes it, or its other name. */
export function rivalOf(key: string): string | undefined {
  return rivalPairs.find((pair) => pair.includes(key))?.find((other) => other !== key);
}

/** Whether a key and its rival cannot both have these values. One that is not known is absent. */
export function cancels(key: string, own: string | undefined, rivals: string | undefined): boolean {
  const [a, b] = [own, rivals].map((value) => singleInteger(parseSysctlValue(value ?? '')));
  // A 0 only spells out what the other key does anyway, as in TuneD's own `postgresql` profile.
  return zeroedBy(key) === undefined ? a !== undefined && b !== undefined && a !== b : a !== 0n && b !== 0n;
}

/**
 * Keys that cancel each other in one resolved profile, given in the order written. Each finding is on the later key,
 * which is the one that holds.
 */
export function checkSysctlsTogether(
  settings: readonly { key: string; value: string }[],
): { key: string; cancelled: string; finding: Finding }[] {
  return rivalPairs.flatMap((pair) => {
    const [earlier, later] = pair
      .map((key) => settings.findLastIndex((setting) => setting.key === key))
      .toSorted((a, b) => a - b)
      .map((index) => settings[index]);
    if (earlier === undefined || later === undefined || !cancels(earlier.key, earlier.value, later.value)) return [];
    const cause = zeroingPairs.includes(pair) ? 'writing one zeroes the other' : 'they are two names for one setting';
    const message = `"${later.key}" cancels "${earlier.key}": ${cause}; keep one of them, and name an inherited one in "drop="`;
    return [{ key: later.key, cancelled: earlier.key, finding: sysctlFinding('CancellingSysctls', message) }];
  });
}

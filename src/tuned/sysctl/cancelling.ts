import type { Finding } from '../../api/problem.js';
import { finding } from './findings.js';
import { readSetting, singleInteger } from './setting.js';

interface Rivals {
  readonly keys: readonly [string, string];
  readonly cause: string;
  readonly agree: (a: bigint | undefined, b: bigint | undefined) => boolean;
}

const zeroes = 'writing one zeroes the other';

/** A 0 only spells out what the other key does anyway, as in TuneD's own `postgresql` profile. */
function zeroing(...keys: [string, string]): Rivals {
  return { keys, cause: zeroes, agree: (a, b) => a === 0n || b === 0n };
}

function aliases(...keys: [string, string]): Rivals {
  return {
    keys,
    cause: 'they are two names for one setting',
    agree: (a, b) => a === undefined || b === undefined || a === b,
  };
}

const rivals: readonly Rivals[] = [
  zeroing('vm.dirty_bytes', 'vm.dirty_ratio'),
  zeroing('vm.dirty_background_bytes', 'vm.dirty_background_ratio'),
  zeroing('vm.overcommit_kbytes', 'vm.overcommit_ratio'),
  aliases('net.ipv4.ip_forward', 'net.ipv4.conf.all.forwarding'),
  aliases('net.nf_conntrack_max', 'net.netfilter.nf_conntrack_max'),
];

/** The key that the kernel sets to 0 when this one is written. */
export function zeroedBy(key: string): string | undefined {
  return rivals.find(({ cause, keys }) => cause === zeroes && keys.includes(key))?.keys.find((other) => other !== key);
}

/**
 * Keys that cancel each other in one resolved profile, given in the order written. Each finding is on the later key,
 * which is the one that holds.
 */
export function checkSysctlsTogether(
  settings: readonly { key: string; value: string }[],
): { key: string; cancelled: string; finding: Finding }[] {
  return rivals.flatMap(({ keys, cause, agree }) => {
    const [earlier, later] = keys
      .map((key) => settings.findLastIndex((setting) => setting.key === key))
      .toSorted((a, b) => a - b)
      .map((index) => settings[index]);
    if (earlier === undefined || later === undefined) return [];
    if (agree(singleInteger(readSetting(earlier.value)), singleInteger(readSetting(later.value)))) return [];
    const message = `"${later.key}" cancels "${earlier.key}": ${cause}; keep one of them, and name an inherited one in "drop="`;
    return [{ key: later.key, cancelled: earlier.key, finding: finding('CancellingSysctls', message) }];
  });
}

import { type BootLine, lineFor } from '../host/sysctl-files.js';
import { quote } from '../text/findings.js';
import { sysctlAt } from '../tuned/sysctl/conf.js';
import type { Remark } from '../tuning/model.js';
import { compare, meansTheSame, tidy } from './kernel/values.js';
import { warning } from './remarks.js';
import type { State } from './state.js';

/** How long a repair stays in the Profile, for someone to see. */
const driftMemoryMs = 3_600_000;

const usualWriters: readonly [keys: RegExp, writer: string][] = [
  [/nf_conntrack_|^net\.ipv4\.vs\.|\.route_localnet$/, 'kube-proxy'],
  [/^vm\.(?:overcommit_memory|panic_on_oom)$|^kernel\.(?:panic|panic_on_oops|keys\.root_max\w+)$/, 'the kubelet'],
  [/^net\.bridge\.|\.(?:ip_forward|forwarding|rp_filter)$/, 'the network plugin'],
];

/** A warning for each key that someone else has changed lately, or that the node's own files set to something else. */
export function otherWriters(files: State['files'], bootLines: readonly BootLine[], now: Date): Remark[] {
  const theirs = bootLines.filter(({ isOurs }) => !isOurs);
  return Object.entries(files).flatMap(([path, { key, held: wanted, drift }]) => {
    if (wanted === undefined) return [];
    const sysctl = sysctlAt(path) ?? '';
    const line = lineFor(sysctl, theirs);
    const place = line && `${line.file}, line ${line.line}`;
    const conflict = (found: string, writer: string): Remark =>
      warning(
        key,
        `wanted ${quote(wanted)}, found ${quote(tidy(found))}, ${writer}; the tuning wins, so make the two agree`,
      );

    if (drift !== undefined && now.getTime() - Date.parse(drift.at) < driftMemoryMs) {
      const last = lineFor(sysctl, bootLines);
      if (last?.isOurs && meansTheSame(last.value, drift.found)) return [];
      const fromFile = line !== undefined && meansTheSame(line.value, drift.found);
      const writer = fromFile ? place : usualWriters.find(([keys]) => keys.test(sysctl))?.[1];
      return conflict(drift.found, `probably written by ${writer ?? 'a person or a program on the node'}`);
    }
    // Overriding the distribution's defaults is what a profile is for.
    const isLocal = line !== undefined && /^\/(?:etc|run)\//.test(line.file);
    return isLocal && compare(wanted, line.value).state === 'differs' ? conflict(line.value, `in ${place}`) : [];
  });
}

import sortBy from 'lodash/sortBy.js';
import { isError } from '../../api/problem.js';
import { zeroedBy } from '../../tuned/sysctl/cancelling.js';
import { checkSysctl } from '../../tuned/sysctl/check.js';
import { findSysctl, splitInterfaceKey } from '../../tuned/sysctl/lookup.js';
import { parseSysctlValue, singleInteger } from '../../tuned/sysctl/parse-value.js';
import { hasWildcard } from '../../tuned/wildcard.js';

export interface BootKey {
  /** As TuneD spells it. sysctl.d swaps dots and slashes in the same way, as long as a dot comes first. */
  readonly key: string;
  readonly value: string;
  readonly isOptional: boolean;
}

/** procps reads no more of a line. */
const maxLineBytes = 4000;

/** Writing one of these also writes keys of every interface, and of `default`. */
const broadKey = /^net\.(?:ipv4\.ip_forward|ipv[46]\.conf\.all\..+)$/;

/** Why a line of sysctl.d cannot stand for this setting. */
export function obstacleTo(key: string, value: string): string | undefined {
  const { operator } = parseSysctlValue(value);
  if (operator !== '') return `its "${operator}" depends on the node's own value`;
  if (hasWildcard(key) || !/^\w[\w-]*\.[^\s={}\\]+$/.test(key)) return 'sysctl.d would read its name as another';
  if (value === '') return 'sysctl cannot read an empty value';
  if (/^'|"|(?!\t)\p{C}/u.test(value)) return 'its value has a quote or an invisible character';
  if (Buffer.byteLength(key + value) > maxLineBytes) return 'its value is too long for sysctl';
  if (key === 'kernel.modules_disabled') return 'at boot it would stop the node from loading its modules';
  const findings = checkSysctl(key, value);
  // The keys under `net.` are kube-proxy's, which starts whatever it finds.
  if (!key.startsWith('net.') && findings.some(({ reason }) => reason === 'KubernetesOwnsSysctl'))
    return 'with this value at boot, the kubelet would reset it or refuse to start';
  return findings.find(isError)?.message;
}

/** The block's lines, in an order that depends on the keys alone. */
export function linesOf(keys: readonly BootKey[]): string[] {
  return sortBy(keys, ({ key }) => rankOf(key), 'key').map(
    (one) => `${one.isOptional || mayFail(one) ? '-' : ''}${one.key} = ${one.value}`,
  );
}

export function isZero(value: string): boolean {
  return singleInteger(parseSysctlValue(value)) === 0n;
}

/** Broad keys come first, so that they undo no narrow one. Forwarding resets even some of `all`. */
function rankOf(key: string): number {
  if (key.endsWith('.ip_forward') || key.endsWith('.all.forwarding')) return 0;
  if (broadKey.test(key)) return 1;
  return namesInterface(key) ? 3 : 2;
}

function namesInterface(key: string): boolean {
  const name = splitInterfaceKey(key)?.name;
  return name !== undefined && name !== 'all' && name !== 'default';
}

/** A failed line fails `systemd-sysctl.service` unless it starts with `-`. The agent reports the failure either way. */
function mayFail({ key, value }: BootKey): boolean {
  const sysctl = findSysctl(key);
  if (sysctl === undefined || sysctl.module !== undefined || sysctl.removed !== undefined) return true;
  if (namesInterface(key) || key.startsWith('net.ipv6.') || sysctl.type.kind !== 'integers') return true;
  return zeroedBy(key) !== undefined && isZero(value);
}

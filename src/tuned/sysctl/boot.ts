import { splitInterfaceKey } from './lookup.js';
import { parseSysctlValue, singleInteger } from './parse-value.js';

/** What the kubelet sets when it starts or, with `protectKernelDefaults`, must find. */
export const kubeletNeeds: ReadonlyMap<string, bigint> = new Map([
  ['vm.overcommit_memory', 1n],
  ['vm.panic_on_oom', 0n],
  ['kernel.panic', 10n],
  ['kernel.panic_on_oops', 1n],
  ['kernel.keys.root_maxkeys', 1_000_000n],
  ['kernel.keys.root_maxbytes', 25_000_000n],
]);

/** Writing one of these also writes keys of every interface, and of `default`. */
const broadKey = /^net\.(?:ipv4\.ip_forward|ipv[46]\.conf\.all\..+)$/;

/** Why a plain value that a running node can have must not be there while it boots. */
export function harmAtBoot(key: string, value: string): string | undefined {
  if (key === 'kernel.modules_disabled') return 'at boot it would stop the node from loading its modules';
  const needed = kubeletNeeds.get(key);
  if (needed === undefined || needed === (singleInteger(parseSysctlValue(value)) ?? needed)) return undefined;
  return 'with this value at boot, the kubelet would reset it or refuse to start';
}

/** Where each key is written once, broad keys come first, so that they undo no narrow one. Forwarding resets even some of `all`. */
export function rankAtBoot(key: string): number {
  if (key.endsWith('.ip_forward') || key.endsWith('.all.forwarding')) return 0;
  if (broadKey.test(key)) return 1;
  return namesInterface(key) ? 3 : 2;
}

export function namesInterface(key: string): boolean {
  const name = splitInterfaceKey(key)?.name;
  return name !== undefined && name !== 'all' && name !== 'default';
}

import type { Sysctl } from './catalogue/directory.js';
import { fsKeys } from './catalogue/fs.js';
import { ipv4Keys, ipv6Keys, neighbourKeys } from './catalogue/ip.js';
import { kernelKeys } from './catalogue/kernel.js';
import { netCoreKeys } from './catalogue/net-core.js';
import { netfilterKeys } from './catalogue/netfilter.js';
import { removedKeys } from './catalogue/removed.js';
import { vmKeys } from './catalogue/vm.js';

/** Where keys are equally good suggestions, the earlier wins. */
export const catalogue: readonly Sysctl[] = [
  vmKeys,
  kernelKeys,
  netCoreKeys,
  ipv4Keys,
  ipv6Keys,
  neighbourKeys,
  netfilterKeys,
  fsKeys,
  removedKeys,
].flat();

const byPattern: ReadonlyMap<string, Sysctl> = new Map(catalogue.map((sysctl) => [sysctl.pattern, sysctl]));

export interface InterfaceKey {
  /** Such as `net.ipv4.conf`. */
  readonly table: string;
  /** As written, so it has dots if the key is wrong. */
  readonly name: string;
  readonly leaf: string;
}

export function splitInterfaceKey(key: string): InterfaceKey | undefined {
  const [, table, name, leaf] = /^(net\.(?:ipv[46]|mpls)\.(?:conf|neigh))\.(.+)\.([^.]+)$/.exec(key) ?? [];
  return table === undefined || name === undefined || leaf === undefined ? undefined : { table, name, leaf };
}

/** Linux allows 15 bytes. The signs left out would be globs, templates or quotes. */
const interfaceName = /^[\w/@+#~-]{1,15}$/;

export function findSysctl(key: string): Sysctl | undefined {
  const parts = splitInterfaceKey(key);
  if (parts === undefined) return byPattern.get(key);
  if (!interfaceName.test(parts.name)) return undefined;
  if (parts.name === 'all' && parts.table.endsWith('neigh')) return undefined;
  const sysctl = byPattern.get(key) ?? byPattern.get(`${parts.table}.*.${parts.leaf}`);
  if (sysctl === undefined || parts.name === 'all' || parts.name === 'default') return sysctl;
  return { ...sysctl, pods: 'node' };
}

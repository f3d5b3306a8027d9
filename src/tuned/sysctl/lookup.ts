import { fs } from './catalogue/fs.js';
import type { Group, PodView, Removal } from './catalogue/group.js';
import { ipv4 } from './catalogue/ipv4.js';
import { ipv6 } from './catalogue/ipv6.js';
import { kernel } from './catalogue/kernel.js';
import { neighbours } from './catalogue/neighbours.js';
import { netCore } from './catalogue/net-core.js';
import { netfilter } from './catalogue/netfilter.js';
import { removed } from './catalogue/removed.js';
import { vm } from './catalogue/vm.js';
import type { ValueType } from './value-type.js';

export interface Sysctl {
  /** The key, with `*` for an interface. */
  readonly pattern: string;
  readonly directory: string;
  readonly leaf: string;
  readonly type: ValueType;
  readonly pods: PodView;
  readonly module: string | undefined;
  readonly removed: Removal | undefined;
}

/** Where keys are equally good suggestions, the earlier wins. */
export const catalogue: readonly Sysctl[] = [vm, kernel, netCore, ipv4, ipv6, neighbours, netfilter, fs, removed]
  .flat()
  .flatMap(sysctlsOf);

const byPattern: ReadonlyMap<string, Sysctl> = new Map(catalogue.map((sysctl) => [sysctl.pattern, sysctl]));

function sysctlsOf(group: Group): Sysctl[] {
  return group.keys.flatMap(([type, names]) =>
    names.split(/\s+/).map((leaf) => ({
      pattern: `${group.prefix}.${leaf}`,
      directory: group.prefix,
      leaf,
      type,
      pods: group.pods,
      module: group.module,
      removed: group.removed,
    })),
  );
}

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

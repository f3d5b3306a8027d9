/** The modules that a node cannot do without. */
import { posix } from 'node:path';
import { runtimeModules } from '../../tuned/cmdline/harm.js';
import { mountTable } from '../../tuned/plugins/mounts.js';
import type { NodeView } from '../../tuned/plugins/on-node.js';

/** These come and go with pods, and the node boots without them. */
const podVolumes = /\/kubelet\/(?:pods|plugins)\//;
/** By the start of its name, the driver of a disk that may have no parent in `/sys` to tell it. */
const virtualDisks = { nvme: 'nvme', 'dm-': 'dm_mod' };

/** By module, what is lost without it. */
export function neededModulesOn(node: NodeView): Map<string, string> {
  const needed = new Map([...runtimeModules].filter(([module]) => servesPods(node, module)));
  const seen = new Set<string>();
  for (const line of node.read(mountTable)?.split('\n') ?? []) {
    const [, number, point = '', type = '', source = ''] =
      /^\S+ \S+ (\S+) \S+ (\S+) .*? - (\S+) (\S*)/.exec(line) ?? [];
    // A source that is no path belongs to one of the kernel's own file systems, such as binfmt_misc.
    if (!source.includes('/') || podVolumes.test(point)) continue;
    // The number of a Btrfs mount is no device's.
    const byName = source.startsWith('/dev/') ? [`/sys/class/block/${posix.basename(node.resolve(source))}`] : [];
    const drivers = [`/sys/dev/block/${number}`, ...byName].flatMap((disk) => driversOf(node, disk, seen));
    for (const module of [type, ...drivers]) if (!needed.has(module)) needed.set(module, `${point} cannot be mounted`);
  }
  // A map's loop reaches what is added during it, so this follows dependencies to their end.
  const modules = node.namesIn('/sys/module');
  for (const [user, loss] of needed)
    for (const module of modules)
      if (!needed.has(module) && node.namesIn(`/sys/module/${module}/holders`).includes(user)) needed.set(module, loss);
  return needed;
}

/** Many hosts load `br_netfilter` though their pods are on no bridge. */
function servesPods(node: NodeView, module: string): boolean {
  const hasBridge = (): boolean =>
    node.namesIn('/sys/class/net').some((name) => node.namesIn(`/sys/class/net/${name}/brif`).length > 0);
  return node.has(`/sys/module/${module}`) && (module !== 'br_netfilter' || hasBridge());
}

/** Those of a block device, of the controllers above it, and of the disks that it is made of. */
function driversOf(node: NodeView, link: string, seen: Set<string>): string[] {
  const path = node.resolve(link);
  if (seen.has(path) || !node.has(path)) return [];
  seen.add(path);
  const drivers = Object.entries(virtualDisks).flatMap(([start, module]) =>
    posix.basename(path).startsWith(start) ? module : [],
  );
  for (let device = path; device.startsWith('/sys/devices/'); device = posix.dirname(device)) {
    const module = node.resolve(`${device}/driver/module`);
    if (module.startsWith('/sys/module/')) drivers.push(posix.basename(module));
  }
  const parts = node.namesIn(`${path}/slaves`);
  return [...drivers, ...parts.flatMap((name) => driversOf(node, `${path}/slaves/${name}`, seen))];
}

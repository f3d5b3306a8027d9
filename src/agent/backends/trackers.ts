import { dirname } from 'node:path';
import type { NodeView } from '../../tuned/plugins/on-node.js';
import type { DeviceTracker } from '../engine/tracking.js';

/**
 * For ids in which `nameIn` finds the name of a network card. udev renames a card, and SR-IOV lends one to a pod. It
 * keeps its index and its place on the bus through both, whereas a driver that is bound anew gives it another index.
 */
export function cardTracker(nameIn: RegExp): DeviceTracker {
  return {
    markOf(id, node) {
      const name = nameIn.exec(id)?.[0];
      if (name === undefined) return undefined;
      const path = node.resolve(`/sys/class/net/${name}`);
      const index = path.includes('/virtual/') ? undefined : node.read(`${path}/ifindex`);
      return index && `${index} ${dirname(path)}`;
    },
    follow(id, mark, node) {
      const [, index, folder = ''] = /^(\d+) (.*)$/.exec(mark) ?? [];
      const names = node.namesIn(folder);
      // A card in another network namespace leaves its folder empty. No other can take a name with a colon.
      const lent = names.length === 0 && node.has(folder) ? `:${index}` : undefined;
      const name = names.find((one) => node.read(`${folder}/${one}/ifindex`) === index) ?? lent;
      return name && id.replace(nameIn, () => name);
    },
    isAway: (id, mark, node) => mark !== undefined && !node.has(`/sys/class/net/${nameIn.exec(id)?.[0]}`),
  };
}

const cardFiles = cardTracker(
  /(?<=^\/sys\/devices\/.*\/net\/|^\/proc\/sys\/net\/ipv[46]\/(?:conf|neigh)\/)[^/]+(?=\/)/,
);

/**
 * A name such as `dm-3` passes to the next volume as soon as it is free, whereas the kernel numbers each disk anew. It
 * also does so for each medium, so a drive that has those is not marked.
 */
function diskMarkOf(path: string, node: NodeView): string | undefined {
  const disk = /^\/sys\/devices\/.*?(?=\/queue\/)/.exec(path)?.[0];
  return disk === undefined || node.read(`${disk}/events`) ? undefined : node.read(`${disk}/diskseq`);
}

const isOfDisk = (mark = ''): boolean => /^\d+$/.test(mark);

/** The kernel also hides files of a CPU that is offline, and brings them back with their last values. */
export const kernelFileTracker: DeviceTracker = {
  markOf: (path, node) => cardFiles.markOf(path, node) ?? diskMarkOf(path, node),
  follow(path, mark, node) {
    if (!isOfDisk(mark)) return cardFiles.follow(path, mark, node);
    return diskMarkOf(path, node) === mark ? path : undefined;
  },
  isAway(path, mark, node) {
    const cpu = /^\/sys\/devices\/system\/cpu\/(?:cpu|cpufreq\/policy)(\d+)\//.exec(path)?.[1];
    if (cpu === undefined) return !isOfDisk(mark) && cardFiles.isAway(path, mark, node);
    return node.read(`/sys/devices/system/cpu/cpu${cpu}/online`) === '0' && node.read(path) === undefined;
  },
};

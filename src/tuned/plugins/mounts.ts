import { dirname } from 'node:path';
import differenceBy from 'lodash/differenceBy.js';
import uniqBy from 'lodash/uniqBy.js';
import { type Device, type NodeView, onEachDevice } from './on-node.js';
import type { ParsedValue, Plugin } from './plugin.js';
import { boolean } from './values.js';

/** Its ids are mount points, and its values `on` and `off`. */
export const barriersBackend = 'barriers';
/** The agent's own mounts are not the node's. */
export const mountTable = '/proc/1/mountinfo';

interface ExtMount {
  /** `MAJOR:MINOR`. */
  readonly device: string;
  readonly hasBarriers: boolean;
}

/**
 * | Option | Value |
 * |---|---|
 * | `disable_barriers` | `true` turns barriers off where the disk reports no write cache, and `force` everywhere |
 *
 * The devices are the mount points of ext3 and ext4 file systems on fixed partitions and LVM volumes, but never a
 * pod's volume. Without barriers a power cut can corrupt a file system, so `validate` warns.
 *
 * TuneD takes NVMe and virtio disks for cacheless. The agent asks the disk.
 */
export const mounts: Plugin = {
  type: 'mounts',
  devices: mountPointsOn,
  options: {
    disable_barriers: {
      ...onEachDevice(booleanOrForce, (value, { name, path }, { node }) => {
        const isSafe = node.read(`${diskOf(path, node)}/queue/write_cache`) === 'write through';
        return value === 'force' || (value === '1' && isSafe)
          ? [{ backend: barriersBackend, id: name, value: 'off' }]
          : [];
      }),
      hazard(value) {
        const parsed = booleanOrForce(value);
        if (!('value' in parsed) || parsed.value === '0') return undefined;
        const where = parsed.value === 'force' ? 'has a write cache' : 'hides a write cache';
        return `a power cut can corrupt a file system whose disk ${where}; remove the key, unless every such cache has a battery`;
      },
    },
  },
};

/** By mount point, the ext3 and ext4 file systems that are mounted whole, and that no later mount covers. */
export function extMountsIn(table: string): Map<string, ExtMount> {
  const found = new Map<string, ExtMount>();
  for (const fields of table.split('\n').map((line) => line.split(' '))) {
    const [, , device = '', root, escaped = ''] = fields;
    const [type = '', , options = ''] = fields.slice(fields.indexOf('-') + 1);
    const point = escaped.replace(/\\([0-7]{3})/g, (_, code: string) => String.fromCodePoint(Number.parseInt(code, 8)));
    if (root !== '/' || !/^ext[34]$/.test(type)) found.delete(point);
    else found.set(point, { device, hasBarriers: !/(?:^|,)(?:nobarrier|barrier=0)(?:,|$)/.test(options) });
  }
  return found;
}

/** As in TuneD, those of partitions and logical volumes that cannot be removed. A pod's volume is not the node's to risk. */
function mountPointsOn(node: NodeView): Device[] {
  const all = Array.from(extMountsIn(node.read(mountTable) ?? ''), ([name, { device }]) => ({ name, device }));
  const volumes = all.filter(({ name }) => /\/(?:pods\/[^/]+\/volumes|plugins\/kubernetes\.io)\//.test(name));
  return uniqBy(differenceBy(all, volumes, 'device'), 'device')
    .map(({ name, device }) => ({ name, path: node.resolve(`/sys/dev/block/${device}`) }))
    .filter(({ path }) => node.has(`${path}/partition`) || node.read(`${path}/dm/uuid`)?.startsWith('LVM-'))
    .filter(({ path }) => node.read(`${diskOf(path, node)}/removable`) !== '1');
}

function diskOf(path: string, node: NodeView): string {
  return node.has(`${path}/partition`) ? dirname(path) : path;
}

function booleanOrForce(value: string): ParsedValue {
  if (value.toLowerCase() === 'force') return { value: 'force' };
  const parsed = boolean(value);
  return 'fix' in parsed ? { fix: 'write true, false or force' } : parsed;
}

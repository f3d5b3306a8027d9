import { basename } from 'node:path';
import type { Write } from './on-node.js';
import { type Device, devicesIn, dynamicOnly, type NodeScope, type NodeView, onEachDevice } from './on-node.js';
import { fileWrite, type Option, type ParsedValue, type Plugin } from './plugin.js';
import {
  boolean,
  choiceOf,
  decimal,
  firstOffered,
  listedName,
  type Parser,
  splitBound,
  wholeNumber,
} from './values.js';

/** Its ids are `apm` or `spindown`, a space, and a disk's name. */
export const hdparmBackend = 'hdparm';

const buses = new Set(['scsi', 'virtio', 'xen', 'nvme', 'nvme-subsystem', 'mmc']);
const elevators = ['none', 'mq-deadline', 'kyber', 'bfq', 'noop', 'deadline', 'cfq'];
/** What does the same job on a queue of today's kind. */
const successors = new Map(Object.entries({ noop: ['none'], deadline: ['mq-deadline'] }));

/**
 * | Option | Value |
 * |---|---|
 * | `elevator` | An I/O scheduler. Of `a\|b`, the first that the disk offers, or else the last common one. A vendor's own needs a common one beside it. `noop` and `deadline` also stand for `none` and `mq-deadline` |
 * | `readahead` | KiB, or sectors as in `8192 s`. `>4096` only raises |
 * | `readahead_multiply` | A factor for the section's `readahead`, or else for the disk's original |
 * | `scheduler_quantum` | Requests at a time, for the scheduler `cfq` |
 * | `apm` | 1 to 255, as for `hdparm -B`. A disk that has been idle is not asked for it again, so that it can spin down |
 * | `spindown` | 0 to 255, as for `hdparm -S`. No disk tells its timer, so drift is not seen, and removal turns the timer off |
 * | `dynamic` | For TuneD's dynamic tuning. The value is checked, and has no effect |
 *
 * The devices are whole disks that are not removable: SCSI, ATA, NVMe, MMC, virtio and Xen ones, and virtual ones such
 * as `dm-0`, `md0` and `loop0`. `apm` and `spindown` reach only ATA disks.
 *
 * TuneD passes `noop` on as it is, and on removal sets `spindown` to 8 to 12 hours.
 */
export const disk: Plugin = {
  type: 'disk',
  devices: (node) => devicesIn(node, '/sys/block').filter((device) => isFixedDisk(device, node)),
  misnamed,
  options: {
    elevator: {
      ...onEachDevice(choiceOf(elevators), elevatorWrites),
      file: queueFile('scheduler', listedName(elevators)),
    },
    readahead: {
      ...onEachDevice(kibibytes, (value, { path }, { section }) =>
        section.has('readahead_multiply') ? [] : [fileWrite(`${path}/queue/read_ahead_kb`, value)],
      ),
      file: queueFile('read_ahead_kb', wholeNumber()),
    },
    readahead_multiply: onEachDevice(decimal, multipliedWrites),
    scheduler_quantum: onEachDevice(wholeNumber({ min: 1, allowsBounds: true }), (value, { path }) => [
      fileWrite(`${path}/queue/iosched/quantum`, value),
    ]),
    apm: onAtaDisks('apm', wholeNumber({ min: 1, max: 255, allowsBounds: true })),
    spindown: onAtaDisks('spindown', wholeNumber({ max: 255 })),
    dynamic: dynamicOnly(boolean),
  },
};

function queueFile(name: string, parse: Parser): Option['file'] {
  return { paths: new RegExp(`/(?:(\\*|(?:sd|vd|xvd|nvme)[^/]*)|[^/]+)/queue/${name}$`), parse };
}

function misnamed(name: string): string | undefined {
  if (name.startsWith('/'))
    return 'write the name that /sys/block has, such as "sda" or "dm-0", or use devices_udev_regex';
  const whole = /^((?:sd|vd|xvd)[a-z]+)\d+$|^(nvme\d+n\d+)p\d+$/.exec(name);
  return whole ? `name the whole disk, "${whole[1] ?? whole[2]}"` : undefined;
}

/** One that is on no bus, as those of the device mapper are, counts too. */
function isFixedDisk({ path }: Device, node: NodeView): boolean {
  const bus = `${path}/device/subsystem`;
  return node.read(`${path}/removable`) !== '1' && (!node.has(bus) || buses.has(basename(node.resolve(bus))));
}

function elevatorWrites(value: string, { path }: Device, { node }: NodeScope): Write[] {
  const file = `${path}/queue/scheduler`;
  const offered = node.read(file);
  const wanted = value.split('|').flatMap((name) => [name, ...(successors.get(name) ?? [])]);
  // Such a device has no queue of its own.
  if (offered === undefined || (offered === 'none' && !wanted.includes('none'))) return [];
  // One that is a module is not on offer until it is first asked for.
  const loadable = wanted.findLast((name) => name !== 'cfq' && elevators.includes(name));
  const chosen = firstOffered(wanted.join('|'), offered) ?? loadable;
  if (chosen === undefined)
    throw new Error('this kernel has no "cfq"; write "cfq|bfq" for the one that is most like it');
  return [fileWrite(file, chosen)];
}

function kibibytes(value: string): ParsedValue {
  const [, bound, digits, unit = ''] = /^([<>]?)\s*(\d{1,10})\s*(s|sectors?|[kK](?:i?[bB])?)?$/.exec(value) ?? [];
  if (digits === undefined) return { fix: 'write a number of KiB, or of sectors as in "8192 s"' };
  return { value: `${bound}${Math.floor(Number(digits) / (unit.startsWith('s') ? 2 : 1))}` };
}

/** It multiplies what the section's `readahead` makes of the original, and so never its own product. */
function multipliedWrites(factor: string, { path }: Device, { section, originalOf }: NodeScope): Write[] {
  const file = `${path}/queue/read_ahead_kb`;
  const original = originalOf(file);
  if (original === undefined) return [];
  const [bound, wanted] = splitBound(section.get('readahead') ?? original);
  const base = bound === '' ? Number(wanted) : Math[bound === '>' ? 'max' : 'min'](Number(wanted), Number(original));
  return [fileWrite(file, String(Math.floor(base * Number(factor))))];
}

function onAtaDisks(setting: string, parse: Parser): Option {
  return onEachDevice(parse, (value, { name, path }, { node }) =>
    node.read(`${path}/device/vendor`) === 'ATA' || node.has(`${path}/device/vpd_pg89`)
      ? [{ backend: hdparmBackend, id: `${setting} ${name}`, value }]
      : [],
  );
}

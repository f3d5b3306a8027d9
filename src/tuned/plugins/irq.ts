import intersection from 'lodash/intersection.js';
import { packCpuList } from '../loader/cpu-list.js';
import { type Device, type NodeView, onEachDevice, qualifier, type Write } from './on-node.js';
import { enumOf, type Plugin } from './plugin.js';
import { cpuList, cpusOf } from './values.js';

/** Its ids are files of masks under `/proc/irq`, and its values are CPU lists. */
export const irqBackend = 'irq';
/** Before a list, it asks for those of an interrupt's own CPUs that are in it, or else for the whole list. */
export const withinPrefix = 'within ';
/** What an interrupt gets when its driver first asks for it. */
export const defaultIrq: Device = { name: 'DEFAULT', path: '/proc/irq/default_smp_affinity' };

/**
 * | Option | Value |
 * |---|---|
 * | `affinity` | A list of CPUs, such as `0-1,4`. An empty one changes nothing |
 * | `mode` | `set`, the default, gives the whole list. `intersect` keeps those of an interrupt's own CPUs that are in the list, or else gives the list |
 *
 * The devices are `irq0`, `irq1` and so on, and `DEFAULT` for what a new interrupt gets. One that the kernel will not
 * move, such as an NVMe queue's, is a note. Beside `isolated_cores`, set `irq_process=false` in `[scheduler]`.
 */
export const irq: Plugin = {
  type: 'irq',
  devices: (node) => [...irqsOf(node), defaultIrq],
  misnamed: (name) =>
    /^(?:irq\d+|DEFAULT)$|^(?:irq\d+|\D*)[*?[]/.test(name) ? undefined : 'write names such as "irq16", or "DEFAULT"',
  options: {
    affinity: onEachDevice(cpuList, (value, device, { node, section }) =>
      value === '' ? [] : [irqWrite(device, onlineAmong(value, node), section.get('mode'))],
    ),
    mode: qualifier(enumOf('set', 'intersect')),
  },
};

export function irqsOf(node: NodeView): Device[] {
  const numbers = node.namesIn('/proc/irq').filter((name) => /^\d+$/.test(name));
  return numbers.map((number) => ({ name: `irq${number}`, path: `/proc/irq/${number}/smp_affinity` }));
}

export function irqWrite({ name, path }: Device, cpus: string, mode = 'set'): Write {
  return { backend: irqBackend, id: path, value: mode === 'set' ? cpus : withinPrefix + cpus, subject: name };
}

/** It throws where that leaves none. */
export function onlineAmong(cpus: string, node: NodeView): string {
  const online = node.read('/sys/devices/system/cpu/online') ?? cpus;
  const usable = packCpuList(intersection(cpusOf(cpus), cpusOf(online)));
  if (usable === '') throw new Error(`none of the CPUs ${cpus} is online; choose among ${online}`);
  return usable;
}

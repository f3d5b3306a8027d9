import type { Budget } from './budget.js';
import { unpackCpuList } from './cpu-list.js';
import type { HostFacts } from './host.js';

/** An ARM processor gives only its maker's number. */
const armVendors: Readonly<Record<string, string>> = {
  '0x41': 'ARM',
  '0x43': 'Cavium',
  '0x46': 'FUJITSU',
  '0x48': 'HiSilicon',
  '0x4e': 'NVIDIA',
  '0x50': 'APM',
  '0x51': 'Qualcomm',
  '0x61': 'Apple',
  '0x6d': 'Microsoft',
  '0xc0': 'Ampere',
};

/** Words from the labels of the lines that are never given. */
const otherLabels = [
  'op-mode',
  'Byte Order',
  'BIOS',
  'MHz',
  'boost',
  'Virtualization',
  'Hypervisor',
  'cache',
  'Vulnerability',
];

interface Lscpu {
  readonly text: string;
  /** The labels that `lscpu` may print and `text` lacks. */
  readonly lacks: readonly string[];
}

/** The lines of `lscpu` that follow from a node's facts. */
export function lscpuOf(host: HostFacts, budget: Budget): Lscpu {
  const { cpuinfo = '', uname, onlineCpus, presentCpus, sockets, numaNodes } = host;
  const field = (name: string): string | undefined => new RegExp(`^${name}\\s*: (.+)$`, 'mi').exec(cpuinfo)?.[1];
  const count = (list: string | undefined): number | undefined =>
    list === undefined ? undefined : unpackCpuList(list, budget).length;
  const values = Object.entries({
    Architecture: uname?.split(' ').at(-1),
    'Address sizes': field('address sizes'),
    'CPU(s)': count(presentCpus),
    'On-line CPU(s) list': onlineCpus,
    'Vendor ID': field('vendor_id') ?? armVendors[field('CPU implementer') ?? ''],
    'Model name': field('model name'),
    'CPU family': field('cpu family'),
    Model: field('model'),
    'Thread(s) per core': Number(field('siblings')) / Number(field('cpu cores')) || undefined,
    'Core(s) per socket': field('cpu cores'),
    'Socket(s)': sockets && Object.keys(sockets).length,
    Stepping: field('stepping'),
    BogoMIPS: field('bogomips'),
    Flags: field('flags') ?? field('features'),
    'NUMA node(s)': count(numaNodes),
  });
  return {
    text: values.map(([label, value]) => (value === undefined ? '' : `${`${label}:`.padEnd(24)}${value}\n`)).join(''),
    lacks: [...values.flatMap(([label, value]) => (value === undefined ? label : [])), ...otherLabels],
  };
}

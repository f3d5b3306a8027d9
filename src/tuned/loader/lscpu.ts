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

interface Lscpu {
  readonly text: string;
  /** Those of its lines. The real `lscpu` prints more. */
  readonly labels: readonly string[];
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
    labels: values.flatMap(([label, value]) => (value === undefined ? [] : label)),
  };
}

/** By its label, the words that people look for in a line without naming it. */
const bareWords = Object.entries({
  Architecture: /^(?:x86_64|aarch64|ppc64le|s390x)$/,
  'Vendor ID': /^Vendor\b|^(?:(?:Genuine)?Intel|(?:Authentic)?AMD)$|EPYC|Xeon/i,
  Flags: /^(?!cache$)[a-z][a-z\d_]+$/,
});

/** Whether each alternative of a pattern starts with one of the labels or is such a word, so that no other line counts. */
export function isTiedTo(labels: readonly string[], pattern: string): boolean {
  const branches = [''];
  let depth = 0;
  for (const token of pattern
    .replace(/^\(\?i\)/, '')
    .replace(/\\s[*+]?/g, ' ')
    .match(/\\.|\[[^\]]*\]|./gs) ?? []) {
    if (token === '(') depth++;
    if (token === ')') depth--;
    branches.push(depth === 0 && token === '|' ? '' : `${branches.pop()}${token.replace('\\', '')}`);
  }
  return branches.every(
    (branch) =>
      labels.includes(/^\^? *([\w ()-]*)/.exec(branch)?.[1]?.trim() ?? '') ||
      bareWords.some(([label, words]) => labels.includes(label) && words.test(branch)),
  );
}

/** The ways in which the kernel reads an argument's value. */
import { slipFor } from './slips.js';

export interface Misreading {
  /** What the kernel makes of it, after "the kernel". */
  readonly outcome: string;
  /** The value that was probably meant. */
  readonly meant?: string;
  /** For want of that. */
  readonly fix: string;
}

/** Gives nothing for a value that is read as it was meant. It is given `undefined` for an argument without "=". */
export type ValueCheck = (value: string | undefined) => Misreading | undefined;

const offWords = ['0', 'off', 'no', 'n', 'false', 'f', 'disable', 'disabled', 'never', 'none'];
const onWords = ['1', 'on', 'yes', 'y', 'true', 't', 'enable', 'enabled', 'always'];

function meantWord(word: string, known: readonly string[]): string | undefined {
  const synonyms = [offWords, onWords].find((same) => same.includes(word.toLowerCase()));
  return synonyms ? known.find((one) => synonyms.includes(one)) : slipFor(word.replace(/^'|[',;]$/g, ''), known);
}

/** `others` are valid too, and not worth suggesting. */
export function oneWordOf(names: string, others?: RegExp): ValueCheck {
  const known = names.split(' ');
  return (value = '') =>
    known.includes(value) || others?.test(value)
      ? undefined
      : { outcome: 'has no such value', meant: meantWord(value, known), fix: `write one of ${known.join(', ')}` };
}

/** Words with commas between them. */
export function someWordsOf(names: string, others?: RegExp): ValueCheck {
  const check = oneWordOf(names, others);
  return (value = '') => {
    const words = value.replace(/,$/, '').split(',');
    const index = words.findIndex((word) => check(word));
    const found = index === -1 ? undefined : check(words[index]);
    return found && { ...found, meant: found.meant && words.with(index, found.meant).join(',') };
  };
}

export const onOrOff = oneWordOf('on off', /^(?:[01ynft]|on|off|yes|no|true|false)$/i);

export const plainInteger: ValueCheck = (value = '') => {
  if (/^(?:-?\d+|0x[\da-f]+)$/i.test(value)) return undefined;
  const meant = meantWord(value, ['0', '1']) ?? /^[c']?(\d+)[',;]?$/i.exec(value)?.[1];
  return { outcome: 'takes only a whole number there', meant, fix: 'write digits only' };
};

/** Its modes differ by architecture, and grow with each kernel, but none is another word for `on` or `off`. */
export const mitigationMode: ValueCheck = (value = '') => {
  const meant = meantWord(value, ['on', 'off']) ?? value;
  // Not each of them has `on`.
  const fix = "write off, or a mode from the kernel's documentation";
  return meant === value
    ? undefined
    : { outcome: 'has no such value', meant: meant === 'off' ? meant : undefined, fix };
};

/** An argument that acts by being there. */
export const bareFlag: ValueCheck = (value = '') =>
  offWords.includes(value.toLowerCase())
    ? { outcome: 'ignores the value, and acts as if it were on', fix: 'remove the argument to switch it off' }
    : undefined;

export const moduleNames: ValueCheck = (value = '') => {
  if (/^\w[\w,]*$/.test(value)) return undefined;
  const names = value.replace(/\.ko\b[.\w]*/g, '').replaceAll('-', '_');
  const fix = 'separate the names with commas';
  return { outcome: 'finds no module of such a name', meant: names.match(/\w+/g)?.join(','), fix };
};

const units = 'KMGTPE';

/** The kernel stops at the unit's first letter, so `1GiB` is `1G`. */
export function bytesOf(value: string): number | undefined {
  const [, digits, unit = ''] = /^(\d+|0x[\da-f]+)(?:([KMGTPE])i?B?)?$/i.exec(value) ?? [];
  return digits === undefined ? undefined : Number(digits) * 1024 ** (unit ? units.indexOf(unit.toUpperCase()) + 1 : 0);
}

export function sizeText(bytes: number): string {
  const power = [3, 2, 1].find((one) => bytes % 1024 ** one === 0) ?? 0;
  return `${bytes / 1024 ** power}${units[power - 1] ?? ''}`;
}

const mebibyte = 2 ** 20;

/**
 * A size, which a place may follow after `@` or a comma. The forms with a colon, by range or NUMA node, pass. Nobody
 * means less than `leastBytes`.
 */
export function memorySize(leastBytes: number = mebibyte): ValueCheck {
  return (value = '') => {
    const [amount = ''] = value.split(/[@,]/, 1);
    const bytes = bytesOf(amount);
    const isPlausible = bytes === 0 || (bytes ?? 0) >= Math.min(leastBytes, mebibyte);
    if (/^auto$|^\d\w*(?:-\w*)?:/.test(value) || isPlausible || /^\d+K/i.test(value)) return undefined;
    const fix = 'write a whole number and K, M or G';
    if (bytes !== undefined) {
      const withUnit = value.replace(amount, `${amount}${bytes * mebibyte < leastBytes ? 'G' : 'M'}`);
      // A larger number may as well be of KiB.
      return { outcome: 'counts bytes there', meant: bytes < 2 ** 16 ? withUnit : undefined, fix };
    }
    const [, fraction, unit] = /^(\d+\.\d+)([MGT])i?B?$/i.exec(amount) ?? [];
    const meant = fraction && sizeText(Math.round((Number(fraction) * (bytesOf(`1${unit}`) ?? 0)) / 1024) * 1024);
    return { outcome: 'takes only a whole number and a unit there', meant, fix };
  };
}

/** The first item of `swiotlb`. */
export const slabCount: ValueCheck = (value = '') => {
  const [size] = /^\d+[KMG]i?B?(?=,|$)/i.exec(value) ?? [];
  if (size === undefined) return undefined;
  const meant = value.replace(size, String(Math.ceil((bytesOf(size) ?? 0) / 2048)));
  return { outcome: 'counts slabs of 2 KiB there, and reads no unit', meant, fix: 'write a count' };
};

/** Of x86, Arm, POWER and IBM Z. */
const hugePageSizes = ['2M', '1G', '64K', '1M', '16M', '32M', '512M', '2G', '16G'].map(bytesOf);

export const hugePageSize: ValueCheck = (value = '') => {
  if (hugePageSizes.includes(bytesOf(value))) return undefined;
  const withUnits = ['K', 'M', 'G'].map((unit) => bytesOf(`${Number.parseFloat(value)}${unit}`));
  const meant = ['2M', '1G'].find((one) => withUnits.includes(bytesOf(one)));
  return { outcome: 'has no huge pages of that size, and reserves none', meant, fix: 'x86 has 2M and 1G' };
};

/** The most that a kernel can be built for. */
const maxCpus = 8192;

/** `3`, `0-7`, `4-N`, `all`, or `0-15:2/4`, which is the first two of each four. */
function isCpuRegion(written: string): boolean {
  const region = written.replace(/^all/i, '0-N');
  const [whole, first, last = first, used, group] = /^(\d+|N)(?:-(\d+|N)(?::(\d+|N)\/(\d+|N))?)?$/.exec(region) ?? [];
  // Neither `N`, the last CPU, nor an absent part is a number, so no comparison faults those.
  const isBackwards = Number(first) > Number(last) || Number(used) > Number(group);
  return whole !== undefined && !(isBackwards || Number(last) >= maxCpus || Number(group) === 0);
}

function isCpuList(value: string): boolean {
  return value.match(/[^\s,]+/g)?.every(isCpuRegion) ?? false;
}

/** One spelling for each set of CPUs, found without counting them out. A list of more than plain ranges stays as it is. */
export function asRanges(list: string): string {
  if (!/^[\d,-]+$/.test(list)) return list;
  const ranges = (list.match(/\d+(?:-\d+)?/g) ?? []).map((range): [number, number] => {
    const ends = range.split('-').map(Number);
    return [Math.min(...ends), Math.max(...ends)];
  });
  const runs: [first: number, last: number][] = [];
  for (const [first, last] of ranges.toSorted(([a], [b]) => a - b)) {
    const run = runs.at(-1);
    if (run !== undefined && first <= run[1] + 1) run[1] = Math.max(run[1], last);
    else runs.push([first, last]);
  }
  return runs.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`)).join(',');
}

export const kernelCpuList: ValueCheck = (value = '') => {
  // A mask such as 00000003 would be read as the number of a CPU.
  if (isCpuList(value) && !/^0\d{7}/.test(value)) return undefined;
  const fix = 'write CPUs as in "2-5,8"';
  const mask = /^(?:0x|(?=[\d,]*[a-f]|0\d{7}))([\da-f,]+)$/i.exec(value)?.[1];
  if (mask !== undefined || /[!^]\d/.test(value)) {
    const meant = `\${f:cpulist_pack:${mask === undefined ? value : `0x${mask}`}}`;
    return { outcome: 'takes no mask and no exclusion in a list of CPUs', meant, fix };
  }
  const mended = asRanges(
    value
      .replace(/['[\]()]/g, '')
      .replace(/\.\.|[:~]|--/g, '-')
      .replace(/[;.]/g, ','),
  );
  return { outcome: 'cannot read that as a list of CPUs', meant: isCpuList(mended) ? mended : undefined, fix };
};

const isolationFlag = someWordsOf('nohz domain managed_irq');

/** The value of `isolcpus`. */
export function isolationOf(value: string): { flags: string[]; cpus: string } {
  const isFlag = (word: string): boolean => /^[a-z][a-z_-]{2,}$/i.test(word) && !/^[a-f]+$/i.test(word);
  const words = value.split(',');
  return { flags: words.filter(isFlag), cpus: words.filter((word) => !isFlag(word)).join(',') };
}

export const isolatedCpus: ValueCheck = (value = '') => {
  const { flags, cpus } = isolationOf(value);
  const ofFlags = flags.length > 0 ? isolationFlag(flags.join(',')) : undefined;
  if (ofFlags) return { ...ofFlags, outcome: 'has no such flag', meant: ofFlags.meant && `${ofFlags.meant},${cpus}` };
  const ofCpus = kernelCpuList(cpus);
  if (ofCpus) return { ...ofCpus, meant: ofCpus.meant && [...flags, ofCpus.meant].join(',') };
  const meant = [...flags, cpus].join(',');
  return meant === value ? undefined : { outcome: 'takes flags only before the CPUs', meant, fix: 'move them' };
};

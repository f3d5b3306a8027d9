import { Abort, type Budget, profileLimits } from './budget.js';

/** For a list that is known to be sound, such as the kernel's. A malformed one is empty. */
export function unpackCpuList(text: string, budget: Budget): number[] {
  return parseCpuList(text, budget) ?? [];
}

/** Reads `0-3,^2,8` or `0xff`. It gives nothing for a list that TuneD would read only in part, or as empty. */
export function parseCpuList(text: string, budget: Budget): number[] | undefined {
  const included = new Set<number>();
  const excluded = new Set<number>();
  const unquoted = text.replace(/^['"]+|(?<!['"])['"]+$/g, '');
  // A mask has commas of its own, so it runs on until two commas in a row.
  for (const part of unquoted.match(/0x[^]*?(?:,,|$)|[^,]+/gi) ?? []) {
    const negated = part.startsWith('^') || part.startsWith('!');
    const cpus = /^0x/i.test(part) ? cpusInMask(part, budget) : cpusInRange(negated ? part.slice(1) : part, budget);
    if (cpus === undefined) return undefined;
    for (const cpu of cpus) (negated ? excluded : included).add(cpu);
  }
  return [...included].filter((cpu) => !excluded.has(cpu)).toSorted((a, b) => a - b);
}

export function packCpuList(cpus: readonly number[]): string {
  const runs: [first: number, last: number][] = [];
  for (const cpu of cpus) {
    const run = runs.at(-1);
    if (run?.[1] === cpu - 1) run[1] = cpu;
    else runs.push([cpu, cpu]);
  }
  return runs.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`)).join(',');
}

/** In groups of 32 bits, the highest first, as the kernel writes masks. */
export function maskOf(cpus: readonly number[]): string {
  const words = new Uint32Array(((cpus.at(-1) ?? 0) >> 5) + 1);
  for (const cpu of cpus) words[cpu >> 5] = (words[cpu >> 5] ?? 0) | (1 << (cpu & 31));
  return Array.from(words.toReversed(), (word) => word.toString(16).padStart(8, '0')).join(',');
}

export function cpusInMask(mask: string, budget: Budget): number[] | undefined {
  const digits = /^(?:0x)?([0-9a-f]+)$/i.exec(mask.replaceAll(',', '').trim())?.[1]?.replace(/^0+/, '');
  if (digits === undefined) return undefined;
  checkCpu(digits.length * 4 - 1);
  budget.spend(digits.length * 40);
  const bits = BigInt(`0x0${digits}`).toString(2).split('').toReversed();
  return bits.flatMap((bit, cpu) => (bit === '1' ? cpu : []));
}

function cpusInRange(text: string, budget: Budget): number[] | undefined {
  const [first = Number.NaN, last = first, more] = text
    .split('-', 3)
    .map((end) => (/^\+?\d+$/.test(end.trim()) ? Number(end) : Number.NaN));
  if (Number.isNaN(first + last) || first > last || more !== undefined) return undefined;
  checkCpu(last);
  const length = last - first + 1;
  budget.spend(length * 10);
  return Array.from({ length }, (_, index) => first + index);
}

function checkCpu(cpu: number): void {
  if (cpu <= profileLimits.maxCpu) return;
  throw new Abort('limit', `a CPU list goes past the limit of CPU ${profileLimits.maxCpu}; correct the number`);
}

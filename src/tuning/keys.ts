import { posix } from 'node:path';
import { quote } from '../text/findings.js';
import { nearest } from '../text/nearest.js';
import { checkKeySyntax } from '../tuned/sysctl/key.js';
import { sysctlPath } from '../tuned/sysctl/path.js';
import { named } from './skip.js';

/** The file that a key leads to, or the message for one that leads to none. */
export type Target = { readonly fault: string } | TargetFile;

export interface TargetFile {
  readonly path: string;
  /** What to write, where the file does not take the value as it is, or else the fix for a value that it cannot take. */
  readonly convert?: (value: string) => string | { readonly fix: string };
}

/** `hint` is the value as far as it is known. */
type Locate = (key: string, hint: string) => Target;

export function sysctlTarget(key: string): Target {
  const path = sysctlPath(key);
  const isOdd = path.split('/').some((name) => /^\.{0,2}$|[\s\p{C}\\]/u.test(name));
  const odd = `${named(key)} leads to no file under /proc/sys; write a key such as "vm.swappiness"`;
  const fault = checkKeySyntax(key)?.message ?? (isOdd ? odd : undefined);
  return fault === undefined ? { path: `/proc/sys/${path}` } : { fault };
}

const sysfs: Locate = (key) => {
  const path = posix.normalize(key).replace(/\/$/, '');
  if (/\$\{|\p{C}/u.test(key))
    return { fault: `${named(key)} holds a variable or an invisible character; write the path out` };
  if (path.startsWith('/sys/')) return { path };
  const fix = path.startsWith('/proc/sys/') ? 'set it in [sysctl]' : 'write a whole path below it';
  return { fault: `${named(key)} is not under /sys/; ${fix}` };
};

export const hugePagesFile = '/sys/kernel/mm/transparent_hugepage/enabled';

function oneOf(path: string, modes: readonly string[]): TargetFile {
  return { path, convert: (value) => (modes.includes(value) ? value : { fix: `write one of ${modes.join(', ')}` }) };
}

function ratio(stem: string): TargetFile {
  const convert: TargetFile['convert'] = (value) => {
    const digits = /^(\d+)\s*%?$/.exec(value)?.[1];
    return Number(digits) <= 100 ? String(Number(digits)) : { fix: 'write a percentage from 0 to 100' };
  };
  return { path: `/proc/sys/vm/${stem}_ratio`, convert };
}

function bytesOrRatio(stem: string, hint: string): TargetFile {
  if (/%"?$/.test(hint)) return ratio(stem);
  const fix = 'write a number of bytes, or a percentage such as "10%"';
  return { path: `/proc/sys/vm/${stem}_bytes`, convert: (value) => (/^\d+$/.test(value) ? value : { fix }) };
}

const hugePageModes = ['always', 'madvise', 'never'];

const vmKeys = new Map<string, (hint: string) => TargetFile>([
  ['transparent_hugepages', () => oneOf(hugePagesFile, hugePageModes)],
  ['transparent_hugepage', () => oneOf(hugePagesFile, hugePageModes)],
  [
    'transparent_hugepage.defrag',
    () => oneOf('/sys/kernel/mm/transparent_hugepage/defrag', [...hugePageModes, 'defer', 'defer+madvise']),
  ],
  ['dirty_bytes', (hint) => bytesOrRatio('dirty', hint)],
  ['dirty_background_bytes', (hint) => bytesOrRatio('dirty_background', hint)],
  ['dirty_ratio', () => ratio('dirty')],
  ['dirty_background_ratio', () => ratio('dirty_background')],
]);

const vm: Locate = (key, hint) => {
  const target = vmKeys.get(key)?.(hint);
  if (target !== undefined) return target;
  const meant = nearest(key, [...vmKeys.keys()]);
  const fix =
    meant === undefined ? 'remove it, or set its file in [sysctl] or [sysfs]' : `did you mean ${quote(meant)}?`;
  return { fault: `[vm] has no key ${named(key)}; ${fix}` };
};

/** The types of section whose keys stand for files of the kernel's. */
export const locators: ReadonlyMap<string, Locate> = new Map([
  ['sysctl', sysctlTarget],
  ['sysfs', sysfs],
  ['vm', vm],
]);

import groupBy from 'lodash/groupBy.js';
import sortBy from 'lodash/sortBy.js';
import { decodeText } from '../text/encoding.js';
import { type ConfEntry, parseSysctlConf, pathOfSysctl } from '../tuned/sysctl/conf.js';
import { hasWildcard, wildcardPattern } from '../tuned/wildcard.js';
import type { HostRoot } from './root.js';

/** Of two files with one name, the one in the earlier folder is used. */
const folders = ['/etc/sysctl.d', '/run/sysctl.d', '/usr/local/lib/sysctl.d', '/usr/lib/sysctl.d', '/lib/sysctl.d'];

export interface BootLine extends ConfEntry {
  readonly file: string;
}

export interface SysctlFiles {
  /** Those that the node applies at boot, in their order. */
  readonly lines: readonly BootLine[];
  /** A message for each file whose bytes are not text. */
  readonly faults: readonly string[];
}

/** A file that cannot be opened counts as empty. */
export async function readSysctlFiles(root: HostRoot): Promise<SysctlFiles> {
  const byName = new Map<string, string>();
  for (const folder of folders.toReversed()) {
    const names = await root.namesIn(folder).catch(() => []);
    for (const name of names.filter((one) => one.endsWith('.conf'))) byName.set(name, `${folder}/${name}`);
  }
  const paths = [...sortBy([...byName], ([name]) => name).map(([, file]) => file), '/etc/sysctl.conf'];
  const files = await Promise.all(paths.map((path) => readSysctlFile(root, path)));
  return { lines: files.flatMap(({ lines }) => lines), faults: files.flatMap(({ faults }) => faults) };
}

async function readSysctlFile(root: HostRoot, file: string): Promise<SysctlFiles> {
  const bytes = (await root.readBytes(file).catch(() => undefined)) ?? Buffer.alloc(0);
  const linesIn = (text: string): BootLine[] => parseSysctlConf(text).map((entry) => ({ ...entry, file }));
  const decoded = decodeText(bytes);
  if (decoded.state === 'read') return { lines: linesIn(decoded.text), faults: [] };
  // sysctl applies the file's ASCII lines all the same. Were our block among them to seem gone, its values would be undone.
  const ascii = bytes.toString('latin1').replace(/^.*[^\t\n\r -~].*$/gm, '');
  return { lines: linesIn(ascii), faults: decoded.findings.map(({ message }) => `${file}: ${message}`) };
}

type ValueLine = BootLine & { readonly value: string };
export type LineFinder = (key: string) => ValueLine | undefined;

/** Finds the line that has the last word on a sysctl. One that names it outranks any glob. */
export function lineFinder(lines: readonly BootLine[]): LineFinder {
  const hasValue = (line: BootLine): line is ValueLine => line.value !== undefined;
  const named = new Map(Object.entries(groupBy(lines, 'key')));
  const globs = lines
    .filter(hasValue)
    .flatMap((line) => (hasWildcard(line.key) ? { line, pattern: wildcardPattern(pathOfSysctl(line.key)) } : []));
  return (key) => {
    if (named.has(key) || globs.length === 0) return named.get(key)?.findLast(hasValue);
    const path = pathOfSysctl(key);
    return globs.findLast(({ pattern }) => pattern.test(path))?.line;
  };
}

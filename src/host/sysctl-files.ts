import { readdir } from 'node:fs/promises';
import sortBy from 'lodash/sortBy.js';
import { type ConfEntry, parseSysctlConf, pathOfSysctl } from '../tuned/sysctl/conf.js';
import { hasWildcard, wildcardPattern } from '../tuning/wildcard.js';
import type { HostRoot } from './root.js';

/** Of two files with one name, the one in the earlier folder is used. */
const folders = ['/etc/sysctl.d', '/run/sysctl.d', '/usr/local/lib/sysctl.d', '/usr/lib/sysctl.d', '/lib/sysctl.d'];

export interface BootLine extends ConfEntry {
  readonly file: string;
}

/** The lines that the node applies at boot, in their order. A file that cannot be read counts as empty. */
export async function readSysctlFiles(root: HostRoot): Promise<BootLine[]> {
  const byName = new Map<string, string>();
  for (const folder of folders.toReversed()) {
    const names = await root
      .locate(folder)
      .then((local) => readdir(local))
      .catch(() => []);
    for (const name of names.filter((one) => one.endsWith('.conf'))) byName.set(name, `${folder}/${name}`);
  }
  const files = [...sortBy([...byName], ([name]) => name).map(([, file]) => file), '/etc/sysctl.conf'];
  const texts = await Promise.all(files.map((file) => root.readText(file).catch(() => undefined)));
  return files.flatMap((file, index) => parseSysctlConf(texts[index] ?? '').map((entry) => ({ ...entry, file })));
}

/** The line that has the last word on a sysctl. One that names it outranks any glob. */
export function lineFor(key: string, lines: readonly BootLine[]): (BootLine & { readonly value: string }) | undefined {
  const named = lines.filter((line) => line.key === key);
  const matches = (line: BootLine): boolean =>
    hasWildcard(line.key) && wildcardPattern(pathOfSysctl(line.key)).test(pathOfSysctl(key));
  const line = (named.length > 0 ? named : lines.filter(matches)).findLast(({ value }) => value !== undefined);
  return line?.value === undefined ? undefined : { ...line, value: line.value };
}

import { readdir } from 'node:fs/promises';
import intersection from 'lodash/intersection.js';
import union from 'lodash/union.js';
import { runFolder } from '../../api/names.js';
import { type HostRoot, unlessAbsent } from '../../host/root.js';
import { lineFinder, readSysctlFiles } from '../../host/sysctl-files.js';
import { sysctlAt } from '../../tuned/sysctl/conf.js';
import { valueIn } from '../backends/sysfs.js';
import type { ValueRecord, ValueRecords } from '../engine/records.js';

/** The boot unit copies each file that it writes to its own path below these. */
export const copies = { before: `${runFolder}/before`, after: `${runFolder}/after` } as const;

/**
 * Records for what the boot unit has written in this boot, so that none of it is taken for an original. A value that
 * someone else has changed since is theirs, and gets no record. `last` are the records of the boot before.
 */
export async function recordsOfBoot(root: HostRoot, last: ValueRecords): Promise<ValueRecords> {
  const names = await readdir(root.locate(copies.before), { recursive: true }).catch(unlessAbsent);
  if (names === undefined) return {};
  const paths = names.map((name) => `/${name}`).filter((path) => root.stat(copies.before + path)?.isFile());
  const lineFor = lineFinder((await readSysctlFiles(root)).lines);
  const read = (path: string): Promise<string | undefined> => root.readText(path).catch(() => undefined);

  const records: Record<string, ValueRecord> = {};
  for (const path of union(intersection(Object.keys(last), paths), paths)) {
    const [before, after, live] = await Promise.all([copies.before + path, copies.after + path, path].map(read));
    // Some kernels before 5.19 give systemd empty copies. The last boot's original then stands.
    const original = before ? valueIn(path, before) : last[path]?.original;
    if (original === undefined || live === undefined || original === valueIn(path, live)) continue;
    if (after && after !== live) continue;
    const { key = sysctlAt(path) ?? path, layered } = last[path] ?? {};
    const isSeeded = lineFor(sysctlAt(path) ?? '')?.isOurs || undefined;
    records[path] = { key, original, isWritten: true, layered, isSeeded };
  }
  return records;
}

import { readdir } from 'node:fs/promises';
import intersection from 'lodash/intersection.js';
import isEmpty from 'lodash/isEmpty.js';
import partition from 'lodash/partition.js';
import union from 'lodash/union.js';
import { runFolder } from '../../api/names.js';
import { type HostRoot, unlessAbsent } from '../../host/root.js';
import { lineFinder, readSysctlFiles } from '../../host/sysctl-files.js';
import { sysctlAt } from '../../tuned/sysctl/conf.js';
import { valueIn } from '../backends/sysfs.js';
import type { ValueRecord, ValueRecords } from '../engine/records.js';

/** The boot unit copies each file that it writes to its own path below these. */
export const copies = { before: `${runFolder}/before`, after: `${runFolder}/after` } as const;

/** Below this go its copies of the files that a write to `path` resets. */
export function resetCopiesOf(path: string): string {
  return `${copies.before}/resets${path}`;
}

/**
 * Records for what the boot unit has written in this boot, so that none of it is taken for an original. A value that
 * someone else has changed since is theirs, and gets no record. `last` are the records of the boot before.
 */
export async function recordsOfBoot(root: HostRoot, last: ValueRecords): Promise<ValueRecords> {
  const names = (await readdir(root.locate(copies.before), { recursive: true }).catch(unlessAbsent)) ?? [];
  const files = names.map((name) => `${copies.before}/${name}`).filter((file) => root.stat(file)?.isFile());
  const [ofResets, ofWrites] = partition(files, (file) => file.startsWith(resetCopiesOf('/')));
  const paths = pathsBelow(copies.before, ofWrites);
  if (paths.length === 0) return {};
  const lineFor = lineFinder((await readSysctlFiles(root)).lines);
  const read = (path: string): Promise<string | undefined> => root.readText(path).catch(() => undefined);

  const records: Record<string, ValueRecord> = {};
  for (const path of union(intersection(Object.keys(last), paths), paths)) {
    // One that cannot be read just now, as for a CPU that is offline, comes back as the unit left it.
    const [before, after, live = after] = await Promise.all(
      [copies.before + path, copies.after + path, path].map(read),
    );
    // Some kernels before 5.19 give systemd empty copies. The last boot's original then stands.
    const original = before ? valueIn(path, before) : last[path]?.original;
    if (original === undefined || live === undefined || original === valueIn(path, live)) continue;
    if (after && after !== live) continue;
    const { key = sysctlAt(path) ?? path, layered } = last[path] ?? {};
    const isSeeded = lineFor(sysctlAt(path) ?? '')?.isOurs || undefined;
    const resets: Record<string, string> = {};
    for (const other of pathsBelow(resetCopiesOf(path), ofResets)) {
      const copy = await read(resetCopiesOf(path) + other);
      const value = copy ? valueIn(other, copy) : last[path]?.resets?.[other];
      if (value !== undefined) resets[other] = value;
    }
    records[path] = { key, original, isWritten: true, layered, isSeeded, resets: isEmpty(resets) ? undefined : resets };
  }
  return records;
}

/** Those of the files that are in the folder, each as a path from there. */
function pathsBelow(folder: string, files: readonly string[]): string[] {
  return files.filter((file) => file.startsWith(`${folder}/`)).map((file) => file.slice(folder.length));
}

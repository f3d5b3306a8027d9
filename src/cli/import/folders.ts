import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, posix, resolve } from 'node:path';
import { profileFilesIn } from '../../host/stock.js';
import { messageOf, UsageError } from '../../runtime/errors.js';
import { variablesFolder } from '../../tuned/loader/host.js';
import type { Io } from '../common/subcommand.js';
import { say, warn } from '../common/terminal.js';
import type { GivenFile } from './lines.js';
import type { GivenProfile } from './profiles.js';

/**
 * @reference tools import: how paths are read
 * One run takes one kind of input. A folder that holds manifests gives only those, unless `--recommend` is there.
 *
 * | Path | Read as |
 * |---|---|
 * | A folder with `NAME/tuned.conf` or `profiles/NAME/tuned.conf` | Profiles. Of several folders, the first that has a name counts |
 * | A profile's own folder | That profile. Its includes are also looked for beside it |
 * | A profile's file, or standard input | The same. If it is the only path, `--recommend` names it |
 * | A folder of `*.conf` | sysctl.d files, in the order of their names. Subfolders, hidden files and other endings are passed over |
 * | Several such folders | Their files are sorted together. Of two with one name the first folder's counts, so give `/etc/sysctl.d` first. An empty file or a link to `/dev/null` masks the others |
 * | sysctl.d files by name | In the order given, after those of any folder |
 */

const profileFile = 'tuned.conf';

export function isFolder(path: string): boolean {
  return path !== '-' && readingPath(path, () => statSync(path).isDirectory());
}

/** The one whose own folder this is, or else those inside. */
export function profilesAt(folder: string): GivenProfile[] {
  const path = join(folder, profileFile);
  const own = { name: basename(resolve(folder)), path, read: () => readingPath(path, () => readFileSync(path)) };
  const inside = profileFilesIn(folder).map(({ name, source, read }) => ({ name, path: source, read }));
  return isFile(path) ? [own, ...inside] : inside;
}

/** Those that a profile's includes could name. */
export function profilesBeside({ path }: GivenProfile): GivenProfile[] {
  if (basename(path) !== profileFile) return [];
  const parent = join(path, '..', '..');
  return readingPath(parent, () => readdirSync(parent).toSorted()).flatMap((name) => {
    const other = join(parent, name, profileFile);
    const read = (): Uint8Array => readingPath(other, () => readFileSync(other));
    return isFile(other) && resolve(other) !== resolve(path) ? { name, path: other, read } : [];
  });
}

/** A profile's text is not trusted to name a file of this machine, so only its own folders are searched. */
export function findVariablesFile(nodePath: string, folders: readonly string[]): GivenFile | undefined {
  const normal = posix.normalize(nodePath);
  const below = [`${variablesFolder}/`, '${i:PROFILE_DIR}/'].flatMap((prefix) =>
    normal.startsWith(prefix) ? normal.slice(prefix.length) : [],
  );
  const path = [...below, posix.basename(normal)]
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find(isFile);
  return path === undefined ? undefined : { path, bytes: readingPath(path, () => readFileSync(path)) };
}

/** A profile's own folder, and the one that stands for /etc/tuned. */
export function foldersAround({ path }: GivenProfile): string[] {
  if (basename(path) !== profileFile) return existsSync(path) ? [dirname(path)] : [];
  const parent = join(path, '..', '..');
  return [dirname(path), parent, ...(basename(resolve(parent)) === 'profiles' ? [join(parent, '..')] : [])];
}

/** The profile that TuneD loads after whichever is chosen, and the file that names it. */
export function postLoadedIn(folders: readonly string[]): { name: string; path: string } | undefined {
  const path = folders.map((folder) => join(folder, 'post_loaded_profile')).find(isFile);
  const name = path && readingPath(path, () => readFileSync(path, 'utf8').trim());
  return path && name ? { name, path } : undefined;
}

export function confNamesIn(folder: string): string[] {
  return visibleNamesIn(folder).filter((name) => name.endsWith('.conf'));
}

/** As systemd-sysctl finds them, given its folders with the strongest first. */
export function sysctlFilesIn(folders: readonly string[], io: Io): GivenFile[] {
  const byName = new Map<string, string>();
  for (const folder of folders) {
    const names = confNamesIn(folder);
    for (const name of names) if (!byName.has(name)) byName.set(name, join(folder, name));
    for (const name of visibleNamesIn(folder).filter((one) => !names.includes(one) && !/^readme/i.test(one)))
      say(io, 'note', `${join(folder, name)} is left out, as systemd reads only *.conf; to import it, name it too`);
  }
  return [...byName.keys()].toSorted().flatMap((name) => {
    const path = byName.get(name) ?? name;
    if (!existsSync(path)) warn(io, `${path} is left out, as it is a link to nothing; copy its target there`);
    const bytes = isFile(path) ? readingPath(path, () => readFileSync(path)) : undefined;
    return bytes?.length ? { path, bytes } : [];
  });
}

function visibleNamesIn(folder: string): string[] {
  return readingPath(folder, () => readdirSync(folder).toSorted()).filter((name) => !name.startsWith('.'));
}

function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}

function readingPath<T>(path: string, look: () => T): T {
  try {
    return look();
  } catch (error) {
    throw new UsageError(`cannot read ${path}: ${messageOf(error)}; check its path and permissions`);
  }
}

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, UsageError } from '../runtime/errors.js';
import type { ProfileFile } from '../tuned/loader/model.js';
import { stockProfile } from '../tuned/selection/pool.js';
import { type HostRoot, ifPresent } from './root.js';

/** The admin's outranks the package's. */
const hostFolders = ['/etc/tuned', '/usr/lib/tuned'];

/** Newer releases of TuneD keep profiles one level down, and no longer read those above. */
const layoutsOf = (folder: string): string[] => [join(folder, 'profiles'), folder];

const candidatesIn = (folder: string, names: readonly string[]): { name: string; path: string }[] =>
  names.toSorted().map((name) => ({ name, path: join(folder, name, 'tuned.conf') }));

/**
 * The profiles in the host's TuneD folders, or in the local `profileDirs` if there are any. Of two with one name, the
 * first outranks. It rejects if one cannot be read, since to go on without it would drop its keys.
 */
export async function readStockProfiles(root: HostRoot, profileDirs: readonly string[]): Promise<ProfileFile[]> {
  if (profileDirs.length > 0) return profileDirs.flatMap(stockProfilesIn);
  const profiles: ProfileFile[] = [];
  for (const folder of hostFolders.flatMap(layoutsOf)) {
    try {
      for (const { name, path } of candidatesIn(folder, await root.namesIn(folder))) {
        const local = await root.locate(path);
        if ((await ifPresent(stat(local)))?.isFile()) profiles.push(stockProfile(name, await readFile(local), path));
      }
    } catch (error) {
      throw new Error(`cannot read the profiles in the node's ${folder}: ${messageOf(error)}`, { cause: error });
    }
  }
  return profiles;
}

/** The profiles in a local folder that `--profile-dir` names. */
export function stockProfilesIn(folder: string): ProfileFile[] {
  let profiles: ProfileFile[];
  try {
    profiles = layoutsOf(folder)
      .filter((one) => one === folder || existsSync(one))
      .flatMap((one) => candidatesIn(one, readdirSync(one)))
      .filter(({ path }) => existsSync(path))
      .map(({ name, path }) => stockProfile(name, readFileSync(path), path));
  } catch (error) {
    throw new UsageError(`cannot read the profiles in ${folder}: ${messageOf(error)}`);
  }
  if (profiles.length > 0) return profiles;
  throw new UsageError(`${folder} holds no profile; --profile-dir needs a folder with NAME/tuned.conf in it`);
}

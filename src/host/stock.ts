import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, UsageError } from '../runtime/errors.js';
import type { ProfileFile } from '../tuned/loader/model.js';
import { stockProfile } from '../tuned/selection/pool.js';
import { type HostRoot, statOf } from './root.js';

/** The admin's outranks the package's. */
const hostFolders = ['/etc/tuned', '/usr/lib/tuned'];

/** The profiles in the host's TuneD folders, or in the local `profileDirs` if there are any. Of two with one name, the first outranks. */
export function readStockProfiles(root: HostRoot, profileDirs: readonly string[]): ProfileFile[] {
  if (profileDirs.length > 0) return profileDirs.flatMap(stockProfilesIn);
  return hostFolders.flatMap((folder) => profilesIn(folder, (path) => root.locate(path)));
}

/** The profiles in a local folder that `--profile-dir` names. */
export function stockProfilesIn(folder: string): ProfileFile[] {
  const profiles = profilesIn(folder, (path) => path);
  if (profiles.length > 0) return profiles;
  throw new UsageError(`${folder} holds no profile; --profile-dir needs a folder with NAME/tuned.conf in it`);
}

/** It throws if one cannot be read, since to go on without it would drop its keys. */
function profilesIn(folder: string, locate: (path: string) => string): ProfileFile[] {
  try {
    // Newer releases of TuneD keep profiles one level down, and no longer read those above.
    return [join(folder, 'profiles'), folder]
      .filter((parent) => statOf(locate(parent))?.isDirectory())
      .flatMap((parent) =>
        readdirSync(locate(parent))
          .toSorted()
          .map((name) => ({ name, path: join(parent, name, 'tuned.conf') })),
      )
      .filter(({ path }) => statOf(locate(path))?.isFile())
      .map(({ name, path }) => stockProfile(name, readFileSync(locate(path)), path));
  } catch (error) {
    throw new UsageError(`cannot read the profiles in ${folder}: ${messageOf(error)}`, { cause: error });
  }
}

import { lstatSync, readdirSync, readFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import sortBy from 'lodash/sortBy.js';
import { messageOf, UsageError } from '../runtime/errors.js';
import { inImage, variablesFolder } from '../tuned/loader/host.js';
import type { ProfileFile } from '../tuned/loader/model.js';
import { type StockText, stockFrom, stockProfile } from '../tuned/selection/pool.js';
import { type HostRoot, statOf } from './root.js';

const packageFolder = '/usr/lib/tuned';
/** The admin's outranks the package's. */
const hostFolders = [variablesFolder, packageFolder];

/** What the agent brings to a node that has no TuneD. */
export interface ImageStock {
  readonly profiles: readonly ProfileFile[];
  /** The package's files of variables, by the path that profiles include. */
  readonly variableFiles: Readonly<Record<string, string>>;
}

/** Under which folder this machine or image has TuneD's package. */
export function stockRootIn(env: NodeJS.ProcessEnv): string {
  return resolve(env.TUNEBRIDGE_STOCK_ROOT || '/');
}

/** The package's profiles there. Those in its `/etc/tuned` are that machine's own, and say nothing of a node. */
export function packageProfilesIn(stockRoot: string): StockText[] {
  return profilesIn(join(stockRoot, packageFolder));
}

/** Away from a node: the profiles in `profileDirs`, and then the package's. */
export function localStockProfiles(profileDirs: readonly string[] = [], stockRoot?: string): ProfileFile[] {
  const given = stockFrom(profileDirs.flatMap(stockProfilesIn));
  return withSpares(given, stockRoot === undefined ? [] : stockFrom(packageProfilesIn(stockRoot)));
}

export function readImageStock(stockRoot: string): ImageStock {
  const profiles = packageProfilesIn(stockRoot);
  const variableFiles = profiles.flatMap(({ name }) => {
    const path = `${variablesFolder}/${name}-variables.conf`;
    const local = join(stockRoot, path);
    return statOf(local)?.isFile() ? [[path, readFileSync(local, 'utf8')] as const] : [];
  });
  return {
    profiles: stockFrom(profiles.map((one) => ({ ...one, source: inImage(`/${relative(stockRoot, one.source)}`) }))),
    variableFiles: Object.fromEntries(variableFiles),
  };
}

/**
 * The profiles in the host's TuneD folders, or in the local `profileDirs` if there are any, and then the image's. Of
 * two with one name, the first outranks.
 */
export function readStockProfiles(root: HostRoot, profileDirs: readonly string[], image?: ImageStock): ProfileFile[] {
  const own =
    profileDirs.length > 0
      ? stockFrom(profileDirs.flatMap(stockProfilesIn))
      : hostFolders
          .flatMap((folder) => filesIn(folder, (path) => root.locate(path)))
          .map(({ name, source, read }) => stockProfile(name, read, source));
  return withSpares(own, image?.profiles ?? []);
}

/**
 * A spare stands in only where no package has that name. As a second copy it would be loaded wherever two includes
 * lead to one profile, and undo what lies between them.
 */
function withSpares(own: readonly ProfileFile[], spares: readonly ProfileFile[]): ProfileFile[] {
  const packaged = own.filter((file) => !file.originAt(1).source?.startsWith(`${variablesFolder}/`));
  return [...own, ...spares.filter((spare) => !packaged.some(({ name }) => name === spare.name))];
}

/** The profiles in a local folder that `--profile-dir` names. */
export function stockProfilesIn(folder: string): StockText[] {
  const profiles = profilesIn(folder);
  if (profiles.length > 0) return profiles;
  throw new UsageError(`${folder} holds no profile; --profile-dir needs a folder with NAME/tuned.conf in it`);
}

function profilesIn(folder: string): StockText[] {
  return filesIn(folder).map(({ name, source, read }) => ({ name, source, content: read() }));
}

interface StockFile extends Omit<StockText, 'content'> {
  readonly read: () => Uint8Array;
}

/** It throws, and so does `read`, on what cannot be read, since to go on without a profile would drop its keys. */
function filesIn(folder: string, locate = (path: string): string => path): StockFile[] {
  const reading = <T>(look: () => T): T => {
    try {
      return look();
    } catch (error) {
      throw new UsageError(`cannot read the profiles in ${folder}: ${messageOf(error)}`, { cause: error });
    }
  };
  const filesBelow = (parent: string): StockFile[] => {
    const [local, prefix] = [locate(parent), join(parent, '/').replace(/^\.\/$/, '')];
    const entries = statOf(local)?.isDirectory() ? readdirSync(local, { withFileTypes: true }) : [];
    return sortBy(entries, 'name').flatMap((entry) => {
      if (entry.isFile()) return [];
      const source = `${prefix}${entry.name}/tuned.conf`;
      // Every pass looks at every profile, and only a link needs following.
      const isPlain = entry.isDirectory() && statOf(`${local}/${entry.name}/tuned.conf`, lstatSync)?.isFile();
      if (!isPlain && !statOf(locate(source))?.isFile()) return [];
      return { name: entry.name, source, read: () => reading(() => readFileSync(locate(source))) };
    });
  };
  // Newer releases of TuneD keep profiles one level down, and no longer read those above.
  return reading(() => [join(folder, 'profiles'), folder].flatMap(filesBelow));
}

import type { FileState, HostFiles } from '../../host/files.js';
import type { Systemd } from '../../host/systemd.js';
import { messageOf } from '../../runtime/errors.js';
import type { Images } from './image/images.js';
import { allFilesOf, type Wanted } from './model.js';
import type { Disk } from './plan.js';

/** Everything through which a config reaches the node. */
export interface Host {
  readonly files: HostFiles;
  readonly systemd: Systemd;
  readonly images: Images;
}

export interface Survey {
  readonly disk: Disk;
  /** Where the wanted files are, with links followed. Nothing that is removed may be among them. */
  readonly places: ReadonlySet<string>;
  /** By path, why a file must be left alone. */
  readonly obstacles: ReadonlyMap<string, string>;
}

export async function survey(wanted: Wanted, files: HostFiles): Promise<Survey> {
  const disk = new Map<string, FileState>();
  const owners = new Map<string, string>();
  const obstacles = new Map<string, string>();
  for (const path of [...allFilesOf(wanted).map((file) => file.path), ...wanted.skippedPaths]) {
    try {
      const place = await files.placeOf(path);
      const owner = owners.get(place);
      if (owner === undefined) owners.set(place, path);
      else obstacles.set(path, `a link makes it the same file as ${owner}; keep one`);
      const state = await files.inspect(path);
      if (state !== undefined) disk.set(path, state);
    } catch (error) {
      obstacles.set(path, messageOf(error));
    }
  }
  return { disk, places: new Set(owners.keys()), obstacles };
}

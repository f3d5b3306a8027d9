import { posix } from 'node:path';
import difference from 'lodash/difference.js';
import pull from 'lodash/pull.js';
import union from 'lodash/union.js';
import { draftOf } from '../../host/atomic.js';
import type { HostFiles } from '../../host/root.js';
import { printable } from '../../runtime/errors.js';
import type { JournalFile } from './journal.js';
import { isInside } from './model.js';
import type { Originals } from './originals.js';

interface FoldersOptions {
  readonly files: HostFiles;
  readonly originals: Originals;
  readonly journal: JournalFile;
}

/**
 * Lets a folder follow a file in one place, and a file a folder. What gives way stays among the journal's files, so
 * that its original returns with the place. No folder is removed unless it is empty.
 */
export class Folders {
  readonly #options: FoldersOptions;

  constructor(options: FoldersOptions) {
    this.#options = options;
  }

  /** Before a file is written. Only the `dropped` files give way, and the folders that hold nothing else. */
  async makeWay(path: string, dropped: readonly string[]): Promise<void> {
    const { files, originals, journal } = this.#options;
    const place = files.placeOf(path);
    const ours = dropped.map((one) => files.placeOf(one));
    const made: string[] = [];
    for (const above of foldersAbove(place)) {
      if (ours.includes(above) && !(await this.isFolder(above))) {
        await (originals.hasFolder(above) ? originals.restore(above) : files.remove(above));
      }
      if ((await files.inspect(above)) === undefined) made.push(above);
    }
    if (difference(made, journal.current.folders).length > 0) {
      await journal.update((draft) => (draft.folders = union(draft.folders, made)));
    }
    if (!(await this.isFolder(place))) return;

    const stranger = await this.#vacate(place, ours);
    if (stranger === undefined) return;
    const cause = stranger === place ? "of the node's own" : `with ${printable(stranger)}, which no config has dropped`;
    throw new Error(`in its place is a folder ${cause}; move that away, or choose another path`);
  }

  /** Removes a folder that a config made, unless it is in use. Resolves to whether the place is free of folders. */
  async release(path: string): Promise<boolean> {
    const place = this.#options.files.placeOf(path);
    return !(await this.isFolder(place)) || (await this.#vacate(place, [])) === undefined;
  }

  async isFolder(path: string): Promise<boolean> {
    return (await this.#options.files.inspect(path))?.isFolder === true;
  }

  /** Removes all of a folder, or else nothing, and resolves to what stands against that. */
  async #vacate(folder: string, ours: readonly string[]): Promise<string | undefined> {
    const { files, originals, journal } = this.#options;
    const isMade = (place: string): boolean => journal.current.folders.includes(place);
    const entries: { place: string; isFolder: boolean }[] = [{ place: folder, isFolder: true }];
    for (const { place, isFolder } of entries) {
      const mayGo = isFolder
        ? isMade(place) || ours.some((one) => isInside(one, place))
        : ours.some((one) => one === place || draftOf(one) === place);
      if (!mayGo) return place;
      for (const name of isFolder ? await files.namesIn(place) : []) {
        entries.push({ place: `${place}/${name}`, isFolder: await this.isFolder(`${place}/${name}`) });
      }
    }
    for (const { place, isFolder } of entries.toReversed()) {
      if (isFolder && !isMade(place) && !journal.current.files.some((one) => files.placeOf(one) === place)) {
        await originals.saveFolder(place);
        await journal.update((draft) => draft.files.push(place));
      }
      await (isFolder ? files.removeEmptyFolder(place) : files.remove(place));
      if (isFolder) await journal.update((draft) => pull(draft.folders, place));
    }
    return undefined;
  }
}

/** From the top down, without the root. */
function foldersAbove(place: string): string[] {
  const above = posix.dirname(place);
  return above === '/' ? [] : [...foldersAbove(above), above];
}

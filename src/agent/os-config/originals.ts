import { lstatSync, type Stats } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { stateFolder } from '../../api/names.js';
import { copyExactly } from '../../host/copy.js';
import { type HostRoot, statOf } from '../../host/root.js';
import { sha256 } from './model.js';

/** What returns when a config lets its path go, and what only an admin puts back. */
const originalsFolder = `${stateFolder}/originals`;
const removedFolder = `${stateFolder}/removed`;

const maxNameLength = 200;

export type Originals = Pick<OriginalFiles, 'save' | 'archive' | 'hasFile' | 'restore'>;

/** Exact copies of the node's own files, each named for its place. */
export class OriginalFiles {
  readonly #root: HostRoot;

  constructor(root: HostRoot) {
    this.#root = root;
  }

  /** Before a config first takes a path. With nothing there, there is nothing to come back. */
  async save(path: string): Promise<void> {
    await rm(this.#copyOf(path, originalsFolder), { force: true });
    // No file can take the place of a folder.
    if (!this.#statOf(path)?.isDirectory()) await this.#copy(path, originalsFolder);
  }

  /** For what is not to come back by itself. */
  async archive(path: string): Promise<void> {
    await rm(this.#copyOf(path, originalsFolder), { force: true });
    await this.#copy(path, removedFolder);
  }

  hasFile(path: string): boolean {
    return statOf(this.#copyOf(path, originalsFolder), lstatSync)?.isFile() === true;
  }

  /** Resolves to whether there was an original. The copy stays, so that this can be repeated after a kill. */
  async restore(path: string): Promise<boolean> {
    const copy = this.#copyOf(path, originalsFolder);
    if (statOf(copy, lstatSync) === undefined) return false;
    await copyExactly(copy, this.#root.entryAt(path));
    return true;
  }

  async #copy(path: string, folder: string): Promise<void> {
    if (this.#statOf(path) === undefined) return;
    const copy = this.#copyOf(path, folder);
    // A file may have been private only by the folder that it was in.
    await mkdir(this.#root.locate(folder), { recursive: true, mode: 0o700 });
    await rm(copy, { recursive: true, force: true });
    await copyExactly(this.#root.entryAt(path), copy);
  }

  #statOf(path: string): Stats | undefined {
    return statOf(this.#root.entryAt(path), lstatSync);
  }

  /** The copies lie side by side, so that none can be reached through another that is a link. */
  #copyOf(path: string, folder: string): string {
    const name = encodeURIComponent(this.#root.placeOf(path));
    const short = name.length > maxNameLength ? `${sha256(name)}${name.slice(-100)}` : name;
    return join(this.#root.locate(folder), short);
  }
}

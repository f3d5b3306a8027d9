import { lstatSync, readlinkSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { codeOf } from '../runtime/errors.js';

/** As the kernel allows. */
const maxLinks = 40;

/** Resolves to `undefined` where the file, or a folder above it, does not exist. */
export async function ifPresent<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/**
 * The node's file system. A *host path* is absolute as the node sees it, and a *local path* is where this process
 * finds it. Links are followed as the node would follow them, so that none leads out of the root.
 */
export class HostRoot {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = resolve(folder);
  }

  /** The host path that this one leads to, with no link and no `..` left in it. It need not exist. */
  async resolve(path: string): Promise<string> {
    const ahead = path.split('/').toReversed();
    const reached: string[] = [];
    let links = 0;
    for (let name = ahead.pop(); name !== undefined; name = ahead.pop()) {
      if (name === '..') reached.pop();
      if (name === '..' || name === '.' || name === '') continue;
      const target = linkAt(join(this.folder, ...reached, name));
      if (target === undefined) reached.push(name);
      else if (++links > maxLinks) throw new Error(`${path} leads through too many links`);
      else {
        if (target.startsWith('/')) reached.length = 0;
        ahead.push(...target.split('/').toReversed());
      }
    }
    return `/${reached.join('/')}`;
  }

  /** The local path of what a host path leads to. */
  async locate(path: string): Promise<string> {
    return join(this.folder, await this.resolve(path));
  }

  /** For what users wrote, which becomes text through `decodeText`. */
  async readBytes(path: string): Promise<Buffer | undefined> {
    return ifPresent(readFile(await this.locate(path)));
  }

  /** A folder that does not exist has none. */
  async namesIn(folder: string): Promise<string[]> {
    return (await ifPresent(readdir(await this.locate(folder))))?.toSorted() ?? [];
  }

  async readText(path: string): Promise<string | undefined> {
    return ifPresent(readFile(await this.locate(path), 'utf8'));
  }
}

/**
 * Synchronous, since a pass asks hundreds of times and the kernel answers from its cache. Through the thread pool, each
 * answer would wait for a processor twice.
 */
function linkAt(local: string): string | undefined {
  try {
    return lstatSync(local, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(local) : undefined;
  } catch (error) {
    if (codeOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

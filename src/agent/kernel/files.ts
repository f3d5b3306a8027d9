import { constants } from 'node:fs';
import { type FileHandle, open, readdir } from 'node:fs/promises';
import { type HostRoot, ifPresent } from '../../host/root.js';
import { excerpt } from '../../text/findings.js';
import { hasWildcard, wildcardPattern } from '../../tuning/wildcard.js';
import { valueIn } from './values.js';

const trees = ['/proc/sys/', '/sys/'];
/** Sysfs is full of cycles, so a long glob could go on for ever. */
const maxMatches = 20_000;
const maxValueBytes = 64 * 1024;

/** What the enforcer needs of a kernel. Paths are host paths. */
export interface Kernel {
  /** Where a path, with its globs and links, leads. A path with no glob need not exist. */
  find(path: string): Promise<string[]>;
  /** `undefined` if there is no such file. */
  read(path: string): Promise<string | undefined>;
  write(path: string, value: string): Promise<void>;
}

/** The files under `/proc/sys` and `/sys`. Nothing outside them is ever opened, and nothing is created. */
export class KernelFiles implements Kernel {
  readonly #root: HostRoot;

  constructor(root: HostRoot) {
    this.#root = root;
  }

  async find(path: string): Promise<string[]> {
    const tree = treeOf(path);
    if (tree !== '/sys/' || !hasWildcard(path)) return [await this.#confine(path, tree)];
    let reached = ['/sys'];
    for (const part of path.slice(tree.length).split('/')) {
      const pattern = wildcardPattern(part);
      const next = new Set<string>();
      for (const folder of reached) {
        const names = (await ifPresent(readdir(await this.#root.locate(folder)))) ?? [];
        for (const name of names.filter((one) => pattern.test(one)).toSorted()) {
          next.add(await this.#confine(`${folder}/${name}`, tree));
        }
        if (next.size > maxMatches) throw new Error(`it matches more than ${maxMatches} files; narrow it`);
      }
      reached = [...next];
    }
    return reached;
  }

  async read(path: string): Promise<string | undefined> {
    const text = await ifPresent(
      this.#using(path, constants.O_RDONLY, async (file) => {
        const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(maxValueBytes), 0, maxValueBytes);
        return buffer.toString('utf8', 0, bytesRead);
      }),
    );
    const value = text === undefined ? undefined : valueIn(path, text);
    if (value?.includes('\n')) throw new Error('it holds several lines, so it could not be checked or restored');
    return value;
  }

  async write(path: string, value: string): Promise<void> {
    // One call, because the kernel parses each on its own.
    await this.#using(path, constants.O_WRONLY | constants.O_TRUNC, (file) => file.write(`${value}\n`));
  }

  async #using<T>(path: string, flags: number, use: (file: FileHandle) => Promise<T>): Promise<T> {
    const local = await this.#root.locate(await this.#confine(path, treeOf(path)));
    const file = await open(local, flags | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      if (!(await file.stat()).isFile()) throw new Error('it is not a file; name a setting below it');
      return await use(file);
    } finally {
      await file.close();
    }
  }

  async #confine(path: string, tree: string): Promise<string> {
    const real = await this.#root.resolve(path);
    if (real.startsWith(tree)) return real;
    throw new Error(`it leads to ${excerpt(real, 200)}, which is outside ${tree.slice(0, -1)}`);
  }
}

function treeOf(path: string): string {
  const tree = trees.find((one) => path.startsWith(one));
  if (tree === undefined) throw new Error('it is outside /proc/sys and /sys');
  return tree;
}

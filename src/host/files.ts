import { createHash } from 'node:crypto';
import { chmod, lstat, open, readdir, rm, rmdir } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { writeAtomically } from './atomic.js';
import { type HostRoot, ifPresent } from './root.js';

export type FileContent = Parameters<typeof writeAtomically>[1];

export interface FileState {
  /** Absent for anything but a regular file. */
  readonly sha256?: string;
  readonly mode: number;
}

/** Files on the node, by host path. Links above a file are followed; a link in its place is replaced or removed. */
export interface HostFiles {
  /** The same for all host paths that name one file. */
  placeOf(path: string): Promise<string>;
  inspect(path: string): Promise<FileState | undefined>;
  readText(path: string): Promise<string | undefined>;
  write(path: string, content: FileContent, mode: number): Promise<void>;
  setMode(path: string, mode: number): Promise<void>;
  remove(path: string): Promise<void>;
  /** Removes a folder and what it holds, except the `spared` places. */
  removeFolder(path: string, spared: ReadonlySet<string>): Promise<void>;
}

/** A file of this size is hashed again only when its inode shows a change. */
const largeBytes = 2 ** 20;

export function filesOf(root: HostRoot): HostFiles {
  const hashes = new Map<string, { readonly stamp: string; readonly sha256: string }>();
  const placeOf = async (path: string): Promise<string> => {
    const { dir, base } = posix.parse(posix.resolve('/', path));
    return posix.join(await root.resolve(dir), base);
  };
  const locate = async (path: string): Promise<string> => join(root.folder, await placeOf(path));
  const remove = async (path: string): Promise<void> => {
    hashes.delete(path);
    await ifPresent(rm(await locate(path)));
  };

  return {
    placeOf,
    remove,
    readText: (path) => root.readText(path),
    write: async (path, content, mode) => writeAtomically(await locate(path), content, mode),
    setMode: async (path, mode) => chmod(await root.locate(path), mode),
    async inspect(path) {
      const local = await locate(path);
      const stats = await ifPresent(lstat(local, { bigint: true }));
      if (stats === undefined) return undefined;
      const mode = Number(stats.mode) & 0o7777;
      if (!stats.isFile()) return { mode };
      const stamp = [stats.dev, stats.ino, stats.size, stats.ctimeNs].join();
      const known = hashes.get(path);
      const sha256 = known?.stamp === stamp ? known.sha256 : await hashOf(local);
      if (stats.size >= largeBytes) hashes.set(path, { stamp, sha256 });
      return { mode, sha256 };
    },
    async removeFolder(path, spared) {
      const place = await placeOf(path);
      const local = join(root.folder, place);
      if (!(await ifPresent(lstat(local)))?.isDirectory()) return remove(path);
      const names = await readdir(local);
      const doomed = names.filter((name) => !spared.has(`${place}/${name}`));
      for (const name of doomed) await rm(join(local, name), { recursive: true, force: true });
      if (doomed.length === names.length) await rmdir(local);
    },
  };
}

/** One buffer serves the whole file, so that a large one leaves no garbage. */
async function hashOf(local: string): Promise<string> {
  const hash = createHash('sha256');
  const buffer = Buffer.allocUnsafe(64 * 1024);
  const file = await open(local);
  try {
    for (;;) {
      const { bytesRead } = await file.read(buffer, 0, buffer.length);
      if (bytesRead === 0) return hash.digest('hex');
      hash.update(buffer.subarray(0, bytesRead));
    }
  } finally {
    await file.close();
  }
}

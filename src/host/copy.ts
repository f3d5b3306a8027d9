import { createReadStream, lstatSync } from 'node:fs';
import { lchown, mkdir, readdir, readlink, rename, rm, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { draftOf, writeAtomically } from './atomic.js';
import { statOf } from './root.js';

/** Copies between local paths, with the mode and the owner. A link stays a link. A device or a pipe is passed over. */
export async function copyExactly(from: string, to: string): Promise<void> {
  const stats = statOf(from, lstatSync);
  if (stats?.isFile()) await writeAtomically(to, contentOf(from), stats.mode, stats);
  else if (stats?.isDirectory())
    for (const name of await readdir(from)) await copyExactly(join(from, name), join(to, name));
  else if (stats?.isSymbolicLink()) {
    const draft = draftOf(to);
    await mkdir(dirname(to), { recursive: true, mode: 0o755 });
    await rm(draft, { force: true });
    await symlink(await readlink(from, 'buffer'), draft);
    await lchown(draft, stats.uid, stats.gid);
    await rename(draft, to);
  }
}

/** The file is opened only once there is a reader to hear of a failure. */
async function* contentOf(local: string): AsyncIterable<Uint8Array> {
  yield* createReadStream(local);
}

import { mkdir, open, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';

export type FileContent = string | Uint8Array | AsyncIterable<Uint8Array>;

/**
 * Replaces the file at a local path, and makes the folders above it. After a kill, a power cut or a full disk, the
 * file is whole: old or new. The draft's name is fixed, so that the next write clears what a kill left.
 */
export async function writeAtomically(local: string, content: FileContent, mode: number): Promise<void> {
  const folder = dirname(local);
  const draft = join(folder, `.${basename(local).slice(0, 200)}.tunebridge-draft`);
  await mkdir(folder, { recursive: true, mode: 0o755 });
  await rm(draft, { force: true });
  try {
    const file = await open(draft, 'wx', 0o600);
    try {
      await writeFile(file, content);
      await file.chmod(mode);
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(draft, local);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
  const entry = await open(folder, 'r');
  await entry.sync().finally(() => entry.close());
}

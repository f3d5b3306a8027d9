import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { lock } from 'proper-lockfile';

const COMPLETE_MARK = '.complete';
const WAIT_UP_TO_20_MINUTES = { retries: 4800, factor: 1, minTimeout: 250 };

export function cacheRoot(env: NodeJS.ProcessEnv): string {
  const chosen = env.XDG_CACHE_HOME;
  return join(chosen && isAbsolute(chosen) ? chosen : join(env.HOME ?? homedir(), '.cache'), 'tunebridge');
}

export function isFilled(folder: string): boolean {
  return existsSync(join(folder, COMPLETE_MARK));
}

/**
 * Has `fill` create `folder`, once among all processes; what an interrupted fill left is thrown away.
 * It is filled in place and then marked, because a conda environment does not survive a rename.
 */
export async function fillOnce(folder: string, fill: () => Promise<void>): Promise<void> {
  await mkdir(dirname(folder), { recursive: true });
  const release = await lock(folder, { realpath: false, stale: 20_000, retries: WAIT_UP_TO_20_MINUTES });
  try {
    if (isFilled(folder)) return;
    await rm(folder, { recursive: true, force: true });
    await fill();
    await writeFile(join(folder, COMPLETE_MARK), '');
  } finally {
    await release();
  }
}

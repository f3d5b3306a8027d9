import { type ChildProcess, spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { fileURLToPath } from 'node:url';

interface Owned {
  readonly children: Set<ChildProcess>;
  readonly folder: string;
  readonly reaper: Writable;
}

// What a process owns is a fact about the whole process, so it is kept here and not passed around.
let owned: Owned | undefined;

function startOwning(): Owned {
  const script = fileURLToPath(new URL('reaper.sh', import.meta.url));
  // Detached, so that the Ctrl-C which ends this process does not end the reaper with it.
  const reaper = spawn('bash', [script], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
  reaper.unref();

  const children = new Set<ChildProcess>();
  const folder = mkdtempSync(join(tmpdir(), 'tunebridge-'));
  reaper.stdin.write(`+folder ${folder}\n`);
  process.once('exit', () => {
    for (const child of children) {
      child.kill('SIGKILL');
      reaper.stdin.write(`-pid ${child.pid}\n`);
    }
    removeFolder(folder);
  });
  return { children, folder, reaper: reaper.stdin };
}

/** Ties a child's life to this process, however this process ends. */
export function ownChild(child: ChildProcess): void {
  if (child.pid === undefined) return;
  owned ??= startOwning();
  const { children, reaper } = owned;
  children.add(child);
  reaper.write(`+pid ${child.pid}\n`);
  child.once('exit', () => {
    children.delete(child);
    reaper.write(`-pid ${child.pid}\n`);
  });
}

/** An empty, private folder that is removed when this process ends, at the latest. */
export function tempFolder(label = 'folder'): string {
  owned ??= startOwning();
  return mkdtempSync(join(owned.folder, `${label}-`));
}

export function removeFolder(folder: string): void {
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}

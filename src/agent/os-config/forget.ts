import { rmdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { HostRoot } from '../../host/root.js';
import { journalPath, parseJournal } from './journal.js';
import { lastAppliedPath } from './model.js';
import { originalsFolder, removedFolder } from './originals.js';

/**
 * For a revert, on a node whose last config has given up every file and unit: removes what the agent kept about it.
 * Resolves to whether that config was the node's last, so that the Node's checksum is ours to remove too.
 */
export async function forgetEmptyConfig(root: HostRoot): Promise<boolean> {
  const text = await root.readText(journalPath);
  const journal = text === undefined ? undefined : parseJournal(text).journal;
  if (journal?.config === undefined) return false;
  if (journal.files.length + Object.keys(journal.units).length + journal.due.length > 0) return false;

  // Gardener's agent may have taken over since.
  const isLast = (await root.readText(lastAppliedPath)) === journal.config.text;
  if (isLast) await root.remove(lastAppliedPath);
  await root.remove(journalPath);
  // Each stays if it holds anything, such as a copy that only an admin puts back.
  for (const folder of [originalsFolder, removedFolder, dirname(lastAppliedPath)])
    await rmdir(root.locate(folder)).catch(() => {});
  return isLast;
}

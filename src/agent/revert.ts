import { rmdir } from 'node:fs/promises';
import { noTuning } from './adopt.js';
import { type AgentContext, stateFolder } from './context.js';
import type { Enforcement } from './remarks.js';
import type { StateFile } from './state.js';
import { enterBoot, holdHostTo } from './tuner.js';

/** Restores every original. The state file goes only once it holds none, so a revert that fails can be run again. */
export async function revert(context: AgentContext, memory: StateFile): Promise<Enforcement> {
  await enterBoot(context, memory);
  const enforced = await holdHostTo(noTuning, { ...context, isReverting: true }, memory);
  if (context.dryRun || enforced.remarks.length > 0) return enforced;
  await memory.remove();
  // It may hold other files, or be a mount point.
  await rmdir(await context.root.locate(stateFolder)).catch(() => {});
  return enforced;
}

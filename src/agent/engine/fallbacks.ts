/** A narrow key that leaves falls back on the broad key that stays, so that an old node ends as a new one would. */
import union from 'lodash/union.js';
import type { WriteTarget } from './backend.js';
import type { PassContext } from './pass-context.js';
import type { ValueRecords } from './records.js';
import { correctionFor } from './values.js';

/** By id, what those that leave get in place of their originals. */
export async function fallbacksOf(
  { backend, records, isSame }: PassContext,
  leaving: ValueRecords,
  targets: readonly WriteTarget[],
): Promise<Map<string, string>> {
  const fallbacks = new Map<string, string>();
  for (const target of targets) {
    const broad = records[target.id];
    if (!broad?.isWritten) continue;
    // A new node is not written to if it has the value already, and then nothing is reset.
    const written = correctionFor(target.value, broad.original, isSame);
    // A record of the boot unit's write lacks the devices that come and go. A write to come saves its own originals.
    const reached = (await backend.resetBy?.(target.id, broad.held ?? target.value).catch(() => [])) ?? [];
    for (const id of union(Object.keys(broad.resets ?? {}), reached)) {
      const narrow = leaving[id];
      if (narrow === undefined) continue;
      // Its own original may have been read after the broad key's write.
      const before = fallbacks.get(id) ?? broad.resets?.[id] ?? narrow.original;
      const value =
        typeof written === 'string' ? backend.valueAfter?.({ ...target, value: written }, id, before) : before;
      if (value !== undefined) fallbacks.set(id, value);
    }
  }
  return fallbacks;
}

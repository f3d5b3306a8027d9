/** What the records that are about to go know of other ids' originals. */
import { viewOf } from '../../host/view.js';
import type { WriteTarget } from './backend.js';
import type { PassContext } from './pass-context.js';
import type { ValueRecord, ValueRecords } from './records.js';

/** Passes that on, before anything is restored. */
export async function handOver(
  pass: PassContext,
  leaving: ValueRecords,
  targets: readonly WriteTarget[],
): Promise<void> {
  const records: Record<string, ValueRecord> = { ...pass.records };
  const keys = new Map(targets.map(({ id, key }) => [id, key]));
  const node = viewOf(pass.options.root);
  // The oldest has the last word.
  for (const [id, { original, held, resets, round = 0, isSeeded, isWritten }] of Object.entries(leaving).toReversed()) {
    if (!isWritten) continue;
    const heir = isSeeded ? undefined : await namesakeAmong(targets, id, pass);
    if (heir !== undefined) {
      const own = records[heir.id];
      records[heir.id] = own?.isWritten
        ? { ...own, held: held ?? own.held }
        : { key: heir.key, original, held, resets, round: round || undefined, isWritten: true };
    }
    // What was read after this one's write, or is about to be, may be its work.
    for (const [other, before] of Object.entries(resets ?? {})) {
      const [record, key] = [records[other], keys.get(other)];
      pass.released.add(other);
      const changed = { original: before, isWritten: true };
      // One that stays, and that only this one's write has changed, has nothing else to restore it later.
      const isOrphaned = key !== undefined && !record?.isWritten;
      if (record !== undefined && ((record.round ?? 0) > round || isOrphaned))
        records[other] = { ...record, ...changed };
      else if (record === undefined && key !== undefined)
        records[other] = { key, ...changed, round: round + 1, device: pass.backend.tracker?.markOf(other, node) };
    }
  }
  await pass.keep(records);
}

/** The one that keeps the same setting tuned under another name, which this node has. */
async function namesakeAmong(
  targets: readonly WriteTarget[],
  id: string,
  { backend }: PassContext,
): Promise<WriteTarget | undefined> {
  const setting = backend.settingOf?.(id);
  const target = setting === undefined ? undefined : targets.find((one) => backend.settingOf?.(one.id) === setting);
  return target && (await backend.read(target.id).catch(() => undefined)) !== undefined ? target : undefined;
}

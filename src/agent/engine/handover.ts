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
  // The oldest has the last word.
  for (const [id, record] of Object.entries(leaving).toReversed()) {
    if (!record.isWritten) continue;
    const heir = record.isSeeded ? undefined : await namesakeAmong(targets, id, pass);
    if (heir !== undefined) records[heir.id] = inherited(record, heir.key, records[heir.id]);
    Object.assign(records, withOriginalsKnownTo(record, records, keys, pass));
    for (const other of Object.keys(record.resets ?? {})) pass.released.add(other);
  }
  await pass.keep(records);
}

/** The record of a setting's other name, which takes the place of the one that leaves. */
function inherited({ original, held, resets, round }: ValueRecord, key: string, own?: ValueRecord): ValueRecord {
  if (own?.isWritten) return { ...own, held: held ?? own.held };
  return { key, original, held, resets, round: round || undefined, isWritten: true };
}

/** New records for the ids that it had reset. What was read after its write, or is about to be, may be its work. */
function withOriginalsKnownTo(
  { resets = {}, round = 0 }: ValueRecord,
  records: ValueRecords,
  keys: ReadonlyMap<string, string>,
  { backend, options }: PassContext,
): ValueRecords {
  const mended: Record<string, ValueRecord> = {};
  for (const [id, original] of Object.entries(resets)) {
    const [record, key] = [records[id], keys.get(id)];
    // One that stays, and that only this one's write has changed, has nothing else to restore it later.
    const isOrphaned = key !== undefined && !record?.isWritten;
    if (record !== undefined && ((record.round ?? 0) > round || isOrphaned))
      mended[id] = { ...record, original, isWritten: true };
    else if (record === undefined && key !== undefined) {
      const device = backend.tracker?.markOf(id, viewOf(options.root));
      mended[id] = { key, original, isWritten: true, round: round + 1, device };
    }
  }
  return mended;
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

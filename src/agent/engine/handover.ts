/** What the records that are about to go know of other ids' originals. */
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
  // The oldest has the last word.
  for (const [id, { original, held, resets, round = 0, isSeeded, isWritten }] of Object.entries(leaving).toReversed()) {
    if (!isWritten) continue;
    // What was read after this one's write may be its work.
    for (const [other, before] of Object.entries(resets ?? {})) {
      const record = records[other];
      if (record !== undefined && (record.round ?? 0) > round) records[other] = { ...record, original: before };
    }
    const heir = isSeeded ? undefined : await namesakeAmong(targets, id, pass);
    if (heir !== undefined && !records[heir.id]?.isWritten)
      records[heir.id] = { key: heir.key, original, held, resets, round: round || undefined, isWritten: true };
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

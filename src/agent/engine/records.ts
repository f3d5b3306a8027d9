import * as z from 'zod';
import type { Assignment, Tuning } from '../../tuned/desired/tuning.js';

/** What the engine remembers of one id of one back end. */
export const valueRecordSchema = z.object({
  /** As the profile wrote it. */
  key: z.string(),
  /** What it held when a profile first named it. */
  original: z.string(),
  /** The mark by which its device is found under another name. */
  device: z.string().optional(),
  /** Originals that were read in one pass share this number, and later ones have a higher one. Absent for 0. */
  round: z.number().optional(),
  /** Set before our first write. What we never wrote to is not ours to restore. */
  isWritten: z.boolean(),
  /** It first held a value from our block in sysctl.d, so `original` is not the true one. */
  isSeeded: z.literal(true).optional(),
  /** The wanted value that was last seen to hold. Finding another while that is still wanted is drift. */
  held: z.string().optional(),
  /** When a wanted value came to hold. It names the value, since an earlier release keeps this while it changes `held`. */
  since: z.object({ value: z.string(), at: z.iso.datetime() }).optional(),
  /** What it showed right after a value was written, if that was rounded or cannot be read. It counts as that value. */
  readsAs: z.object({ written: z.string(), found: z.string() }).optional(),
  /** By id, the originals of what the kernel overwrites when this changes. They are restored after it. */
  resets: z.record(z.string(), z.string()).optional(),
  /** Where new devices inherit this value: the ids that had it before it was written, and so have it as their own. */
  alike: z.array(z.string()).readonly().optional(),
  /** The layer's value for which we wrote to it, until another value has held. */
  layered: z.string().optional(),
  /** What another writer put there, when it last wrote, and how often `found` has changed. */
  drift: z.object({ found: z.string(), at: z.iso.datetime(), changes: z.number().optional() }).optional(),
});

export const backendStateSchema = z.object({
  /** A reboot resets these values, so it ends the records. Stored, so that any release can tell. */
  isPerBoot: z.literal(true).optional(),
  /** By id, in the order in which they were first named. */
  records: z.record(z.string(), valueRecordSchema),
});

/** A key that our block in sysctl.d has, or had in this boot. */
export const bootValueSchema = z.object({
  /** What the file held when the block, or we in its place, last wrote to it. */
  ours: z.string().optional(),
  /** What it held before, if that was seen. */
  original: z.string().optional(),
  /** The tuning has given the key up, so the block no longer speaks for it. */
  isDue: z.literal(true).optional(),
});

export type ValueRecord = Readonly<z.infer<typeof valueRecordSchema>>;
export type ValueRecords = Readonly<Record<string, ValueRecord>>;
export type BootValue = Readonly<z.infer<typeof bootValueSchema>>;

/** `pool` is the one that the Node's label named when the tuning was chosen, if that is not `default`. */
export type PoolTuning = Tuning & { readonly pool?: string };

export interface EngineState {
  /** The last good tuning, which is the one in force. */
  readonly tuning?: PoolTuning;
  /** By the back end's name. */
  readonly backends: Readonly<Record<string, z.infer<typeof backendStateSchema>>>;
  /** By path, the boot block's keys that have no record. */
  readonly bootValues: Readonly<Record<string, BootValue>>;
  /** Modules whose options have changed since they were loaded. */
  readonly staleModules: readonly string[];
  /** Modules that were not loaded until the agent loaded them. After a reboot, it is the boot unit that does. */
  readonly ownModules?: readonly string[];
}

/** When a change goes to the disk: now, as the pass ends, or only along with some other. */
export type SaveTime = 'now' | 'afterPass' | 'withNext';

export interface EngineStore {
  readonly state: EngineState;
  /** For a change that must be on disk before the node is touched. If it rejects, `state` is as it was. */
  save(change: Partial<EngineState>): Promise<void>;
  /** For any other change. `state` takes it at once, even if the disk does not. */
  keep(change: Partial<EngineState>, when?: SaveTime): Promise<void>;
  /** Whether this can be written, and later restored, though nothing more can be saved. */
  knows(target: Pick<Assignment, 'backend' | 'id' | 'key'>): boolean;
}

export function recordsOf({ backends }: EngineState, backend: string): ValueRecords {
  return backends[backend]?.records ?? {};
}

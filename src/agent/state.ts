import { rm } from 'node:fs/promises';
import mapValues from 'lodash/mapValues.js';
import pickBy from 'lodash/pickBy.js';
import { z } from 'zod';
import { isSameData } from '../api/stored.js';
import { writeAtomically } from '../host/atomic.js';
import type { HostRoot } from '../host/root.js';
import { messageOf, UsageError } from '../runtime/errors.js';
import { layersSchema, tuningSchema } from '../tuning/model.js';
import { type AgentContext, stateFolder } from './context.js';

export const statePath = `${stateFolder}/state.json`;
/** Fields may be added within a version. */
const stateVersion = 1;

const recordSchema = z.object({
  /** As the profile wrote it. */
  key: z.string(),
  /** What the file held when a profile first named it, in this boot. */
  original: z.string(),
  /** Originals that were read in one pass share this number, and later ones have a higher one. Absent for 0. */
  round: z.number().optional(),
  /** Set before our first write. A file that we never wrote to is not ours to restore. */
  isWritten: z.boolean(),
  /** The file first held a value from our block in sysctl.d, so `original` is not the true one. */
  isSeeded: z.literal(true).optional(),
  /** The wanted value that was last seen to hold. Finding anything else under the same wish is drift. */
  held: z.string().optional(),
  /** The layer's value for which we wrote to it, until another wish has been met. */
  layered: z.string().optional(),
  /** What another writer last put there, and when. */
  drift: z.object({ found: z.string(), at: z.iso.datetime() }).optional(),
});

const seedSchema = z.object({
  /** What the file held when the block, or we in its place, last wrote to it. */
  ours: z.string().optional(),
  /** What it held before, if that was seen. */
  original: z.string().optional(),
  /** The tuning has given the key up, so the block no longer speaks for it. */
  isDue: z.literal(true).optional(),
});

export const stateSchema = z.object({
  version: z.literal(stateVersion),
  bootId: z.string().optional(),
  /** The last good tuning, which is the one in force. */
  tuning: tuningSchema.optional(),
  /** A deferred tuning, which comes into force at the next boot. */
  pending: tuningSchema.optional(),
  /** The layers that are in force, and deferred ones. They are kept apart, because they move while a profile is stuck. */
  layers: layersSchema.optional(),
  pendingLayers: layersSchema.optional(),
  /** By host path, in the order in which they were first named. */
  files: z.record(z.string(), recordSchema),
  /** By host path, the keys that our block in sysctl.d has, or had in this boot, and that are not in `files`. */
  seeds: z.record(z.string(), seedSchema).optional(),
  /** What the module options file held before we first wrote it: `null` if there was none. */
  moduleFile: z.object({ original: z.string().nullable() }).optional(),
  /** Modules whose options have changed since they were loaded. */
  reloads: z.array(z.string()).readonly(),
});

export type FileRecord = Readonly<z.infer<typeof recordSchema>>;
export type Seed = Readonly<z.infer<typeof seedSchema>>;
export type State = Readonly<z.infer<typeof stateSchema>>;

/** What the agent remembers. `state` never holds a change that failed to be saved. */
export interface Memory {
  readonly state: State;
  save(change: Partial<State>): Promise<void>;
}

export const emptyState: State = { version: stateVersion, files: {}, reloads: [] };

/** The state file. A dry run reads it, and keeps its changes to itself. */
export class StateFile implements Memory {
  readonly #root: HostRoot;
  readonly #dryRun: boolean;
  #state: State;

  private constructor(root: HostRoot, dryRun: boolean, state: State) {
    this.#root = root;
    this.#dryRun = dryRun;
    this.#state = state;
  }

  /** A file that cannot be read stops the agent, because carrying on would save our own values as the originals. */
  static async open({ root, dryRun }: Pick<AgentContext, 'root' | 'dryRun'>): Promise<StateFile> {
    try {
      const text = await root.readText(statePath);
      return new StateFile(root, dryRun, text === undefined ? emptyState : parseState(text));
    } catch (error) {
      const fix = 'it holds the original values, so restore it, or move it away and reboot the node';
      throw new UsageError(`cannot read ${statePath} under ${root.folder}: ${messageOf(error)}; ${fix}`);
    }
  }

  get state(): State {
    return this.#state;
  }

  /** A new boot has new originals, and ends a deferral. This is saved with the next change, and is safe to repeat. */
  enterBoot(bootId: string | undefined): void {
    const { bootId: last = bootId, tuning, pending, layers, pendingLayers, moduleFile } = this.#state;
    if (bootId === undefined) return;
    // The node may have booted with a block that still has a key which the tuning has given up.
    const seeds = mapValues(pickBy(this.#state.seeds, 'isDue'), (): Seed => ({ isDue: true }));
    this.#state =
      last === bootId
        ? { ...this.#state, bootId }
        : { ...emptyState, bootId, tuning: pending ?? tuning, layers: pendingLayers ?? layers, moduleFile, seeds };
  }

  async save(change: Partial<State>): Promise<void> {
    const next = { ...this.#state, ...change };
    if (isSameData(next, this.#state)) return;
    try {
      const text = `${JSON.stringify(next, undefined, 2)}\n`;
      if (!this.#dryRun) await writeAtomically(await this.#root.locate(statePath), text, 0o600);
    } catch (error) {
      throw new Error(`cannot save ${statePath}: ${messageOf(error)}`, { cause: error });
    }
    this.#state = next;
  }

  async remove(): Promise<void> {
    await rm(await this.#root.locate(statePath), { force: true });
  }
}

export function parseState(text: string): State {
  const parsed = stateSchema.safeParse(JSON.parse(text));
  if (parsed.success) return parsed.data;
  const field = parsed.error.issues[0]?.path.join('.');
  throw new Error(
    field === 'version'
      ? `it is not in format version ${stateVersion}, so a newer agent may have written it`
      : `its field "${field}" is not valid`,
  );
}

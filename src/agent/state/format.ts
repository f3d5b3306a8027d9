import isEmpty from 'lodash/isEmpty.js';
import mapValues from 'lodash/mapValues.js';
import omitBy from 'lodash/omitBy.js';
import partition from 'lodash/partition.js';
import pickBy from 'lodash/pickBy.js';
import uniqBy from 'lodash/uniqBy.js';
import * as z from 'zod';
import { attemptSchema, type RolloutAttempt } from '../../api/trial.js';
import type { Assignment, TuningPart } from '../../tuned/desired/tuning.js';
import { kernelName, modulesBackend } from '../../tuned/plugins/modules.js';
import { kernelFileBackend } from '../../tuned/plugins/plugin.js';
import { unitBackend } from '../../tuned/plugins/service.js';
import { noFile, optionsFile } from '../backends/modules.js';
import {
  backendStateSchema,
  bootValueSchema,
  type EngineState,
  type PoolTuning,
  type ValueRecords,
  valueRecordSchema,
} from '../engine/records.js';

/**
 * @reference agent The state file
 * [The file](formats.md#the-agents-state) is replaced atomically. An agent keeps the fields that a newer one has
 * stored, and warns of originals that only the newer one can restore.
 *
 * | Field | Holds |
 * |---|---|
 * | `bootId` | The boot that the originals belong to |
 * | `tuning`, `layers`, `pending`, `pendingLayers` | The last good tuning and layers, and deferred ones |
 * | `files`, `backends` | Each key's `original`: by path for the kernel's files, and by kind for the rest |
 * | `seeds` | The boot block's other keys |
 * | `moduleFile`, `reloads`, `loads` | The node's own module options, and the modules that the agent must reload or has loaded |
 * | `kernelArguments` | What went to the boot loader, and the reboots that were asked for |
 * | `trial`, `undone` | The revisions on trial with the proven tuning, and those that the node undid |
 * | `isPaused` | Whether the Node was paused when last seen |
 */

/** What the agent remembers. */
export interface AgentState extends EngineState {
  readonly bootId?: string;
  /** A deferred tuning, which comes into force at the next boot. */
  readonly pending?: PoolTuning;
  /** The layers that are in force, and deferred ones. They are kept apart, because they move while a profile is stuck. */
  readonly layers?: TuningPart;
  readonly pendingLayers?: TuningPart;
  /** As the Node last said, for a start with no API server. */
  readonly isPaused?: true;
  readonly kernelArguments?: z.infer<typeof kernelArgumentsSchema>;
  readonly trial?: NodeTrial;
  /** The last attempts that the node undid because it was cut off. It tries none of them again. */
  readonly undone?: StateDocument['undone'];
}

/** What is in force, and what is deferred. */
export type Tunings = Pick<AgentState, 'tuning' | 'pending' | 'layers' | 'pendingLayers'>;

/** The unproven revisions among a node's tunings. */
export interface NodeTrial {
  readonly attempts: readonly RolloutAttempt[];
  readonly revertAfterMs: number;
  /** How long the API server has not answered, so that an agent that keeps being restarted gets there too. */
  readonly silentMs?: number;
  /** What the node would have without them. */
  readonly proven: Tunings;
}

/**
 * Fields may be added within a version. Kernel files and modules have fields of their own, which every release
 * reads, so that an agent can be rolled back. Any other back end uses `otherAssignments` and `backends`.
 */
export const stateVersion = 1;

const text = z.string();
const flag = z.literal(true).optional();
const listOf = <T extends z.ZodRawShape>(shape: T): z.ZodReadonly<z.ZodArray<z.ZodObject<T>>> =>
  z.array(z.object(shape)).readonly();
const assignment = { key: text, value: text.optional(), layer: text.optional(), isOptional: flag };

const deviceFilter = { names: text.optional(), udevRegex: text.optional() };
const instanceSchema = z.object({ ...deviceFilter, type: text, name: text, earlier: listOf(deviceFilter).optional() });

const partSchema = z.object({
  assignments: listOf({ ...assignment, path: text, except: z.array(text).readonly().optional() }),
  otherAssignments: listOf({
    ...assignment,
    backend: text,
    id: text,
    reload: flag,
    instance: instanceSchema.optional(),
  }).optional(),
  remarks: listOf({
    severity: z.enum(['error', 'warning']),
    message: text,
    key: text.optional(),
    layer: text.optional(),
  }),
});

/** Defaults lie apart, since an agent that knows none would take them for overrides. */
const layersSchema = partSchema.extend({ defaults: partSchema.shape.assignments.optional() });

const tuningSchema = partSchema.extend({
  profile: text,
  pool: text.optional(),
  modules: listOf({
    name: text,
    options: text.optional(),
    reload: z.boolean(),
    isOptional: z.literal(true).optional(),
  }),
  cmdline: text.optional(),
  hostFiles: listOf({ name: text, path: text, onlyIncludes: flag }).optional(),
});

const kernelArgumentsSchema = z.object({
  /** Those that the kernel lacked when we gave them to the boot loader. */
  brought: z.array(text).readonly(),
  /** Each command line for which a reboot was asked since the kernel last had what is wanted, and the last such boot. */
  asked: z.array(text).readonly().optional(),
  askedInBoot: text.optional(),
  /** A kernel has run with them since the last write, so to boot without them was somebody's choice. */
  hasArrived: flag,
  /** A write to the boot loader has begun. */
  isUnfinished: flag,
});

const tuningsSchema = z.object({
  tuning: tuningSchema.optional(),
  pending: tuningSchema.optional(),
  layers: layersSchema.optional(),
  pendingLayers: layersSchema.optional(),
});

const trialSchema = z.object({
  attempts: z.array(attemptSchema).readonly(),
  revertAfterMs: z.number(),
  silentMs: z.number().optional(),
  proven: tuningsSchema,
});

export const stateSchema = z.object({
  version: z.literal(stateVersion),
  bootId: text.optional(),
  ...tuningsSchema.shape,
  trial: trialSchema.optional(),
  undone: listOf({ ...attemptSchema.shape, at: text }).optional(),
  isPaused: flag,
  kernelArguments: kernelArgumentsSchema.optional(),
  files: z.record(text, valueRecordSchema),
  seeds: z.record(text, bootValueSchema).optional(),
  /** `null` if there was no file. */
  moduleFile: z.object({ original: text.nullable() }).optional(),
  reloads: z.array(text).readonly(),
  loads: z.array(text).readonly().optional(),
  backends: z.record(text, backendStateSchema).optional(),
});

export type StateDocument = z.infer<typeof stateSchema>;
type StoredTunings = z.infer<typeof tuningsSchema>;
type StoredLayers = z.infer<typeof layersSchema>;
type StoredTuning = z.infer<typeof tuningSchema>;

/** A new boot has new originals, and ends a deferral. All else stays, whether this release knows it or not. */
export function afterReboot(document: StateDocument): StateDocument {
  const { trial } = document;
  return {
    ...undeferred(document),
    trial: trial && { ...trial, proven: undeferred(trial.proven) },
    files: {},
    // The node may have booted with a block that still has a key which the tuning has given up.
    seeds: mapValues(pickBy(document.seeds, 'isDue'), (seed) => ({ ...seed, ours: undefined, original: undefined })),
    reloads: [],
    backends: mapValues(omitBy(document.backends, 'isPerBoot'), (backend, name) =>
      name === unitBackend ? { ...backend, records: unitsAfterReboot(backend.records) } : backend,
    ),
  };
}

/** Each boot decides anew which units run. That is their original, unless we have had a say in it, and never drift. */
function unitsAfterReboot(records: ValueRecords): ValueRecords {
  const lasting = pickBy(records, (_, id) => !id.endsWith(' now') || records[id.replace(/now$/, 'boot')]?.isWritten);
  return mapValues(lasting, (one, id) => (id.endsWith(' now') ? { ...one, held: undefined, since: undefined } : one));
}

function undeferred<T extends StoredTunings>(stored: T): T {
  const { tuning, layers, pending = tuning, pendingLayers = layers } = stored;
  return { ...stored, tuning: pending, layers: pendingLayers, pending: undefined, pendingLayers: undefined };
}

export function decodeState(document: StateDocument): AgentState {
  const { bootId, trial, undone, files, seeds = {}, moduleFile, reloads } = document;
  const options = moduleFile && { key: optionsFile, original: moduleFile.original ?? noFile, isWritten: true };
  return {
    bootId,
    ...decodeTunings(document),
    trial: trial && { ...trial, proven: decodeTunings(trial.proven) },
    undone,
    isPaused: document.isPaused,
    kernelArguments: document.kernelArguments,
    backends: {
      ...document.backends,
      [kernelFileBackend]: { isPerBoot: true, records: files },
      [modulesBackend]: { records: options ? { [optionsFile]: options } : {} },
    },
    bootValues: seeds,
    staleModules: reloads,
    ownModules: document.loads,
  };
}

export function encodeState(state: AgentState): StateDocument {
  const { bootId, trial, undone, bootValues, staleModules } = state;
  const { [kernelFileBackend]: kernel, [modulesBackend]: modules, ...others } = state.backends;
  const options = modules?.records[optionsFile];
  return {
    version: stateVersion,
    bootId,
    ...encodeTunings(state),
    trial: trial && { ...trial, proven: encodeTunings(trial.proven) },
    undone,
    isPaused: state.isPaused,
    kernelArguments: state.kernelArguments,
    files: kernel?.records ?? {},
    seeds: unlessEmpty(bootValues),
    moduleFile: options?.isWritten ? { original: options.original === noFile ? null : options.original } : undefined,
    reloads: staleModules,
    loads: unlessEmpty(state.ownModules ?? []),
    backends: unlessEmpty(others),
  };
}

function decodeTunings({ tuning, pending, layers, pendingLayers }: StoredTunings): Tunings {
  return {
    tuning: tuning && decodeTuning(tuning),
    pending: pending && decodeTuning(pending),
    layers: layers && decodePart(layers),
    pendingLayers: pendingLayers && decodePart(pendingLayers),
  };
}

function encodeTunings({ tuning, pending, layers, pendingLayers }: Tunings): StoredTunings {
  return {
    tuning: tuning && encodeTuning(tuning),
    pending: pending && encodeTuning(pending),
    layers: layers && encodePart(layers),
    pendingLayers: pendingLayers && encodePart(pendingLayers),
  };
}

function decodePart({ defaults = [], assignments, otherAssignments = [], remarks }: StoredLayers): TuningPart {
  const stored = [...defaults.map((one) => ({ ...one, isDefault: true as const })), ...assignments];
  const files = stored.map(({ path, ...rest }) => ({ ...rest, backend: kernelFileBackend, id: path }));
  return { assignments: [...files, ...otherAssignments], diagnostics: remarks };
}

function encodePart({ assignments, diagnostics }: TuningPart): StoredLayers {
  const [defaults = [], others = []] = partition(assignments, 'isDefault').map((some) =>
    some.flatMap(({ backend, key, id, value, layer, isOptional, except }) =>
      backend === kernelFileBackend ? { key, path: id, value, layer, isOptional, except } : [],
    ),
  );
  return {
    defaults: unlessEmpty(defaults),
    assignments: others,
    otherAssignments: unlessEmpty(
      assignments.filter(({ backend }) => ![kernelFileBackend, modulesBackend].includes(backend)),
    ),
    remarks: diagnostics,
  };
}

function decodeTuning({ profile, pool, cmdline, hostFiles, modules, ...stored }: StoredTuning): PoolTuning {
  const { assignments, diagnostics } = decodePart(stored);
  const ofModules = modules.map(({ name, options, reload, isOptional }): Assignment => {
    const id = kernelName(name);
    return { key: name, backend: modulesBackend, id, value: options, reload: reload || undefined, isOptional };
  });
  return { profile, pool, cmdline, hostFiles, assignments: [...assignments, ...ofModules], diagnostics };
}

function encodeTuning(tuning: PoolTuning): StoredTuning {
  const all = tuning.assignments.filter(({ backend }) => backend === modulesBackend);
  const modules = uniqBy(all.toReversed(), 'id')
    .toReversed()
    .map(({ key, value, reload, isOptional }) => ({ name: key, options: value, reload: reload === true, isOptional }));
  const { profile, pool, cmdline, hostFiles } = tuning;
  return { profile, pool, ...encodePart(tuning), modules, cmdline, hostFiles };
}

function unlessEmpty<T extends object>(value: T): T | undefined {
  return isEmpty(value) ? undefined : value;
}

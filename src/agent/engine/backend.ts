import type { HostPrograms } from '../../host/programs.js';
import type { HostRoot } from '../../host/root.js';
import { codeOf, messageOf } from '../../runtime/errors.js';
import type { Logger } from '../../runtime/logger.js';
import { excerpt, quote } from '../../text/findings.js';
import type { Assignment, Diagnostic } from '../../tuned/desired/tuning.js';
import type { EngineState, EngineStore, ValueRecord, ValueRecords } from './records.js';

/**
 * One kind of thing on a node that holds a value. With `read` and `write` alone, the engine saves originals, verifies,
 * repairs and restores. A method that fails rejects with the cause and the fix.
 */
export interface Backend {
  /** As plugins address it, and as its records are stored. */
  readonly name: string;
  /** A reboot resets what it writes. */
  readonly isPerBoot: boolean;
  /** The value in a form that can be written back, or `undefined` if the node has no such thing. */
  read(id: string): Promise<string | undefined>;
  write(id: string, value: string): Promise<void>;

  /** The ids on this node that a plugin's id stands for, as a glob does for files. By default, itself. */
  find?(id: string): Promise<readonly string[]>;
  /** What to write, for assignments that bear on each other. By default, each that has a value. */
  plan?(assignments: readonly Assignment[]): Promise<WritePlan>;
  /** By default, values are compared as the kernel spells them. */
  isSame?(written: string, found: string): boolean;
  /** A value, for a message. */
  show?(value: string): string;
  /** What the kernel sets to 0 when this id is written. The two are saved and restored together. */
  partnerOf?(id: string): Pick<Assignment, 'id' | 'key'> | undefined;
  /** Warnings that name the other writers of these values. By default, one for each drift. */
  otherWriters?(held: readonly HeldValue[]): Diagnostic[];
  /** Called once in each pass. */
  presets?(isReverting: boolean): Presets;
}

export interface BackendContext {
  readonly root: HostRoot;
  readonly programs: HostPrograms;
  readonly store: EngineStore;
  readonly dryRun: boolean;
  readonly allowsProgramKeys: boolean;
  readonly logger: Logger;
}

/** One id on this node, and what it should hold. */
export interface WriteTarget extends Assignment {
  readonly value: string;
  /** It is never undone, so it has no original and no record. */
  readonly isOneWay?: boolean;
}

export function hasValue(assignment: Assignment): assignment is WriteTarget {
  return assignment.value !== undefined;
}

export interface WritePlan {
  /** In the order of writing. */
  readonly targets: readonly WriteTarget[];
  /** Keys that are not written, because a later one cancels them. */
  readonly cancelled?: readonly string[];
  readonly diagnostics?: readonly Diagnostic[];
}

export interface HeldValue extends Pick<WriteTarget, 'id' | 'key' | 'value'> {
  /** What was lately found in its place. */
  readonly drift?: string;
}

/** Values that tunebridge has put on the node by another road than the agent. None may be taken for an original. */
export interface Presets {
  /** Returns the records, in which such a write counts as one of the engine's. */
  observe(records: ValueRecords): Promise<ValueRecords>;
  /** What is known of the original of an id that is named for the first time, if `found` is a preset. */
  originalOf(id: string, found: string): Pick<ValueRecord, 'original' | 'isWritten' | 'isSeeded'> | undefined;
  /** Takes over from records that are no longer named. Returns those of them that have a true original to restore. */
  release(unnamed: ValueRecords): Promise<ValueRecords>;
  /** Undoes the presets that nothing asks for any more. */
  undo(isNamed: (id: string, key: string) => boolean, report: PassReport): Promise<{ hasWritten: boolean }>;
  /** Saved together with the records, so that an id passes between the two in one step. */
  stateBeside(records: ValueRecords): Partial<EngineState>;
}

/** How the node stands after a pass. */
export interface PassReport {
  readonly diagnostics: Diagnostic[];
  /** Under `--dry-run`, what a real pass would have changed. */
  readonly differences: string[];
  /** Keys that are passed over through no fault: optional ones that the node lacks, and cancelled ones. */
  readonly skipped: string[];
}

const noPermission = 'permission is denied; the key is read-only, or the agent is not privileged';
const causes: Readonly<Record<string, string>> = {
  EINVAL: 'the kernel refuses the value; check its range and form',
  ERANGE: 'the kernel refuses the value; check its range',
  EACCES: noPermission,
  EPERM: noPermission,
  EROFS: 'the file system is read-only; mount it writable for the agent',
};

/** `cause` is something thrown, or words. */
export function keyWarning(key: string, text: string, cause?: unknown): Diagnostic {
  const because = cause === undefined ? '' : `: ${causes[codeOf(cause) ?? ''] ?? messageOf(cause)}`;
  return { severity: 'warning', key, message: `${excerpt(key, 200)}: ${text}${because}` };
}

export function keyError(key: string, text: string, cause: unknown): Diagnostic {
  return { ...keyWarning(key, text, cause), severity: 'error' };
}

export function driftWarning(held: HeldValue, found: string, writer = 'a person or a program on the node'): Diagnostic {
  return conflictWarning(held, found, `probably written by ${writer}`);
}

export function conflictWarning({ key, value }: HeldValue, found: string, where: string): Diagnostic {
  return keyWarning(
    key,
    `wanted ${quote(value)}, found ${quote(found)}, ${where}; the tuning wins, so make the two agree`,
  );
}

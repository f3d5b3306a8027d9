import type { HostPrograms } from '../../host/programs.js';
import type { HostRoot } from '../../host/root.js';
import type { Clock } from '../../runtime/clock.js';
import { codeOf, messageOf } from '../../runtime/errors.js';
import type { Logger } from '../../runtime/logger.js';
import { excerpt, quote } from '../../text/findings.js';
import type { Assignment, Diagnostic } from '../../tuned/desired/tuning.js';
import type { EngineState, EngineStore, ValueRecord, ValueRecords } from './records.js';
import type { DeviceTracker } from './tracking.js';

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
  /** What to write and in which order, for assignments that bear on each other. One with no value stays as it is. */
  plan?(
    assignments: readonly Assignment[],
    report: PassReport,
    undecided: ReadonlySet<string>,
  ): Promise<readonly Assignment[]>;
  /** Its values come to differ with no other writer, as when a thread starts. A repair is then neither told nor stored. */
  readonly expectsDrift?: boolean;
  /** By default, values are compared as the kernel spells them. */
  isSame?(written: string, found: string): boolean;
  /** Its values are amounts, which the kernel may take to a whole tick, page or power of two. That counts as held. */
  readonly mayRound?: boolean;
  /** A value, for a message. */
  show?(value: string): string;
  /** What the kernel sets to 0 when this id is written. The two are saved and restored together. */
  partnerOf?(id: string): Pick<Assignment, 'id' | 'key'> | undefined;
  /** Equal for ids that are one setting under several names, and absent for any other. They share an original. */
  settingOf?(id: string): string | undefined;
  /** The ids that the kernel overwrites when this one takes the value. Their originals are restored after its own. */
  resetBy?(id: string, value: string): Promise<readonly string[]>;
  /** What one of those ids holds after that write, if it held `before`. Absent where only the kernel can tell. */
  valueAfter?(write: Pick<WriteTarget, 'id' | 'value'>, id: string, before: string): string | undefined;
  /** For an id whose value new devices inherit: the ids that hold this value now. */
  alikeOf?(id: string, value: string): readonly string[] | undefined;
  /** For ids whose device can be renamed, or go away and come back. */
  readonly tracker?: DeviceTracker;
  /** Called once in each pass, for values that the node also sets at boot. */
  bootSettings?(report: PassReport, isReverting: boolean): BootSettings;
}

/** The node, and what may be done to it. */
export interface HostContext {
  readonly root: HostRoot;
  readonly programs: HostPrograms;
  /** Nothing on the host may change, the agent's own state included. */
  readonly dryRun: boolean;
  readonly allowsProgramKeys: boolean;
  readonly clock: Clock;
  readonly logger: Logger;
}

export interface EngineContext extends HostContext {
  readonly store: EngineStore;
}

/** One id on this node, and what it should hold. */
export interface WriteTarget extends Assignment {
  readonly value: string;
  /** A layer's value as it was written, which `value` may stand in for. */
  readonly layered?: string;
  /** It is never undone, so it has no original and no record. */
  readonly isOneWay?: boolean;
  /** The keys whose values it is made of, if it is none itself. */
  readonly standsFor?: readonly string[];
}

/** What a pass last read at one id. Its values are as the back end shows them. */
export interface Observation extends Pick<WriteTarget, 'backend' | 'id' | 'key' | 'standsFor'> {
  readonly live: string;
  readonly differs: boolean;
  readonly original?: string;
  /** When the wanted value came to hold. */
  readonly since?: string;
  /** Of a key's ids, the one that was seen first has the lowest. */
  readonly round?: number;
  /** The kernel has rounded the wanted value to `live`. */
  readonly isRounded?: boolean;
  /** The tuning has given it up, and the pass may not restore it. */
  readonly isLeftOver?: true;
}

export function hasValue(assignment: Assignment): assignment is WriteTarget {
  return assignment.value !== undefined;
}

export interface HeldValue extends Pick<WriteTarget, 'id' | 'key' | 'value'> {
  /** What was lately found in its place. */
  readonly drift?: string;
}

/** Whether the tuning names an id, or may. It is then not restored, even if we cannot say what it should hold. */
export type IsNamed = (id: string, record: Pick<ValueRecord, 'key' | 'layered'>) => boolean;

/** Writes a value back and verifies it, or under a dry run says that it would. `whose` is for that message. */
export type Restore = (to: HeldValue, found: string, whose: string) => Promise<void>;

/**
 * What the node's own files set, as one pass sees it. The *presets* among those are values that tunebridge has put
 * there by another road than the agent. None may be taken for an original.
 */
export interface BootSettings {
  /** Returns the records, in which the write of a preset counts as one of the engine's. */
  observe(records: ValueRecords): Promise<ValueRecords>;
  /** What is known of the original of an id that is named for the first time, if `found` is a preset. */
  originalOf(id: string, found: string): Pick<ValueRecord, 'original' | 'isWritten' | 'isSeeded'> | undefined;
  /** Takes over from records that are no longer named. Returns those of them that have a true original to restore. */
  release(unnamed: ValueRecords): Promise<ValueRecords>;
  /** Undoes the presets that nothing asks for any more. */
  undo(isNamed: IsNamed, restore: Restore): Promise<void>;
  /** Saved together with the records, so that an id passes between the two in one step. */
  stateBeside(records: ValueRecords): Partial<EngineState>;
  /** Warns of drift, as the engine otherwise does, and of the files that disagree. */
  warnOfOtherWriters(held: readonly HeldValue[]): void;
}

const noPermission = 'permission is denied; remove the key if it is read-only, or else run the agent privileged';
const causes: Readonly<Record<string, string>> = {
  EINVAL: 'the kernel refuses the value; check its range and form',
  ERANGE: 'the kernel refuses the value; check its range',
  EBUSY:
    'the kernel will not change it while it is in use; reboot the node, or drain it and free what the key has set up',
  EACCES: noPermission,
  EPERM: noPermission,
  EROFS: 'the file system is read-only; mount it writable for the agent',
};

/** How the node stands after a pass. A `cause` is something thrown, or words. */
export class PassReport {
  diagnostics: Diagnostic[] = [];
  readonly observations: Observation[] = [];
  /** Under `--dry-run` or a pause, what a real pass would have changed. */
  readonly differences: string[] = [];
  /** Keys that are passed over through no fault: optional ones that the node lacks, and cancelled ones. */
  readonly skipped: string[] = [];
  /** What was not even tried, through a fault of the node's. */
  readonly withheld: string[] = [];
  /** Keys that are written where they belong, and have not taken effect. */
  readonly dormant = new Set<string>();
  /** Keys that write nothing, and only steer the others of their section. */
  readonly qualifiers = new Set<string>();
  /** By key, the first piece of hardware or file that it was meant for and the node lacks. That is no fault. */
  readonly lacks = new Map<string, string>();
  /** By key, the devices that cannot take its value, and what the first of them lacks. That is no fault either. */
  readonly passedOver = new Map<string, { readonly devices: string[]; readonly what: string }>();
  /** By key, the first later one that gives one of its places another value, and the device that this was for. */
  readonly overruled = new Map<string, { readonly by: string; readonly subject?: string }>();

  passOver(key: string, device: string, what: string): void {
    if (!this.passedOver.has(key)) this.passedOver.set(key, { devices: [], what: excerpt(what, 300) });
    this.passedOver.get(key)?.devices.push(device);
  }

  lack(key: string, what: string): void {
    if (!this.lacks.has(key)) this.lacks.set(key, excerpt(what, 300));
  }

  warn(key: string, text: string, cause?: unknown, severity: Diagnostic['severity'] = 'warning'): void {
    const because = cause === undefined ? '' : `: ${causes[codeOf(cause) ?? ''] ?? messageOf(cause)}`;
    this.diagnostics.push({ severity, key, message: `${excerpt(key, 200)}: ${text}${because}` });
  }

  fail(key: string, text: string, cause: unknown): void {
    this.warn(key, text, cause, 'error');
  }

  withhold(key: string, text: string, cause: unknown): void {
    this.withheld.push(key);
    this.fail(key, text, cause);
  }

  notInForce(key: string, text: string, cause: unknown): void {
    this.dormant.add(key);
    this.warn(key, text, cause);
  }

  drift(held: HeldValue, found: string, writer = 'a person or a program on the node'): void {
    this.conflict(held, found, `probably written by ${writer}`);
  }

  conflict({ key, value }: HeldValue, found: string, where: string): void {
    this.warn(key, `wanted ${quote(value)}, found ${quote(found)}, ${where}; the tuning wins, so make the two agree`);
  }
}

import { shortDigest } from '../api/content.js';
import { type EditHistory, editHistoryVersion, type ObjectEdit, type Provenance } from '../api/edit.js';
import type { Statement } from '../tuned/desired/statements.js';

/**
 * @reference tools explain: who made the edit
 * The edit shown is the last that changed the key's line, or a variable in it. Its author is the field manager. If no
 * controller saw it, or it precedes the last 30 edits that still matter, the line reads `set in or before`.
 * Kubernetes keeps only the second of an edit, so of two managers that change different fields within one, either may be named.
 *
 * A `kubernetes.io/change-cause` that is set by itself goes to the edit nearest in time, unless that has its own. On a
 * FleetTuning it goes to the edit before it. One left over from an earlier edit is not shown.
 *
 * A FleetTuning's edits are in each ledger. The others are in the namespace's ConfigMap `tunebridge-edits`, of up to 500 kB,
 * which you may delete. No author or cause reaches a hosted cluster.
 */

/** One version of a source or a scope. */
export interface Version {
  readonly uid: string;
  readonly resourceVersion: string;
  readonly provenance?: Provenance;
}

export interface ReadVersion extends Version {
  readonly statements: readonly Statement[];
}

/** The edit that gave a key its value. */
export interface ShownEdit extends ObjectEdit {
  /** A FleetTuning's revision, or the resourceVersion that a ConfigMap got. */
  readonly revision?: string;
  /** The key had its value after this edit, and may have had it before. */
  readonly orEarlier?: true;
}

const maxEdits = 30;

/** Adds an edit. Keys that the history does not account for, as after an edit that nobody saw, go to the version before. */
export function withEdit(history: EditHistory | undefined, before: ReadVersion, after: ReadVersion): EditHistory {
  const earlier = editsOf(history, before);
  const [had, has] = [new Set(before.statements.map(markOf)), new Set(after.statements.map(markOf))];
  const known = new Set(earlier.flatMap(({ keys }) => keys));
  const own = editBetween(before, after);
  const hasTakenCause = own.cause !== undefined && own.cause === before.provenance?.statedCause;
  const causeOf = ({ time, cause }: ObjectEdit): string | undefined =>
    hasTakenCause && cause === own.cause && time === before.provenance?.edit.time ? undefined : cause;
  const kept = [...earlier, { ...latestOf(before), keys: [...had].filter((mark) => !known.has(mark)) }]
    .map((edit) => ({
      ...edit,
      cause: causeOf(edit),
      keys: edit.keys.filter((mark) => has.has(mark) && had.has(mark)),
    }))
    .filter(({ keys }) => keys.length > 0);
  const keys = [...has].filter((mark) => !had.has(mark));
  const edit = { ...own, revision: after.resourceVersion, keys };
  return { version: editHistoryVersion, uid: after.uid, edits: [...kept, edit].slice(-maxEdits) };
}

/** A cause that is set by itself, as `kubectl annotate` does, is that of the edit before it, unless that has its own. */
export function withCause(history: EditHistory, before: Version, after: Version): EditHistory {
  const last = editsOf(history, before).at(-1);
  if (last === undefined || last.time !== before.provenance?.edit.time) return history;
  if (last.cause !== undefined && before.provenance?.annotatedAt === undefined) return history;
  return { ...history, edits: [...history.edits.slice(0, -1), { ...last, cause: after.provenance?.edit.cause }] };
}

/** A cause that the edit has left as it was is an earlier edit's, unless it was set by itself, nearer in time to this one. */
export function editBetween(before: Version | undefined, { provenance }: Version): ObjectEdit {
  const { edit = {}, statedCause } = provenance ?? {};
  if (statedCause !== before?.provenance?.statedCause) return edit;
  const [earlier, annotated, now] = [before?.provenance?.edit.time, before?.provenance?.annotatedAt, edit.time];
  const isNearer = secondsBetween(annotated, now) < secondsBetween(earlier, annotated);
  return { manager: edit.manager, time: edit.time, ...(isNearer && { cause: statedCause }) };
}

function secondsBetween(from = '', to = ''): number {
  return (Date.parse(to) - Date.parse(from)) / 1000;
}

/** Where the history does not account for the statement, this is the object's latest edit. */
export function editOf(history: EditHistory | undefined, object: Version, statement: Statement): ShownEdit {
  const mark = markOf(statement);
  const edits = editsOf(history, object);
  const latest: ShownEdit = edits.length > 0 ? { ...latestOf(object), orEarlier: true } : latestOf(object);
  const { manager, time, cause, revision, orEarlier } = edits.find(({ keys }) => keys.includes(mark)) ?? latest;
  return { manager, time, cause, revision, orEarlier };
}

function editsOf(history: EditHistory | undefined, { uid }: Version): EditHistory['edits'] {
  return history?.uid === uid ? history.edits : [];
}

function latestOf({ provenance, resourceVersion }: Version): ShownEdit & { revision: string } {
  return { ...provenance?.edit, revision: resourceVersion, orEarlier: provenance?.isCreation ? undefined : true };
}

/** It covers the value, so an edit is never named for a value that it did not give. Histories store these. */
function markOf({ profile = '', name, value }: Statement): string {
  return shortDigest(`${profile}\n${name}\n${value}`, 8);
}

import countBy from 'lodash/countBy.js';
import maxBy from 'lodash/maxBy.js';
import * as z from 'zod';
import { changeCauseAnnotation } from './names.js';
import type { StringMap } from './tuned.js';

const maxManagerLength = 128;
const maxCauseLength = 256;

/** Who changed an object, when and why, as far as its metadata tells. */
export const editSchema = z.object({
  /** The field manager, such as `kubectl-edit`. */
  manager: z.string().optional(),
  time: z.string().optional(),
  cause: z.string().optional(),
});
export type ObjectEdit = Readonly<z.infer<typeof editSchema>>;

/** Fields may be added within a version. */
export const editHistoryVersion = 1;

/** Which edits of one source or scope gave its keys their values, oldest first. */
export const editHistorySchema = z.object({
  version: z.literal(editHistoryVersion),
  uid: z.string(),
  edits: z.array(
    editSchema.extend({
      /** The object's resourceVersion afterwards. */
      revision: z.string(),
      /** Its keys may have had their values before. */
      orEarlier: z.literal(true).optional(),
      /** A hash of each key with its value. */
      keys: z.array(z.string()),
    }),
  ),
});
export type EditHistory = Readonly<z.infer<typeof editHistorySchema>>;

/** What one version of an object tells of how it came about. */
export interface Provenance {
  readonly edit: ObjectEdit;
  /** The annotation, even where it is left over. */
  readonly statedCause?: string;
  /** When that was written, if not by the edit's own manager. */
  readonly annotatedAt?: string;
  readonly isCreation: boolean;
}

export interface EditedMetadata {
  readonly creationTimestamp?: string | null;
  readonly annotations?: StringMap | null;
  /** As the server sent it. */
  readonly managedFields?: unknown;
}

const entriesSchema = z
  .array(z.object({ manager: z.string().default(''), time: z.string().default(''), fieldsV1: z.unknown().optional() }))
  .catch([]);
type Entry = z.infer<typeof entriesSchema>[number];

/** Each is a path, such as `['data', 'tuning']`. */
type Fields = readonly (readonly string[])[];

const causeFields: Fields = [['metadata', 'annotations', changeCauseAnnotation]];

/** The latest edit of any of `fields`. A cause written before it is another edit's. */
export function latestEdit(metadata: EditedMetadata, fields: Fields): ObjectEdit {
  const entries = entriesSchema.parse(metadata.managedFields ?? []);
  const editor = latestOwner(entries, fields);
  const cause = metadata.annotations?.[changeCauseAnnotation];
  const author = cause === undefined ? undefined : latestOwner(entries, causeFields);
  const isLeftOver = author !== undefined && editor !== undefined && author.time < editor.time;
  return {
    manager: oneLine(editor?.manager, maxManagerLength),
    time: editor?.time || undefined,
    cause: isLeftOver ? undefined : oneLine(cause, maxCauseLength),
  };
}

export function provenanceOf(metadata: EditedMetadata, fields: Fields): Provenance {
  const edit = latestEdit(metadata, fields);
  const statedCause = oneLine(metadata.annotations?.[changeCauseAnnotation], maxCauseLength);
  const { manager, time } = latestEdit(metadata, causeFields);
  const isCreation = edit.time !== undefined && edit.time === metadata.creationTimestamp;
  return { edit, statedCause, annotatedAt: manager === edit.manager ? undefined : time, isCreation };
}

/**
 * One version of an object cannot show that a manager has edited it again and left its old cause standing, but the record
 * of `earlier` edits, oldest first, can.
 */
export function withoutStaleCause(edit: ObjectEdit, earlier: readonly (ObjectEdit | undefined)[]): ObjectEdit {
  const last = earlier.findLast((one) => one?.cause !== undefined);
  return last?.cause === edit.cause ? { manager: edit.manager, time: edit.time } : edit;
}

/** For people: `by kubectl-edit at 2026-01-05T10:00:00Z, cause "INC-7"`. It is empty if nothing is known. */
export function describeEdit({ manager, time, cause }: ObjectEdit): string {
  const who = [manager && `by ${manager}`, time && `at ${time}`].filter(Boolean).join(' ');
  return [who, cause && `cause "${cause}"`].filter(Boolean).join(', ');
}

/**
 * The server keeps whole seconds, and orders the entries of one second by name. But a manager that changes a value takes
 * it from all others, while one that restates it shares it. So within a second, those with nothing of their own yield.
 */
function latestOwner(entries: readonly Entry[], fields: Fields): Entry | undefined {
  const owners = entries.filter((entry) => fields.some((path) => ownedAt(entry, path) !== undefined)).toReversed();
  if (owners.length < 2) return owners[0];
  const valuesOf = (entry: Entry): string[] => fields.flatMap((path) => leavesOf(ownedAt(entry, path), path.join()));
  const shares = countBy(owners.flatMap(valuesOf));
  const editors = owners.filter((entry) => valuesOf(entry).some((value) => shares[value] === 1));
  return maxBy([...editors, ...owners], 'time');
}

function ownedAt({ fieldsV1 }: Entry, path: readonly string[]): unknown {
  const step = (node: unknown, name: string): unknown =>
    typeof node === 'object' && node !== null ? Reflect.get(node, `f:${name}`) : undefined;
  return path.reduce(step, fieldsV1);
}

function leavesOf(node: unknown, path: string): string[] {
  if (typeof node !== 'object' || node === null) return [];
  const children = Object.entries(node);
  return children.length === 0 ? [path] : children.flatMap(([name, child]) => leavesOf(child, `${path}/${name}`));
}

function oneLine(text: string | undefined, maxLength: number): string | undefined {
  if (text === undefined) return undefined;
  const line = text.slice(0, maxLength).replace(/[\p{Cc}\p{Cf}\p{Cs}\s]+/gu, ' ');
  return line.trim() + (text.length > maxLength ? '…' : '') || undefined;
}

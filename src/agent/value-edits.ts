/** The commonest edit gives a few keys new values. It is found from the lines that differ, whatever the profile's size. */
import zip from 'lodash/zip.js';
import { isSameData } from '../api/stored.js';
import type { Choice } from '../tuned/desired/choose.js';
import type { Assignment, TuningPart } from '../tuned/desired/tuning.js';
import { isLayersTuned } from '../tuned/layers/tuned.js';
import { kernelFileBackend } from '../tuned/plugins/plugin.js';
import { mayHaveRival } from '../tuned/sysctl/cancelling.js';
import { sysctlAt } from '../tuned/sysctl/conf.js';
import { keysResetBy } from '../tuned/sysctl/order.js';
import { parseSysctlValue } from '../tuned/sysctl/parse-value.js';
import { hasWildcard } from '../tuned/wildcard.js';
import type { AgentInputs, WatchedTuned } from './watcher.js';

/**
 * @reference agent What an edit costs
 * New plain values for up to 16 sysctls or `[sysfs]` keys are written at once, whatever the profile's size. A whole
 * pass follows within 0.5 s. Any other edit starts with that pass. No key goes through its original on the way. An idle
 * agent writes nothing, and processes and devices that come and go cost almost no writes.
 */

/** What the node is held to, and the readers of a whole pass, which are given one line at a time here. */
export interface EditContext {
  readonly sources: Extract<Choice, { state: 'resolved' }>['sources'];
  readonly tuning: TuningPart;
  readonly layers: TuningPart;
  readonly readProfile: (text: string) => TuningPart | undefined;
  readonly readLayers: (text: string) => TuningPart;
}

interface ChangedLine {
  readonly tuned: WatchedTuned;
  readonly profile: string | undefined;
  readonly line: number;
  /** The line before it, which for a layer's key names the layer. */
  readonly above: string;
  /** As it was, and as it is. */
  readonly texts: readonly [string, string];
}

/** Past this, a whole pass is the cheaper way. */
const maxLines = 16;

/** The new assignment for each one in force that has another value now. `undefined` if anything else may have changed. */
export function valueEdits(
  before: AgentInputs,
  after: AgentInputs,
  context: EditContext,
): Map<Assignment, Assignment> | undefined {
  const lines = changedLines(before, after);
  if (lines === undefined || lines.length === 0 || lines.length > maxLines) return undefined;
  const edits = lines.map((line) => editAt(line, context));
  return edits.every((edit) => edit !== undefined) ? new Map(edits) : undefined;
}

function changedLines(before: AgentInputs, after: AgentInputs): ChangedLine[] | undefined {
  if (!isSameData(frameOf(before), frameOf(after))) return undefined;
  const [olds = [], news = []] = [before, after].map(({ tuneds }) =>
    tuneds.flatMap((tuned) => (tuned.spec?.profile ?? []).map(({ name, data = '' }) => ({ tuned, name, data }))),
  );
  const changed: ChangedLine[] = [];
  for (const [old, next] of zip(olds, news)) {
    if (old === undefined || next === undefined) return undefined;
    if (old.data === next.data) continue;
    const [was, is] = [old.data.split('\n'), next.data.split('\n')];
    const isShared = news.some((other) => other !== next && other.name === next.name);
    if (isShared || was.length !== is.length || /\r(?!\n)/.test(old.data + next.data)) return undefined;
    is.forEach((text, index) => {
      if (text === was[index]) return;
      const place = { tuned: next.tuned, profile: next.name, line: index + 1 };
      changed.push({ ...place, above: is[index - 1] ?? '', texts: [was[index] ?? '', text] });
    });
  }
  return changed;
}

/** All that decides a node's tuning, but for the profiles' texts. */
function frameOf({ node, pool, tuneds }: AgentInputs): unknown {
  const frames = tuneds.map(({ name, labels, annotations, spec }) => {
    // kubectl keeps a copy of the whole Tuned in an annotation.
    const steering = Object.entries(annotations).filter(([key]) => !key.startsWith('kubectl.kubernetes.io/'));
    return [name, labels, steering, spec && [spec.recommend, spec.profile?.map((one) => one.name)]];
  });
  return [node.labels, pool, frames];
}

function editAt(changed: ChangedLine, context: EditContext): [Assignment, Assignment] | undefined {
  const [was, is] = changed.texts;
  if (!is.startsWith(was.slice(0, was.indexOf('=') + 1))) return undefined;
  const [old, next] = changed.texts.map((text) => assignmentIn(text, changed, context));
  if (old === undefined || next === undefined || old.id !== next.id || !standsAlone(old) || !standsAlone(next))
    return undefined;
  const isAt = ({ id }: Assignment): boolean => id === old.id;
  const [own, layered] = [context.tuning.assignments.findLast(isAt), context.layers.assignments.findLast(isAt)];
  const strongest = layered?.isDefault ? (own ?? layered) : (layered ?? own);
  const isInForce = strongest?.key === old.key && strongest.value === old.value && strongest.layer === old.layer;
  return isInForce ? [strongest, next] : undefined;
}

/** What one line comes to by itself, if that is one value and nothing is to be said of it. */
function assignmentIn(text: string, changed: ChangedLine, context: EditContext): Assignment | undefined {
  const read = isLayersTuned(changed.tuned)
    ? context.readLayers(`${changed.above}\n${text}`)
    : context.readProfile(`[${sectionWonBy(changed, context) ?? 'main'}]\n${text}`);
  return read?.diagnostics.length === 0 && read.assignments.length === 1 ? read.assignments[0] : undefined;
}

/** A line that a later one replaces, or that no node loads, has none. */
function sectionWonBy({ tuned, profile, line }: ChangedLine, { sources }: EditContext): string | undefined {
  const all = [...sources];
  const [own, source] =
    all.find(([, { setting }]) => {
      const { origin } = setting;
      return origin.line === line && origin.profile === profile && origin.tuned === tuned.name;
    }) ?? [];
  return all.findLast(([{ id }]) => id === own?.id)?.[0] === own ? source?.section : undefined;
}

/** Its value has no bearing on any other key's, nor theirs on it. */
function standsAlone({ backend, id, value }: Assignment): boolean {
  const key = sysctlAt(id) ?? '';
  const isPlain = backend === kernelFileBackend && value !== undefined && parseSysctlValue(value).operator === '';
  return (
    isPlain && !hasWildcard(key) && !key.includes('.default.') && !mayHaveRival(id) && keysResetBy(key).length === 0
  );
}

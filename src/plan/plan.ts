import sortBy from 'lodash/sortBy.js';
import { defaultTunedName, hostedPoolLabel } from '../api/names.js';
import type { Problem } from '../api/problem.js';
import type { Source } from '../source/source.js';
import { isLayersTuned } from '../tuned/layers/tuned.js';
import { Claim, outranks } from './claims.js';
import { type Change, type Plan, type PlanInput, type PresentTuned, placeOf, type Wanted } from './model.js';
import { isUpToDate } from './objects.js';
import { otherOwnerOf } from './owners.js';
import { wantedBy } from './wanted.js';

/** The reason given for an object that is left as it is because a source cannot be read. */
export const keptReason = 'TunedKept';

type Decision = Change | Problem | undefined;

/** What to change so that a hosted cluster holds what its sources declare. The order of the input does not matter. */
export function plan(input: PlanInput): Plan {
  const sources = sortBy(input.sources, 'name');
  const { wanted, problems } = wantedBy(sources, input.targetNamespace);
  const present = new Map(input.present.map((tuned) => [tuned.name, tuned]));
  const unwanted = input.present.filter(({ name }) => !wanted.has(name) && name !== defaultTunedName);
  const unreadable = [...sources, ...sortBy(input.misdirected, 'name')].filter(
    ({ reading }) => reading.state !== 'read',
  );
  const claims = unwanted.length === 0 ? [] : unreadable.map((source) => new Claim(source, unwanted));
  const maybeWanted = wantedBy(sortBy(input.misdirected, 'name'), input.targetNamespace).wanted;

  const decisions = [
    ...[...wanted.values()].map((one) => decideWanted(one, present.get(one.tuned.name), unreadable)),
    ...unwanted.map((tuned) => decideUnwanted(tuned, claims, maybeWanted.get(tuned.name), input)),
  ].filter((decision) => decision !== undefined);
  return {
    changes: sortBy(
      decisions.filter((decision) => 'verb' in decision),
      'name',
    ),
    problems: sortBy([...problems, ...decisions.filter((decision) => 'reason' in decision)], 'tuned'),
  };
}

function decideWanted(wanted: Wanted, present: PresentTuned | undefined, unreadable: readonly Source[]): Decision {
  const { name } = wanted.tuned;
  if (present === undefined) return { verb: 'create', name, ...wanted };
  if (isUpToDate(present, wanted.tuned)) {
    if (!present.terminating) return undefined;
    const message = `${name} is being deleted in the hosted cluster, and is made again once its finalizers are removed`;
    return { ...placeOf(wanted), severity: 'warning', reason: 'TunedTerminating', message };
  }
  const author = unreadable.find((source) => outranks(source, wanted, present));
  if (author === undefined) return { verb: 'update', name, present, ...wanted };
  const message = `${name} is left as it is, because it may belong to ${author.name}; make that source readable`;
  return { ...placeOf(wanted), severity: 'error', reason: keptReason, message };
}

function decideUnwanted(
  present: PresentTuned,
  claims: readonly Claim[],
  maybeWanted: Wanted | undefined,
  { prune }: PlanInput,
): Decision {
  const { name } = present;
  const kept = (reason: string, message: string): Problem => ({ severity: 'warning', reason, tuned: name, message });
  if (present.terminating) return undefined;

  const owner = otherOwnerOf(present);
  if (owner !== undefined) {
    return kept(
      'ForeignTuned',
      `no source declares it, but it is kept for ${owner}; move it into a source, or remove it there`,
    );
  }
  if (prune === 'none' && isLayersTuned(present)) {
    return kept(
      'LayersUndelivered',
      'its layers were removed, but the prune policy "none" keeps it; delete it by hand',
    );
  }
  if (prune === 'none' || (prune === 'managed' && !(hostedPoolLabel in present.labels))) return undefined;
  // A typo in an admin's source must not hold up a rollback.
  const claim = claims.find((one) => Boolean(one.source.isGenerated) === isLayersTuned(present) && one.covers(present));
  if (claim !== undefined) return kept(keptReason, `it is kept until the source ${claim.source.name} can be read`);
  if (maybeWanted !== undefined) {
    return kept(keptReason, `it is kept until the source ${maybeWanted.source.name} names a known cluster`);
  }
  return { verb: 'delete', name, present };
}

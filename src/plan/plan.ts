import sortBy from 'lodash/sortBy.js';
import type { Problem } from '../api/problem.js';
import type { Source } from '../source/source.js';
import { isGeneratedTuned } from '../tuned/layers/tuned.js';
import { Claim, outranks } from './claims.js';
import { type Change, type Plan, type PlanInput, placeOf } from './model.js';
import { isUpToDate } from './objects.js';
import { inOrderOfRank, wantedBy } from './wanted.js';

/** What would make a hosted cluster hold exactly what its sources declare. The order of the input does not matter. */
export function plan(input: PlanInput): Plan {
  const sources = inOrderOfRank(input.sources, input.isNto);
  const { wanted, problems: ofSources } = wantedBy(sources, input.targetNamespace);
  const existing = new Map(input.present.map((tuned) => [tuned.name, tuned]));
  const changes: Change[] = [];
  const problems: Problem[] = [...ofSources];

  for (const [name, one] of wanted) {
    const present = existing.get(name);
    if (present === undefined) changes.push({ verb: 'create', name, ...one });
    else if (!isUpToDate(present, one.tuned, input.isNto)) changes.push({ verb: 'update', name, present, ...one });
    else if (present.terminating) {
      const message = `${name} is being deleted in the hosted cluster, and is made again once its finalizers are removed`;
      problems.push({ ...placeOf(one), severity: 'warning', reason: 'TunedTerminating', message });
    }
  }
  const unwanted = input.present.filter(({ name }) => !wanted.has(name));
  for (const present of unwanted)
    if (!present.terminating) changes.push({ verb: 'delete', name: present.name, present });

  const misdirected = sortBy(input.misdirected, 'name');
  const unreadable = [...sources, ...misdirected].filter(({ reading }) => reading.state !== 'read');
  const claims = unwanted.length === 0 ? [] : unreadable.map((source) => new Claim(source, unwanted));
  const maybeWanted = wantedBy(unwanted.length === 0 ? [] : misdirected, input.targetNamespace).wanted;
  const claimantOf = (change: Change): Source | undefined => {
    if (change.verb === 'create') return undefined;
    if (change.verb === 'update') return unreadable.find((source) => outranks(source, change, change.present));
    // A typo in an admin's source must not hold up a rollback.
    const isOfItsKind = ({ source }: Claim): boolean =>
      Boolean(source.isGenerated) === isGeneratedTuned(change.present);
    return (claims.find((one) => isOfItsKind(one) && one.covers(change.present)) ?? maybeWanted.get(change.name))
      ?.source;
  };
  const claimants = changes.flatMap((change) => {
    const source = claimantOf(change);
    return source === undefined ? [] : [[change.name, source] as const];
  });
  return { changes: sortBy(changes, 'name'), problems: sortBy(problems, 'tuned'), claims: new Map(claimants) };
}

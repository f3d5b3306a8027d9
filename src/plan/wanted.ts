import isEqual from 'lodash/isEqual.js';
import sortBy from 'lodash/sortBy.js';
import { hostedPoolLabel, trialAnnotation } from '../api/names.js';
import type { Problem } from '../api/problem.js';
import type { HostedTuned, Source } from '../source/source.js';
import { describeLayer } from '../tuned/layers/stack.js';
import { isWholeTuned } from '../tuned/layers/tuned.js';
import { layerOfTuned } from '../tuned/layers/whole.js';
import { type Change, placeOf, type Wanted } from './model.js';

export interface WantedSet {
  readonly wanted: ReadonlyMap<string, Wanted>;
  readonly problems: readonly Problem[];
}

/**
 * A FleetTuning's Tuned beats an admin's of its name, so that it can take that one's place in waves. The Node Tuning
 * Operator goes by the sources' names alone.
 */
export function inOrderOfRank(sources: readonly Source[], isNto = false): Source[] {
  return sortBy(sources, ({ isGenerated }) => !isNto && !isGenerated, 'name');
}

/** Settles who declares each hosted name: the first source in the given order, then its first document. */
export function wantedBy(sources: readonly Source[], targetNamespace: string): WantedSet {
  const wanted = new Map<string, Wanted>();
  const problems: Problem[] = [];
  for (const source of sources) {
    if (source.reading.state !== 'read') continue;
    for (const tuned of source.reading.tuneds) {
      const candidate = { source, tuned };
      const winner = wanted.get(tuned.name);
      if (winner !== undefined) {
        problems.push(outranked(candidate, winner));
        if (trialAnnotation in winner.tuned.annotations) wanted.set(tuned.name, { displaced: tuned, ...winner });
        continue;
      }
      wanted.set(tuned.name, candidate);
      const { namespace } = tuned.manifest;
      if (namespace && namespace !== targetNamespace) problems.push(moved(candidate, targetNamespace));
    }
  }
  return { wanted, problems };
}

/** The end that a change to one name aims at. Unlike the change, it holds on to no manifest. */
export type Intent = 'delete' | Pick<HostedTuned, 'digest' | 'labels' | 'annotations'>;

export function intentOf(change: Change): Intent {
  return change.verb === 'delete' ? 'delete' : contentOf(change.tuned);
}

export function hasIntent(change: Change, intent: Intent): boolean {
  return isEqual(intentOf(change), intent);
}

function isSameTuned(a: HostedTuned, b: HostedTuned): boolean {
  return isEqual(contentOf(a), contentOf(b));
}

function contentOf({ digest, labels, annotations }: HostedTuned): Intent {
  return { digest, labels, annotations };
}

function outranked(loser: Wanted, winner: Wanted): Problem {
  const [ours, theirs] = [loser, winner].map(({ tuned }) => tuned.labels[hostedPoolLabel]);
  const first = `${winner.source.name}, line ${winner.tuned.manifest.line}`;
  if (ours !== theirs) {
    const cause = `the pools "${ours}" and "${theirs}" have the same hash, and ${first} already makes ${loser.tuned.name}`;
    const message = `this Tuned is skipped: ${cause}; rename one of the two Tuneds`;
    return { ...placeOf(loser), severity: 'error', reason: 'HashCollision', message };
  }
  if (isWholeTuned(winner.tuned)) return beatenByFleetTuning(loser, winner.tuned);
  return {
    ...placeOf(loser),
    // A copy of the winner loses nothing.
    severity: isSameTuned(loser.tuned, winner.tuned) ? 'warning' : 'error',
    reason: 'DuplicateTuned',
    message: `this Tuned is skipped: ${first} already declares its name for the pool "${ours}"; rename or remove one`,
  };
}

/** Only a warning, since that is how a Tuned moves into a FleetTuning. */
export function beatenByFleetTuning(loser: Wanted, winner: HostedTuned): Problem {
  const message = `this Tuned is skipped: ${describeLayer(layerOfTuned(winner) ?? '')} has one of its name, which wins; once that is Ready, remove this one`;
  return { ...placeOf(loser), severity: 'warning', reason: 'DuplicateTuned', message };
}

function moved(wanted: Wanted, targetNamespace: string): Problem {
  return {
    ...placeOf(wanted),
    line: wanted.tuned.manifest.namespaceLine,
    severity: 'warning',
    reason: 'NamespaceReplaced',
    message: `metadata.namespace is replaced by the target namespace, "${targetNamespace}"; remove the field`,
  };
}

import type { Problem } from '../api/problem.js';
import type { Source } from '../source/source.js';
import type { Change, PresentTuned, PrunePolicy } from './model.js';

/** What the guards know beyond a plan. Whatever must be asked of a server or a clock has been asked already. */
export interface GuardFacts {
  readonly prune: PrunePolicy;
  readonly pruneDelayMs: number;
  /** For how long a change has been planned without a break. */
  readonly ageMs: (change: Change) => number;
  readonly clash: Clash;
  /** Absent once a cluster has been ours for long enough. */
  readonly adoption?: AdoptionWait;
  /** Whether the cluster's ledger or scopes call for a generated source for this pool. */
  readonly wantsLayers: (pool: string) => boolean;
  readonly hasSource: (name: string) => boolean;
  readonly generatedSources: () => readonly Source[];
  /** The changes of one key that are still to be made. */
  readonly unmade: (key: string) => readonly Change[];
  readonly confirmation: Confirmation;
}

/** Other registrations that lead, or may lead, to the same cluster and target namespace. */
export interface Clash {
  /** The modes of those that are known to. */
  readonly modes: readonly ('write' | 'observe')[];
  readonly isOurs: (tuned: PresentTuned) => boolean;
  /** The registration that wrote a Tuned, unless it is ours, gone, or known to lead elsewhere. */
  readonly otherAuthorOf: (
    tuned: PresentTuned,
  ) => { readonly name: string; readonly isOutOfSight: boolean } | undefined;
}

export interface AdoptionWait {
  /** The UIDs of the Tuneds that the cluster had before it was registered. */
  readonly inherited: ReadonlySet<string>;
  /** For people. */
  readonly until: string;
  /** Absent until the cluster's first source has arrived. */
  readonly leftMs?: number;
}

/** The management cluster's answer to whether missing sources were removed on purpose. */
export interface Confirmation {
  /** Whether the Tuned was stale already when the question was asked. */
  readonly covers: (tuned: PresentTuned) => boolean;
  readonly objection?: Problem;
}

/**
 * Facts under which nothing waits, so that only a Tuned's owner and the prune policy hold a change back.
 * What passes the guards then is how a cluster differs from its sources. It is for reporting, never for writing.
 */
export function withoutWaits(prune: PrunePolicy): GuardFacts {
  return { ...noWaits, prune };
}

export const noClash: Clash = { modes: [], isOurs: () => true, otherAuthorOf: () => undefined };

const noWaits: Omit<GuardFacts, 'prune'> = {
  pruneDelayMs: 0,
  ageMs: () => 0,
  clash: noClash,
  wantsLayers: () => false,
  hasSource: () => false,
  generatedSources: () => [],
  unmade: () => [],
  confirmation: { covers: () => true },
};

import type { PrunePolicy } from '../api/names.js';
import type { Problem } from '../api/problem.js';
import type { HeldLoss } from '../api/prune.js';
import type { StringMap } from '../api/tuned.js';
import type { Source } from '../source/source.js';
import type { LayeredKey, LayeredTuned } from '../tuned/layers/stack.js';
import type { Change, PresentTuned } from './model.js';

/** What the guards know beyond a plan. They ask no server and no clock: one that needs more holds its change with a question. */
export interface GuardFacts {
  /** As `namespace/name`. */
  readonly cluster: string;
  readonly prune: PrunePolicy;
  /** It is the Node Tuning Operator that deletes, and that spares no Tuned for another owner. */
  readonly isNto?: boolean;
  readonly pruneDelayMs: number;
  /** For how long a change has been planned without a break. */
  readonly ageMs: (change: Change) => number;
  readonly clash: Clash;
  /** Absent once a cluster has been ours for long enough. */
  readonly adoption?: AdoptionWait;
  /** A bridge wrote it before the cluster was registered here, and no source is known to have declared it since. */
  readonly isInherited: (tuned: PresentTuned) => boolean;
  /** The name of the source that last declared it, as far as is known. */
  readonly authorOf: (tuned: PresentTuned) => string | undefined;
  /** The Tuned has been as its source now declares it, so the change only repairs drift. */
  readonly isRepair: (change: Change) => boolean;
  readonly layers: () => LayerAccount;
  /** Of one key, or all. */
  readonly sources: (key?: string) => readonly Source[];
  readonly generatedSources: () => readonly Source[];
  /** The hosted cluster's own Tuned, whose rules compete with every pool's. */
  readonly stock: () => PresentTuned | undefined;
  /** The changes of one key that are still to be made. */
  readonly unmade: (key: string) => readonly Change[];
  /** From the cluster's prune record. */
  readonly held: (id: string) => HeldLoss | undefined;
  readonly limit: LimitFacts;
  readonly answers: Partial<Answers>;
}

export interface LimitFacts {
  /** For people. */
  readonly rule: string;
  /** Whether a loss stays held, whatever places have come free since. */
  stillHolds(stored: HeldLoss | undefined): boolean;
}

/** What a pass finds out only if a guard needs it, in the order in which they do. */
export interface Answers {
  /** The pools that have nodes, with each node's labels, or why those cannot be seen. */
  readonly pools: ReadonlyMap<string, readonly StringMap[]> | string;
  readonly confirmation: Confirmation;
  readonly allowance: Allowance;
  /** `true` if the Tuned has been saved, or why it cannot be. */
  readonly copyOf: (tuned: PresentTuned) => true | string | undefined;
}

/** Whether the prune limit lets the cluster lose tuning. An object means that this is not settled, and may say why. */
export type Allowance = 'granted' | 'denied' | { readonly failure?: string };

/** What the management cluster knows of one cluster's layers. */
export interface LayerAccount {
  /** The keys that its ledger and scopes call for in a pool's own source. Absent if the ledger cannot be read. */
  readonly keysFor: (pool: string) => readonly LayeredKey[] | undefined;
  /** Likewise, the whole Tuneds. */
  readonly tunedsFor: (pool: string) => readonly LayeredTuned[] | undefined;
  /** Whether it has the layer of this id, or has removed it on purpose. */
  readonly knows: (id: string) => boolean;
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
  /** When the cluster's registration was made or, if it has none, the sources' namespace. Given where it may matter. */
  readonly sinceMs?: number;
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
  cluster: '',
  pruneDelayMs: 0,
  ageMs: () => 0,
  clash: noClash,
  isInherited: () => false,
  authorOf: () => undefined,
  isRepair: () => true,
  layers: () => ({ keysFor: () => [], tunedsFor: () => [], knows: () => true }),
  sources: () => [],
  generatedSources: () => [],
  stock: () => undefined,
  unmade: () => [],
  held: () => undefined,
  limit: { rule: '', stillHolds: () => false },
  answers: { confirmation: { covers: () => true }, copyOf: () => true },
};

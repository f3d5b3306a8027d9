/** What a rollout's state machine takes and gives. */
import type { EditedMetadata } from '../api/edit.js';
import type { ApprovalRecord, FleetTuningStatus } from '../api/fleet-tuning.js';
import type { CheckRound } from './checks.js';
import type { Trial } from './ledger.js';
import type { RolloutOwner } from './next-holding.js';
import type { RolloutPlan } from './plan.js';
import type { RolloutCluster, TargetCache } from './targets.js';
import type { WaveStatus } from './wave.js';

/** Somebody's consent to one stage of one entry in the history. */
export interface StageApproval extends ApprovalRecord {
  readonly number: number;
  readonly revision: string;
}

/** All that a rollout's decisions depend on. */
export interface RolloutInput {
  readonly tuning: RolloutOwner & { readonly generation: number; readonly metadata: EditedMetadata };
  /** The name of the controller that decides. */
  readonly controller: string;
  /** Or what is wrong with the spec. */
  readonly plan: RolloutPlan | string;
  readonly clusters: readonly RolloutCluster[];
  /** Kept from step to step, it spares work and changes no decision. */
  readonly targets?: TargetCache;
  /** Present if some clusters are left out because their labels are unknown. `isIsolated` if each has a reason of its own. */
  readonly leftOut?: { readonly why: string | undefined; readonly isIsolated: boolean };
  /** This FleetTuning's, for whichever revision. Or why they cannot be known. */
  readonly approvals?: readonly StageApproval[] | string;
  /** Why the last step could not be stored, if the server dropped a part of it. */
  readonly storeFault?: string;
  /** The answers to the latest `ask`. */
  readonly checked?: CheckRound;
  readonly nowMs: number;
  /** When this process began to drive, another shard got its leader, or the server last answered 429. Before that the statuses may have stood still, which proves nothing either way. */
  readonly awakeSinceMs: number;
}

/** Why a wave does not start, or does not end. It is no fault of the revision's. */
export interface WaveHold {
  readonly reason: 'NoClusters' | 'AwaitingApproval' | 'OutsideWindow' | 'Checking' | 'CheckFiring' | 'CheckUnanswered';
  /** It follows the name of the wave. */
  readonly message: string;
  /** When time alone will end it. */
  readonly untilMs?: number;
}

/** These fields of the status are all that a rollout remembers, apart from the clusters' ledgers. */
export interface RolloutStep extends Pick<FleetTuningStatus, 'progress' | 'lastGood' | 'previous' | 'history'> {
  /** By cluster. They hold only once this step is stored, and only until the next. */
  readonly grants?: ReadonlyMap<string, Trial>;
  /** Present while a rollout is under way, and at the step that ends it. */
  readonly wave?: WaveStatus;
  readonly hold?: WaveHold;
  /** The clusters for which the checks are to be asked now. */
  readonly ask?: readonly string[];
  /** When time alone will change the answer. */
  readonly dueAtMs?: number;
}

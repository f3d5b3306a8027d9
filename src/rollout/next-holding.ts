import type { FleetTuningStatus, RevisionSpec, RolloutSpec } from '../api/fleet-tuning.js';
import { type Holding, hasSameKeys, isSameContent, type Trial, unknownUid } from './ledger.js';
import { revertAfterMsOf } from './pace.js';
import { type ClusterLabels, contentFor, revisionOf } from './revision.js';

/** A FleetTuning, with its status as stored. */
export interface RolloutOwner {
  readonly name: string;
  readonly uid: string;
  readonly status: FleetTuningStatus;
}

/** A FleetTuning that decides what one cluster holds of it. */
export interface HoldingInput {
  readonly tuning: RolloutOwner;
  /** Its `namespace/name`. */
  readonly cluster: string;
  readonly labels: ClusterLabels;
  /** What it now asks for, which a rollout may be on its way to. */
  readonly spec?: RevisionSpec & { readonly rollout?: RolloutSpec };
  /** What the rollout's last step lets the cluster have. */
  readonly grant?: Trial;
  /** The grant is of a revision that reaches no node in the fleet. */
  readonly goesNowhere?: boolean;
}

/**
 * What a cluster should hold of one FleetTuning. Finishing, rolling back and joining all follow from the stored
 * progress alone, so they go on after a restart. Only a `grant` gives a cluster anything unproven.
 */
export function nextHolding(held: Holding | undefined, input: HoldingInput): Holding | undefined {
  const { tuning, cluster, labels, spec, grant } = input;
  const { lastGood, progress } = tuning.status;
  // Where nothing was there before, the keys of a lost ledger can only have been on trial.
  const own = held?.uid === unknownUid && progress?.fromNothing ? undefined : held;
  const stable =
    lastGood === undefined || lastGood.harmed?.includes(cluster) ? own?.stable : contentFor(lastGood, labels);
  const phase = progress?.phase ?? 'Halted';
  let trial = phase === 'Progressing' || phase === 'Halted' ? own?.trial : undefined;
  // A second grant of the same content would only replace the witnesses.
  if (phase === 'Progressing' && grant && !(trial && isSameContent(trial.content, grant.content))) trial = grant;
  if (
    trial &&
    spec &&
    revisionOf(spec).id === progress?.revision &&
    hasSameKeys(trial.content, contentFor(spec, labels))
  ) {
    // One that release 0.1.0 granted stays as it is, since an upgrade writes nothing.
    const terms = (trial === grant || trial.attempt !== undefined) && {
      attempt: progress.attempt,
      revertAfterMs: revertAfterMsOf(spec.rollout),
    };
    // The record of its edit may have gained a cause since.
    trial = { ...trial, ...terms, content: trial.content && { ...trial.content, edits: progress.edits } };
  }
  if (progress?.harmed?.includes(cluster) || isSameContent(trial?.content, stable)) trial = undefined;
  return stable === undefined && trial === undefined ? undefined : { uid: tuning.uid, stable, trial };
}

import difference from 'lodash/difference.js';
import union from 'lodash/union.js';
import type { Progress } from '../api/fleet-tuning.js';
import { advance, beforeWave, stopped } from './advance.js';
import { editsBehind, withLateCause } from './edits.js';
import { changesFor, historyAfter } from './history.js';
import type { RolloutInput, RolloutStep } from './model.js';
import { orphansTakenBy } from './orphans.js';
import type { RolloutPlan } from './plan.js';
import { selectsCluster } from './revision.js';
import { isOnTrial } from './targets.js';

/**
 * A rollout's every decision. It makes at most one transition: store that, and call it again. Returns `undefined` if
 * too little is known of the fleet to decide anything.
 */
export function stepRollout(input: RolloutInput): RolloutStep | undefined {
  if (!knowsEnough(input)) return undefined;
  const { status, metadata } = input.tuning;
  const { lastGood, previous, progress } = status;
  const step = { lastGood, previous, progress, ...transition(input) };
  const isCurrent = typeof input.plan !== 'string' && input.plan.revision.id === step.progress?.revision;
  const decided = isCurrent ? withLateCause(step, metadata) : step;
  return { ...decided, history: historyAfter(input, decided.progress) };
}

/** With no other cluster to try it on, a revision would become the last good one unproven. */
function knowsEnough({ plan, clusters, leftOut }: RolloutInput): boolean {
  if (leftOut === undefined) return true;
  const hasOthers =
    typeof plan === 'string' || clusters.some((one) => isOnTrial(one) || selectsCluster(plan.revision, one));
  return leftOut.isIsolated && hasOthers;
}

/** Returns only what changes. */
function transition(input: RolloutInput): RolloutStep {
  const { tuning, plan, clusters } = input;
  const { progress } = tuning.status;
  const now = new Date(input.nowMs).toISOString();
  const isStopped = typeof plan === 'string' || plan.paused;

  // Whatever the spec says by now, nothing starts on top of a rollback that is half done, unless the rest cannot be done.
  if (progress?.phase === 'RollingBack') {
    const left = clusters.filter(isOnTrial);
    if (left.length === 0) return { progress: { ...progress, phase: 'RolledBack' } };
    if (isStopped || plan.attempt === progress.attempt || left.some(({ writeError }) => !writeError)) return {};
  }
  if (isStopped) return { progress: progress && { ...progress, ...stopped, interruptions: undefined } };
  if (progress?.attempt !== plan.attempt) return { progress: begin(input, plan, now) };
  if (hasNewOrphans(input, plan, tuning.status)) return { progress: begin(input, plan, now) };
  if (progress.phase !== 'Progressing') return {};
  if ((progress.heldSince ?? progress.waitingSince ?? progress.rebootingSince ?? progress.soakingSince) === undefined)
    return { progress: { ...progress, ...beforeWave(plan, now) } };
  return advance(input, plan, progress);
}

/** Whether a FleetTuning with keys of the revision has been deleted since it began. The waves have not tried what that frees. */
export function hasNewOrphans(
  { tuning, clusters }: RolloutInput,
  plan: RolloutPlan,
  { progress, lastGood }: RolloutStep,
): boolean {
  if (progress?.phase !== 'Progressing' && progress?.phase !== 'Complete') return false;
  const { replaces = [] } = (progress.phase === 'Complete' ? lastGood : progress) ?? {};
  return difference(orphansTakenBy(tuning.name, plan.revision, clusters), replaces).length > 0;
}

export function begin({ tuning, clusters }: RolloutInput, plan: RolloutPlan, now: string): Progress {
  const { progress, lastGood } = tuning.status;
  const { edits, cause } = editsBehind(plan.revision, tuning.status, tuning.metadata);
  const start = { attempt: plan.attempt, revision: plan.revision.id, wave: 1, cause };
  const isSameRevision = progress?.revision === plan.revision.id;
  const isTakeover = progress?.attempt === plan.attempt;
  // Going back to the last good revision is no wish to try it again where it did harm.
  if (!isTakeover && plan.revision.id === lastGood?.id && !(isSameRevision && lastGood.harmed))
    return { ...start, phase: 'Complete', outcome: 'this is the last good revision' };
  // Nor is a change of pace while it is under way, or an orphan.
  const resumed = isSameRevision && progress.phase === 'Progressing' ? progress : undefined;
  const harmed = (resumed ?? (isTakeover ? lastGood : undefined))?.harmed;
  const taken = difference(orphansTakenBy(tuning.name, plan.revision, clusters), lastGood?.replaces ?? []);
  const replaces = taken.length > 0 ? union(lastGood?.replaces, taken) : lastGood?.replaces;
  const takeovers = taken.map((id) => `the keys that it takes over from ${id.split('/')[0]}`);
  const changes = changesFor(lastGood, plan.revision, takeovers);
  // A ledger that cannot be read may hold anything.
  const inherits = clusters.some(({ holding, writeError }) => holding?.stable ?? writeError);
  const fromNothing = (lastGood === undefined && (progress?.fromNothing ?? !inherits)) || undefined;
  return {
    ...start,
    phase: 'Progressing',
    stage: plan.stages[0]?.name,
    ...beforeWave(plan, now),
    fromNothing,
    passedOver: harmed,
    harmed,
    edits,
    replaces,
    changes,
  };
}

import { formatDuration } from '../api/duration.js';
import type { FleetTuningStatus, Progress, TargetState } from '../api/fleet-tuning.js';
import { isSameContent, type Trial } from './ledger.js';
import type { RolloutOwner } from './next-holding.js';
import type { RolloutPlan } from './plan.js';
import { selectsCluster } from './revision.js';
import { affectedNodes, isOnTrial, type RolloutCluster, targetsOf } from './targets.js';
import { type TargetStatus, type WaveStatus, waveStatus } from './wave.js';

/** All that a rollout's decisions depend on. */
export interface RolloutInput {
  readonly tuning: RolloutOwner & { readonly generation: number };
  /** The name of the controller that decides. */
  readonly controller: string;
  /** Or what is wrong with the spec. */
  readonly plan: RolloutPlan | string;
  readonly clusters: readonly RolloutCluster[];
  /** Present if some clusters are left out because their labels are unknown. `isIsolated` if each has a reason of its own. */
  readonly leftOut?: { readonly why: string | undefined; readonly isIsolated: boolean };
  readonly nowMs: number;
  /** When this process began to drive. Before that the statuses may have stood still, which proves nothing either way. */
  readonly awakeSinceMs: number;
}

/** `progress`, `lastGood` and `previous` are all that a rollout remembers, apart from the clusters' ledgers. */
export interface RolloutStep extends Pick<FleetTuningStatus, 'progress' | 'lastGood' | 'previous'> {
  /** By cluster. They hold only once this step is stored, and only until the next. */
  readonly grants?: ReadonlyMap<string, Trial>;
  /** Present while a rollout is under way, and at the step that ends it. */
  readonly wave?: WaveStatus;
  /** When time alone will change the answer. */
  readonly dueAtMs?: number;
}

/** How long a new leader waits for statuses to catch up, and a cluster for nodes that are behind. */
const graceMs = 30_000;
const stopped = { waitingSince: undefined, soakingSince: undefined };

/**
 * A rollout's every decision. It makes at most one transition: store that, and call it again. Returns `undefined` if
 * too little is known of the fleet to decide anything.
 */
export function stepRollout(input: RolloutInput): RolloutStep | undefined {
  const { lastGood, previous, progress } = input.tuning.status;
  return knowsEnough(input) ? { lastGood, previous, progress, ...transition(input) } : undefined;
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
  const { progress, lastGood } = tuning.status;
  const waitingSince = new Date(input.nowMs).toISOString();
  const isHeld = typeof plan === 'string' || plan.paused;

  // Whatever the spec says by now, nothing starts on top of a rollback that is half done, unless the rest cannot be done.
  if (progress?.phase === 'RollingBack') {
    const left = clusters.filter(isOnTrial);
    if (left.length === 0) return { progress: { ...progress, phase: 'RolledBack' } };
    if (isHeld || plan.attempt === progress.attempt || left.some(({ writeError }) => !writeError)) return {};
  }
  if (isHeld) return { progress: progress && { ...progress, ...stopped } };
  if (progress?.attempt !== plan.attempt) {
    const start = { attempt: plan.attempt, revision: plan.revision.id, wave: 1 };
    if (plan.revision.id === lastGood?.id)
      return { progress: { ...start, phase: 'Complete', outcome: 'this is the last good revision' } };
    // A ledger that cannot be read may hold anything.
    const inherits = clusters.some(({ holding, writeError }) => holding?.stable ?? writeError);
    const fromNothing = (lastGood === undefined && (progress?.fromNothing ?? !inherits)) || undefined;
    return { progress: { ...start, phase: 'Progressing', waitingSince, fromNothing } };
  }
  if (progress.phase !== 'Progressing') return {};
  if ((progress.waitingSince ?? progress.soakingSince) === undefined)
    return { progress: { ...progress, waitingSince } };
  return advance(input, plan, progress);
}

/** A wave waits for its clusters, soaks, and then gives way to the next. Trouble ends it at any point. */
function advance(input: RolloutInput, plan: RolloutPlan, progress: Progress): RolloutStep {
  const { tuning, clusters, nowMs, awakeSinceMs } = input;
  const now = new Date(nowMs).toISOString();
  const targets = targetsOf(tuning, plan, clusters);
  const waitingFromMs = targets
    .flatMap(({ trial, desired }) => (trial && isSameContent(trial.content, desired) ? trial.givenAt : []))
    .concat(progress.waitingSince ?? now)
    .reduce((latest, time) => Math.max(latest, Date.parse(time)), awakeSinceMs);
  const graceEndsMs = waitingFromMs + Math.min(graceMs, plan.timeoutMs / 2);
  const deadlineMs = waitingFromMs + plan.timeoutMs;
  const wave = waveStatus(targets, plan, progress, { now, awaitsLateNodes: nowMs < graceEndsMs });
  const having = (state: TargetState): TargetStatus[] => wave.targets.filter((one) => one.state === state);

  const to = (change: Partial<Progress>): RolloutStep => ({ wave, progress: { ...progress, ...stopped, ...change } });
  const fail = (outcome: string): RolloutStep => ({
    ...to({ phase: plan.onFailure === 'Rollback' ? 'RollingBack' : 'Halted', outcome }),
    wave: { ...wave, targets: wave.targets.map(withoutGrant) },
  });
  const complete = (outcome: string): RolloutStep => ({
    ...to({ phase: 'Complete', fromNothing: undefined, outcome }),
    lastGood: plan.revision,
    previous: tuning.status.lastGood,
  });

  const silent = nowMs < deadlineMs ? [] : having('Waiting').filter((one) => !isAboutToGet(one));
  const troubled = [...having('Failed'), ...silent];
  if (troubled[0] !== undefined) {
    const passedOver = [...(progress.passedOver ?? []), ...troubled.map(({ target }) => target.key)];
    if (passedOver.length <= plan.maxFailedClusters) return to({ waitingSince: now, passedOver });
    const { target, state, message } = troubled[0];
    const silence = state === 'Failed' ? '' : `silent for ${formatDuration(plan.timeoutMs)}, because `;
    const others = troubled.length === 1 ? '' : `; and ${troubled.length - 1} more`;
    return fail(`wave ${progress.wave} failed: ${target.key}: ${silence}${message}${others}`);
  }

  if (having('Waiting').length > 0) {
    if (progress.waitingSince === undefined) return to({ waitingSince: now });
    const grants = new Map(wave.targets.flatMap(({ target, grant }) => (grant ? [[target.key, grant] as const] : [])));
    return { wave, grants, dueAtMs: [graceEndsMs, deadlineMs].find((atMs) => atMs > nowMs) };
  }

  if (having('Passed').length === 0) {
    if (having('PassedOver').length > 0) return fail('no cluster passed, and some failed or were silent');
    // No cluster could be judged. If there are nodes, and none has said anything of this revision, one still may.
    const nodes = targets.flatMap(affectedNodes);
    const hasNodes = nodes.length > 0 || targets.some((target) => typeof target.nodes === 'string');
    if (hasNodes && !nodes.some(({ health }) => health === 'healthy' || health === 'degraded')) return { wave };
    return complete(
      targets.length > 0 ? 'no node could pass or fail it, so it is not proven' : 'it changes no cluster',
    );
  }

  if (progress.soakingSince === undefined) return to({ soakingSince: now });
  const soakEndsMs = Date.parse(progress.soakingSince) + plan.soakMs;
  const dueAtMs = Math.max(soakEndsMs, awakeSinceMs + Math.min(graceMs, plan.soakMs));
  if (nowMs < dueAtMs) return { wave, dueAtMs };
  if (having('Pending').length === 0) return complete('every wave passed');
  const size = wave.sizes[progress.wave - 1] ?? 0;
  return to({ waitingSince: now, wave: wave.sizes.findIndex((next) => next > size) + 1 });
}

/** Such a cluster has had no time to answer, and gets nothing if the wave fails. */
function isAboutToGet({ target, grant }: TargetStatus): boolean {
  return grant !== undefined && target.writeError === undefined;
}

function withoutGrant(status: TargetStatus): TargetStatus {
  const { target } = status;
  return isAboutToGet(status) ? { target, state: 'Pending', message: 'the wave failed before its turn' } : status;
}

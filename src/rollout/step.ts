import difference from 'lodash/difference.js';
import min from 'lodash/min.js';
import union from 'lodash/union.js';
import { formatDuration } from '../api/duration.js';
import type { EditedMetadata } from '../api/edit.js';
import type { FleetTuningStatus, Progress, Revision, TargetState } from '../api/fleet-tuning.js';
import { abridged, changesBetween, editsBehind, withLateCause } from './edits.js';
import { isUnheard } from './evidence.js';
import { breaksSoak, flappingSince, interruptedBy } from './flapping.js';
import type { Trial } from './ledger.js';
import type { RolloutOwner } from './next-holding.js';
import { orphansTakenBy } from './orphans.js';
import type { RolloutPlan } from './plan.js';
import { goesBack, selectsCluster } from './revision.js';
import { currentTrial, isOnTrial, type RolloutCluster, targetsOf } from './targets.js';
import { type TargetStatus, type WaveStatus, waveStatus } from './wave.js';

/** All that a rollout's decisions depend on. */
export interface RolloutInput {
  readonly tuning: RolloutOwner & { readonly generation: number; readonly metadata: EditedMetadata };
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
const maxChangeLength = 200;
const stopped = { waitingSince: undefined, soakingSince: undefined };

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
  return isCurrent ? withLateCause(step, metadata) : step;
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
  const waitingSince = new Date(input.nowMs).toISOString();
  const isHeld = typeof plan === 'string' || plan.paused;

  // Whatever the spec says by now, nothing starts on top of a rollback that is half done, unless the rest cannot be done.
  if (progress?.phase === 'RollingBack') {
    const left = clusters.filter(isOnTrial);
    if (left.length === 0) return { progress: { ...progress, phase: 'RolledBack' } };
    if (isHeld || plan.attempt === progress.attempt || left.some(({ writeError }) => !writeError)) return {};
  }
  if (isHeld) return { progress: progress && { ...progress, ...stopped, interruptions: undefined } };
  if (progress?.attempt !== plan.attempt) return { progress: begin(input, plan, waitingSince) };
  if (hasNewOrphans(input, plan, tuning.status)) return { progress: begin(input, plan, waitingSince) };
  if (progress.phase !== 'Progressing') return {};
  if ((progress.waitingSince ?? progress.soakingSince) === undefined)
    return { progress: { ...progress, waitingSince } };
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

export function begin({ tuning, clusters }: RolloutInput, plan: RolloutPlan, waitingSince: string): Progress {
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
  const changes = abridged([...changesBetween(lastGood, plan.revision), ...takeovers]).map((change) =>
    change.slice(0, maxChangeLength),
  );
  // A ledger that cannot be read may hold anything.
  const inherits = clusters.some(({ holding, writeError }) => holding?.stable ?? writeError);
  const fromNothing = (lastGood === undefined && (progress?.fromNothing ?? !inherits)) || undefined;
  return {
    ...start,
    phase: 'Progressing',
    waitingSince,
    fromNothing,
    passedOver: harmed,
    harmed,
    edits,
    replaces,
    changes,
  };
}

/** A wave waits for its clusters, soaks, and then gives way to the next. Trouble ends it at any point. */
function advance(input: RolloutInput, plan: RolloutPlan, progress: Progress): RolloutStep {
  const { tuning, clusters, nowMs, awakeSinceMs } = input;
  const now = new Date(nowMs).toISOString();
  const revision = { ...plan.revision, edits: progress.edits, replaces: progress.replaces };
  const targets = targetsOf(tuning, revision, clusters);
  const waitingFromMs = targets
    .flatMap((target) => currentTrial(target)?.givenAt ?? [])
    .concat(progress.waitingSince ?? now)
    .reduce((latest, time) => Math.max(latest, Date.parse(time)), awakeSinceMs);
  const graceEndsMs = waitingFromMs + Math.min(graceMs, plan.timeoutMs / 2);
  const wave = waveStatus(targets, plan, progress, { now, awaitsLateNodes: nowMs < graceEndsMs });
  const having = (state: TargetState): TargetStatus[] => wave.targets.filter((one) => one.state === state);
  const [failed, waiting] = [having('Failed'), having('Waiting')];

  const to = (change: Partial<Progress>): RolloutStep => ({ wave, progress: { ...progress, ...stopped, ...change } });
  const end = (change: Partial<Progress>): RolloutStep => to({ ...change, interruptions: undefined });
  const fail = (outcome: string): RolloutStep => ({
    ...end({ phase: plan.onFailure === 'Rollback' ? 'RollingBack' : 'Halted', outcome }),
    wave: { ...wave, targets: wave.targets.map(withoutGrant) },
  });
  const complete = (outcome: string): RolloutStep => ({
    ...end({ phase: 'Complete', fromNothing: undefined, edits: undefined, replaces: undefined, outcome }),
    lastGood: { ...revision, harmed: progress.harmed },
    previous: previousAfter(revision, tuning.status),
  });
  if (targets.length === 0) return complete('it changes no cluster');

  const deadlineOf = ({ target }: TargetStatus): number => {
    const since = flappingSince(target, progress);
    return (since === undefined ? waitingFromMs : Math.max(Date.parse(since), awakeSinceMs)) + plan.timeoutMs;
  };
  const troubled = [...failed, ...waiting.filter((one) => nowMs >= deadlineOf(one) && !isAboutToGet(one))];
  const [first] = troubled;
  if (first !== undefined) {
    const passedOver = union(progress.passedOver, keysOf(troubled));
    const harmed = failed.length === 0 ? progress.harmed : union(progress.harmed, keysOf(failed));
    if (passedOver.length <= plan.maxFailedClusters) return to({ waitingSince: now, passedOver, harmed });
    const how = flappingSince(first.target, progress) === undefined ? 'silent' : 'silent on and off';
    const silence = first.state === 'Failed' ? '' : `${how} for ${formatDuration(plan.timeoutMs)}, because `;
    const others = troubled.length === 1 ? '' : `; and ${troubled.length - 1} more`;
    return fail(`wave ${progress.wave} failed: ${first.target.key}: ${silence}${first.message}${others}`);
  }

  if (waiting.length > 0) {
    const silent = waiting.map(({ target }) => target).filter(breaksSoak);
    const { waitingSince, soakingSince } = progress;
    if (soakingSince !== undefined && silent.length > 0)
      return to({ waitingSince: now, interruptions: interruptedBy(silent, progress, now) });
    if (waitingSince === undefined) return to({ waitingSince: now, soakingSince });
    const grants = new Map(waiting.flatMap(({ target, grant }) => (grant ? [[target.key, grant] as const] : [])));
    return { wave, grants, dueAtMs: min([graceEndsMs, ...waiting.map(deadlineOf)].filter((atMs) => atMs > nowMs)) };
  }

  if (progress.soakingSince === undefined || progress.waitingSince !== undefined)
    return to({ soakingSince: progress.soakingSince ?? now });
  const soakEndsMs = Date.parse(progress.soakingSince) + plan.soakMs;
  const dueAtMs = Math.max(soakEndsMs, awakeSinceMs + Math.min(graceMs, plan.soakMs));
  if (nowMs < dueAtMs) return { wave, dueAtMs };

  const isProven = having('Passed').length > 0;
  if (!isProven && having('PassedOver').length > 0) return fail('no cluster passed, and some failed or were silent');
  if (having('Pending').length > 0) {
    const size = wave.sizes[progress.wave - 1] ?? 0;
    return end({ waitingSince: now, wave: wave.sizes.findIndex((next) => next > size) + 1 });
  }
  if (isProven) return complete('every wave passed');
  return isUnheard(targets) ? { wave } : complete('no node could pass or fail it, so it is not proven');
}

function previousAfter(revision: Revision, status: FleetTuningStatus): Revision | undefined {
  const { lastGood, previous } = status;
  if (lastGood === undefined || lastGood.id === revision.id) return previous;
  return goesBack(revision, status) ? { ...lastGood, undone: true } : lastGood;
}

function keysOf(statuses: readonly TargetStatus[]): string[] {
  return statuses.map(({ target }) => target.key);
}

/** Such a cluster has had no time to answer, and gets nothing if the wave fails. */
function isAboutToGet({ target, grant }: TargetStatus): boolean {
  return grant !== undefined && target.writeError === undefined;
}

function withoutGrant(status: TargetStatus): TargetStatus {
  const { target } = status;
  return isAboutToGet(status) ? { target, state: 'Pending', message: 'the wave failed before its turn' } : status;
}

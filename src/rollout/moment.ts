/** What a rollout's rules look at: how its wave stands, and what holds it. */
import type { Progress, Revision, TargetState } from '../api/fleet-tuning.js';
import type { CheckRound } from './checks.js';
import { approvalHold, checkHold, windowHold } from './holds.js';
import type { RolloutInput, WaveHold } from './model.js';
import type { RolloutPlan } from './plan.js';
import { currentStage, stageStatus } from './stages.js';
import { currentTrial, TargetCache } from './targets.js';
import { isNext, isTrying, type TargetStatus, type WaveStatus, waveStatus } from './wave.js';

/** A rollout under way, at one moment. */
export interface Moment {
  readonly input: RolloutInput;
  readonly plan: RolloutPlan;
  readonly progress: Progress;
  readonly now: string;
  /** With what the rollout has added to it. */
  readonly revision: Revision;
  /** No cluster is admitted to it while there is a `hold`. */
  readonly wave: WaveStatus;
  readonly hold: WaveHold | undefined;
  /** The clusters whose checks matter now. */
  readonly watched: readonly string[];
  readonly round: CheckRound | undefined;
  /** Timeouts count from here. */
  readonly waitingFromMs: number;
  readonly graceEndsMs: number;
}

/** How long a new leader waits for statuses to catch up, and a cluster for nodes that are behind. */
export const graceMs = 30_000;

export function momentOf(input: RolloutInput, plan: RolloutPlan, progress: Progress): Moment {
  const { tuning, clusters, checked, nowMs, awakeSinceMs } = input;
  const now = new Date(nowMs).toISOString();
  const revision = { ...plan.revision, edits: progress.edits, replaces: progress.replaces };
  const targets = (input.targets ?? new TargetCache()).targetsOf(tuning, revision, clusters);
  const waitingFromMs = targets
    .flatMap((target) => currentTrial(target)?.givenAt ?? [])
    .concat(progress.waitingSince ?? now)
    .reduce((latest, time) => Math.max(latest, Date.parse(time)), awakeSinceMs);
  const graceEndsMs = waitingFromMs + Math.min(graceMs, plan.timeoutMs / 2);
  const stages = plan.stages.map((one) => stageStatus(one, plan, input, targets));
  const stage =
    stages.find(({ name }) => name === progress.stage) ??
    stageStatus(currentStage(plan, progress), plan, input, targets);
  const open = waveStatus(targets, progress, { stages, stage, now, awaitsLateNodes: nowMs < graceEndsMs });

  const [next, trying] = [keysOf(open.targets.filter(isNext)), keysOf(open.targets.filter(isTrying))];
  const isHeld = progress.heldSince !== undefined;
  const closed =
    (isHeld || next.length > 0 ? approvalHold(input, stage) : undefined) ??
    (next.length > 0 ? windowHold(plan, nowMs) : undefined);
  const round = checked?.attempt === plan.attempt ? checked : undefined;
  // All is clear when a wave starts, so whatever fires later has begun since.
  const baseline = {
    clusters: isHeld ? [...trying, ...next] : next,
    notBeforeMs: Date.parse(progress.heldSince ?? '') || 0,
  };
  const hold = closed ?? (plan.checks.length > 0 ? checkHold(round, baseline, nowMs) : undefined);
  const watched =
    plan.checks.length === 0 || (closed && !hasStarted(progress)) ? [] : [...trying, ...(closed ? [] : next)];
  const wave = hold ? amend(open, (one) => isNext(one) && { state: 'Pending', message: 'its wave is held' }) : open;
  return { input, plan, progress, now, revision, wave, hold, watched, round, waitingFromMs, graceEndsMs };
}

/** A wave that is held half way keeps its `waitingSince`, so that its checks still judge the clusters that have it. */
export function hasStarted({ heldSince, waitingSince }: Progress): boolean {
  return heldSince === undefined || waitingSince !== undefined;
}

/** Gives some targets another standing, and takes their grants. */
export function amend(
  wave: WaveStatus,
  standingOf: (one: TargetStatus) => Pick<TargetStatus, 'state' | 'message'> | false,
): WaveStatus {
  const targets = wave.targets.map((one) => {
    const standing = standingOf(one);
    return standing ? { target: one.target, ...standing } : one;
  });
  return { ...wave, targets };
}

export function having({ wave }: Moment, state: TargetState): TargetStatus[] {
  return wave.targets.filter((one) => one.state === state);
}

export function keysOf(statuses: readonly TargetStatus[]): string[] {
  return statuses.map(({ target }) => target.key);
}

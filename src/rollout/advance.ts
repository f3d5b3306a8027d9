import min from 'lodash/min.js';
import partition from 'lodash/partition.js';
import union from 'lodash/union.js';
import { formatDuration } from '../api/duration.js';
import type { FleetTuningStatus, Progress, Revision, TargetState } from '../api/fleet-tuning.js';
import { type CheckNeed, describeFiring, faultsAmong, nextRoundAtMs } from './checks.js';
import { isUnheard } from './evidence.js';
import { breaksSoak, flappingSince, interruptedBy } from './flapping.js';
import { checkHold, emptyFleetHold, mayHold } from './holds.js';
import type { RolloutInput, RolloutStep } from './model.js';
import { amend, graceMs, hasStarted, having, keysOf, type Moment, momentOf } from './moment.js';
import type { RolloutPlan } from './plan.js';
import { goesBack } from './revision.js';
import { describeStage, describeWave, hasWork, type StageStatus } from './stages.js';
import { currentTrial } from './targets.js';
import { isTrying, type TargetStatus } from './wave.js';
import { windowClosesAtMs } from './windows.js';

/**
 * @reference rollouts The life of a wave
 * | Step | Lasts until |
 * |---|---|
 * | Held | It is approved, a window is open and its checks are clear. There is no time limit, and silence fails nothing |
 * | Waiting | Its clusters have reported the revision. `timeout` counts from when the last one got it, and not while only reboots are left |
 * | Soaking | No cluster has been `Waiting` or `Failed` for `soak`. Clusters of earlier waves count too. It runs on after a window closes |
 *
 * Only the clusters that the revision changes take part, in order of `namespace/name`. Those that could prove nothing,
 * such as one with no nodes, come last. Shares are rounded up.
 *
 * A wave fails at once on a `Failed` cluster, and after `timeout` on a `Waiting` one. A cluster that falls silent
 * starts the soak again; from the third time in one wave, its `timeout` counts from the first. A change to its other
 * layers does not start the soak again.
 *
 * While a rollout is paused nothing is judged, but a rollback goes on. Resuming starts the hold and the soak again. A
 * restarted controller or any shard's new leader carries on, with a fresh timeout, and ends no soak in its first 30 s.
 * The same holds after the management cluster has answered a step with 429.
 */

export const stopped = {
  heldSince: undefined,
  waitingSince: undefined,
  rebootingSince: undefined,
  soakingSince: undefined,
};

export function beforeWave(plan: RolloutPlan, now: string): Pick<Progress, 'heldSince' | 'waitingSince'> {
  return mayHold(plan) ? { heldSince: now } : { waitingSince: now };
}

/** The first rule that has something to say decides. */
export function advance(input: RolloutInput, plan: RolloutPlan, progress: Progress): RolloutStep {
  const at = momentOf(input, plan, progress);
  return (
    passIdleStage(at) ??
    stopOnCheck(at) ??
    stopOnCluster(at) ??
    returnToSkippedStage(at) ??
    whileHeld(at) ??
    whileWaiting(at) ??
    whileSoaking(at) ??
    afterSoak(at)
  );
}

function passIdleStage(at: Moment): RolloutStep | undefined {
  if (hasWork(at.wave.stage)) return undefined;
  const stage = nextStage(at);
  if (stage !== undefined) return toWave(at, stage, 1);
  if (at.wave.targets.length > 0) return undefined;
  const hold = emptyFleetHold(at.input, at.plan);
  if (hold === undefined) return complete(at, 'it changes no cluster');
  return at.progress.heldSince === undefined ? to(at, { heldSince: at.now }) : { ...stay(at, []), hold };
}

/** A check is about workloads, which may span clusters, so `maxFailedClusters` does not excuse it. */
function stopOnCheck(at: Moment): RolloutStep | undefined {
  const { plan, progress, wave, round } = at;
  if (round === undefined || !hasStarted(progress)) return undefined;
  const tried = wave.targets.filter(
    (one) => isTrying(one) && Date.parse(currentTrial(one.target)?.givenAt ?? '') <= round.startedAtMs,
  );
  const firing = faultsAmong(round, keysOf(tried)).filter(({ kind }) => kind === 'firing');
  const [first] = firing;
  if (first === undefined) return undefined;
  const messages = new Map(firing.map((fault) => [fault.cluster, describeFiring(fault)]));
  const blamed = amend(wave, ({ target }) => {
    const message = messages.get(target.key);
    return message !== undefined && { state: 'Failed', message };
  });
  const what = `${first.cluster}: ${describeFiring(first)}${andMore(firing)}`;
  return fail({ ...at, wave: blamed }, `${describeWave(plan, progress)} failed: ${what}`);
}

/** Harm ends a wave at any point. Silence counts only once the wave has started, since a hold may last for days. */
function stopOnCluster(at: Moment): RolloutStep | undefined {
  const { input, plan, progress, now } = at;
  const isHeld = progress.heldSince !== undefined;
  const overdue = having(at, 'Waiting').filter((one) => input.nowMs >= deadlineOf(at, one) && !isAboutToGet(one));
  const [down, silent] = partition(overdue, 'reboot');
  const failed = [...having(at, 'Failed'), ...down];
  const troubled = [...failed, ...(isHeld ? [] : silent)];
  const [first] = troubled;
  if (first === undefined) return undefined;
  const passedOver = union(progress.passedOver, keysOf(troubled));
  const harmed = failed.length === 0 ? progress.harmed : union(progress.harmed, keysOf(failed));
  if (passedOver.length <= plan.maxFailedClusters) {
    const since = { heldSince: isHeld ? now : undefined, waitingSince: hasStarted(progress) ? now : undefined };
    return to(at, { ...since, passedOver, harmed });
  }
  const how = flappingSince(first.target, progress) === undefined ? 'silent' : 'silent on and off';
  const silence = failed.includes(first) ? '' : `${how} for ${formatDuration(plan.timeoutMs)}, because `;
  const what = `${first.target.key}: ${silence}${first.message}${andMore(troubled)}`;
  return fail(at, `${describeWave(plan, progress)} failed: ${what}`);
}

/** A stage that was skipped for want of clusters, and has some by now, goes before one that has not begun. */
function returnToSkippedStage(at: Moment): RolloutStep | undefined {
  const { stages, stage } = at.wave;
  const hasBegun = ({ targets }: StageStatus): boolean =>
    targets.some((one) => currentTrial(one) !== undefined || at.progress.passedOver?.includes(one.key));
  const skipped = stages.slice(0, stages.indexOf(stage)).find((one) => one.targets.length > 0 && !hasBegun(one));
  return skipped && !hasBegun(stage) ? toWave(at, skipped, 1) : undefined;
}

function whileHeld(at: Moment): RolloutStep | undefined {
  const { progress, hold, now } = at;
  if (progress.heldSince === undefined) return undefined;
  if (hold === undefined) return to(at, { waitingSince: now });
  const reboots = having(at, 'Waiting').flatMap((one) => (one.reboot ? deadlineOf(at, one) : []));
  return { ...stay(at, reboots, Date.parse(progress.heldSince)), hold };
}

function whileWaiting(at: Moment): RolloutStep | undefined {
  const { progress, hold, now } = at;
  const { waitingSince, soakingSince } = progress;
  const waiting = having(at, 'Waiting');
  // A soak does not stop for a cluster that has joined too late to be let in.
  if (waiting.length === 0)
    return hold && soakingSince === undefined
      ? to(at, { heldSince: now, waitingSince: waitingSince ?? now })
      : undefined;
  const deadlines = waiting.map((one) => deadlineOf(at, one));
  // Reboots may take days, so the time for silence starts again after them.
  if (waiting.every(({ reboot }) => reboot))
    return progress.rebootingSince === undefined ? to(at, { rebootingSince: now }) : stay(at, deadlines);
  const silent = waiting.map(({ target }) => target).filter(breaksSoak);
  if (soakingSince !== undefined && silent.length > 0)
    return to(at, { waitingSince: now, interruptions: interruptedBy(silent, progress, now) });
  if (waitingSince === undefined) return to(at, { waitingSince: now, soakingSince });
  return stay(at, [at.graceEndsMs, ...deadlines]);
}

/** A soak ends once its time is up, and every check has come back empty since. */
function whileSoaking(at: Moment): RolloutStep | undefined {
  const { input, plan, progress, wave, round, now } = at;
  const { soakingSince, waitingSince } = progress;
  if (soakingSince === undefined || waitingSince !== undefined) return to(at, { soakingSince: soakingSince ?? now });
  const soakMs = wave.stage.targets.length > 0 ? wave.stage.soakMs : 0;
  const endsMs = Math.max(Date.parse(soakingSince) + soakMs, input.awakeSinceMs + Math.min(graceMs, soakMs));
  const isOver = input.nowMs >= endsMs;
  const need = { clusters: keysOf(wave.targets.filter(isTrying)), notBeforeMs: isOver ? endsMs : 0 };
  const hold = plan.checks.length > 0 ? checkHold(round, need, input.nowMs) : undefined;
  if (isOver && hold === undefined) return undefined;
  return { ...stay(at, [endsMs], need.notBeforeMs), hold: hold?.reason === 'CheckUnanswered' ? hold : undefined };
}

function afterSoak(at: Moment): RolloutStep {
  const { plan, progress, wave } = at;
  const own = new Set(wave.stage.targets);
  const stageHas = (state: TargetState): boolean => having(at, state).some(({ target }) => own.has(target));
  if (!stageHas('Passed') && stageHas('PassedOver'))
    return fail(at, `no cluster${describeStage(plan, progress)} passed, and some failed or were silent`);
  const size = wave.stage.sizes[progress.wave - 1] ?? Infinity;
  const larger = wave.stage.sizes.findIndex((next) => next > size);
  if (larger !== -1 && stageHas('Pending')) return toWave(at, wave.stage, larger + 1);
  const stage = nextStage(at);
  if (stage !== undefined) return toWave(at, stage, 1);
  if (having(at, 'Passed').length > 0) return complete(at, 'every wave passed');
  if (isUnheard(wave.targets.map(({ target }) => target))) return stay(at, []);
  return complete(at, 'no node could pass or fail it, so it is not proven');
}

/** A cluster that has joined an earlier stage gets the revision at the end, unless that stage was never approved. */
function nextStage(at: Moment): StageStatus | undefined {
  const { stages, stage } = at.wave;
  const pending = new Set(having(at, 'Pending').map(({ target }) => target));
  return (
    stages.slice(stages.indexOf(stage) + 1).find(hasWork) ??
    stages.find(({ awaitsApproval, targets }) => awaitsApproval && targets.some((one) => pending.has(one)))
  );
}

/** No transition: hands out what the wave allows, and says when to look again. */
function stay(at: Moment, timesMs: readonly number[], notBeforeMs = 0): RolloutStep {
  const { input, plan, wave, hold, watched, round } = at;
  const need: CheckNeed = { clusters: watched, notBeforeMs };
  const askAtMs = watched.length > 0 ? nextRoundAtMs(round, need, wave.stage.soakMs, input.nowMs) : Infinity;
  const grants = new Map(wave.targets.flatMap(({ target, grant }) => (grant ? [[target.key, grant] as const] : [])));
  // A grant holds until the next step, and a write that keeps failing must not use it after the window.
  const closesAtMs = grants.size > 0 ? windowClosesAtMs(plan.windows, input.nowMs) : undefined;
  const laterMs = [...timesMs, askAtMs, hold?.untilMs ?? 0, closesAtMs ?? 0];
  return {
    wave,
    grants,
    ask: askAtMs <= input.nowMs ? watched : undefined,
    dueAtMs: min(laterMs.filter((atMs) => atMs > input.nowMs && atMs < Infinity)),
  };
}

function to({ wave, progress }: Moment, change: Partial<Progress>): RolloutStep {
  return { wave, progress: { ...progress, ...stopped, ...change } };
}

function toWave(at: Moment, stage: StageStatus, wave: number): RolloutStep {
  const start = { stage: stage.name, wave, ...beforeWave(at.plan, at.now), interruptions: undefined };
  return to({ ...at, wave: { ...at.wave, stage } }, start);
}

function fail(at: Moment, outcome: string): RolloutStep {
  const wave = amend(
    at.wave,
    (one) => isAboutToGet(one) && { state: 'Pending', message: 'the wave failed before its turn' },
  );
  const phase = at.plan.onFailure === 'Rollback' ? 'RollingBack' : 'Halted';
  return to({ ...at, wave }, { phase, outcome, interruptions: undefined });
}

function complete(at: Moment, outcome: string): RolloutStep {
  const { input, progress, revision } = at;
  const spent = { fromNothing: undefined, edits: undefined, replaces: undefined, interruptions: undefined };
  return {
    ...to(at, { ...spent, phase: 'Complete', outcome }),
    lastGood: { ...revision, harmed: progress.harmed },
    previous: previousAfter(revision, input.tuning.status),
  };
}

function previousAfter(revision: Revision, status: FleetTuningStatus): Revision | undefined {
  const { lastGood, previous } = status;
  if (lastGood === undefined || lastGood.id === revision.id) return previous;
  return goesBack(revision, status) ? { ...lastGood, undone: true } : lastGood;
}

function deadlineOf({ input, plan, progress, waitingFromMs }: Moment, { target, reboot }: TargetStatus): number {
  if (reboot) return Math.max(reboot.downSinceMs ?? Infinity, input.awakeSinceMs) + plan.timeoutMs;
  const since = flappingSince(target, progress);
  return (since === undefined ? waitingFromMs : Math.max(Date.parse(since), input.awakeSinceMs)) + plan.timeoutMs;
}

/** Such a cluster has had no time to answer, and gets nothing if the wave fails. */
function isAboutToGet({ target, grant }: TargetStatus): boolean {
  return grant !== undefined && target.writeError === undefined;
}

function andMore(all: readonly unknown[]): string {
  return all.length === 1 ? '' : `; and ${all.length - 1} more`;
}

import countBy from 'lodash/countBy.js';
import sortBy from 'lodash/sortBy.js';
import { type Condition, keepingTimes } from '../api/conditions.js';
import { type FleetTuningStatus, type Progress, type RolloutSummary, targetStates } from '../api/fleet-tuning.js';
import { conflictsOf } from './conflicts.js';
import { inForce, isSameContent } from './ledger.js';
import { contentFor, selectsCluster } from './revision.js';
import type { RolloutInput, RolloutStep } from './step.js';
import { isOnTrial, type RolloutCluster } from './targets.js';
import type { WaveStatus } from './wave.js';

/** How it stands, in kstatus's terms. */
type Readiness = readonly [state: 'Ready' | 'Reconciling' | 'Stalled' | 'Paused', reason: string, message: string];

const ownConditions = ['Ready', 'Reconciling', 'Stalled', 'Conflicted'];
const maxNotable = 10;
const maxMessageLength = 2000;

/**
 * The status after a step. Its size does not grow with the fleet, and the same facts always give the same status.
 * With no step, the progress stands.
 */
export function rolloutStatusOf(input: RolloutInput, step: RolloutStep | undefined): FleetTuningStatus {
  const { tuning, controller, plan, clusters, leftOut } = input;
  const stored = tuning.status;
  if (step === undefined) {
    if (leftOut?.why === undefined) return stored;
    return { ...stored, ...conditionsOf(input, ['Reconciling', 'LabelsUnknown', leftOut.why], []) };
  }
  const { lastGood, previous, progress, wave } = step;
  const summary = wave ? summaryOf(wave) : progress?.attempt === stored.progress?.attempt ? stored.summary : undefined;
  const [state, reason, message] = readinessOf(input, progress, summary);
  const whole = leftOut?.why === undefined ? message : `${message}; ${leftOut.why}`;
  return {
    controller,
    ...conditionsOf(input, [state, reason, whole], conflictsOf(tuning.name, clusters)),
    lastGood,
    previous,
    progress,
    summary,
    selected:
      typeof plan === 'string' ? undefined : clusters.filter((one) => selectsCluster(plan.revision, one)).length,
  };
}

/** All but `Ready` are there only while they are true. Those of types that are not ours stay. */
function conditionsOf(input: RolloutInput, [state, reason, whole]: Readiness, conflicts: string[]): FleetTuningStatus {
  const { generation: observedGeneration, status } = input.tuning;
  const message = whole.slice(0, maxMessageLength);
  const own: Condition[] = [{ type: 'Ready', status: state === 'Ready' ? 'True' : 'False', reason, message }];
  if (state === 'Reconciling' || state === 'Stalled') own.push({ type: state, status: 'True', reason, message });
  if (conflicts.length > 0)
    own.push({ type: 'Conflicted', status: 'True', reason: 'KeySetTwice', message: conflicts.join('; ') });
  const before = status.conditions ?? [];
  const timed = keepingTimes(own, before, new Date(input.nowMs)).map((one) => ({ ...one, observedGeneration }));
  return { observedGeneration, conditions: [...timed, ...before.filter(({ type }) => !ownConditions.includes(type))] };
}

function readinessOf({ plan, clusters }: RolloutInput, progress?: Progress, summary?: RolloutSummary): Readiness {
  if (typeof plan === 'string') return ['Stalled', 'InvalidSpec', plan];
  const isCurrent = progress?.attempt === plan.attempt;
  if (plan.paused && (!isCurrent || progress.phase === 'Progressing'))
    return ['Paused', 'Paused', 'it is paused; go on with "tunebridge rollout resume"'];
  if (!isCurrent) return ['Reconciling', 'RollingBack', 'it starts once the last revision is rolled back'];

  const { phase, outcome, wave, soakingSince } = progress;
  const { Passed = 0, Waiting = 0, Unproven = 0, PassedOver = 0 } = summary?.clusters ?? {};
  const onTrial = clusters.filter(isOnTrial);
  const again = 'change the spec, or try again with "tunebridge rollout resume"';
  switch (phase) {
    case 'Progressing': {
      const silence = 'every cluster has this revision, and no node has reported it; check that the agents run';
      const place = `wave ${wave}${summary === undefined ? '' : ` of ${summary.waves.length}`}`;
      if (Passed + Waiting === 0 && Unproven > 0) return ['Reconciling', 'Unproven', silence];
      if (soakingSince) return ['Reconciling', 'Soaking', `${place} has been healthy since ${soakingSince}`];
      return ['Reconciling', 'Progressing', `${place}: ${Passed} passed, ${Waiting} waiting`];
    }
    case 'RollingBack':
      return ['Stalled', phase, `${outcome}; it is being rolled back${unwritable(onTrial, 'rolled back')}`];
    case 'RolledBack':
      return ['Stalled', phase, `${outcome}; it is rolled back, so ${again}`];
    case 'Halted':
      return ['Stalled', phase, `${outcome}; the clusters that have it keep it, so undo it, ${again}`];
    case 'Complete': {
      const lagging = clusters.filter((one) => !isSameContent(inForce(one.holding), contentFor(plan.revision, one)));
      // Whoever waits for Ready may delete the FleetTuning next, and a trial that it left would count as unproven.
      if ([...lagging, ...onTrial].some(({ writeError }) => writeError === undefined))
        return ['Reconciling', 'Converging', 'some clusters are being given the last good revision'];
      const counts = `${PassedOver ? `; ${PassedOver} passed over` : ''}${Unproven ? `; ${Unproven} unproven` : ''}`;
      const warnings = plan.warnings.map((warning) => `; warning: ${warning}`).join('');
      return ['Ready', 'RolledOut', `${outcome}${counts}${unwritable(lagging, 'given it')}${warnings}`];
    }
  }
}

/** One tenant's full quota must not hold up the whole fleet, so it is only named. */
function unwritable(clusters: readonly RolloutCluster[], what: string): string {
  const stuck = clusters.filter(({ writeError }) => writeError !== undefined);
  const [first] = sortBy(stuck, 'key');
  return first === undefined ? '' : `; ${stuck.length} cannot be ${what} (${first.key}: ${first.writeError})`;
}

function summaryOf({ sizes, targets }: WaveStatus): RolloutSummary {
  const notable = targets.filter(({ state }) => state !== 'Passed' && state !== 'Pending');
  return {
    waves: sizes,
    clusters: countBy(targets, 'state'),
    notable: sortBy(notable, ({ state }) => targetStates.indexOf(state))
      .slice(0, maxNotable)
      .map(({ target, state, message }) => ({ cluster: target.key, standing: state, message: message.slice(0, 500) })),
  };
}

import countBy from 'lodash/countBy.js';
import sortBy from 'lodash/sortBy.js';
import { type Condition, keepingTimes } from '../api/conditions.js';
import { type FleetTuningStatus, type Progress, type Summary, standings } from '../api/fleet-tuning.js';
import { conflictsOf } from './conflicts.js';
import { inForce, isSameContent } from './ledger.js';
import { isOnTrial, type Site } from './members.js';
import { contentFor, type Plan, selectsCluster } from './plan.js';
import type { Step } from './step.js';
import type { Survey } from './survey.js';

export interface StatusInput {
  readonly name: string;
  readonly generation: number;
  readonly controller: string;
  /** Or what is wrong with the spec. */
  readonly plan: Plan | string[];
  readonly sites: readonly Site[];
  readonly step: Step;
  readonly stored: FleetTuningStatus;
  readonly now: Date;
  /** Why some clusters are not among the sites. */
  readonly caveat?: string;
}

/** How it stands, in kstatus's terms. */
interface Headline {
  readonly state: 'Ready' | 'Reconciling' | 'Stalled' | 'Paused';
  readonly reason: string;
  readonly message: string;
}

const maxNotable = 10;
const maxMessageLength = 2000;

/** Its size does not grow with the fleet, and the same facts always give the same status. */
export function statusOf(input: StatusInput): FleetTuningStatus {
  const { name, generation, controller, plan, sites, step, stored, now } = input;
  const isSameAttempt = step.memory.progress?.attempt === stored.progress?.attempt;
  const summary = step.survey === undefined ? (isSameAttempt ? stored.summary : undefined) : summaryOf(step.survey);
  const conflicts = conflictsOf(name, sites);
  const conflicted = { type: 'Conflicted', status: 'True', reason: 'KeySetTwice', message: conflicts.join('; ') };
  const headline = headlineOf(input, summary);
  const message = input.caveat === undefined ? headline.message : `${headline.message}; ${input.caveat}`;
  const conditions = [...conditionsOf({ ...headline, message }), ...(conflicts.length > 0 ? [conflicted] : [])];
  return {
    ...step.memory,
    controller,
    summary,
    selected: Array.isArray(plan) ? undefined : sites.filter((site) => selectsCluster(plan.revision, site)).length,
    ...observed(conditions, generation, stored, now),
  };
}

/** For a FleetTuning whose clusters cannot be told apart just now. Its progress stands. */
export function blockedStatus(
  stored: FleetTuningStatus,
  generation: number,
  message: string,
  now: Date,
): FleetTuningStatus {
  return {
    ...stored,
    ...observed(conditionsOf({ state: 'Reconciling', reason: 'LabelsUnknown', message }), generation, stored, now),
  };
}

function observed(
  conditions: readonly Condition[],
  observedGeneration: number,
  stored: FleetTuningStatus,
  now: Date,
): FleetTuningStatus {
  const timed = keepingTimes(conditions, stored.conditions ?? [], now);
  return { observedGeneration, conditions: timed.map((condition) => ({ ...condition, observedGeneration })) };
}

/** `Reconciling` and `Stalled` are there only while they are true. */
function conditionsOf({ state, reason, message: whole }: Headline): Condition[] {
  const message = whole.slice(0, maxMessageLength);
  const ready = { type: 'Ready', status: state === 'Ready' ? 'True' : 'False', reason, message };
  return state === 'Reconciling' || state === 'Stalled'
    ? [ready, { type: state, status: 'True', reason, message }]
    : [ready];
}

function headlineOf({ plan, sites, step }: StatusInput, summary: Summary | undefined): Headline {
  if (Array.isArray(plan)) return { state: 'Stalled', reason: 'InvalidSpec', message: plan.join('; ') };
  const { progress } = step.memory;
  const isCurrent = progress?.attempt === plan.attempt;
  if (plan.isPaused && (!isCurrent || progress.phase === 'Progressing')) {
    return { state: 'Paused', reason: 'Paused', message: 'it is paused; go on with "tunebridge rollout resume"' };
  }
  if (!isCurrent)
    return { state: 'Reconciling', reason: 'RollingBack', message: 'it starts once the last revision is rolled back' };

  const again = 'change the spec, or try again with "tunebridge rollout resume"';
  const stalled = (what: string): Headline => ({
    state: 'Stalled',
    reason: progress.phase,
    message: `${progress.outcome}; ${what}`,
  });
  switch (progress.phase) {
    case 'Progressing':
      return { state: 'Reconciling', ...progressOf(progress, summary) };
    case 'RollingBack':
      return stalled(['it is being rolled back', ...obstructed(sites.filter(isOnTrial), 'rolled back')].join('; '));
    case 'RolledBack':
      return stalled(`it is rolled back, so ${again}`);
    case 'Halted':
      return stalled(`the clusters that have it keep it, so undo it, ${again}`);
    case 'Complete': {
      const lagging = sites.filter((site) => !isSameContent(inForce(site.holding), contentFor(plan.revision, site)));
      // Whoever waits for Ready may delete the FleetTuning next, and a trial that it left would count as unproven.
      if ([...lagging, ...sites.filter(isOnTrial)].some(({ obstacle }) => obstacle === undefined))
        return {
          state: 'Reconciling',
          reason: 'Converging',
          message: 'some clusters are being given the last good revision',
        };
      const warnings = plan.warnings.map((warning) => `warning: ${warning}`);
      const notes = [progress.outcome, ...leftOut(summary), ...obstructed(lagging, 'given it'), ...warnings];
      return { state: 'Ready', reason: 'RolledOut', message: notes.join('; ') };
    }
  }
}

function progressOf({ wave, soakingSince }: Progress, summary: Summary | undefined): Omit<Headline, 'state'> {
  const { Passed = 0, Waiting = 0, Unproven = 0 } = summary?.clusters ?? {};
  if (Passed + Waiting === 0 && Unproven > 0) {
    return {
      reason: 'Unproven',
      message: 'every cluster has this revision, and no node has reported it; check that the agents run',
    };
  }
  const place = `wave ${wave}${summary === undefined ? '' : ` of ${summary.waves.length}`}`;
  if (soakingSince !== undefined)
    return { reason: 'Soaking', message: `${place} has been healthy since ${soakingSince}` };
  return { reason: 'Progressing', message: `${place}: ${Passed} passed, ${Waiting} waiting` };
}

function leftOut(summary: Summary | undefined): string[] {
  const { PassedOver, Unproven } = summary?.clusters ?? {};
  return [...(PassedOver ? [`${PassedOver} passed over`] : []), ...(Unproven ? [`${Unproven} unproven`] : [])];
}

/** One tenant's full quota must not hold up the whole fleet, so it is only named. */
function obstructed(sites: readonly Site[], what: string): string[] {
  const stuck = sites.filter(({ obstacle }) => obstacle !== undefined);
  const [first] = sortBy(stuck, 'key');
  return first === undefined ? [] : [`${stuck.length} cannot be ${what} (${first.key}: ${first.obstacle})`];
}

function summaryOf({ sizes, entries }: Survey): Summary {
  const notable = entries.filter(({ standing }) => standing !== 'Passed' && standing !== 'Pending');
  return {
    waves: sizes,
    clusters: countBy(entries, 'standing'),
    notable: sortBy(notable, ({ standing }) => standings.indexOf(standing))
      .slice(0, maxNotable)
      .map(({ member, standing, message }) => ({ cluster: member.key, standing, message: message.slice(0, 500) })),
  };
}

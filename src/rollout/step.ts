import { formatDuration } from '../api/duration.js';
import type { Progress, Standing } from '../api/fleet-tuning.js';
import type { Memory } from './holding.js';
import type { Trial } from './ledger.js';
import { isOnTrial, membersOf, type Site, type Subject } from './members.js';
import type { Plan } from './plan.js';
import { type Entry, type Survey, survey, withoutGrants } from './survey.js';
import { nodesInScope } from './verdict.js';

export interface StepInput extends Subject {
  /** Absent while the spec is invalid. */
  readonly plan: Plan | undefined;
  readonly sites: readonly Site[];
  readonly nowMs: number;
  /** When this process began to drive. Before that the statuses may have stood still, which proves nothing either way. */
  readonly awakeSinceMs: number;
}

export interface Step {
  readonly memory: Memory;
  /** By cluster. They hold only once `memory` is stored, and only until the next step. */
  readonly grants: ReadonlyMap<string, Trial>;
  /** Present while a rollout is under way, and at the step that ends it. */
  readonly survey?: Survey;
  /** When time alone will change the answer. */
  readonly dueAtMs?: number;
}

/** How long a new leader waits for statuses to catch up, and a cluster for nodes that are behind. */
const graceMs = 30_000;
const none: Step['grants'] = new Map();

/** A rollout's every decision. It is pure, and makes at most one change to `memory`; store that, and call it again. */
export function step(input: StepInput): Step {
  const { memory, plan, sites, nowMs } = input;
  const { progress, lastGood } = memory;
  const to = (next: Progress): Step => ({ memory: { ...memory, progress: next }, grants: none });
  const stay: Step = { memory, grants: none };

  // Whatever the spec says by now, nothing starts on top of a rollback that is half done, unless the rest cannot be done.
  if (progress?.phase === 'RollingBack') {
    const left = sites.filter(isOnTrial);
    if (left.length === 0) return to({ ...progress, phase: 'RolledBack' });
    const isSuperseded = plan !== undefined && !plan.isPaused && plan.attempt !== progress.attempt;
    if (!isSuperseded || left.some(({ obstacle }) => obstacle === undefined)) return stay;
  }
  if (plan === undefined || plan.isPaused) return progress === undefined ? stay : to(withClock(progress, {}));
  if (progress?.attempt !== plan.attempt) {
    const start = { attempt: plan.attempt, revision: plan.revision.id, wave: 1 };
    if (plan.revision.id === lastGood?.id)
      return to({ ...start, phase: 'Complete', outcome: 'this is the last good revision' });
    const fromNothing = lastGood === undefined && (progress?.fromNothing ?? sites.every(inheritsNothing));
    return to({ ...start, phase: 'Progressing', waitingSince: timeOf(nowMs), ...(fromNothing && { fromNothing }) });
  }
  if (progress.phase !== 'Progressing') return stay;
  if ((progress.waitingSince ?? progress.soakingSince) === undefined)
    return to({ ...progress, waitingSince: timeOf(nowMs) });
  return advance(input, plan, progress);
}

function advance(input: StepInput, plan: Plan, progress: Progress): Step {
  const { memory, sites, nowMs, awakeSinceMs } = input;
  const members = membersOf(input, plan, sites);
  const waitingFromMs = members.reduce(
    (latest, { trial }) => Math.max(latest, msOf(trial?.givenAt) ?? latest),
    Math.max(msOf(progress.waitingSince) ?? nowMs, awakeSinceMs),
  );
  const patientUntilMs = waitingFromMs + Math.min(graceMs, plan.timeoutMs / 2);
  const found = survey(members, plan, progress, { now: new Date(nowMs), isPatient: nowMs < patientUntilMs });
  const having = (standing: Standing): Entry[] => found.entries.filter((entry) => entry.standing === standing);
  const to = (next: Progress, rest?: Partial<Step>): Step => ({
    memory: { ...memory, progress: next },
    grants: none,
    survey: found,
    ...rest,
  });
  const wait = (): Progress => withClock(progress, { waitingSince: timeOf(nowMs) });
  const fail = (outcome: string): Step =>
    to(
      { ...withClock(progress, {}), phase: plan.rollsBack ? 'RollingBack' : 'Halted', outcome },
      { survey: withoutGrants(found) },
    );

  const deadlineMs = waitingFromMs + plan.timeoutMs;
  // A cluster that is only now being given the revision has had no time to answer.
  const isOverdue = ({ grant, member }: Entry): boolean => grant === undefined || member.obstacle !== undefined;
  const silent = nowMs < deadlineMs ? [] : having('Waiting').filter(isOverdue);
  const troubled = [...having('Failed'), ...silent];
  const [first] = troubled;
  if (first !== undefined) {
    const passedOver = [...(progress.passedOver ?? []), ...troubled.map(({ member }) => member.key)];
    if (passedOver.length <= plan.maxFailedClusters) return to({ ...wait(), passedOver });
    return fail(`wave ${progress.wave} failed: ${describe(first, troubled.length - 1, plan)}`);
  }

  if (having('Waiting').length > 0) {
    if (progress.waitingSince === undefined) return to(wait());
    const grants = new Map(
      found.entries.flatMap(({ member, grant }) => (grant === undefined ? [] : [[member.key, grant] as const])),
    );
    return to(progress, { grants, dueAtMs: [patientUntilMs, deadlineMs].find((atMs) => atMs > nowMs) });
  }

  const complete = (outcome: string): Step => {
    const done: Progress = { ...withClock(progress, {}), phase: 'Complete', fromNothing: undefined, outcome };
    return to(done, { memory: { progress: done, lastGood: plan.revision, previous: memory.lastGood } });
  };
  if (having('Passed').length === 0) {
    if (having('PassedOver').length > 0) return fail('no cluster passed, and some failed or were silent');
    if (isAllSilence(found)) return to(progress);
    return complete(
      members.length === 0 ? 'it changes no cluster' : 'no node could pass or fail it, so it is not proven',
    );
  }

  const soakingFromMs = msOf(progress.soakingSince);
  if (soakingFromMs === undefined) return to(withClock(progress, { soakingSince: timeOf(nowMs) }));
  const soakedAtMs = Math.max(soakingFromMs + plan.soakMs, awakeSinceMs + Math.min(graceMs, plan.soakMs));
  if (nowMs < soakedAtMs) return to(progress, { dueAtMs: soakedAtMs });
  if (having('Pending').length === 0) return complete('every wave passed');
  const size = found.sizes[progress.wave - 1] ?? 0;
  return to({ ...wait(), wave: found.sizes.findIndex((next) => next > size) + 1 });
}

/** A ledger that cannot be read may hold anything. */
function inheritsNothing({ holding, obstacle }: Site): boolean {
  return holding?.stable === undefined && obstacle === undefined;
}

/** No cluster could be judged, and there are nodes, none of which has said anything of this revision. */
function isAllSilence({ entries }: Survey): boolean {
  const nodes = entries.flatMap(({ member }) => nodesInScope(member));
  if (nodes.some(({ health }) => health === 'healthy' || health === 'degraded')) return false;
  return nodes.length > 0 || entries.some(({ member }) => member.sight.state === 'unseen');
}

function describe({ member, standing, message }: Entry, others: number, { timeoutMs }: Plan): string {
  const silence = standing === 'Failed' ? '' : `silent for ${formatDuration(timeoutMs)}, because `;
  return `${member.key}: ${silence}${message}${others === 0 ? '' : `; and ${others} more`}`;
}

function withClock(progress: Progress, clock: Pick<Progress, 'waitingSince' | 'soakingSince'>): Progress {
  const { waitingSince: _waiting, soakingSince: _soaking, ...rest } = progress;
  return { ...rest, ...clock };
}

function timeOf(ms: number): string {
  return new Date(ms).toISOString();
}

function msOf(time: string | undefined): number | undefined {
  return time === undefined ? undefined : Date.parse(time);
}

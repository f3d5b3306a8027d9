import {
  type ApprovalRecord,
  conditionOf,
  type HistoryEntry,
  type Progress,
  type RolloutSummary,
} from '../../api/fleet-tuning.js';
import type { FleetTuningObject } from '../../fleet/layer-objects.js';
import { historyOf } from '../../rollout/history.js';
import { planOf } from '../../rollout/plan.js';
import { currentStage } from '../../rollout/stages.js';

/** How a rollout stands. It holds nothing from a status that is about an older spec. This is what `-o json` prints. */
export interface RolloutReport {
  readonly name: string;
  readonly state: 'Ready' | 'Reconciling' | 'Paused' | 'Stalled' | 'Unknown';
  readonly reason: string;
  readonly message: string;
  /** The number of `progress.revision`, and who has approved its stages. */
  readonly revision?: number;
  readonly approvals?: readonly ApprovalRecord[];
  readonly progress?: Progress;
  readonly summary?: RolloutSummary;
  readonly soakEndsAt?: string;
  readonly conflicts?: string;
  readonly leftBehind?: string;
}

export const unreadableStatus = "this release cannot read it; use the controller's release of tunebridge";

export function rolloutReportOf({ name, generation, spec, status }: FleetTuningObject): RolloutReport {
  const unknown = (reason: string, message: string): RolloutReport => ({ name, state: 'Unknown', reason, message });
  if (status === undefined) return unknown('Unreadable', unreadableStatus);
  const ready = status.observedGeneration === generation ? conditionOf(status, 'Ready') : undefined;
  // A controller of another release may have understood the spec, or have ignored a part of it.
  if (typeof spec === 'string' && ready?.reason !== 'InvalidSpec') return unknown('Unreadable', spec);
  if (ready === undefined) {
    const fix = 'if this lasts, check that one runs and covers its clusters';
    return unknown('Unobserved', `no controller has seen generation ${generation} yet; ${fix}`);
  }
  const { reason = '', message = '' } = ready;
  const stalled = conditionOf(status, 'Stalled');
  const isStalled = stalled?.status === 'True';
  const state =
    ready.status === 'True' ? 'Ready' : isStalled ? 'Stalled' : reason === 'Paused' ? 'Paused' : 'Reconciling';
  const conflicts = conditionOf(status, 'Conflicted')?.message;
  const leftBehind = state === 'Ready' && isStalled ? stalled.message : undefined;
  const report = { name, state, reason, message, conflicts, leftBehind } as const;
  const { progress, summary } = status;
  const plan = planOf(spec);
  // While the spec is paused or invalid, the progress can be an earlier attempt's.
  if (typeof plan === 'string' || plan.attempt !== progress?.attempt) return report;
  const soakEndsAt =
    progress.soakingSince &&
    new Date(Date.parse(progress.soakingSince) + currentStage(plan, progress).soakMs).toISOString();
  const { number: revision, approvals } = historyOf(status).at(-1) ?? {};
  return { ...report, revision, approvals, progress, summary, soakEndsAt };
}

/** A failure is not over until its rollback is. */
export function hasEnded({ state, reason }: RolloutReport): boolean {
  return state === 'Ready' || reason === 'Unreadable' || (state === 'Stalled' && reason !== 'RollingBack');
}

export function hasFailedPhase({ phase }: Pick<HistoryEntry, 'phase'>): boolean {
  return phase === 'RollingBack' || phase === 'RolledBack' || phase === 'Halted';
}

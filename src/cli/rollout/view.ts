import { formatDuration } from '../../api/duration.js';
import { conditionOf, type Progress, type RolloutSummary, targetStates } from '../../api/fleet-tuning.js';
import type { FleetTuningObject } from '../../fleet/layer-objects.js';
import { planOf } from '../../rollout/plan.js';
import { currentStage } from '../../rollout/stages.js';
import { partsOfMessage } from '../../rollout/status.js';
import { type Cell, type Colour, type Paint, severityLabel, table, visible } from '../common/terminal.js';

/** How a rollout stands. It holds nothing from a status that is about an older spec. This is what `-o json` prints. */
export interface RolloutReport {
  readonly name: string;
  readonly state: 'Ready' | 'Reconciling' | 'Paused' | 'Stalled' | 'Unknown';
  readonly reason: string;
  readonly message: string;
  readonly progress?: Progress;
  readonly summary?: RolloutSummary;
  readonly soakEndsAt?: string;
  readonly conflicts?: string;
  readonly leftBehind?: string;
}

export const unreadableStatus = "this release cannot read it; use the controller's release of tunebridge";
const colours: Readonly<Record<RolloutReport['state'], Colour>> = {
  Ready: 'green',
  Reconciling: 'yellow',
  Paused: 'yellow',
  Stalled: 'red',
  Unknown: 'red',
};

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
  return { ...report, progress, summary, soakEndsAt };
}

/** A failure is not over until its rollback is. */
export function hasEnded({ state, reason }: RolloutReport): boolean {
  return state === 'Ready' || reason === 'Unreadable' || (state === 'Stalled' && reason !== 'RollingBack');
}

export function rolloutView(rollout: RolloutReport, now: Date, paint: Paint): string {
  const { name, state, message, progress, summary, conflicts, leftBehind } = rollout;
  const { lines, warnings } = partsOfMessage(message);
  const remarks = [...(leftBehind?.split('\n') ?? []), ...warnings].map(
    (text) => `  ${severityLabel('warning', paint)} ${visible(text)}\n`,
  );
  const parts = [
    `fleettuning/${name}: ${paint(colours[state], state)}: ${lines.map(visible).join('\n  ')}\n${remarks.join('')}`,
  ];
  if (progress?.changes?.length)
    parts.push(`Revision ${progress.revision} changes ${visible(progress.changes.join(', '))}\n`);
  if (progress !== undefined && summary !== undefined) {
    const waves = summary.waves.map((size, at) => [`${at + 1}`, `${size}`, waveCell(at + 1, progress, rollout, now)]);
    const counts = targetStates.flatMap((one) => (summary.clusters[one] ? `${summary.clusters[one]} ${one}` : []));
    const notable = summary.notable.map(({ cluster, standing, message: why }) =>
      [cluster, standing, message.includes(`${cluster}: ${why}`) ? 'as above' : why].map(visible),
    );
    if (counts.length > 0)
      parts.push(`${table(['WAVE', 'CLUSTERS', 'STATE'], waves, paint)}Clusters: ${counts.join(', ')}\n`);
    if (notable.length > 0) parts.push(table(['CLUSTER', 'STANDING', 'MESSAGE'], notable, paint));
  }
  for (const conflict of conflicts?.split('\n') ?? [])
    parts.push(`${paint('yellow', 'conflict:')} ${visible(conflict)}\n`);
  return parts.join('\n');
}

function waveCell(wave: number, progress: Progress, { state, soakEndsAt }: RolloutReport, now: Date): Cell {
  if (progress.phase === 'Complete' || wave < progress.wave) return { text: 'passed', colour: 'green' };
  if (wave > progress.wave) return state === 'Stalled' ? 'not started' : 'pending';
  if (progress.phase !== 'Progressing') return { text: 'failed', colour: 'red' };
  if (soakEndsAt === undefined) return { text: state === 'Paused' ? 'paused' : 'in progress', colour: 'yellow' };
  const leftMs = Math.ceil((Date.parse(soakEndsAt) - now.getTime()) / 1000) * 1000;
  const late = leftMs < -60_000 ? `soak ended ${formatDuration(-leftMs)} ago; check that a controller runs` : undefined;
  return { text: late ?? `soaking, ${formatDuration(Math.max(0, leftMs))} left`, colour: 'yellow' };
}

export function rolloutsView(rollouts: readonly RolloutReport[], paint: Paint): string {
  if (rollouts.length === 0) return 'There are no FleetTunings.\n';
  const rows = rollouts.map(({ name, state, message, progress, summary }) => [
    name,
    { text: state, colour: colours[state] },
    progress && summary ? wavesOf(progress, summary) : '-',
    visible(message.replaceAll('\n', '; ')),
  ]);
  return table(['NAME', 'STATE', 'WAVE', 'MESSAGE'], rows, paint);
}

/** In a small fleet the later waves may be empty, and a rollout ends without entering them. */
function wavesOf({ phase, wave }: Progress, { waves }: RolloutSummary): string {
  return `${phase === 'Complete' ? waves.length : wave}/${waves.length}`;
}

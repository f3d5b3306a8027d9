import type { Condition } from '../../api/conditions.js';
import { formatDuration, parseDuration } from '../../api/duration.js';
import { type Progress, type Summary, standings } from '../../api/fleet-tuning.js';
import type { FleetTuningObject } from '../../fleet/layer-objects.js';
import { planOf } from '../../rollout/plan.js';
import { type Cell, type Colour, type Paint, table } from '../common/terminal.js';
import { visible } from '../common/visible.js';

/** How a rollout stands. It holds nothing from a status that is about an older spec. This is what `-o json` prints. */
export interface Rollout {
  readonly name: string;
  readonly state: 'Ready' | 'Reconciling' | 'Paused' | 'Stalled' | 'Unknown';
  readonly reason: string;
  readonly message: string;
  readonly progress?: Progress;
  readonly summary?: Summary;
  readonly soakEndsAt?: string;
  readonly conflicts?: string;
}

export const unreadable = "this release cannot read it; use the controller's release of tunebridge";
const colours: Readonly<Record<Rollout['state'], Colour>> = {
  Ready: 'green',
  Reconciling: 'yellow',
  Paused: 'yellow',
  Stalled: 'red',
  Unknown: 'red',
};

export function rolloutOf({ name, generation, spec, status }: FleetTuningObject): Rollout {
  if (status === undefined) return { name, state: 'Unknown', reason: 'Unreadable', message: unreadable };
  const condition = (type: string): Condition | undefined => status.conditions?.find((one) => one.type === type);
  const ready = condition('Ready');
  if (status.observedGeneration !== generation || ready === undefined) {
    const message = `no controller has seen generation ${generation} yet; if this lasts, check that one runs and covers its clusters`;
    return { name, state: 'Unknown', reason: 'Unobserved', message };
  }
  const { reason = '', message = '' } = ready;
  const unready = condition('Stalled')?.status === 'True' ? 'Stalled' : reason === 'Paused' ? 'Paused' : 'Reconciling';
  // While the spec is paused or invalid, the progress can be an earlier attempt's.
  const plan = spec && planOf(spec);
  const isCurrent = plan !== undefined && !Array.isArray(plan) && plan.attempt === status.progress?.attempt;
  const { progress, summary } = isCurrent ? status : {};
  const soakMs = parseDuration(spec?.rollout.soak ?? '') ?? 0;
  return {
    name,
    state: ready.status === 'True' ? 'Ready' : unready,
    reason,
    message,
    progress,
    summary,
    soakEndsAt: progress?.soakingSince && new Date(Date.parse(progress.soakingSince) + soakMs).toISOString(),
    conflicts: condition('Conflicted')?.message,
  };
}

/** A failure is not over until its rollback is. */
export function hasEnded({ state, reason }: Rollout): boolean {
  return state === 'Ready' || reason === 'Unreadable' || (state === 'Stalled' && reason !== 'RollingBack');
}

export function rolloutView(rollout: Rollout, now: Date, paint: Paint): string {
  const { name, state, message, progress, summary, conflicts } = rollout;
  const parts = [`fleettuning/${name}: ${paint(colours[state], state)}: ${visible(message)}\n`];
  if (progress !== undefined && summary !== undefined) {
    const waves = summary.waves.map((size, at) => [`${at + 1}`, `${size}`, waveCell(at + 1, progress, rollout, now)]);
    const counts = standings.flatMap((one) => (summary.clusters[one] ? `${summary.clusters[one]} ${one}` : []));
    const notable = summary.notable.map(({ cluster, standing, message: why }) =>
      [cluster, standing, message.includes(`${cluster}: ${why}`) ? 'as above' : why].map(visible),
    );
    if (counts.length > 0)
      parts.push(`${table(['WAVE', 'CLUSTERS', 'STATE'], waves, paint)}Clusters: ${counts.join(', ')}\n`);
    if (notable.length > 0) parts.push(table(['CLUSTER', 'STANDING', 'MESSAGE'], notable, paint));
  }
  if (conflicts !== undefined) parts.push(`${paint('yellow', 'conflict:')} ${visible(conflicts)}\n`);
  return parts.join('\n');
}

function waveCell(wave: number, progress: Progress, { state, soakEndsAt }: Rollout, now: Date): Cell {
  if (progress.phase === 'Complete' || wave < progress.wave) return { text: 'passed', colour: 'green' };
  if (wave > progress.wave) return state === 'Stalled' ? 'not started' : 'pending';
  if (progress.phase !== 'Progressing') return { text: 'failed', colour: 'red' };
  if (soakEndsAt === undefined) return { text: state === 'Paused' ? 'paused' : 'in progress', colour: 'yellow' };
  const leftMs = Math.ceil((Date.parse(soakEndsAt) - now.getTime()) / 1000) * 1000;
  const late = leftMs < -60_000 ? `soak ended ${formatDuration(-leftMs)} ago; check that a controller runs` : undefined;
  return { text: late ?? `soaking, ${formatDuration(Math.max(0, leftMs))} left`, colour: 'yellow' };
}

export function rolloutsView(rollouts: readonly Rollout[], paint: Paint): string {
  if (rollouts.length === 0) return 'There are no FleetTunings.\n';
  const rows = rollouts.map(({ name, state, message, progress, summary }) => [
    name,
    { text: state, colour: colours[state] },
    progress && summary ? wavesOf(progress, summary) : '-',
    visible(message),
  ]);
  return table(['NAME', 'STATE', 'WAVE', 'MESSAGE'], rows, paint);
}

/** In a small fleet the later waves may be empty, and a rollout ends without entering them. */
function wavesOf({ phase, wave }: Progress, { waves }: Summary): string {
  return `${phase === 'Complete' ? waves.length : wave}/${waves.length}`;
}

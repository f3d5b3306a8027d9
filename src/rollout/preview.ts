/** Where a rollout leads if no wave fails. This only says what it would have stored: the generator's functions do the rest. */
import type { FleetTuningSpec, FleetTuningStatus, Progress } from '../api/fleet-tuning.js';
import type { Finding } from '../api/problem.js';
import type { RolloutInput } from './model.js';
import type { HoldingInput } from './next-holding.js';
import { planOf, type RolloutPlan } from './plan.js';
import { contentFor } from './revision.js';
import { describeWave } from './stages.js';
import { begin, hasNewOrphans } from './step.js';
import { goesNowhere, type RolloutCluster } from './targets.js';

export type PreviewedTuning = RolloutInput['tuning'] & {
  /** Or why this release must not act on it. */
  readonly spec: FleetTuningSpec | string;
  readonly paused: boolean;
};

/** One FleetTuning's say in one cluster, at the two moments that decide what the cluster is left with. */
export interface Outlook {
  /** As the cluster's wave reaches it, which is when a loss is held. */
  readonly granted: HoldingInput;
  /** Once every wave has passed. */
  readonly finished: HoldingInput;
}

export interface Forecast {
  /** By cluster. */
  readonly outlooks: ReadonlyMap<string, Outlook>;
  readonly hasWavesToGo: boolean;
  /** What stands between the spec and the clusters, apart from a rollout that has yet to begin. */
  readonly delay?: Finding;
}

export function forecastOf(tuning: PreviewedTuning, clusters: readonly RolloutCluster[]): Forecast {
  const { name, uid, status, spec } = tuning;
  const plan = planOf(spec);
  const outlooksOf = (at: (input: HoldingInput) => Outlook): Forecast['outlooks'] =>
    new Map(clusters.map((one) => [one.key, at({ tuning: { name, uid, status }, cluster: one.key, labels: one })]));
  if (typeof plan === 'string') {
    const outlooks = typeof spec === 'string' ? new Map() : outlooksOf((one) => ({ granted: one, finished: one }));
    return { outlooks, hasWavesToGo: false, delay: stalled(name, plan) };
  }

  const input = { tuning, plan, clusters, controller: '', nowMs: 0, awakeSinceMs: 0 };
  const stored = status.progress;
  const goesOn = stored?.attempt === plan.attempt && !hasNewOrphans(input, plan, status);
  const progress = goesOn ? stored : begin(input, plan, '');
  const hasWavesToGo = progress.phase === 'Progressing';
  const revision = { ...plan.revision, harmed: progress.harmed, replaces: progress.replaces };
  const end: FleetTuningStatus = hasWavesToGo
    ? { lastGood: revision, progress: { ...progress, phase: 'Complete' } }
    : {};
  const isAstray = goesNowhere(revision, clusters);
  const outlooks = outlooksOf((one) => {
    const having = (more: FleetTuningStatus): HoldingInput => ({
      ...one,
      tuning: { name, uid, status: { ...status, progress, ...more } },
      spec: revision,
      goesNowhere: isAstray,
    });
    const grant = { content: contentFor(revision, one.labels), givenAt: '', witnesses: '' };
    return { granted: { ...having({}), grant }, finished: having(end) };
  });
  return { outlooks, hasWavesToGo, delay: delayOf(tuning, plan, progress, goesOn) };
}

function delayOf(
  { name, paused }: PreviewedTuning,
  plan: RolloutPlan,
  progress: Progress,
  hasBegun: boolean,
): Finding | undefined {
  if (progress.phase === 'Complete') return undefined;
  if (progress.phase !== 'Progressing') return stalled(name, progress.outcome ?? 'it has failed');
  if (paused) {
    const message = `it is paused, so what is shown of it waits; run "tunebridge rollout resume ${name}"`;
    return { severity: 'warning', reason: 'RolloutPaused', message };
  }
  const message = `it is at ${describeWave(plan, progress)}, and what its later waves bring is shown too; ${seeStatus(name)}`;
  return hasBegun ? { severity: 'note', reason: 'RolloutUnderWay', message } : undefined;
}

function stalled(name: string, why: string): Finding {
  const message = `its spec is not in force, and is not tried again as it stands (${why}); ${seeStatus(name)}`;
  return { severity: 'error', reason: 'RolloutStalled', message };
}

function seeStatus(name: string): string {
  return `see "tunebridge rollout status ${name}"`;
}

import { shortDigest } from '../api/digest.js';
import { parseDuration } from '../api/duration.js';
import type { FleetTuningSpec, LabelSelector, Revision, Wish } from '../api/fleet-tuning.js';
import { meaningOf } from '../api/meaning.js';
import { isError } from '../api/problem.js';
import { type Selector, selects } from '../api/selector.js';
import type { StringMap } from '../api/tuned.js';
import type { Content } from './ledger.js';
import { checkFleetSpec, type WaveSize, waveSizeOf } from './spec.js';

/** A FleetTuning's spec, checked. */
export interface Plan {
  readonly revision: Revision;
  readonly attempt: string;
  /** The last is always the whole fleet. */
  readonly waves: readonly WaveSize[];
  readonly soakMs: number;
  readonly timeoutMs: number;
  readonly rollsBack: boolean;
  readonly maxFailedClusters: number;
  readonly isPaused: boolean;
  /** From `validate`'s checks. */
  readonly warnings: readonly string[];
}

export interface Labelled {
  readonly labels: StringMap;
  readonly namespaceLabels: StringMap;
}

/** Returns the plan, or all that is wrong with the spec. */
export function planOf({ paused, ...spec }: FleetTuningSpec): Plan | string[] {
  const { rollout } = spec;
  const findings = checkFleetSpec(spec);
  const waves = rollout.waves.map(waveSizeOf);
  const [soakMs, timeoutMs] = [parseDuration(rollout.soak), parseDuration(rollout.timeout)];
  const faults = findings.filter(isError).map(({ message }) => message);
  if (faults.length > 0 || soakMs === undefined || !timeoutMs) return faults;

  const sizes = waves.filter((size) => size !== undefined);
  const last = sizes.at(-1);
  return {
    revision: revisionOf(spec),
    attempt: hashOf([revisionOf(spec).id, rollout, spec.resumeCount]),
    waves: last !== undefined && 'percent' in last && last.percent === 100 ? sizes : [...sizes, { percent: 100 }],
    soakMs,
    timeoutMs,
    rollsBack: rollout.onFailure === 'Rollback',
    maxFailedClusters: rollout.maxFailedClusters,
    isPaused: paused,
    warnings: findings.filter(({ severity }) => severity === 'warning').map(({ message }) => message),
  };
}

export function revisionOf({ clusterSelector, namespaceSelector, nodePools, sysctls }: Wish): Revision {
  const wish = { clusterSelector, namespaceSelector, nodePools: nodePools?.toSorted(), sysctls };
  return { id: hashOf(wish), ...wish };
}

/** In clusters, and never smaller than the wave before. */
export function waveSizes({ waves }: Pick<Plan, 'waves'>, total: number): number[] {
  let size = 0;
  return waves.map((wave) => {
    size = Math.min(total, Math.max(size, 'count' in wave ? wave.count : Math.ceil((total * wave.percent) / 100)));
    return size;
  });
}

export function selectsCluster({ clusterSelector, namespaceSelector }: Wish, cluster: Labelled): boolean {
  return (
    selects(selectorOf(clusterSelector), cluster.labels) &&
    selects(selectorOf(namespaceSelector), cluster.namespaceLabels)
  );
}

/** What a revision sets in one cluster, if anything. */
export function contentFor(wish: Wish, cluster: Labelled): Content | undefined {
  const { sysctls, nodePools } = wish;
  if (Object.keys(sysctls).length === 0 || !selectsCluster(wish, cluster)) return undefined;
  return nodePools?.length ? { sysctls, nodePools } : { sysctls };
}

export function selectorOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): Selector {
  return [
    ...Object.entries(matchLabels).map(([key, value]) => ({ key, negated: false, values: [value] })),
    ...matchExpressions.map(({ key, operator, values = [] }) => ({
      key,
      negated: operator === 'NotIn' || operator === 'DoesNotExist',
      values: operator === 'In' || operator === 'NotIn' ? values : undefined,
    })),
  ];
}

function hashOf(value: unknown): string {
  return shortDigest(JSON.stringify(meaningOf(value)), 10);
}

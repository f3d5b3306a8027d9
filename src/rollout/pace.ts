/** `spec.rollout`: how fast a revision may go, and what it must wait for. */
import { parseDuration } from '../api/duration.js';
import type { HealthCheck, RolloutSpec } from '../api/fleet-tuning.js';
import type { Selector } from '../api/selector.js';
import { quote } from '../text/findings.js';
import { faultInQuery } from './promql.js';
import { selectorOf } from './revision.js';
import { type OpeningHours, readWindow } from './windows.js';

type WaveSize = { readonly count: number } | { readonly percent: number };

export interface RolloutStage {
  /** Absent for the last, which takes the clusters that are in no other. */
  readonly name?: string;
  readonly selector: Selector;
  readonly isManual: boolean;
  /** The last is always the whole stage. */
  readonly waves: readonly WaveSize[];
  readonly soakMs: number;
}

export interface Pace extends Pick<RolloutSpec, 'onFailure' | 'maxFailedClusters'> {
  readonly stages: readonly [...RolloutStage[], RolloutStage];
  readonly checks: readonly HealthCheck[];
  readonly windows: readonly OpeningHours[];
  readonly timeoutMs: number;
}

/** The field is below `spec.rollout`. */
type PaceFault = readonly [field: string, fix: string];

/** Kubernetes evicts the pods of an unreachable node after five minutes, and the node should be back by then. */
const defaultRevertAfter = '3m';
/** Less would take a slow answer of the API server's for an outage. */
const minRevertAfterMs = 1000;
const entryName = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

/** The spec must have passed `checkPace`. */
export function paceOf(rollout: RolloutSpec): Pace {
  const { stages = [], checks = [], windows = [], timeout, onFailure, maxFailedClusters } = rollout;
  const stageOf = (stage: Partial<(typeof stages)[number]>): RolloutStage => {
    const { name, clusterSelector, approval, waves = rollout.waves, soak = rollout.soak } = stage;
    return {
      name,
      selector: selectorOf(clusterSelector),
      isManual: approval === 'Manual',
      waves: (waves.at(-1) === '100%' ? waves : [...waves, '100%']).flatMap((written) => waveSizeOf(written) ?? []),
      soakMs: parseDuration(soak) ?? 0,
    };
  };
  return {
    stages: [...stages.map(stageOf), stageOf({})],
    checks,
    windows: windows.map(readWindow).filter((window) => 'cron' in window),
    timeoutMs: parseDuration(timeout) ?? 0,
    onFailure,
    maxFailedClusters,
  };
}

/** Absent if nodes are never to undo a trial by themselves. */
export function revertAfterMsOf(rollout: RolloutSpec | undefined): number | undefined {
  return parseDuration(rollout?.revertAfter ?? defaultRevertAfter) || undefined;
}

export function checkPace(rollout: RolloutSpec): PaceFault[] {
  const { stages = [], checks = [], windows = [], timeout, revertAfter = defaultRevertAfter } = rollout;
  const revertAfterMs = parseDuration(revertAfter) ?? -1;
  const catchAll = stages.findIndex(({ clusterSelector }) => selectorOf(clusterSelector).length === 0);
  return [
    ...checkWaves(rollout),
    ...unless(parseDuration(timeout), 'timeout', 'write a duration above zero, such as 15m'),
    ...unless(
      revertAfterMs === 0 || revertAfterMs >= minRevertAfterMs,
      'revertAfter',
      'write a duration of 1s or more, such as 3m, or 0s for never',
    ),
    ...inEach('stages', stages, (stage, index) => [
      ...checkWaves(stage),
      ...unless(entryName.test(stage.name), 'name', 'write up to 63 lower-case letters, digits and "-"'),
      ...checkUnique(stages, index),
      // Its clusters would go with the earlier stage, past its own approval.
      ...unless(
        catchAll === -1 || index <= catchAll,
        'name',
        `no cluster can be in it, since the stage ${quote(stages[catchAll]?.name ?? '')} takes them all; give that one a clusterSelector`,
      ),
    ]),
    ...inEach('checks', checks, ({ query }, index) => {
      const fault = faultInQuery(query);
      return [...checkUnique(checks, index), ...unless(fault === undefined, 'query', fault ?? '')];
    }),
    ...inEach('windows', windows, (window) => {
      const read = readWindow(window);
      return 'cron' in read ? [] : [[read.field, read.fix]];
    }),
  ];
}

function checkWaves({ waves = [], soak = '0' }: Partial<Pick<RolloutSpec, 'waves' | 'soak'>>): PaceFault[] {
  return [
    ...unless(
      waves.every(waveSizeOf),
      'waves',
      'write each as a number of clusters from 1, or as a share from 1% to 100%',
    ),
    ...unless(parseDuration(soak) !== undefined, 'soak', 'write a duration such as 10m'),
  ];
}

function checkUnique(entries: readonly { readonly name: string }[], index: number): PaceFault[] {
  const name = entries[index]?.name ?? '';
  const isFirst = entries.findIndex((one) => one.name === name) === index;
  return unless(isFirst, 'name', `${quote(name)} is there twice; give each its own name`);
}

function inEach<T>(field: string, entries: readonly T[], check: (entry: T, index: number) => PaceFault[]): PaceFault[] {
  return entries.flatMap((entry, index) =>
    check(entry, index).map(([inner, fix]): PaceFault => [`${field}.${index}.${inner}`, fix]),
  );
}

function unless(isFine: unknown, field: string, fix: string): PaceFault[] {
  return isFine ? [] : [[field, fix]];
}

function waveSizeOf(written: number | string): WaveSize | undefined {
  const [, digits, percent] = /^([1-9]\d{0,8})(%?)$/.exec(String(written)) ?? [];
  if (digits === undefined) return undefined;
  if (percent === '') return { count: Number(digits) };
  return Number(digits) <= 100 ? { percent: Number(digits) } : undefined;
}

/** In clusters, and never smaller than the wave before. */
export function waveSizes({ waves }: RolloutStage, total: number): number[] {
  let size = 0;
  return waves.map((wave) => {
    size = Math.min(total, Math.max(size, 'count' in wave ? wave.count : Math.ceil((total * wave.percent) / 100)));
    return size;
  });
}

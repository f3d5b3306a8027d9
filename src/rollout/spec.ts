import { parseDuration } from '../api/duration.js';
import type { FleetTuningSpec } from '../api/fleet-tuning.js';
import { allPools } from '../api/names.js';
import type { Finding } from '../api/problem.js';
import { isLabelValue } from '../api/syntax.js';
import { quote } from '../text/findings.js';
import { checkSysctls } from '../tuned/layers/sysctls.js';

export type WaveSize = { readonly count: number } | { readonly percent: number };

export interface SpecFinding extends Finding {
  /** Below `spec`. */
  readonly path: readonly string[];
}

/** All that is wrong with a FleetTuning's spec, beyond its types. An error's message starts with its field. */
export function checkFleetSpec({
  rollout,
  sysctls,
  nodePools = [],
}: Pick<FleetTuningSpec, 'rollout' | 'sysctls' | 'nodePools'>): SpecFinding[] {
  const invalid = (field: string, fix: string): SpecFinding => ({
    severity: 'error',
    reason: 'InvalidFleetTuning',
    message: `spec.${field}: ${fix}`,
    path: field.split('.'),
  });
  return [
    ...checkSysctls(sysctls).map(({ key, ...found }) => ({
      ...found,
      message: found.severity === 'error' ? `spec.sysctls: ${found.message}` : found.message,
      path: key === undefined ? ['sysctls'] : ['sysctls', key],
    })),
    ...nodePools
      .filter((pool) => pool === allPools || !isLabelValue(pool))
      .map((pool) => invalid('nodePools', `${quote(pool)} cannot name a pool; for every pool, leave the field out`)),
    ...(rollout.waves.every(waveSizeOf)
      ? []
      : [invalid('rollout.waves', 'write each as a number of clusters from 1, or as a share from 1% to 100%')]),
    ...(parseDuration(rollout.soak) === undefined ? [invalid('rollout.soak', 'write a duration such as 10m')] : []),
    ...(parseDuration(rollout.timeout) ? [] : [invalid('rollout.timeout', 'write a duration above zero, such as 15m')]),
  ];
}

export function waveSizeOf(written: number | string): WaveSize | undefined {
  const [, digits, percent] = /^([1-9]\d{0,8})(%?)$/.exec(String(written)) ?? [];
  if (digits === undefined) return undefined;
  if (percent === '') return { count: Number(digits) };
  return Number(digits) <= 100 ? { percent: Number(digits) } : undefined;
}

import { expect, it } from 'vitest';
import { type FleetTuningStatus, fleetTuningSpecSchema, type Progress } from '../../../src/api/fleet-tuning.js';
import { inForce } from '../../../src/rollout/ledger.js';
import { nextHolding } from '../../../src/rollout/next-holding.js';
import { planOf } from '../../../src/rollout/plan.js';
import { forecastOf } from '../../../src/rollout/preview.js';
import { revisionOf } from '../../../src/rollout/revision.js';

const [old, next] = [{ sysctls: { 'vm.swappiness': '1' } }, { sysctls: { 'vm.swappiness': '2' } }];
const spec = fleetTuningSpecSchema.parse(next);
const plan = planOf(spec);
if (typeof plan === 'string') throw new Error(plan);
const at = (phase: Progress['phase'], more = {}): FleetTuningStatus => ({
  lastGood: revisionOf(old),
  progress: { attempt: plan.attempt, revision: plan.revision.id, wave: 1, phase, ...more },
});

it.for<[string, FleetTuningStatus, typeof old, string | undefined]>([
  ['has not begun', at('Complete', { attempt: 'earlier', revision: 'earlier' }), next, undefined],
  ['is under way', at('Progressing'), next, 'RolloutUnderWay'],
  ['has harmed the cluster', at('Progressing', { harmed: ['cp/a'] }), old, 'RolloutUnderWay'],
  ['was rolled back', at('RolledBack'), old, 'RolloutStalled'],
  ['is halted', at('Halted'), old, 'RolloutStalled'],
  ['was rolled back, and is edited', at('RolledBack', { attempt: 'earlier' }), next, undefined],
])('foresees what a cluster is left with by a rollout that %s', ([, status, content, reason]) => {
  const tuning = { name: 'base', uid: 'u', generation: 1, metadata: {}, spec, status, paused: false };
  const holding = { uid: 'u', stable: old };
  const bare = { labels: {}, namespaceLabels: {}, otherLayers: [], orphans: [], idle: [], overrides: [], nodes: [] };
  const { outlooks, delay } = forecastOf(tuning, [{ ...bare, key: 'cp/a', holding }]);
  expect(inForce(nextHolding(holding, outlooks.get('cp/a')!.finished))).toEqual(content);
  expect(delay?.reason).toBe(reason);
});

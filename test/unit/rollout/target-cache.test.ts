import { expect, test } from 'vitest';
import { type RolloutCluster, TargetCache } from '../../../src/rollout/targets.js';

const revision = { id: 'id', sysctls: { 'vm.swappiness': '1' } };
const progress = { attempt: 'first', revision: 'id', wave: 1, phase: 'Progressing' } as const;
const owner = { name: 'baseline', uid: 'uid', status: { progress } };

function cluster(key: string): RolloutCluster {
  const nothing = { otherLayers: [], orphans: [], nodes: [], idle: [], overrides: [] };
  return { key, labels: {}, namespaceLabels: {}, holding: undefined, ...nothing };
}

test('a step works out only the clusters that have changed since the last', () => {
  const [cache, blue] = [new TargetCache(), cluster('cp/blue')];
  const before = cache.targetsOf(owner, revision, [blue, cluster('cp/green')]);
  const after = cache.targetsOf(structuredClone(owner), revision, [blue, { ...cluster('cp/green'), nodes: 'away' }]);
  expect(after[0]).toBe(before[0]);
  expect(after[1]?.nodes).toBe('away');
});

test('a new decision or revision reaches clusters that have not changed', () => {
  const [cache, clusters] = [new TargetCache(), [cluster('cp/blue')]];
  cache.targetsOf(owner, revision, clusters);
  const retried = { ...owner, status: { progress: { ...progress, attempt: 'second' } } };
  expect(cache.targetsOf(retried, revision, clusters)[0]?.attempt.attempt).toBe('second');
  const edited = { id: 'other', sysctls: { 'vm.swappiness': '2' } };
  expect(cache.targetsOf(retried, edited, clusters)[0]?.desired?.sysctls).toEqual(edited.sysctls);
});

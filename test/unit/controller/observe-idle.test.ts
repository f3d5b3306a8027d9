import { expect, test } from 'vitest';
import { observeIdle } from '../../../src/controller/generator/observe.js';
import { generate, layersUndelivered } from '../../../src/rollout/generate.js';
import { layersOf } from '../../../src/rollout/ledger.js';
import { digestOfLayers } from '../../../src/tuned/layers/tuned.js';

const holdings = { baseline: { uid: 'u', stable: { sysctls: { 'vm.swappiness': '10' } } } };
const sources = generate(layersOf(holdings), ['db']);
const nodes = ['db', 'workers'].map((pool) => ({ pool, health: 'healthy' as const, ids: pool }));
const reported = [{ severity: 'warning' as const, reason: layersUndelivered, message: '' }];

test('every key is idle in a pool that can get no source, once the status is about these layers', () => {
  const idleAt = (about: string) => observeIdle({ holdings, sources, reported }, { about, nodes });
  expect(idleAt(digestOfLayers(sources))).toEqual([
    { ...nodes[1], idle: ['vm.swappiness'], unexcused: ['vm.swappiness'] },
  ]);
  expect(idleAt('earlier')).toEqual([]);
});

import countBy from 'lodash/countBy.js';
import { expect, test } from 'vitest';
import { shardOf } from '../../../src/fleet/shard.js';

const KEYS = Array.from({ length: 6000 }, (_, index) => `clusters-${index % 7}/c${index}`);

test.for([1, 2, 3, 10])('%i shards get even shares, and one more takes only its own share from them', (count) => {
  const sizes = countBy(KEYS, (key) => shardOf(key, count));
  expect(Object.keys(sizes)).toEqual(Array.from({ length: count }, (_, index) => `${index}`));
  for (const size of Object.values(sizes)) expect(Math.abs((size * count) / KEYS.length - 1)).toBeLessThan(0.12);
  const moved = KEYS.filter((key) => shardOf(key, count) !== shardOf(key, count + 1));
  expect(new Set(moved.map((key) => shardOf(key, count + 1)))).toEqual(new Set([count]));
});

test('every release gives a cluster the same shard', () => {
  expect(['fleet/blue', 'fleet/green', 'a/b'].map((key) => [2, 5, 100].map((count) => shardOf(key, count)))).toEqual([
    [1, 1, 1],
    [1, 1, 79],
    [1, 2, 19],
  ]);
});

import { expect, it } from 'vitest';
import { holdOn } from '../../../src/agent/startup-taint.js';
import { defaultNodePoolLabel, hostedPoolLabel } from '../../../src/api/names.js';
import { nodes, tuneds } from '../../../src/gate/node-objects.js';

const versioned = { uid: 'uid', resourceVersion: '1' };
const spec = { profile: [{ name: 'p', data: '[main]' }], recommend: [{ profile: 'p', priority: 20 }] };

it.for<[pool: string | undefined, tunedPools: string[], waitedMs: number, reason: string | undefined]>([
  ['a', ['a'], 3_600_000, 'NoProfile'],
  [undefined, ['a'], 3_600_000, 'PoolUnknown'],
  ['a', [], 59_000, 'NoTuned'],
  ['a', [], 60_000, undefined],
  ['a', ['b'], 9000, 'NoTuned'],
  ['a', ['b'], 10_000, undefined],
])('holds a node of the pool %s, with Tuneds for %j, after %d ms: %s', ([pool, tunedPools, waitedMs, reason]) => {
  const node = nodes.decode({
    metadata: { ...versioned, name: 'n', labels: pool ? { [defaultNodePoolLabel]: pool } : {} },
  })!;
  const all = tunedPools.map(
    (name) => tuneds.decode({ metadata: { ...versioned, name, labels: { [hostedPoolLabel]: name } }, spec })!,
  );
  expect(holdOn({ node, tuneds: all }, defaultNodePoolLabel, waitedMs)?.reason).toBe(reason);
});

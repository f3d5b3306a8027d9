import { expect, it } from 'vitest';
import { TaintRule } from '../../../src/agent/startup-taint.js';
import { defaultNodePoolLabel, hostedPoolLabel } from '../../../src/api/names.js';
import { nodes, tuneds } from '../../../src/gate/node-objects.js';

const versioned = { uid: 'uid', resourceVersion: '1' };
const spec = { profile: [{ name: 'p', data: '[main]' }], recommend: [{ profile: 'p', priority: 20 }] };

type Look = [atSeconds: number, pool: string | undefined, tunedPools: string[], reason: string | undefined];

it.for<[string, ...Look[]]>([
  ['for ever until it has reported', [0, 'a', ['a'], 'NoProfile'], [3600, 'a', ['a'], 'NoProfile']],
  ['for ever until its pool is known', [0, undefined, ['a'], 'PoolUnknown'], [3600, undefined, ['a'], 'PoolUnknown']],
  ['for 60 s where no pool has a Tuned', [0, 'a', [], 'NoTuned'], [59, 'a', [], 'NoTuned'], [60, 'a', [], undefined]],
  [
    'for 10 s where others have one',
    [0, 'a', ['b'], 'NoTuned'],
    [9, 'a', ['b'], 'NoTuned'],
    [10, 'a', ['b'], undefined],
  ],
  [
    "for 10 s from the cluster's first",
    [0, 'a', [], 'NoTuned'],
    [30, 'a', ['b'], 'NoTuned'],
    [40, 'a', ['b'], undefined],
  ],
  ['anew in another pool', [0, 'a', ['b'], 'NoTuned'], [9, 'c', ['b'], 'NoTuned'], [18, 'c', ['b'], 'NoTuned']],
  [
    'anew when its Tuned goes',
    [0, 'a', ['b'], 'NoTuned'],
    [5, 'a', ['a', 'b'], 'NoProfile'],
    [99, 'a', ['b'], 'NoTuned'],
  ],
])('holds a node %s', ([, ...looks]) => {
  const rule = new TaintRule(defaultNodePoolLabel);
  for (const [atSeconds, pool, tunedPools, reason] of looks) {
    const node = nodes.decode({
      metadata: { ...versioned, name: 'n', labels: pool ? { [defaultNodePoolLabel]: pool } : {} },
    })!;
    const all = tunedPools.map(
      (name) => tuneds.decode({ metadata: { ...versioned, name, labels: { [hostedPoolLabel]: name } }, spec })!,
    );
    expect(rule.holdOn({ node, tuneds: all }, atSeconds * 1000)?.reason, `at ${atSeconds} s`).toBe(reason);
  }
});

import { expect, test } from 'vitest';
import type { NodeGroup } from '../../../src/api/roll-call.js';
import { changesBetween } from '../../../src/rollout/edits.js';
import { inForce } from '../../../src/rollout/ledger.js';
import { World } from './world.js';

const layer = 'fleettuning/baseline';
const tunedWith = (data: string) => ({
  name: 'db',
  profile: [{ name: 'db', data }],
  recommend: [{ profile: 'db', priority: 20 }],
});
const runs = { [layer]: 'new' };

/** One cluster. Its nodes are `before` until it has the Tuned, and then as `after` says. */
function worldWith(after: (world: World) => Partial<NodeGroup>[] | string, before: Partial<NodeGroup>[] = [{}]): World {
  const world = new World(['sound']);
  const [cluster] = world.clusters;
  const observe = cluster!.observe.bind(cluster);
  cluster!.observe = () => {
    const seen = observe();
    const now = inForce(cluster!.holding) ? after(world) : before;
    if (typeof seen.nodes === 'string') return seen;
    if (typeof now === 'string') return { ...seen, nodes: now };
    return { ...seen, nodes: now.map((group) => ({ pool: 'workers', health: 'healthy', ids: 'a', ...group })) };
  };
  return world.edit({ tuneds: [tunedWith('[main]')], rollout: { soak: '1m', timeout: '5m' } });
}

function runFor(world: World, minutes: number): World {
  const endMs = world.nowMs + minutes * 60_000;
  return world.until(() => world.nowMs >= endMs);
}

test.for<[string, Partial<NodeGroup>[], string]>([
  ['runs the profile', [{ runs }], 'every wave passed'],
  ['selects another profile', [{}], 'not proven'],
  ['has been replaced by one that runs it', [{ runs, ids: 'successor' }], 'every wave passed'],
  ['has been replaced by one that does not', [{ ids: 'successor' }], 'not proven'],
  ['turns Degraded', [{ runs, health: 'degraded', failing: [], changed: [layer, 'tuneds'] }], 'is Degraded'],
  ['takes nothing from it, and turns Degraded on it', [{ health: 'degraded', changed: [layer] }], 'is Degraded'],
  ["turns Degraded on another source's typo", [{ runs, health: 'degraded', changed: ['tuneds'] }], 'not proven'],
  ['goes down', [{ runs, health: 'notReady' }], 'not Ready'],
  ['takes nothing from it, and goes down', [{ runs, ids: 'b' }, { health: 'notReady' }], 'every wave passed'],
  ['has an agent that is too old', [{ idle: ['tuned:db'] }], 'not proven'],
])('a node that %s', ([, after, outcome]) => {
  expect(worldWith(() => after).finish().status.progress?.outcome).toContain(outcome);
});

test.for([
  ['arguments', "a reboot for this revision's kernel arguments"],
  ['deferred', 'a reboot to which this revision is deferred'],
])('a wave waits past its timeout for a reboot (%s), and then through the reboot and an outage', ([awaits, words]) => {
  let now: Partial<NodeGroup>[] | string = [{ runs, awaits }];
  const world = runFor(
    worldWith(() => now),
    12,
  );
  expect(world.status.conditions?.[0]?.message).toContain(words);
  now = 'it cannot be reached';
  runFor(world, 4);
  now = [{ runs, awaits, health: 'notReady', leaving: true, quietSince: new Date(world.nowMs).toISOString() }];
  expect(runFor(world, 4).phase).toBe('Progressing');
  now = [{ runs }];
  expect(world.finish().status.progress?.outcome).toBe('every wave passed');
});

test('a node that does not come back from its reboot fails the wave, cordoned or not', () => {
  let now: Partial<NodeGroup>[] = [{ runs, awaits: 'x' }];
  const world = runFor(
    worldWith(() => now),
    12,
  );
  now = [{ runs, awaits: 'x', health: 'notReady', leaving: true, quietSince: new Date(world.nowMs).toISOString() }];
  runFor(world, 6);
  expect(world.status.progress).toMatchObject({
    phase: 'RolledBack',
    outcome: expect.stringContaining('not come back'),
  });
});

test('a silent node times out though another awaits a reboot', () => {
  const world = worldWith(
    () => [
      { runs, awaits: 'x' },
      { runs, ids: 'b', health: 'behind' },
    ],
    [{ ids: 'a b' }],
  );
  expect(world.finish().status.progress?.outcome).toContain('silent for 5m');
});

test('a reboot that was awaited before, for the same arguments, holds nothing up', () => {
  const world = worldWith(() => [{ runs, awaits: 'x' }], [{ awaits: 'x' }]);
  expect(world.finish().status.progress?.outcome).toBe('every wave passed');
});

test("a FleetTuning whose Tuned loses to another's of its name says so", () => {
  const world = worldWith(() => [{}]);
  const [cluster] = world.clusters;
  const observe = cluster!.observe.bind(cluster);
  const otherLayers = [{ name: 'fleettuning/a', sysctls: {}, tuneds: [tunedWith('[vm]')] }];
  cluster!.observe = () => ({ ...observe(), otherLayers });
  expect(world.finish().conditions).toBe('Ready=False/NotInForce Stalled=True/NotInForce Conflicted=True/KeySetTwice');
  expect(world.status.conditions?.[0]?.message).toContain('because that of the FleetTuning a wins');
});

test('changes are named by setting where that shows them', () => {
  const between = (...texts: (string | undefined)[]) => {
    const [before, after] = texts.map((text) => ({ sysctls: {}, tuneds: text === undefined ? [] : [tunedWith(text)] }));
    return changesBetween(before, after!);
  };
  expect(between('[vm]\ndirty_ratio=10', '[vm]\ndirty_ratio=20')).toEqual(['Tuned db: [vm] dirty_ratio 10 → 20']);
  expect([between('[vm]', '[vm]\n# why'), between(undefined, ''), between('', undefined)].flat()).toEqual([
    'Tuned db edited',
    'Tuned db added',
    'Tuned db removed',
  ]);
});

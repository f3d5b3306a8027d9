import { beforeAll, describe, expect, it } from 'vitest';
import { hostedPoolLabel } from '../../../src/api/names.js';
import { hostedName } from '../../../src/source/hosted-name.js';
import { layeredKeysOf } from '../../../src/tuned/layers/tuned.js';
import { until } from '../../support/fleet.js';
import type { ApiServer, Pair } from '../../support/index.js';
import {
  FLEET_TUNING,
  KEY,
  newScene,
  RATIO,
  rolloutServer,
  type Scene,
  type Tenant,
  trialsHaveEnded,
} from '../rollouts/scene.js';
import { testRandomLosses } from './random-losses.js';
import { heldAfter, prune } from './scenery.js';

let server: ApiServer;

beforeAll(async () => {
  server = await rolloutServer();
});

async function threeClusters() {
  const scene = await newScene(server);
  const names = ['a', 'b', 'c'];
  const tenants = await Promise.all(names.map((name) => scene.addCluster(name, { tier: 'gold' })));
  const targets = Object.fromEntries(names.map((name, index) => [name, tenants[index]!.target]));
  const allGet = (keys: Parameters<Tenant['gets']>[0]) => Promise.all(tenants.map((one) => one.gets(keys)));
  const has = (key: string) => async (target: Pair) =>
    (await target.tuneds()).some(({ spec }) => layeredKeysOf(spec).some((one) => one.key === key));
  const heldWith = (key: string, lost: number) => heldAfter(scene.fleet, targets, lost, has(key));
  const allSynced = () => Promise.all(names.map((name) => scene.fleet.reaches(name, 'Synced')));
  return { scene, targets, allGet, heldWith, allSynced };
}

describe.concurrent('the prune limit counts layers', () => {
  it.for<[string, (scene: Scene) => Promise<unknown>]>([
    ['deleted', (scene) => scene.admin.delete('ConfigMap', scene.fleet.key('scope-global'))],
    ['cleared', (scene) => scene.putScope('')],
  ])('of a scope that is %s', async ([, slip]) => {
    const { scene, allGet, heldWith, allSynced } = await threeClusters();
    await scene.putScope(`${RATIO} = 5`);
    scene.fleet.run('--prune-limit', '1');
    await allGet({ [RATIO]: '5' });
    await slip(scene);
    await heldWith(RATIO, 1);
    await scene.putScope(`${RATIO} = 6`);
    await allGet({ [RATIO]: '6' });
    await allSynced();

    await slip(scene);
    await heldWith(RATIO, 1);
    expect((await scene.fleet.command('diff')).stderr).toContain('prune approve');
    await prune(scene.fleet, 'approve', '--all');
    await allGet({});
    await allSynced();
  });

  it('of a FleetTuning whose clusters lose their label', async () => {
    const { scene, targets, allGet, heldWith } = await threeClusters();
    scene.fleet.run('--prune-limit', '1');
    await scene.rollOut({ [KEY]: '10' }, { clusterSelector: { matchLabels: { scene: scene.name, tier: 'gold' } } });
    await Promise.all(Object.entries(targets).map(([name, target]) => scene.register(name, {}, target)));
    await heldWith(KEY, 1);
    await prune(scene.fleet, 'approve', '--all');
    await allGet({});
  });

  it.for<[string, (scene: Scene) => Record<string, object>]>([
    ['selector', (scene) => ({ clusterSelector: { matchLabels: { scene: scene.name, tier: 'glod' } } })],
    [
      'list of tiers',
      () => ({ clusterSelector: { matchExpressions: [{ key: 'tier', operator: 'In', values: ['glod', 'tin'] }] } }),
    ],
    ['pools', () => ({ nodePools: ['wrokers'] })],
  ])('of a FleetTuning with a slip in its %s', async ([, slip]) => {
    const { scene, targets, allGet, allSynced } = await threeClusters();
    await scene.addCluster('d', { tier: 'tin' });
    scene.fleet.run('--prune-limit', '1');
    await scene.rollOut({ [KEY]: '10' });
    await trialsHaveEnded(...Object.values(targets));
    const [b, c] = [await targets.b?.writes(), await targets.c?.writes()];
    await scene.apply({ [KEY]: '10' }, slip(scene));
    expect((await scene.reports('b', 'PruneHeld')).message).toMatch(/reaches no node|no longer selects/);
    await until(async () => expect(JSON.stringify((await scene.tuning()).status.summary)).toContain('prune approve'));
    await scene.rollOut({ [KEY]: '10' });
    await allGet({ [KEY]: '10' });
    await allSynced();
    expect([await targets.b?.writes(), await targets.c?.writes()]).toEqual([b, c]);
  });

  it('of a selector that is narrowed on purpose, whose rollout ends once that is approved', async () => {
    const scene = await newScene(server);
    const [a, b] = await Promise.all([scene.addCluster('a', { tier: 'gold' }), scene.addCluster('b')]);
    scene.fleet.run('--prune-limit', '0');
    await scene.rollOut({ [KEY]: '10' });
    await scene.apply({ [KEY]: '10' }, { clusterSelector: { matchLabels: { scene: scene.name, tier: 'gold' } } });
    await scene.reports('b', 'PruneHeld');
    await prune(scene.fleet, 'approve', '--all');
    await scene.shows('Ready', 'RolledOut');
    await Promise.all([a.gets({ [KEY]: '10' }), b.gets({}), scene.fleet.reaches('b', 'Synced')]);
  });

  it("and holds a pool's scope that moves to a pool with no node, but not the move back", async () => {
    const scene = await newScene(server);
    const a = await scene.addCluster('a');
    const pools = async () => (await a.target.tuneds()).map(({ metadata }) => metadata.labels?.[hostedPoolLabel]);
    const moveTo = (nodepool: string) =>
      scene.admin.mergePatch('ConfigMap', scene.fleet.key('scope-workers'), { data: { nodepool } });
    await scene.putScope(`${RATIO} = 5`, 'workers');
    scene.fleet.run('--prune-limit', '0');
    await a.gets({ [RATIO]: '5' });
    await moveTo('wrokers');
    await until(async () =>
      expect((await scene.reports('a', 'PruneHeld')).message).toContain('did you mean "workers"?'),
    );
    await until(async () => expect(new Set(await pools())).toEqual(new Set(['workers', 'wrokers'])));
    await moveTo('workers');
    await until(async () => expect(await pools()).toEqual(['workers']));
    await scene.fleet.reaches('a', 'Synced');
  });

  it("but not a rollback, nor a rollout's own waves", async () => {
    const scene = await newScene(server);
    const [a, b] = await Promise.all([scene.addCluster('a'), scene.addCluster('b')]);
    scene.fleet.run('--prune-limit', '0');
    await scene.apply({ [KEY]: '10' }, { rollout: { soak: '1h' } });
    await a.gets({ [KEY]: '10' });
    a.answer('error');
    await scene.shows('Stalled', 'RolledBack');
    await a.gets({});
    a.answer('applied');
    await scene.rollOut({ [KEY]: '20' });
    await scene.rollOut({ [RATIO]: '5' });
    await Promise.all([a, b].map((one) => one.gets({ [RATIO]: '5' })));
    await scene.rollOut({});
    await Promise.all([a, b].map((one) => one.gets({})));
  });
});

describe.concurrent('a management cluster that is rebuilt', () => {
  const parts = ['secrets', 'fleetTuning', 'scope', 'source'] as const;

  it.for([
    { first: parts, later: [] },
    { first: ['secrets'], later: ['source', 'scope', 'fleetTuning'] },
    { first: ['fleetTuning'], later: ['secrets', 'scope', 'source'] },
  ] as const)('changes no cluster when $first come back before $later', async ({ first, later }) => {
    const { scene, targets, allGet, allSynced } = await threeClusters();
    const { fleet, admin } = scene;
    const create = {
      secrets: () => Promise.all(Object.entries(targets).map(([name, target]) => scene.register(name, {}, target))),
      fleetTuning: () => scene.apply({ [KEY]: '10' }),
      scope: () => scene.putScope(`${RATIO} = 5`),
      source: () => fleet.edit(1),
    };
    for (const part of parts) await create[part]();
    const before = fleet.run();
    await scene.shows('Ready', 'RolledOut');
    await allGet({ [KEY]: '10', [RATIO]: '5' });
    await allSynced();
    await before.stop();
    const specs = () =>
      Promise.all(
        Object.values(targets).map(async (target) =>
          (await target.tuneds()).map(({ metadata: { uid, generation } }) => ({ uid, generation })),
        ),
      );
    const held = await specs();

    await admin.delete(FLEET_TUNING, scene.name);
    for (const kind of ['Secret', 'ConfigMap'])
      for (const { metadata } of await admin.list(kind, fleet.namespace))
        await admin.delete(kind, fleet.key(metadata.name));
    for (const part of first) await create[part]();
    fleet.run('--adoption-delay', '1ms');
    for (const part of later) {
      await fleet.settleStatus();
      if (part !== 'secrets') await until(async () => (await fleet.status('c')) !== undefined);
      await create[part]();
    }
    await scene.shows('Ready', 'RolledOut');
    await allSynced();
    await fleet.settle(targets.c!);
    expect(await specs()).toEqual(held);

    // What has come back is in charge again.
    await scene.rollOut({});
    await scene.putScope('');
    await fleet.sources.deleteSource();
    await until(async () => expect((await specs()).flat()).toEqual([]));
  });

  it('keeps what never comes back, and says so, until that is approved', async () => {
    const scene = await newScene(server);
    const { fleet, admin } = scene;
    const a = await scene.addCluster('a');
    await Promise.all([scene.putScope(`${RATIO} = 5`), fleet.edit(1)]);
    const before = fleet.run();
    await a.gets({ [RATIO]: '5' });
    await fleet.reaches('a', 'Synced');
    await before.stop();
    await a.target.createTuned({
      metadata: { name: hostedName('taken-over', 'gpu'), labels: { [hostedPoolLabel]: 'gpu' } },
      spec: { recommend: [{ priority: 1, profile: 'gpu' }] },
    });
    for (const kind of ['Secret', 'ConfigMap'])
      for (const { metadata } of await admin.list(kind, fleet.namespace))
        await admin.delete(kind, fleet.key(metadata.name));
    await scene.register('a', {}, a.target);
    fleet.run('--adoption-delay', '0');
    await until(async () =>
      expect((await fleet.status('a'))?.problems.map(({ message }) => message).toSorted()).toEqual([
        expect.stringContaining('its source has not come back'),
        expect.stringContaining('its source has not come back'),
        expect.stringContaining('in the middle of a restore'),
      ]),
    );
    expect(await a.target.tuneds()).toHaveLength(3);
    await prune(fleet, 'approve', '--cluster', 'a');
    await until(async () => expect(await a.target.tuneds()).toEqual([]));
  });
});

it("a cluster's layers are no source to the operator of an observed neighbour", async () => {
  const scene = await newScene(server);
  const a = await scene.addCluster('a');
  scene.fleet.run();
  await scene.rollOut({ [KEY]: '10' });
  const readByOperator = () =>
    scene.admin.list('ConfigMap', scene.name, { labelSelector: 'hypershift.openshift.io/tuned-config=true' });
  expect(await readByOperator()).toHaveLength(1);
  await trialsHaveEnded(a.target);
  const writes = await a.target.writes();

  await scene.fleet.register('observed', { settings: { mode: 'observe' } });
  await until(async () => expect(await readByOperator()).toEqual([]));
  await scene.fleet.settle(a.target);
  expect(await a.target.writes()).toEqual(writes);
  await scene.rollOut({ [KEY]: '20' });
  await a.gets({ [KEY]: '20' });
});

testRandomLosses(() => server);

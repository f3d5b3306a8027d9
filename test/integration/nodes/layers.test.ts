import { beforeAll, expect, it } from 'vitest';
import { installFleetTuningCrd } from '../../../hack/lib/crds.js';
import { createNode, heartbeat, POOL_LABEL, report } from '../../../hack/lib/stand-in-agent.js';
import { nodeIdOf } from '../../../src/api/roll-call.js';
import { scopeConfigMap } from '../../../src/scopes/scope.js';
import { digestOfLayers } from '../../../src/tuned/layers/tuned.js';
import { newFleet, reasonsIn, until } from '../../support/fleet.js';
import { type ApiServer, freePort, ownServer, tunedText } from '../../support/index.js';
import { Scene } from './scenery.js';

/** It plays both sides, since FleetTunings and Nodes are in no namespace. */
let server: ApiServer;

beforeAll(async () => {
  server = await ownServer({ crds: true });
  await installFleetTuningCrd(server);
});

async function newBlue() {
  const fleet = await newFleet({ management: server, hosted: server });
  const target = await fleet.register('blue');
  const shows = (expected: object) => until(async () => expect(await fleet.status('blue')).toMatchObject(expected));
  return { fleet, target, shows };
}

it("shows each key's layer and where it is not in effect, and announces a bad scope once", async () => {
  const { fleet, target, shows } = await newBlue();
  const { admin } = server;
  const { labels, data } = scopeConfigMap({ sysctls: { 'vm.swappiness': '5', '-net.core.txrehash': '1' } });
  const metadata = { namespace: fleet.namespace, name: 'global', labels };
  await admin.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data });
  const node = await createNode(admin, 'a');
  const port = await freePort();
  fleet.run(`--metrics-bind-address=127.0.0.1:${port}`);
  await until(async () => (await target.tuneds()).length === 1);
  await report(admin, target.namespace, [node], { idle: ['net.core.txrehash'] });

  const keys = [
    { key: 'net.core.txrehash', value: '1', layer: 'global', isOptional: true },
    { key: 'vm.swappiness', value: '5', layer: 'global', isOptional: false },
  ];
  await shows({
    state: 'Synced',
    problems: [],
    pools: [{ name: 'ALL', nodes: { current: 1 }, layers: [{ optional: true, idleNodes: 1 }, { idleNodes: 0 }] }],
    rollCall: {
      about: digestOfLayers(new Map([['ALL', { keys, tuneds: [] }]])),
      nodes: [{ pool: 'workers', health: 'healthy', idle: ['net.core.txrehash'], ids: nodeIdOf('a') }],
    },
  });
  // Layers alone must not start the countdown to pruning what the cluster already had.
  expect(await fleet.status('blue')).not.toHaveProperty('firstSourceAt');

  const invalid = { sysctls: { 'vm.swappiness': 'many' } };
  const [{ stdout }] = await Promise.all([
    fleet.command('status', '--cluster', 'blue'),
    admin.mergePatch('ConfigMap', fleet.key('global'), { data: { version: '2' } }),
    admin.create({
      apiVersion: 'tunebridge.dev/v1alpha1',
      kind: 'FleetTuning',
      metadata: { name: 'bad' },
      spec: invalid,
    }),
  ]);
  expect(stdout).toMatch(/ALL +net.core.txrehash \(optional\) +1 +global +1 node\nALL +vm.swappiness +5 +global +-\n/);
  expect(reasonsIn(await fleet.reaches('blue', 'Degraded'))).toEqual(['InvalidScope']);
  await until(async () => {
    expect(await fleet.sources.events()).toMatchObject([
      { reason: 'InvalidScope', involvedObject: { name: 'global' } },
    ]);
    const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    expect(metrics).toContain('tunebridge_fleet_tunings{state="Stalled"} 1');
    expect(metrics).toContain('tunebridge_fleet_tunings{state="Reconciling"} 0');
  });
  await admin.delete('tunebridge.dev/v1alpha1/FleetTuning', 'bad');
  await admin.delete('v1/Node', 'a');
});

it('takes a node whose pool is not known neither for tuned nor for proof, until it is labelled', async () => {
  const { fleet, target, shows } = await newBlue();
  const { admin } = server;
  const { labels, data } = scopeConfigMap({ sysctls: { 'vm.swappiness': '5' } });
  await admin.create({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { namespace: fleet.namespace, name: 'global', labels },
    data,
  });
  await fleet.sources.putSource({ pool: 'workers', text: tunedText() });
  const node = await admin.create({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'new' } });
  fleet.run();
  await until(async () => (await target.tuneds()).length === 2);
  await report(admin, target.namespace, [node]);
  const poolAll = (nodes: object) =>
    expect.arrayContaining([expect.objectContaining({ name: 'ALL', nodes: expect.objectContaining(nodes) })]);
  await shows({
    state: 'Syncing',
    pools: poolAll({ current: 0, behind: 1 }),
    problems: expect.arrayContaining([expect.objectContaining({ reason: 'NodesWithoutPool', detail: 'new' })]),
    rollCall: { nodes: [{ health: 'behind' }] },
  });
  await admin.mergePatch('v1/Node', 'new', { metadata: { labels: { [POOL_LABEL]: 'default' } } });
  await shows({ state: 'Synced', pools: poolAll({ current: 1 }), rollCall: { nodes: [{ health: 'healthy' }] } });
  await admin.delete('v1/Node', 'new');
});

it('calls the roll of a cluster with no source while a FleetTuning exists, with no write for a restart', async () => {
  const { fleet, target, shows } = await newBlue();
  const { admin } = server;
  const scene = new Scene(fleet, target);
  await admin.create({
    apiVersion: 'tunebridge.dev/v1alpha1',
    kind: 'FleetTuning',
    metadata: { name: 'one' },
    spec: {},
  });
  await report(admin, target.namespace, [await createNode(admin, 'b')]);
  const first = await scene.start();
  await shows({ rollCall: { about: digestOfLayers(new Map()), nodes: [{ health: 'healthy' }] } });
  await first.stop();

  const writes = await fleet.statusWrites('blue');
  const second = await scene.start();
  await heartbeat(admin, 'b');
  await second.snapshot();
  await second.stop();
  expect(await fleet.statusWrites('blue')).toBe(writes);

  await admin.delete('CustomResourceDefinition', 'profiles.tuned.openshift.io');
  await scene.start();
  await shows({ problems: [{ reason: 'NodesUnseen' }], rollCall: { nodes: [{ health: 'noProfile' }] } });
  await admin.delete('tunebridge.dev/v1alpha1/FleetTuning', 'one');
  await until(async () => expect(await fleet.status('blue')).not.toHaveProperty('rollCall'));
});

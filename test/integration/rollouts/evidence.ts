import { expect, it } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { createNode, heartbeat, report } from '../../../hack/lib/stand-in-agent.js';
import { followTuneds } from '../../../hack/lib/stand-in-fleet.js';
import { newNode } from '../../support/agent.js';
import { until } from '../../support/fleet.js';
import { type ApiServer, defer, tunebridge, tunedText, uniqueName, withNodes } from '../../support/index.js';
import { KEY, newScene, type Scene } from './scene.js';

const longSoak = { rollout: { soak: '1h' } };
const typo = tunedText({ value: '4096\n      vm.nothing=1' });

/** Waits until its clusters stand so, in a first wave that is soaking. */
function soaksWith(scene: Scene, clusters: object): Promise<void> {
  return until(async () => {
    const { progress, summary } = (await scene.tuning()).status;
    expect([progress, summary?.clusters]).toEqual([
      expect.objectContaining({ phase: 'Progressing', wave: 1, soakingSince: expect.any(String) }),
      clusters,
    ]);
  });
}

/** They run beside the other rollout tests, which saves starting a server. */
export function testEvidence(serverOf: () => ApiServer): void {
  it('go in waves, and are judged, where every node was Degraded before', async () => {
    const scene = await newScene(serverOf(), withNodes);
    const pool = uniqueName('pool');
    const nodes = await Promise.all(
      ['a', 'b'].map(async (name) => {
        const { namespace } = await scene.register(name);
        return newNode(new ScratchHost({ [KEY]: 60, 'net.core.somaxconn': 128 }), { namespace, pool });
      }),
    );
    await scene.fleet.sources.putSource({ pool, text: typo });
    scene.fleet.run();
    for (const node of nodes) node.start('--verify-interval', '1m');
    await Promise.all(['a', 'b'].map((name) => scene.reports(name, 'NodesDegraded')));

    await scene.apply({ [KEY]: '10' }, longSoak);
    await soaksWith(scene, { Passed: 1, Pending: 1 });
    expect(nodes.map(({ host }) => host.read(KEY))).toEqual(['10', '60']);

    await scene.apply({ [KEY]: '10', 'vm.absent': '1' }, longSoak);
    await scene.shows('Stalled', '/a: a node is Degraded by vm.absent');
  });

  it("soak on through another team's typo and a restart, and name a pool that no cluster has", async () => {
    const scene = await newScene(serverOf());
    const [a] = await Promise.all([scene.addCluster('a'), scene.addCluster('b')]);
    const first = scene.fleet.run();
    await scene.apply({ [KEY]: '10' }, { ...longSoak, nodePools: ['workers', 'wrokers'] });
    await scene.shows('Reconciling', 'has a node in the pool "wrokers"; did you mean "workers"?');
    await soaksWith(scene, { Passed: 1, Pending: 1 });

    a.answer('nothing');
    await scene.fleet.sources.putSource({ pool: 'workers', text: typo });
    await soaksWith(scene, { Unproven: 1, Pending: 1 });
    a.answer('error');
    await scene.reports('a', 'NodesDegraded');
    await first.stop();
    scene.fleet.run();
    await scene.fleet.settleStatus();
    // A new attempt shows that the rollout has looked at the cluster since.
    await scene.rollOut({ [KEY]: '10' }, { nodePools: ['workers', 'wrokers'] });
    expect(await a.keys()).toEqual({ [KEY]: '10' });
  });

  it('keep a revision from a cluster that it harmed, until they are resumed', async () => {
    const scene = await newScene(serverOf());
    const [a, b] = await Promise.all([scene.addCluster('a'), scene.addCluster('b')]);
    scene.fleet.run();
    await scene.apply({ [KEY]: '10' }, { rollout: { soak: '1h', maxFailedClusters: 1 } });
    await soaksWith(scene, { Passed: 1, Pending: 1 });
    a.answer('error');
    await Promise.all([a.gets({}), b.gets({ [KEY]: '10' })]);
    a.answer('applied');

    await scene.apply({ [KEY]: '10' }, { rollout: { maxFailedClusters: 1 } });
    await scene.shows('Ready', `it is kept from ${scene.fleet.key('a')}, which it harmed`);
    await scene.shows('Stalled', `${scene.fleet.key('a')} is left behind`);
    expect(await a.keys()).toEqual({});
    await tunebridge(['rollout', 'resume', scene.name, '--kubeconfig', serverOf().kubeconfigFile()]);
    await a.gets({ [KEY]: '10' });
  });

  it.for(['agent', 'operator'] as const)(
    "fail where the message of a Degraded node's %s comes to name a key",
    async (as) => {
      const scene = await newScene(serverOf(), withNodes);
      const { admin } = withNodes;
      const pool = uniqueName('pool');
      const [node, { namespace }] = await Promise.all([
        createNode(admin, uniqueName('node'), { pool }),
        scene.register('a'),
      ]);
      const errorFor = (key: string) =>
        `ERROR tuned.plugins.plugin_sysctl: Failed to set sysctl parameter '${key}' to '1'. `;
      let message = errorFor(`${KEY}_old`).repeat(30);
      const speak = () => report(admin, namespace, [node], { as, outcome: 'error', message });
      await speak();
      const follower = await followTuneds(admin, namespace, speak);
      defer(() => follower.stop());
      scene.fleet.run();
      await scene.apply({ [KEY]: '10' }, { ...longSoak, nodePools: [pool] });
      await soaksWith(scene, { Unproven: 1 });
      message += errorFor(KEY);
      follower.prompt(namespace);
      await scene.shows('Stalled', `a node is Degraded by ${KEY} `);
    },
  );

  it('take no proof from a node that was in trouble before, and is healthy for now', async () => {
    const scene = await newScene(serverOf());
    const a = await scene.addCluster('a');
    a.answer('error');
    await scene.putScope('fs.file-max = 100000');
    scene.fleet.run();
    await scene.reports('a', 'NodesDegraded');
    await scene.apply({ [KEY]: '10' }, longSoak);
    await soaksWith(scene, { Unproven: 1 });
    a.answer('applied');
    await scene.fleet.reaches('a', 'Synced');
    await scene.apply({ [KEY]: '10' });
    await scene.shows('Ready', 'not proven');
  });

  it('soak on while an autoscaler cordons, stops and deletes a node', async () => {
    const scene = await newScene(serverOf(), withNodes);
    const { admin } = withNodes;
    const [pool, name] = [uniqueName('pool'), uniqueName('node')];
    const [node, { namespace }] = await Promise.all([createNode(admin, name, { pool }), scene.register('a')]);
    const speak = () => report(admin, namespace, [node]);
    await speak();
    const follower = await followTuneds(admin, namespace, speak);
    defer(() => follower.stop());
    scene.fleet.run();
    await scene.apply({ [KEY]: '10' }, { ...longSoak, nodePools: [pool] });
    await soaksWith(scene, { Passed: 1 });

    await admin.mergePatch('v1/Node', name, { spec: { unschedulable: true } });
    await heartbeat(admin, name, false);
    await soaksWith(scene, { Unproven: 1 });
    await admin.delete('v1/Node', name);
    await scene.shows('Reconciling', `has a node in the pool "${pool}"`);
    await soaksWith(scene, { Unproven: 1 });
  });
}

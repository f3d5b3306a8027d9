import { beforeAll, describe, expect, it } from 'vitest';
import { heartbeat, report } from '../../../hack/lib/stand-in-agent.js';
import { reasonsIn, until } from '../../support/fleet.js';
import { newIdentity } from '../../support/identities.js';
import { type ApiServer, freePort, ownServer, relayTo, tunedText } from '../../support/index.js';
import { newScene } from './scenery.js';

let hosted: ApiServer;

beforeAll(async () => {
  hosted = await ownServer({ crds: true });
});

describe.concurrent('nodes in status', () => {
  it('are counted by state, with why, in the tables, the metrics and one Event', async () => {
    const scene = await newScene(hosted);
    const { fleet, target, pool } = scene;
    const port = await freePort();
    fleet.run(`--metrics-bind-address=127.0.0.1:${port}`);
    const nodes = await scene.addNodes(['a', 'b', 'c', 'd', 'e', 'f']);
    await scene.deliver(tunedText({ value: 1 }));
    await report(hosted.admin, target.namespace, nodes.slice(0, 5));
    await scene.deliver(tunedText({ value: 2 }));
    await report(hosted.admin, target.namespace, nodes.slice(0, 1));
    await report(hosted.admin, target.namespace, nodes.slice(1, 3), { outcome: 'error', message: 'no key\x1b vm.x' });
    await report(hosted.admin, target.namespace, nodes.slice(3, 4), { outcome: 'deferred' });
    await scene.counts({ current: 1, degraded: 2, awaitingReboot: 1, behind: 1, silent: 1 });

    const { code, stdout } = await fleet.command('status', '--cluster', 'blue');
    expect(code).toBe(1);
    expect(stdout).toMatch(/blue +Degraded .* 1\/6 \(1 behind, 2 degraded, 1 awaiting reboot, 1 silent\)/);
    expect(stdout).toMatch(
      /CURRENT +BEHIND +DEGRADED +AWAITING-REBOOT +SILENT +SOURCES\n\S+ +Degraded +1 +1 +1 +2 +1 +1 /,
    );
    expect(stdout).toContain(`degraded (TunedError): ${pool}-b, ${pool}-c: no key vm.x`);
    expect(stdout).toContain(`behind (OlderContent): ${pool}-e`);
    const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    expect(metrics).toContain('tunebridge_nodes{state="degraded"} 2');
    await until(async () => expect(await fleet.sources.events()).toMatchObject([{ reason: 'NodesDegraded' }]));

    await report(hosted.admin, target.namespace, nodes.slice(1, 3));
    await fleet.reaches('blue', 'Syncing');
    await hosted.admin.delete('v1/Node', `${pool}-e`);
    expect((await fleet.reaches('blue', 'Synced')).problems).toMatchObject([
      { severity: 'warning', reason: 'NodesAwaitReboot' },
      { severity: 'warning', reason: 'NodesSilent' },
    ]);
  });

  it.for(['agent', 'operator'] as const)('cost no write for heartbeats or a restart, as the %s reports', async (as) => {
    const scene = await newScene(hosted);
    const { fleet, target, pool } = scene;
    const first = await scene.start();
    const nodes = await scene.addNodes(['a', 'b']);
    await scene.deliver(tunedText());
    await report(hosted.admin, target.namespace, nodes, { as });
    await scene.counts({ current: 2, reasons: [] });
    const writes = await fleet.statusWrites('blue');

    await heartbeat(hosted.admin, `${pool}-a`);
    await first.stop();
    const second = await scene.start();
    await heartbeat(hosted.admin, `${pool}-b`);
    expect((await second.snapshot()).pools).toMatchObject([{ state: 'Synced', nodes: { current: 2 } }]);
    await second.stop();
    expect(await fleet.statusWrites('blue')).toBe(writes);
  });

  it('are not current while an edit has not arrived, and are not spoken of in an outage', async () => {
    const relay = await relayTo(hosted);
    const scene = await newScene(hosted, { kubeconfig: hosted.kubeconfig({ server: relay.url }) });
    await scene.start();
    const nodes = await scene.addNodes(['a']);
    await scene.deliver(tunedText());
    await report(hosted.admin, scene.target.namespace, nodes);
    await scene.counts({ current: 1 });
    await scene.put(tunedText({ priority: -1 }));
    await scene.counts({ current: 0, behind: 1, reasons: [{ reason: 'TunedsDiffer' }] });

    relay.stop();
    const status = await scene.fleet.reaches('blue', 'Unknown');
    expect(status.pools[0]).not.toHaveProperty('nodes');
    expect(reasonsIn(status).filter((reason) => reason.startsWith('Nodes'))).toEqual([]);
  });

  it('are not current while they still see a Tuned that is to be pruned', async () => {
    const scene = await newScene(hosted);
    const labels = { 'hypershift.openshift.io/nodePoolName': scene.pool };
    await scene.target.createTuned({ metadata: { name: 'by-hand', labels } });
    await scene.start({ pruneDelay: 60_000 });
    const nodes = await scene.addNodes(['a']);
    await scene.deliver(tunedText());
    await report(hosted.admin, scene.target.namespace, nodes);
    await scene.counts({ behind: 1, reasons: [{ reason: 'TunedsDiffer' }] });
  });

  it('are found by the pool label, and a pool that has none of them is warned of', async () => {
    const scene = await newScene(hosted);
    await scene.addNodes(['a']);
    await scene.put(tunedText());
    await scene.start({ nodepoolLabel: 'example.test/pool' });
    const { problems, pools } = await scene.fleet.reaches('blue', 'Synced', 'PoolWithoutNodes');
    expect(problems[0]?.message).toContain(`example.test/pool=${scene.pool}`);
    expect(pools.map(({ name }) => name)).toEqual([scene.pool]);
    const labels = { 'example.test/pool': scene.pool };
    await hosted.admin.mergePatch('v1/Node', `${scene.pool}-a`, { metadata: { labels } });
    await scene.counts({ silent: 1 });
  });

  it('need not be visible for Tuneds to arrive, and are asked for only once there is a source', async () => {
    const scene = await newScene(hosted);
    const { fleet, target } = scene;
    const { user, token } = await newIdentity(hosted, target.namespace);
    await fleet.register('blue', { target, kubeconfig: hosted.kubeconfig({ token }) });
    await scene.start();
    await fleet.reaches('blue', 'Synced');
    expect(await hosted.audit({ user, resource: 'nodes' })).toEqual([]);

    await scene.deliver(tunedText());
    const status = await fleet.reaches('blue', 'Synced', 'NodesUnseen');
    expect(status.problems).toMatchObject([{ severity: 'warning', message: expect.stringContaining('watch Nodes') }]);
    expect(status.pools[0]).not.toHaveProperty('nodes');

    await scene.addNodes(['a']);
    const [apiVersion, metadata] = ['rbac.authorization.k8s.io/v1', { name: scene.pool }];
    const rules = [{ apiGroups: [''], resources: ['nodes'], verbs: ['list', 'watch'] }];
    await hosted.admin.create({ apiVersion, kind: 'ClusterRole', metadata, rules });
    const binding = { roleRef: { kind: 'ClusterRole', ...metadata }, subjects: [{ kind: 'User', name: user }] };
    await hosted.admin.create({ apiVersion, kind: 'ClusterRoleBinding', metadata, ...binding });
    await scene.counts({ silent: 1 });
  });
});

it('bridges Tuneds without the Profile CRD, and says that it is missing', async () => {
  await hosted.admin.delete('apiextensions.k8s.io/v1/CustomResourceDefinition', 'profiles.tuned.openshift.io');
  const scene = await newScene(hosted);
  await scene.start();
  await scene.deliver(tunedText());
  const { problems } = await scene.fleet.reaches('blue', 'Synced', 'NodesUnseen');
  expect(problems[0]?.message).toContain('install deploy/crds/profiles.yaml');
});

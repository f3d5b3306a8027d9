import { beforeAll, describe, expect, it } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { newNode } from '../../support/agent.js';
import { reasonsIn, until } from '../../support/fleet.js';
import { newIdentity } from '../../support/identities.js';
import {
  type ApiServer,
  defer,
  HOSTED_CONTROL_PLANE,
  installOtherCrd,
  needProgram,
  runProcess,
  tunedText,
  uniqueName,
  withNodes,
} from '../../support/index.js';
import { createControlPlane, putHostedCluster, putSecret, SERVICE_NETWORK_SECRET } from '../../support/registrants.js';
import { testApprovals } from './approvals.js';
import { testCutOff } from './cut-off.js';
import { testEvidence } from './evidence.js';
import { testHandOver } from './hand-over.js';
import { testLedgers } from './ledgers.js';
import { testOutages } from './outages.js';
import { testPrecedence } from './precedence.js';
import { FLEET_TUNING, KEY, newScene, RATIO, rolloutServer, trialsHaveEnded } from './scene.js';
import { testShards } from './shards.js';
import { testTuneds } from './tuneds.js';

let server: ApiServer;

beforeAll(async () => {
  server = await rolloutServer();
  await Promise.all(
    ['HostedControlPlane', 'HostedCluster', 'NodePool'].map((kind) =>
      installOtherCrd(server, { ...HOSTED_CONTROL_PLANE, kind }),
    ),
  );
});

describe.concurrent('rollouts', () => {
  it('reach real agents in order, under scopes and over a profile, and a key that the kernel lacks is undone on the first', async () => {
    const kubectl = await needProgram('kubectl');
    // Its Nodes come and go, which would change the other tests' statuses.
    const scene = await newScene(server, withNodes);
    const pool = uniqueName('pool');
    const stock = { [KEY]: 60, [RATIO]: 20, 'net.core.somaxconn': 128, 'kernel.pid_max': 32768 };
    const nodes = await Promise.all(
      ['a', 'b', 'c'].map(async (name) => {
        const { namespace } = await scene.register(name);
        return newNode(new ScratchHost(stock), { namespace, pool });
      }),
    );
    const allHold = (key: string, value: number) =>
      until(() => expect(nodes.map(({ host }) => host.read(key))).toEqual(nodes.map(() => String(value))));
    await scene.fleet.sources.putSource({ pool, text: tunedText({ value: `4096\n      ${RATIO}=15` }) });
    await scene.putScope(`${RATIO} = 10\nkernel.pid_max = 65536`);
    await scene.putScope('kernel.pid_max = 4194304', pool);
    scene.fleet.run();
    for (const node of nodes) node.start('--verify-interval', '1m');
    await Promise.all([allHold('net.core.somaxconn', 4096), allHold(RATIO, 10), allHold('kernel.pid_max', 4194304)]);
    await Promise.all(['a', 'b', 'c'].map((name) => scene.fleet.countsCurrent(name, pool)));

    // For each cluster that is sent the key, what every node had at that moment.
    const sent = new Map<string, string>();
    const watch = await withNodes.admin.watch('Tuned', undefined, {
      record: false,
      onEvent: ({ object: { metadata, spec } }) => {
        const index = nodes.findIndex(({ namespace }) => namespace === metadata.namespace);
        const value = /vm.swappiness=(\d+)/.exec(JSON.stringify(spec ?? {}))?.[1];
        const label = `${value} to ${index}`;
        if (index < 0 || value === undefined || sent.has(label)) return;
        sent.set(
          label,
          nodes
            .slice(0, index)
            .map(({ host }) => host.read(KEY))
            .join(),
        );
      },
    });
    defer(() => watch.stop());

    await scene.apply({ [KEY]: '1', 'vm.nothing': '1' });
    const { status } = await scene.shows('Stalled', 'RolledBack');
    expect(status.progress.outcome).toMatch(/wave 1 failed: .*\/a: .*Degraded.*vm\.nothing/);
    await allHold(KEY, 60);

    await scene.apply({ [KEY]: '10' });
    const wait = ['wait', `fleettuning/${scene.name}`, '--for=condition=Ready', '--timeout=80s'];
    expect(await runProcess(kubectl, wait, { env: { KUBECONFIG: server.kubeconfigFile() } })).toMatchObject({
      code: 0,
    });
    expect(nodes.map(({ host }) => host.read(KEY))).toEqual(['10', '10', '10']);

    await scene.apply({ [KEY]: '2', 'vm.nothing': '1' });
    await scene.shows('Stalled', 'RolledBack');
    await allHold(KEY, 10);
    expect([...sent]).toEqual([
      ['1 to 0', ''],
      ['10 to 0', ''],
      ['10 to 1', '10'],
      ['10 to 2', '10,10'],
      ['2 to 0', ''],
    ]);
    const isOurs = ({ involvedObject, type }: Record<string, any>) =>
      involvedObject.name === scene.name && type === 'Warning';
    await until(async () => (await server.admin.list('v1/Event', 'default')).some(isOurs));
  });

  it('go on after a kill, write nothing at a later restart, and give a cluster that joins the last good revision', async () => {
    const scene = await newScene(server);
    const [a, b, c] = await Promise.all([scene.addCluster('a'), scene.addCluster('b'), scene.addCluster('c')]);
    const first = scene.fleet.run();
    b.answer('nothing');
    await scene.apply({ [KEY]: '10' });
    await b.gets({ [KEY]: '10' });
    await first.kill();
    expect([(await scene.tuning()).status.progress.wave, await c.keys()]).toEqual([2, {}]);

    const second = scene.fleet.run();
    b.answer('applied');
    await scene.shows('Ready', 'every wave passed');
    await Promise.all([a, c].map((one) => one.gets({ [KEY]: '10' })));
    await until(async () => expect(JSON.stringify(await scene.generated('ledger'))).not.toContain('trial'));
    await trialsHaveEnded(a.target, b.target, c.target);
    await scene.fleet.settleStatus();
    await second.stop();

    const { user, token } = await newIdentity(server, scene.name);
    await server.admin.create({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRoleBinding',
      metadata: { name: scene.name },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'User', name: user }],
    });
    scene.fleet.run('--kubeconfig', server.kubeconfigFile({ token, namespace: scene.name }));
    await scene.fleet.settleStatus();
    const writes = (await server.writes({ user })).filter(({ objectRef }) => objectRef?.resource !== 'leases');
    const written = writes.map(({ objectRef }) => objectRef?.name ?? '');
    expect(written.filter((name) => !name.includes('barrier'))).toEqual([]);

    await (await scene.addCluster('d')).gets({ [KEY]: '10' });
    await until(async () => (await scene.tuning()).status.selected === 4);
    expect((await scene.tuning()).status.progress).toMatchObject({ phase: 'Complete', wave: 3 });
  });

  for (const group of [
    testApprovals,
    testCutOff,
    testEvidence,
    testOutages,
    testShards,
    testHandOver,
    testLedgers,
    testPrecedence,
    testTuneds,
  ])
    group(() => server);

  it('follow labels and selectors, report conflicts, and leave orphans that an empty FleetTuning removes', async () => {
    const scene = await newScene(server);
    const [a, b] = await Promise.all([scene.addCluster('a'), scene.addCluster('b', { legacy: 'true' })]);
    const label = (tuned: string | null) =>
      server.admin.mergePatch('Namespace', scene.name, { metadata: { labels: { tuned } } });
    await label('yes');
    scene.fleet.run();
    const clusterSelector = { matchExpressions: [{ key: 'legacy', operator: 'DoesNotExist' }] };
    await scene.rollOut({ [KEY]: '10' }, { clusterSelector, namespaceSelector: { matchLabels: { tuned: 'yes' } } });
    expect([await a.keys(), await b.keys()]).toEqual([{ [KEY]: '10' }, {}]);
    await scene.register('b', {}, b.target);
    await b.gets({ [KEY]: '10' });
    await label(null);
    await Promise.all([a.gets({}), b.gets({})]);
    await label('yes');
    await Promise.all([a, b].map((one) => one.gets({ [KEY]: '10' })));

    const rival = `${scene.name}-rival`;
    await scene.apply({ [KEY]: '20' }, { rollout: { waves: ['100%'] } }, rival);
    await scene.shows('Stalled', `NotInForce: ${KEY}=20 is not in force, because ${KEY}=10 of the FleetTuning`, rival);
    await scene.shows('Conflicted', `${KEY} is "20" in the FleetTuning ${rival}, and this one wins`);
    await scene.shows('Conflicted', 'that one wins', rival);

    await scene.rollOut({ [RATIO]: '20' }, { rollout: { waves: ['100%'] } }, rival);
    await server.admin.delete(FLEET_TUNING, scene.name);
    expect((await scene.reports('a', 'OrphanedTuning')).message).toContain(
      'create a FleetTuning of that name with no sysctls',
    );
    expect(await a.keys()).toEqual({ [KEY]: '10', [RATIO]: '20' });
    await scene.rollOut({}, { rollout: { waves: ['100%'] } });
    await server.admin.delete(FLEET_TUNING, scene.name);
    await Promise.all([a, b].map((one) => one.gets({ [RATIO]: '20' })));
    await until(async () => expect(reasonsIn((await scene.fleet.status('a'))!)).not.toContain('OrphanedTuning'));
  });

  it('go on without a control plane whose HostedCluster is missing, which keeps its keys and is named', async () => {
    const scene = await newScene(server);
    const { fleet } = scene;
    const other = await scene.addCluster('a');
    await putHostedCluster(fleet, 'blue', { scene: scene.name });
    await putSecret(fleet, SERVICE_NETWORK_SECRET, { kubeconfig: server.kubeconfig() });
    const annotations = { 'hypershift.openshift.io/cluster': fleet.key('blue') };
    await createControlPlane(fleet, 'blue', await fleet.newTarget(), { annotations });
    const values = async () =>
      (await scene.generated('source')).map(({ data }) => String(/swappiness=(\d+)/.exec(data.tuning)?.[1])).toSorted();
    fleet.run('--discover', 'secrets,hypershift');
    await scene.rollOut({ [KEY]: '10' });
    await until(async () => expect(await values()).toEqual(['10', '10']));

    await server.admin.delete('hypershift.openshift.io/v1beta1/HostedCluster', fleet.key('blue'));
    await scene.shows('Ready', `HostedCluster ${fleet.key('blue')} is missing`);
    await scene.rollOut({ [KEY]: '20' });
    await other.gets({ [KEY]: '20' });
    expect(await values()).toEqual(['10', '20']);
  });

  it('give an observed control plane a source for each of its NodePools, and none for ALL', async () => {
    const scene = await newScene(server);
    const { fleet } = scene;
    const addPool = (name: string, clusterName: string) =>
      server.admin.create({
        apiVersion: 'hypershift.openshift.io/v1beta1',
        kind: 'NodePool',
        metadata: { namespace: fleet.namespace, name },
        spec: { clusterName },
      });
    const hasSourcesFor = (...pools: string[]) =>
      until(async () => {
        const sources = await scene.generated('source');
        expect(sources.map(({ metadata }) => metadata.labels?.['hypershift.openshift.io/nodePool'])).toEqual(pools);
      });
    await putSecret(fleet, SERVICE_NETWORK_SECRET, { kubeconfig: server.kubeconfig() });
    const annotations = { 'hypershift.openshift.io/cluster': fleet.key('blue') };
    await createControlPlane(fleet, 'blue', await fleet.newTarget(), { nodeTuning: true, annotations });
    await Promise.all([addPool('one', 'blue'), addPool('foreign', 'green'), scene.putScope(`${KEY} = 10`)]);
    fleet.run('--discover', 'hypershift');
    await hasSourcesFor('one');
    await addPool('two', 'blue');
    await hasSourcesFor('one', 'two');
    await server.admin.delete('hypershift.openshift.io/v1beta1/NodePool', fleet.key('one'));
    await hasSourcesFor('two');
  });
});

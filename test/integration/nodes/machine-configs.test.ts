import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { report } from '../../../hack/lib/stand-in-agent.js';
import { parseSelector } from '../../../src/api/selector.js';
import { sourceConfigMap } from '../../../src/fleet/layer-objects.js';
import { reasonsIn, until } from '../../support/fleet.js';
import { type ApiServer, type KubeObject, management, ownServer, relayTo, tunedText } from '../../support/index.js';
import { prune } from '../prune/scenery.js';
import { newScene, type Scene } from './scenery.js';

const on = { machineConfigs: true };
const recorded = readFileSync(new URL('../../fixtures/operator-machine-config.json', import.meta.url), 'utf8');
let hosted: ApiServer;

beforeAll(async () => {
  hosted = await ownServer({ crds: true });
});

const textWith = (cmdline: string) =>
  tunedText().replace('[sysctl]', `[bootloader]\n      cmdline=${cmdline}\n      [sysctl]`);
const keyOf = ({ fleet, pool }: Scene) => fleet.key(`nto-mc-${pool}`);
const operatorsFor = ({ pool }: Scene) => JSON.parse(recorded.replace(/\bhp\b/g, pool));

async function argumentsIn(scene: Scene): Promise<string[] | undefined> {
  const configMap = await management.admin.find('ConfigMap', keyOf(scene));
  return configMap && parse(configMap.data.config).spec.kernelArguments;
}

function holds(scene: Scene, expected: string[] | undefined): Promise<void> {
  return until(async () => expect(await argumentsIn(scene)).toEqual(expected));
}

async function writesTo({ fleet, pool }: Scene): Promise<string[]> {
  const writes = await management.writes({ namespace: fleet.namespace, resource: 'configmaps' });
  return writes.filter(({ objectRef }) => objectRef?.name?.endsWith(pool)).map(({ verb }) => verb);
}

async function tune(scene: Scene, nodes: readonly KubeObject[], cmdline: string): Promise<void> {
  await scene.deliver(textWith(cmdline));
  await report(hosted.admin, scene.target.namespace, nodes, { cmdline });
}

type Running = Awaited<ReturnType<Scene['start']>>;

function says(running: Running, words: string, present = true): Promise<void> {
  return until(async () => {
    const { problems } = await running.snapshot();
    expect(
      problems.some(({ message }) => message.includes(words)),
      JSON.stringify(problems),
    ).toBe(present);
  });
}

/** A pool of two nodes, whose MachineConfig has been created with `a=1 b`. */
async function established(scene: Scene) {
  const running = await scene.start(on);
  const nodes = await scene.addNodes(['a', 'b']);
  await tune(scene, nodes, 'a=1 b');
  await holds(scene, ['a=1', 'b']);
  return { running, nodes };
}

describe.concurrent('a MachineConfig', () => {
  it('follows what every node agrees on, before any reboot, and is repaired', async () => {
    const scene = await newScene(hosted);
    const { namespace } = scene.target;
    const { running, nodes } = await established(scene);
    await tune(scene, nodes.slice(0, 1), 'a=2 b');
    await says(running, 'have not computed');
    await report(hosted.admin, namespace, nodes.slice(1), { cmdline: 'a=3 b' });
    await scene.fleet.reaches('blue', 'Degraded', 'MachineConfigHeld');
    expect(await writesTo(scene)).toEqual(['create']);
    await report(hosted.admin, namespace, nodes, { cmdline: 'a=2 b', outcome: 'deferred' });
    await holds(scene, ['a=2', 'b']);
    await says(running, 'is not written', false);

    const edit = { metadata: { labels: { theirs: 'kept' } }, data: { config: 'spec: {kernelArguments: [x]}' } };
    await management.admin.mergePatch('ConfigMap', keyOf(scene), edit);
    await holds(scene, ['a=2', 'b']);
    expect((await management.admin.get('ConfigMap', keyOf(scene))).metadata.labels).toHaveProperty('theirs');
    await management.admin.delete('ConfigMap', keyOf(scene));
    await holds(scene, ['a=2', 'b']);
    await says(running, 'only HyperShift reads');
  });

  it("carries the arguments of a FleetTuning's Tuned to a pool that no source names", async () => {
    const scene = await newScene(hosted);
    await scene.start(on);
    const nodes = await scene.addNodes(['a']);
    const profile = [{ name: 'db', data: '[bootloader]\ncmdline=nosmt\n' }];
    const tuned = { name: 'db', profile, recommend: [{ profile: 'db', priority: 20 }] };
    const content = { keys: [], tuneds: [{ layer: 'fleettuning/db', tuned }] };
    const { data, ...metadata } = sourceConfigMap({ cluster: 'blue', generator: undefined }, 'ALL', content);
    await scene.fleet.sources.put({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data });
    await until(async () => expect(await scene.target.tuneds()).toHaveLength(1));
    await report(hosted.admin, scene.target.namespace, nodes, { cmdline: 'nosmt' });
    await holds(scene, ['nosmt']);
  });

  it('that a quota refuses is reported, and is written once there is room', async () => {
    const scene = await newScene(hosted);
    const { namespace } = scene.fleet;
    const running = await scene.start(on);
    const nodes = await scene.addNodes(['a']);
    await scene.deliver(textWith('a=1'));
    const { admin } = management;
    await admin.create({ apiVersion: 'v1', kind: 'ResourceQuota', metadata: { namespace, name: 'few' } });
    const allow = (configmaps: string) => {
      const status = { hard: { configmaps }, used: { configmaps: '1' } };
      return admin.mergePatch('v1/ResourceQuota', `${namespace}/few`, { status }, { subresource: 'status' });
    };
    await allow('1');
    const probe = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name: 'probe' } };
    await until(() => expect(admin.create(probe, { dryRun: 'All' })).rejects.toThrow('exceeded quota'));

    await report(hosted.admin, scene.target.namespace, nodes, { cmdline: 'a=1' });
    await says(running, 'quotas');
    expect((await running.snapshot()).problems).toContainEqual(
      expect.objectContaining({ reason: 'MachineConfigFailed', detail: expect.stringContaining('exceeded quota') }),
    );
    await allow('9');
    await holds(scene, ['a=1']);
    await says(running, 'quotas', false);
  });

  it('gets no write as the operator left it, and its neighbours with the same labels are never touched', async () => {
    const scene = await newScene(hosted);
    const { fleet, target, pool, clock } = scene;
    const theirs = operatorsFor(scene);
    await fleet.sources.put(theirs);
    await fleet.sources.put({ ...theirs, metadata: { ...theirs.metadata, name: `performance-${pool}` } });
    const first = await scene.start(on);
    const nodes = await scene.addNodes(['a']);
    const cmdline = 'hugepagesz=2M hugepages=50 dyndbg="file a.c +p"';
    await scene.deliver(textWith(cmdline));
    await says(first, 'is not written');
    await report(hosted.admin, target.namespace, nodes, { as: 'operator', cmdline });
    await says(first, 'is not written', false);
    await first.stop();
    expect(await writesTo(scene)).toEqual([]);

    await fleet.sources.deleteSource('source');
    await says(await scene.start(on), 'will be deleted');
    clock.skip(60_000);
    await holds(scene, undefined);
    await until(async () => expect(await writesTo(scene)).toEqual(['delete']));
    expect(await management.admin.find('ConfigMap', fleet.key(`performance-${pool}`))).toBeDefined();
  });

  it('survives a source that is briefly absent, and a typo for any time', async () => {
    const scene = await newScene(hosted);
    const { running, nodes } = await established(scene);
    await scene.fleet.sources.deleteSource('source');
    await says(running, 'will be deleted');
    scene.clock.skip(30_000);
    await tune(scene, nodes, 'a=1 b');
    await says(running, 'will be deleted', false);
    scene.clock.skip(90_000);
    await scene.put('kind: [Tuned');
    await says(running, 'a source cannot be read');
    scene.clock.skip(90_000);
    await scene.fleet.settle(scene.target);
    await running.stop();
    expect(await writesTo(scene)).toEqual(['create']);
  });

  it("survives a slip in its source's pool name, until a node shows that there is such a pool", async () => {
    const scene = await newScene(hosted);
    const { running } = await established(scene);
    const slip = `${scene.pool}x`;
    await scene.fleet.sources.putSource({ name: 'source', pool: slip, text: textWith('a=1 b') });
    await scene.fleet.reaches('blue', 'Degraded', 'PruneHeld');
    await prune(scene.fleet, 'approve', '--all');
    await says(running, "misspells the pool's name");
    scene.clock.skip(90_000);
    await scene.fleet.settle(scene.target);
    expect(await writesTo(scene)).toEqual(['create']);
    await scene.addNodes(['c'], { pool: slip });
    await says(running, 'will be deleted');
  });

  it('is shortened after a minute, which is counted again after a restart and after an outage', async () => {
    const relay = await relayTo(hosted);
    const scene = await newScene(hosted, { kubeconfig: hosted.kubeconfig({ server: relay.url }) });
    const { running: first, nodes } = await established(scene);
    const waitsMostOfAMinute = async (running: Running) => {
      await says(running, 'will be updated');
      scene.clock.skip(35_000);
      await scene.fleet.settle(scene.target);
      expect(await writesTo(scene)).toEqual(['create']);
    };
    await tune(scene, nodes, 'b');
    await waitsMostOfAMinute(first);
    await first.stop();
    const second = await scene.start(on);
    await waitsMostOfAMinute(second);
    relay.refuse();
    await says(second, 'cannot be reached');
    await relay.resume();
    await waitsMostOfAMinute(second);
    scene.clock.skip(25_000);
    await holds(scene, ['b']);
  });

  it.for<[string, (scene: Scene, running: Running) => Promise<unknown>]>([
    [
      'its cluster is paused',
      async ({ fleet, target }) => {
        await fleet.register('blue', { target, settings: { paused: 'true' } });
        await fleet.reaches('blue', 'Paused');
      },
    ],
    [
      'its cluster is unregistered',
      async ({ fleet }) => {
        await fleet.reaches('blue', 'Synced');
        await fleet.unregister('blue');
        await fleet.gone('blue');
      },
    ],
    [
      'its cluster is observed',
      async ({ fleet, target }, running) => {
        await fleet.register('blue', { target, settings: { mode: 'observe' } });
        await says(running, 'will be deleted', false);
      },
    ],
  ])('outlives its source once %s', async ([, change]) => {
    const scene = await newScene(hosted);
    await scene.fleet.sources.put(operatorsFor(scene));
    const running = await scene.start(on);
    await says(running, 'will be deleted');
    await change(scene, running);
    scene.clock.skip(90_000);
    await scene.fleet.settleStatus();
    expect(await writesTo(scene)).toEqual([]);
  });

  it('outlives its source through an outage of the management cluster, and while its namespace is being deleted', async () => {
    const [scene, relay] = await Promise.all([newScene(hosted), relayTo(management)]);
    const { fleet, clock } = scene;
    await fleet.sources.put(operatorsFor(scene));
    const running = await scene.start({ ...on, kubeconfig: management.kubeconfigFile({ server: relay.url }) });
    await says(running, 'will be deleted');
    relay.refuse();
    await says(running, 'will be deleted', false);
    clock.skip(90_000);
    await relay.resume();
    await says(running, 'will be deleted');

    await management.admin.delete('Namespace', fleet.namespace);
    clock.skip(60_000);
    await says(running, `"${fleet.namespace}" is being deleted`);
    expect(await writesTo(scene)).toEqual([]);
  });

  it('is not written without the flag, in a dry run, beside a cluster of another shard, or over a stranger', async () => {
    const scene = await newScene(hosted);
    const { fleet, pool } = scene;
    const off = await scene.start();
    await scene.deliver(textWith('a'));
    await says(off, 'without --machine-configs');
    await report(hosted.admin, scene.target.namespace, await scene.addNodes(['a']), { cmdline: 'a' });
    await off.stop();
    const dry = await scene.start({ ...on, dryRun: true });
    await dry.snapshot();
    await dry.stop();

    await fleet.register('green', { labels: { elsewhere: 'true' } });
    const running = await scene.start({ ...on, shardSelector: parseSelector('!elsewhere') });
    await says(running, 'several clusters');
    await fleet.sources.put({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: `nto-mc-${pool}` } });
    await fleet.unregister('green');
    await says(running, "somebody else's");
    expect(await writesTo(scene)).toEqual([]);
    await management.admin.delete('ConfigMap', keyOf(scene));
    await holds(scene, ['a']);
  });

  it('is not made for a rule with a match, and status says what to do', async () => {
    const scene = await newScene(hosted);
    const { target, fleet, pool } = scene;
    const flags = ['--kubeconfig', management.kubeconfigFile(), '--hosted-kubeconfig', hosted.kubeconfigFile()];
    fleet.run(...flags, '--cluster=blue', `--target-namespace=${target.namespace}`, '--machine-configs');
    const nodes = await scene.addNodes(['a']);
    await scene.deliver(`${textWith('a')}    match: [{label: kubernetes.io/hostname}]\n`);
    await report(hosted.admin, target.namespace, nodes, { cmdline: 'a' });
    await scene.counts({ current: 1 });
    const { problems } = await fleet.reaches('blue', 'Synced', 'KernelArgumentsNotCarried');
    expect(problems.map(({ message }) => message).join()).toMatch(
      new RegExp(`"${pool}".*has a match.*bootstrap template`),
    );
    await report(hosted.admin, target.namespace, nodes, { cmdline: 'a', features: ['boot-loader'] });
    await until(async () => !reasonsIn(await fleet.reaches('blue', 'Synced')).includes('KernelArgumentsNotCarried'));
    expect(await writesTo(scene)).toEqual([]);

    await tune(scene, nodes, 'a');
    await holds(scene, ['a']);
    await until(async () => expect(reasonsIn(await fleet.reaches('blue', 'Synced'))).toEqual([]));
  });
});

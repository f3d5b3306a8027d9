import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { MissingProgram } from '../../../hack/lib/programs.js';
import { getRelease } from '../../../hack/lib/released.js';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { heartbeat } from '../../../hack/lib/stand-in-agent.js';
import { newNode } from '../../support/agent.js';
import { reasonsIn, until } from '../../support/fleet.js';
import { type ApiServer, type Pair, startProcess, tunebridge, uniqueName, withNodes } from '../../support/index.js';
import { orSkip } from '../../support/skip.js';
import { FLEET_TUNING, KEY, newScene, RATIO, type Scene, trialsHaveEnded } from './scene.js';

const tunedWith = (data: string, name = 'db') => ({
  name,
  profile: [{ name, data }],
  recommend: [{ profile: name, priority: 20 }],
});
const setting = (value: number, more = '') => ({ tuneds: [tunedWith(`[sysctl]\n${KEY}=${value}\n${more}`)] });
const namesIn = async (target: Pair) => (await target.tuneds()).map(({ metadata }) => metadata.name.slice(0, -9));

async function addNode(scene: Scene, cluster: string) {
  const target = await scene.register(cluster);
  return { target, node: await newNode(new ScratchHost({ [KEY]: 60, [RATIO]: 20 }), { namespace: target.namespace }) };
}

/** They run beside the other rollout tests, which saves starting a server. */
export function testTuneds(serverOf: () => ApiServer): void {
  it('bring a whole Tuned to real agents, take back one that fails on the first, and undo', async () => {
    const scene = await newScene(serverOf(), withNodes);
    const [a, b] = await Promise.all([addNode(scene, 'a'), addNode(scene, 'b')]);
    const allHold = (value: number) =>
      until(() => expect([a, b].map(({ node }) => node.host.read(KEY))).toEqual([`${value}`, `${value}`]));
    scene.fleet.run('--prune-limit', '0');
    for (const { node } of [a, b]) node.start();
    await until(() => Promise.all([a.node.profile(), b.node.profile()]));
    await scene.rollOut({}, setting(10));
    await scene.shows('Ready', 'every wave passed');
    await allHold(10);

    await trialsHaveEnded(b.target);
    const writes = await b.target.writes();
    await scene.apply({}, setting(20, 'vm.absent=1\n'));
    const { status } = await scene.shows('Stalled', 'RolledBack');
    expect(status.progress.outcome).toContain('/a: a node that was healthy is Degraded');
    expect(status.progress.changes).toContain(`Tuned db: ${KEY} 10 → 20`);
    await allHold(10);
    expect(await b.target.writes()).toEqual(writes);

    await tunebridge(['rollout', 'undo', scene.name, '--kubeconfig', serverOf().kubeconfigFile()]);
    expect((await scene.tuning()).spec.tuneds).toEqual(setting(10).tuneds);
    await scene.rollOut({}, { tuneds: [] });
    await allHold(60);
    expect(await namesIn(a.target)).toEqual([]);
  });

  it("take a Tuned over from a ConfigMap with no gap, and wait for its arguments' reboot", async () => {
    const scene = await newScene(serverOf(), withNodes);
    const { node, target } = await addNode(scene, 'a');
    const { name, ...spec } = setting(10).tuneds[0]!;
    const text = stringify({ apiVersion: 'tuned.openshift.io/v1', kind: 'Tuned', metadata: { name }, spec });
    const source = await scene.fleet.sources.putSource({ pool: node.pool, text });
    scene.fleet.run('--prune-limit', '0');
    const agent = node.start();
    await until(() => expect(node.host.read(KEY)).toBe('10'));
    await scene.fleet.countsCurrent('a', node.pool);

    await scene.apply({}, setting(10, '[bootloader]\ncmdline=nosmt\n'));
    await scene.shows('Reconciling', "1 node awaits a reboot for this revision's kernel arguments");
    expect((await scene.reports('a', 'DuplicateTuned')).message).toContain(`the FleetTuning ${scene.name} has one`);
    await scene.admin.delete('ConfigMap', scene.fleet.key(source.metadata.name));
    await until(async () => expect(await namesIn(target)).toEqual(['db']));
    await scene.reports('a', 'KernelArgumentsNotCarried');
    expect(JSON.stringify(agent.logs())).not.toContain('restored');

    await agent.stop();
    await heartbeat(withNodes.admin, node.name, false);
    await until(async () => expect(JSON.stringify((await scene.tuning()).status.summary)).toContain('not come back'));
    node.host.reboot({ '/proc/cmdline': 'ro nosmt', [KEY]: 60 });
    await heartbeat(withNodes.admin, node.name);
    node.start();
    await scene.shows('Ready', 'every wave passed');

    await scene.apply({}, setting(10));
    await scene.shows('Reconciling', 'awaits a reboot');
  });

  it('show the agent of the last release as too old for a Tuned of every pool, and not for one of its own', async () => {
    const release = await orSkip(getRelease(), MissingProgram, 'needs the release');
    const scene = await newScene(serverOf(), withNodes);
    const { node } = await addNode(scene, 'a');
    scene.fleet.run();
    startProcess(process.execPath, [release.main, ...node.args()]);
    await until(() => node.profile());
    await scene.apply({}, setting(10));
    await scene.shows('Stalled', 'NotInForce: the Tuned db is not in force');
    expect((await scene.reports('a', 'LayerNotInEffect')).message).toContain('too old');
    // The rollout need not end: it takes the Tuned from other tests' Nodes, which never report here.
    await scene.apply({}, { ...setting(10), nodePools: [node.pool] });
    await node.holds(KEY, 10);
    await until(async () => {
      const status = (await scene.fleet.status('a'))!;
      expect(status.pools.find(({ name }) => name === node.pool)).toMatchObject({ nodes: { current: 1 } });
      expect(reasonsIn(status)).not.toContain('LayerNotInEffect');
    });
  });

  it('leave a whole Tuned as it is through a lost ledger, a deletion and a rebuild', async () => {
    const scene = await newScene(serverOf());
    const { target } = await scene.addCluster('a');
    const drop = async (...kinds: ('ledger' | 'source')[]) => {
      for (const { metadata } of (await Promise.all(kinds.map((kind) => scene.generated(kind)))).flat())
        await scene.admin.delete('ConfigMap', scene.fleet.key(metadata.name));
    };
    const isWhole = () =>
      until(async () =>
        expect(JSON.stringify([await scene.generated('ledger'), await scene.generated('source')])).toMatch(
          /swappiness=10.*swappiness=10/,
        ),
      );
    const first = scene.fleet.run();
    await scene.rollOut({ [RATIO]: '5' }, setting(10));
    await trialsHaveEnded(target);
    const writes = await target.writes();
    await drop('source');
    await isWhole();
    await scene.admin.delete(FLEET_TUNING, scene.name);
    expect((await scene.reports('a', 'OrphanedTuning')).message).toContain('the Tuned db');
    await drop('ledger');
    await isWhole();

    await first.stop();
    await drop('ledger', 'source');
    scene.fleet.run();
    await isWhole();
    await scene.rollOut({ [RATIO]: '5' }, setting(10));
    await until(async () => expect(reasonsIn((await scene.fleet.status('a'))!)).toEqual([]));
    expect(await target.writes()).toEqual(writes);
  });

  it('hold a whole Tuned whose selector has slipped, and take one back where nothing is pruned', async () => {
    const scene = await newScene(serverOf());
    const a = await scene.addCluster('a');
    const other = uniqueName();
    scene.fleet.run('--prune-limit', '0', '--prune', 'none');
    await scene.rollOut({ [RATIO]: '5' }, setting(10));
    await scene.apply({}, { ...setting(10), clusterSelector: { matchLabels: { scene: other } } });
    await scene.reports('a', 'PruneHeld');
    expect(await namesIn(a.target)).toContain('db');
    await scene.rollOut({}, { tuneds: [tunedWith('[main]', 'web')] });
    await a.gets({});
    await until(async () => expect(await namesIn(a.target)).toEqual(['tunebridge-layers', 'web']));
  });
}

import { expect, test } from 'vitest';
import { installFleetTuningCrd } from '../../../hack/lib/crds.js';
import { MissingProgram } from '../../../hack/lib/programs.js';
import { getRelease } from '../../../hack/lib/released.js';
import { until } from '../../support/fleet.js';
import { tunedText, uniqueName } from '../../support/index.js';
import { orSkip } from '../../support/skip.js';
import { KEY, newScene, rolloutServer, trialsHaveEnded } from '../rollouts/scene.js';
import { type Component, type Files, type Installation, installRelease, MODPROBE_LOG } from './installation.js';

const HUGE_PAGES = '/sys/kernel/mm/transparent_hugepage/enabled';
const REQUESTS = '/sys/block/sda/queue/nr_requests';
const MODULE_OPTIONS = '/etc/modprobe.d/tuned.conf';

const originals: Files = {
  'net.core.somaxconn': '128',
  'net.ipv4.tcp_rmem': '4096 131072 6291456',
  'kernel.pid_max': '32768',
  'vm.swappiness': '60',
  'vm.max_map_count': '65530',
  'fs.file-max': '100000',
  [HUGE_PAGES]: 'always',
  [REQUESTS]: '64',
  [MODULE_OPTIONS]: 'options kvm nested=0',
};

const restOfProfile = `
      net.ipv4.tcp_rmem=4096 87380 16777216
      kernel.pid_max=>65536
      vm.swappiness=30
      [vm]
      transparent_hugepages=never
      [sysfs]
      /sys/block/*/queue/nr_requests=256
      [modules]
      kvm=+r nested=1`;

function holds({ node }: Installation, files: Readonly<Record<string, unknown>>): Promise<void> {
  const found = () => Object.fromEntries(Object.keys(files).map((name) => [name, node.host.read(name)]));
  return until(() => expect(found()).toEqual(files));
}

/** Changes one value in each of the source, the pool's scope and the FleetTuning, and waits for the rollout's end. */
async function tune(installation: Installation, revision: number): Promise<void> {
  const { scene, node } = installation;
  const [backlog, swappiness, maps] = [4096 + revision, 10 + revision, 262_144 + revision];
  await scene.fleet.sources.putSource({ pool: node.pool, text: tunedText({ value: `${backlog}${restOfProfile}` }) });
  await scene.putScope(`vm.swappiness = ${swappiness}\n-vm.laptop_mode = 1`, node.pool);
  await holds(installation, { 'net.core.somaxconn': `${backlog}`, 'vm.swappiness': `${swappiness}` });
  // Only a node that is healthy when a wave starts can vouch for it.
  await installation.nodeIsCurrent();
  const { status } = await scene.rollOut({ 'vm.max_map_count': `${maps}` });
  expect(JSON.stringify(status.conditions)).not.toMatch(/unproven|no node/i);
  await holds(installation, {
    'net.ipv4.tcp_rmem': '4096 87380 16777216',
    'kernel.pid_max': '65536',
    'vm.max_map_count': `${maps}`,
    'fs.file-max': '200000',
    [HUGE_PAGES]: 'never',
    [REQUESTS]: '256',
    [MODULE_OPTIONS]: expect.stringContaining('options kvm nested=1'),
    [MODPROBE_LOG]: 'modprobe --remove -- kvm\nmodprobe -- kvm',
  });
  await trialsHaveEnded(installation.target);
  await installation.nodeIsCurrent();
}

test.concurrent.for<[Component, Component]>([
  ['controller', 'agent'],
  ['agent', 'controller'],
])('upgrading the %s and then the %s writes nothing, and each pair of releases tunes the node', async (order) => {
  const installation = await installRelease({ ...originals, '/sys/module/kvm/refcnt': '0' });
  const { scene, node } = installation;
  await scene.putScope('fs.file-max = 200000');
  await tune(installation, 0);

  for (const [index, component] of order.entries()) {
    const traces = () => installation.traces([...Object.keys(originals), MODPROBE_LOG]);
    const before = await traces();
    await installation.upgrade(component);
    await installation.nodeIsCurrent();
    expect(await traces(), `after the upgrade of the ${component}`).toEqual(before);
    await tune(installation, index + 1);
  }

  await scene.rollOut({});
  await Promise.all([scene.putScope(''), scene.putScope('', node.pool)]);
  await scene.fleet.sources.deleteSource(`tuned-${node.pool}`);
  await holds(installation, originals);
});

test.concurrent("the released controller's rollout goes on under this one, and it starts none that has stages", async () => {
  const installation = await installRelease(originals);
  const { scene, node } = installation;
  // Without a pool, the rollouts would also be judged by the other tests' Nodes.
  const nodePools = [node.pool];
  await scene.rollOut({ 'vm.max_map_count': '262144' }, { nodePools });
  await holds(installation, { 'vm.max_map_count': '262144' });
  await installation.nodeIsCurrent();
  await scene.apply({ 'vm.max_map_count': '524288' }, { nodePools, rollout: { soak: '1h' } });
  await scene.shows('Reconciling', 'Soaking');

  await installFleetTuningCrd(scene.fleet.management);
  const staged = uniqueName('staged');
  const rollout = { stages: [{ name: 'prod', approval: 'Manual' }] };
  // The server refuses the field until it has taken up the new CRD.
  await until(() => scene.apply({ 'vm.swappiness': '1' }, { nodePools, rollout }, staged));
  await installation.logs('controller', 'this controller is too old');
  const before = await installation.traces(['vm.swappiness', 'vm.max_map_count']);

  await installation.upgrade('controller');
  await scene.shows('Reconciling', 'AwaitingApproval', staged);
  expect(await installation.traces(['vm.swappiness', 'vm.max_map_count'])).toEqual(before);
  await scene.apply({ 'vm.max_map_count': '524288' }, { nodePools });
  await scene.shows('Ready', 'every wave passed');
  await holds(installation, { 'vm.swappiness': '60', 'vm.max_map_count': '524288' });
});

test.concurrent('under the released CRD a rollout ends, and one that needs a new field says so until it has it', async () => {
  const release = await orSkip(getRelease(), MissingProgram, 'needs the released commit');
  const server = await rolloutServer(release.crds);
  const scene = await newScene(server);
  const [a, b] = await Promise.all([scene.addCluster('a'), scene.addCluster('b')]);
  scene.fleet.run();
  await scene.rollOut({ [KEY]: '10' });

  await scene.apply({ [KEY]: '20' }, { rollout: { soak: '1h', maxFailedClusters: 1 } });
  await scene.shows('Reconciling', 'Soaking');
  a.answer('error');
  await scene.shows('Reconciling', 'CRD drops status.progress.harmed');
  await installFleetTuningCrd(server);
  await Promise.all([a.gets({ [KEY]: '10' }), b.gets({ [KEY]: '20' })]);
  expect(JSON.stringify((await scene.shows('Reconciling', 'Soaking')).status)).not.toContain('CRD drops');
});

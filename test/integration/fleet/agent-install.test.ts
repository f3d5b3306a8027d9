// Two hosted servers with no CRD and no namespace. They run no pods, so the tests say how each DaemonSet stands.
import { beforeAll, expect, it } from 'vitest';
import { createNode } from '../../../hack/lib/stand-in-agent.js';
import { type Fleet, holds, NET, newFleet, reasonsIn, until } from '../../support/fleet.js';
import { type ApiServer, ownServer } from '../../support/index.js';
import { Pair } from '../../support/pair.js';

const AGENT = 'tuning/tunebridge-agent';
let fleet: Fleet;
let servers: Record<string, ApiServer>;

const admin = (cluster: string) => servers[cluster]!.admin;
const target = (cluster: string) => new Pair(fleet.management, servers[cluster]!, 'tuning');
const register = (cluster: string, settings = {}) =>
  fleet.register(cluster, { target: target(cluster), kubeconfig: servers[cluster]!.kubeconfig(), settings });
const run = (tag: number) => fleet.run('--install-agent', '--agent-image', `team/agent:${tag}`, '--agent-soak', '0s');
const writes = async () => (await Promise.all(Object.values(servers).map((one) => one.writes()))).flat().length;

async function imageIn(cluster: string): Promise<string | undefined> {
  return (await admin(cluster).find('DaemonSet', AGENT))?.spec.template.spec.containers[0].image;
}

/** Waits for the image, and then reports that the one node runs it. */
async function rollsOut(cluster: string, tag: number): Promise<void> {
  await until(async () => (await imageIn(cluster)) === `team/agent:${tag}`);
  const { generation } = (await admin(cluster).get('DaemonSet', AGENT)).metadata;
  const counts = { desiredNumberScheduled: 1, currentNumberScheduled: 1, updatedNumberScheduled: 1, numberReady: 1 };
  const status = { ...counts, numberAvailable: 1, observedGeneration: generation };
  await admin(cluster).mergePatch('DaemonSet', AGENT, { status }, { subresource: 'status' });
}

async function tells(cluster: string, words: string): Promise<void> {
  await until(async () => expect(JSON.stringify((await fleet.status(cluster))?.problems)).toContain(words));
}

function daemonSet(namespace: string, name: string, labels: object) {
  const template = { metadata: { labels }, spec: { containers: [{ name, image: name }] } };
  const spec = { selector: { matchLabels: labels }, template };
  return { apiVersion: 'apps/v1', kind: 'DaemonSet', metadata: { namespace, name, labels: { ...labels } }, spec };
}

beforeAll(async () => {
  const [blue, green] = await Promise.all([ownServer(), ownServer()]);
  servers = { blue, green };
  fleet = await newFleet();
  await Promise.all([blue, green].map((one) => createNode(one.admin, 'node', { pool: 'other' })));
});

it('gives a bare cluster its agent and its tuning, repairs them, and leaves alone what others keep', async () => {
  await admin('green').create(daemonSet('default', 'tuned', { 'openshift-app': 'tuned' }));
  const helms = { 'app.kubernetes.io/name': 'tunebridge', 'app.kubernetes.io/component': 'agent' };
  await Promise.all([register('blue'), register('green'), fleet.edit(1)]);
  const controller = run(1);
  await tells('green', "the Node Tuning Operator's daemon");
  await admin('green').create(daemonSet('default', 'tunebridge-agent', helms));
  await admin('green').delete('DaemonSet', 'default/tuned');
  await tells('green', 'somebody else keeps the DaemonSet default/tunebridge-agent');
  expect(await servers.green!.writes()).toEqual([]);
  await admin('green').delete('DaemonSet', 'default/tunebridge-agent');

  await Promise.all(['blue', 'green'].map((cluster) => rollsOut(cluster, 1)));
  await Promise.all(['blue', 'green'].map((cluster) => until(() => holds(target(cluster), { [NET]: '1' }))));
  await admin('blue').delete('RoleBinding', AGENT);
  await admin('blue').mergePatch('DaemonSet', AGENT, { spec: { template: { spec: { hostPID: false } } } });
  await until(async () => (await admin('blue').get('DaemonSet', AGENT)).spec.template.spec.hostPID);
  expect((await until(() => admin('blue').get('RoleBinding', AGENT))).subjects).toMatchObject([
    { namespace: 'tuning' },
  ]);
  await rollsOut('blue', 1);
  for (const cluster of ['blue', 'green']) await until(async () => (await fleet.status(cluster))?.agent?.isWell);
  await controller.stop();
  expect(controller.logs().filter(({ level, cluster }) => level === 'error' && cluster === fleet.key('blue'))).toEqual(
    [],
  );
});

it('stops a new version where a node fails, and goes back there at once', async () => {
  const failing = run(2);
  await tells('green', 'comes in a later wave');
  await until(async () => (await imageIn('blue')) === 'team/agent:2');
  const metadata = { namespace: 'tuning', name: 'node' };
  const spec = { config: { tunedProfile: '' } };
  await admin('blue').create({ apiVersion: 'tuned.openshift.io/v1', kind: 'Profile', metadata, spec });
  const conditions = [{ type: 'Degraded', status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z' }];
  const status = { tunedProfile: '', conditions };
  await admin('blue').mergePatch('Profile', 'tuning/node', { status }, { subresource: 'status' });
  await fleet.reaches('blue', 'Degraded', 'AgentUpgradeFailed');
  await rollsOut('blue', 2);
  await tells('green', `it fails in ${fleet.key('blue')}`);
  await failing.stop();
  expect(await imageIn('green')).toBe('team/agent:1');

  const before = (await servers.green!.writes()).length;
  const back = run(1);
  await admin('blue').delete('Profile', 'tuning/node');
  await rollsOut('blue', 1);
  await until(async () => (await fleet.status('blue'))?.agent?.trial === 'Passed');
  await until(async () => expect(reasonsIn((await fleet.status('green'))!)).not.toContain('AgentUpgradeWaiting'));
  await back.stop();
  expect(await servers.green!.writes(), 'a restart writes nothing').toHaveLength(before);
});

it('takes a good version to the next cluster once the first has passed, and removes nothing when turned off', async () => {
  const controller = run(3);
  await until(async () => (await fleet.status('blue'))?.agent?.trial === 'Running');
  await tells('green', `comes in a later wave, and the present one has yet to pass in ${fleet.key('blue')}`);
  expect(await imageIn('green')).toBe('team/agent:1');
  await rollsOut('blue', 3);
  await rollsOut('green', 3);
  await until(async () => (await fleet.status('green'))?.agent?.trial === 'Passed');

  const before = await writes();
  await register('green', { 'install-agent': 'false' });
  await until(async () => (await fleet.status('green'))?.agent === undefined);
  await controller.stop();
  fleet.run();
  await until(async () => (await fleet.status('blue'))?.agent === undefined);
  expect([await writes(), await imageIn('blue')]).toEqual([before, 'team/agent:3']);
});

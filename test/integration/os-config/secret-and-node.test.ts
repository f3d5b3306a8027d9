import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { OsConfigController } from '../../../src/agent/os-config/controller.js';
import { bootstrapPaths } from '../../../src/agent/os-config/model.js';
import { nodeMetadata, WatchedObject } from '../../../src/agent/watched-object.js';
import { HostPrograms } from '../../../src/host/programs.js';
import { HostRoot } from '../../../src/host/root.js';
import { lead } from '../../../src/kube/leadership.js';
import { FakeClock } from '../../support/fake-clock.js';
import { defer, eventually, relayTo, tempFolder, withNodes } from '../../support/index.js';
import { clientFor } from '../../support/kube-client.js';
import { contentsOf, hexOf, inline, osConfig, put } from '../../support/os-config.js';
import { Objects } from './scene.js';

/** Takes note of systemctl's arguments, and runs nothing. */
class NotedPrograms extends HostPrograms {
  readonly calls: string[] = [];

  override async run(_program: string, args: readonly string[]): Promise<string> {
    this.calls.push(args.join(' '));
    return '';
  }
}

async function start(
  { name }: Objects,
  { folder = tempFolder(), dryRun = false, kubeconfig = withNodes.kubeconfigFile() } = {},
) {
  const [lines, methods]: [string[], string[]] = [[], []];
  const root = new HostRoot(folder);
  const programs = new NotedPrograms(root, ['noted']);
  const clock = new FakeClock({ ticks: true });
  const logger = pino({}, { write: (line) => void lines.push(line) });
  const client = await clientFor(kubeconfig, { onRequest: (method) => void methods.push(method) });
  const node = new WatchedObject({ client, clock, logger }, nodeMetadata, name);
  const host = { root, programs, dryRun, allowsProgramKeys: false, clock, logger };
  const controller = new OsConfigController(
    { ...host, client, node, namespace: 'unused', nodePoolLabel: 'unused', verifyIntervalMs: 20 },
    {
      configSecret: name,
      ownUnit: 'tunebridge-agent.service',
      wasPaused: () => false,
      onOwnRestart: () => abort.abort(),
    },
  );
  const abort = new AbortController();
  const running = Promise.all([
    node.informer.run(abort.signal),
    lead({ context: { clock, logger }, services: [controller] }, abort.signal),
  ]);
  const stop = async () => {
    abort.abort();
    await running;
  };
  defer(stop);
  const passes = () => programs.calls.filter((call) => call.startsWith('show')).length;
  return {
    folder,
    clock,
    stop,
    calls: programs.calls,
    /** Both objects are listed and watched. */
    hasLooked: () => methods.length >= 4,
    log: () => lines.join(''),
    writes: () => methods.filter((method) => method !== 'GET'),
    holds: (text: string) => eventually(() => expect(contentsOf(folder)['/etc/x']).toBe(`600 ${text}`)),
    async idle() {
      const from = passes();
      await eventually(() => passes() > from + 3);
    },
  };
}

const saying = (text: string, more: object = {}) => osConfig({ files: [inline('/etc/x', text)], ...more });

test('a config is applied before there is a Node, which is told when it comes; then nothing is written', async () => {
  const objects = new Objects();
  const settings = 'controllers: {operatingSystemConfig: {kubernetesVersion: 1.34.1}}';
  const files = [inline('/etc/x', 'one'), inline('/var/lib/gardener-node-agent/config.yaml', settings)];
  const config = osConfig({ files, criConfig: { name: 'containerd' } });
  await objects.publish(config);
  const agent = await start(objects);
  for (const path of bootstrapPaths) put(agent.folder, path, 'token');
  const bootstrapped = () => bootstrapPaths.map((path) => existsSync(join(agent.folder, path)));
  await agent.holds('one');
  await agent.idle();
  expect([bootstrapped(), agent.writes()]).toEqual([[true, true], []]);
  expect(agent.log()).toContain('not applied: spec.criConfig');

  await objects.createNode();
  await objects.applied(config);
  await objects.told(/^Normal OSCApplied/);
  await objects.told(/^Warning OSCUnsupported: not applied: spec.criConfig$/);
  const { labels } = (await withNodes.admin.get('Node', objects.name)).metadata;
  expect(labels).toEqual({ 'worker.gardener.cloud/kubernetes-version': '1.34.1' });
  expect(bootstrapped()).toEqual([false, false]);
  await agent.idle();
  expect(agent.writes().toSorted()).toEqual(['PATCH', 'POST', 'POST']);
});

test('a paused node gets no file until it is resumed', async () => {
  const objects = new Objects();
  await objects.createNode({ annotations: { 'tunebridge.dev/paused': 'true' } });
  await objects.publish(saying('one'));
  const agent = await start(objects);
  await eventually(agent.hasLooked);
  expect([contentsOf(agent.folder), agent.calls]).toEqual([{}, []]);
  await withNodes.admin.mergePatch('Node', objects.name, { metadata: { annotations: null } });
  await agent.holds('one');
});

test('a bad or deleted Secret changes nothing, and the last good config is still enforced', async () => {
  const objects = new Objects();
  await objects.createNode();
  await objects.publish(saying('hunter1'));
  const agent = await start(objects);
  await objects.applied(saying('hunter1'));
  const before = contentsOf(agent.folder);

  await objects.publish(saying('hunter2'), hexOf('other'));
  await objects.told(/^Warning OSCInvalid: .* checksum\/data-script does not match/);
  await objects.publish(saying('hunter2', { units: [{ name: 'bad name' }] }));
  await objects.told(/^Warning OSCInvalid: .* the unit bad name needs a name/);
  await withNodes.admin.delete('Secret', `kube-system/${objects.name}`);
  await objects.told(/^Warning OSCMissing/);
  expect(contentsOf(agent.folder)).toEqual(before);

  rmSync(join(agent.folder, 'etc/x'));
  await objects.told(/^Normal OSCDriftRepaired: wrote \/etc\/x$/);
  expect(contentsOf(agent.folder)).toEqual(before);
  expect(agent.log() + (await objects.events()).join()).not.toContain('hunter');
});

test('drift is repaired after a restart with the API server away', async () => {
  const objects = new Objects();
  await objects.publish(saying('one'));
  const first = await start(objects);
  await first.holds('one');
  await first.stop();
  put(first.folder, '/etc/x', 'edited');
  const relay = await relayTo(withNodes);
  relay.stop();
  const kubeconfig = withNodes.kubeconfigFile({ server: relay.url });
  await (await start(objects, { folder: first.folder, kubeconfig })).holds('one');
});

test.each(['utf8', 'utf16le'] as const)(
  "a config in %s with a byte order mark gives the Node the Secret's checksum, also once the Secret is gone",
  async (encoding) => {
    const objects = new Objects();
    const bytes = Buffer.from(`\ufeff${saying('one')}`, encoding);
    await objects.publish(bytes);
    const agent = await start(objects);
    await agent.holds('one');
    await withNodes.admin.delete('Secret', `kube-system/${objects.name}`);
    await eventually(() => agent.log().includes('does not exist'));
    await objects.createNode();
    await objects.applied(bytes);
  },
);

test("an update waits for the Node's delay, and the first config does not", async () => {
  const objects = new Objects();
  await objects.createNode({ annotations: { 'node-agent.gardener.cloud/reconciliation-delay': '1h0m0s' } });
  await objects.publish(saying('one'));
  const agent = await start(objects);
  await objects.applied(saying('one'));
  await objects.publish(saying('two'));
  await eventually(() => agent.log().includes('the new config waits 60m'));
  agent.clock.skip(50 * 60_000);
  await agent.idle();
  await agent.holds('one');
  agent.clock.skip(10 * 60_000);
  await objects.applied(saying('two'));
  await agent.holds('two');
});

test("the Node's hostname label picks files, and a checksum that it already carries restarts nothing", async () => {
  const objects = new Objects();
  const files = ['mine', 'other'].map((hostName) => inline('/etc/x', hostName, { hostName }));
  const config = osConfig({ files, units: [{ name: 'os.service' }] });
  const annotations = { 'checksum/cloud-config-data': hexOf(config) };
  await objects.createNode({ labels: { 'kubernetes.io/hostname': 'mine' }, annotations });
  await objects.publish(config);
  const agent = await start(objects);
  await agent.holds('mine');
  await agent.idle();
  expect(agent.calls).not.toContain('restart os.service');
});

test("nothing changes while a process of Gardener's agent is there", async () => {
  const objects = new Objects();
  await objects.createNode();
  await objects.publish(saying('one'));
  const folder = tempFolder();
  put(folder, '/proc/7/comm', 'gardener-node-a\n');
  put(folder, '/proc/7/cmdline', '/opt/bin/gardener-node-agent\0--config=x\0');
  const agent = await start(objects, { folder });
  await objects.told(/^Warning OSCFailed: .*gardener-node-agent is running/);
  expect(existsSync(join(folder, 'etc'))).toBe(false);
  rmSync(join(folder, 'proc'), { recursive: true });
  await agent.holds('one');
});

test('a dry run says once what would change, and changes nothing', async () => {
  const objects = new Objects();
  await objects.createNode();
  await objects.publish(saying('one', { units: [{ name: 'a.service' }], criConfig: {} }));
  const agent = await start(objects, { dryRun: true });
  await agent.idle();
  expect(agent.log().match(/would [^"]+/g)).toEqual([
    'would write /etc/x',
    'would enable a.service',
    'would restart a.service',
  ]);
  expect([contentsOf(agent.folder), agent.writes()]).toEqual([{}, []]);
  expect(agent.calls.filter((call) => !/^(show|list-unit-files) /.test(call))).toEqual([]);
});

const resultLabel = 'node.machine.sapcloud.io/update-result';

/** A node of a pool that is updated in place, with its first config applied. */
async function inPlaceScene() {
  const objects = new Objects();
  const config = (text: string, updates: object = {}, kubelet = '{}') =>
    osConfig({
      files: [inline('/etc/x', text), inline('/var/lib/kubelet/config/kubelet', kubelet)],
      units: [{ name: 'kubelet.service', filePaths: ['/var/lib/kubelet/config/kubelet'] }],
      inPlaceUpdates: { operatingSystemVersion: '1592.4.0', kubelet: '1.33.1', ...updates },
    });
  const folder = tempFolder();
  put(folder, '/etc/os-release', 'PRETTY_NAME="Garden Linux 1592.4"\n');
  await objects.createNode();
  await objects.publish(config('first'));
  const agent = await start(objects, { folder });
  await objects.applied(config('first'));
  const node = () => withNodes.admin.get('Node', objects.name);
  const drained = { type: 'InPlaceUpdate', status: 'True', reason: 'ReadyForUpdate' };
  return {
    objects,
    agent,
    config,
    node,
    result: async () => (await node()).metadata.labels?.[resultLabel],
    drain: (...conditions: object[]) =>
      withNodes.admin.mergePatch(
        'Node',
        objects.name,
        { status: { conditions: [drained, ...conditions] } },
        { subresource: 'status' },
      ),
  };
}

test('an in-place update waits for the drain, and succeeds once the new kubelet reports', async () => {
  const { objects, agent, config, result, drain } = await inPlaceScene();
  const patched = config('patched', { kubelet: '1.33.2' });
  await objects.publish(patched);
  await objects.applied(patched);

  const cpuState = '/var/lib/kubelet/cpu_manager_state';
  put(agent.folder, cpuState, 'none');
  const update = config('updated', { kubelet: '1.34.0' }, 'cpuManagerPolicy: static');
  await objects.publish(update);
  await objects.told(/^Normal OSCWaiting: .*kubelet's minor version/);
  put(agent.folder, '/etc/x', 'drifted');
  await agent.holds('patched');

  await drain({ type: 'Ready', status: 'True', lastHeartbeatTime: '2001-01-01T00:00:00Z' });
  await agent.holds('updated');
  await agent.idle();
  expect([await result(), await objects.checksum()]).toEqual([undefined, hexOf(patched)]);
  expect(existsSync(join(agent.folder, cpuState))).toBe(false);

  await drain({ type: 'Ready', status: 'True', lastHeartbeatTime: '2101-01-01T00:00:00Z' });
  await objects.applied(update);
  expect(await result()).toBe('successful');
  const writes = agent.writes().filter((method) => method === 'PATCH').length;
  await agent.idle();
  expect(agent.writes().filter((method) => method === 'PATCH')).toHaveLength(writes);
});

test('an update of the operating system or of credentials fails until the admin has made it', async () => {
  const { objects, agent, config, node, result, drain } = await inPlaceScene();
  const reason = async () => (await node()).metadata.annotations?.['node.machine.sapcloud.io/update-failed-reason'];
  const operatingSystemVersion = '1877.1.0';
  await objects.publish(config('new', { operatingSystemVersion }));
  await drain();
  await eventually(async () =>
    expect([await result(), await reason()]).toEqual(['failed', expect.stringMatching(/1877/)]),
  );
  put(agent.folder, '/etc/os-release', 'PRETTY_NAME="Garden Linux 1877.1"\n');
  await objects.applied(config('new', { operatingSystemVersion }));
  expect([await result(), await reason()]).toEqual(['successful', undefined]);

  const credentialsRotation = { certificateAuthorities: { lastInitiationTime: '2026-01-01T00:00:00Z' } };
  const rotated = config('new', { operatingSystemVersion, credentialsRotation });
  await objects.publish(rotated);
  await eventually(async () => expect(await reason()).toMatch(/rotate/));
  await withNodes.admin.mergePatch('Node', objects.name, { metadata: { labels: { [resultLabel]: 'successful' } } });
  await objects.applied(rotated);
});

test('an update that must go one node at a time is not taken', async () => {
  const objects = new Objects();
  await objects.createNode();
  await objects.publish(saying('one'));
  const agent = await start(objects);
  await objects.applied(saying('one'));
  const annotations = { 'reconciliation.osc.node-agent.gardener.cloud/serial': 'true' };
  await objects.publish(saying('two'), undefined, annotations);
  await objects.told(/^Warning OSCUnsupported: .*one node at a time/);
  await agent.idle();
  await agent.holds('one');
});

import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { MissingProgram } from '../../../hack/lib/programs.js';
import { getRelease } from '../../../hack/lib/released.js';
import { unnamedCluster } from '../../../src/fleet/cluster.js';
import { type Fleet, holds, logged, NET, newFleet, until } from '../../support/fleet.js';
import { newIdentity } from '../../support/identities.js';
import {
  freePort,
  hosted,
  type IsolatedProcess,
  management,
  newPair,
  type Pair,
  relayTo,
  startProcess,
  startTunebridge,
  uniqueName,
} from '../../support/index.js';
import { orSkip } from '../../support/skip.js';
import { beforeFirst, intercept } from '../bridge/interceptor.js';

const labels = { shard: 'a' };
const waits = 'waiting for the controller';

async function oneCluster() {
  const fleet = await newFleet({ labels: { tenant: 'any' } });
  const target = await fleet.register('blue', { labels });
  await fleet.edit(1);
  return { fleet, target };
}

async function runRelease(fleet: Fleet, ...flags: string[]): Promise<IsolatedProcess> {
  const { main } = await orSkip(getRelease(), MissingProgram, 'needs the release');
  return startProcess(process.execPath, [main, 'run', ...fleet.flags(), ...flags]);
}

/** How many controllers are connected to the cluster, by the hosted server's own account. */
async function watchers({ namespace }: Pair): Promise<number> {
  const entries = await hosted.audit({ namespace, resource: 'tuneds', verbs: ['watch'] });
  return entries.reduce((open, { stage }) => open + (stage === 'ResponseStarted' ? 1 : -1), 0);
}

/** Each round of a `sync` begins with a list. */
async function roundsIn({ namespace }: Pair): Promise<number> {
  return (await hosted.audit({ namespace, resource: 'tuneds', verbs: ['list'] })).length;
}

const writesBy = (process: IsolatedProcess) => process.logs().flatMap(({ verb }) => verb ?? []);

/** Two writers would both send each edit, and one would be refused. */
async function expectOneWriter(fleet: Fleet, target: Pair, value: number): Promise<void> {
  await fleet.edit(value);
  await holds(target, { [NET]: `${value}` });
  await fleet.settle(target);
  expect(await target.writes()).toEqual([`create ${NET}`, ...Array(value - 1).fill(`update ${NET}`)]);
  await until(async () => expect(await watchers(target)).toBe(1));
}

/** A road to the hosted server on which each request with this method waits until `resume`. A code refuses those that wait. */
async function holding(method: string) {
  const held: ((code: number | undefined) => void)[] = [];
  let isOpen = false;
  const kubeconfig = await intercept(hosted, (request) =>
    isOpen || request.method !== method ? undefined : new Promise<number | undefined>((go) => held.push(go)),
  );
  const resume = (code?: number): void => {
    isOpen = true;
    for (const go of held) go(code);
  };
  return { kubeconfig, isHolding: () => held.length > 0, resume };
}

/** A `sync` whose first write to the cluster is on its way until `resume`. A controller may have served the cluster before. */
async function syncInMidWrite(wasServed = false) {
  const fleet = await newFleet({ labels: { tenant: 'any' } });
  const { kubeconfig, isHolding, resume } = await holding('POST');
  const target = await fleet.register('blue', { kubeconfig: readFileSync(kubeconfig, 'utf8') });
  if (wasServed) {
    const controller = fleet.run('--namespace-selector', 'tenant');
    await fleet.reaches('blue', 'Synced');
    await controller.stop();
  }
  const [stored] = await Promise.all([fleet.statusConfigMap('blue'), fleet.edit(1)]);
  const sync = startTunebridge(['sync', ...fleet.flags()]);
  await until(isHolding);
  return { fleet, target, sync, stored, resume };
}

describe.concurrent('a cluster has one writer', () => {
  it.for([
    ['a shard selector is changed', ['--shard-selector', 'shard=a'], ['--shard-selector', 'shard in (a,b)']],
    ['a shard selector is added', [], ['--shard-selector', 'shard=a']],
    ['a namespace selector is added', [], ['--namespace-selector', 'tenant']],
    ['the Lease moves to another namespace', [], ['--leader-election-namespace', 'default']],
    ['the old leader is the last release', ['--shard-selector', 'shard=a'], []],
  ] as const)('while %s', async ([title, before, after]) => {
    const { fleet, target } = await oneCluster();
    const old = title.includes('release')
      ? await runRelease(fleet, '--leader-elect', ...before)
      : fleet.run('--leader-elect', ...before);
    const { controller, firstSourceAt } = await fleet.reaches('blue', 'Synced');
    const next = fleet.run('--leader-elect', ...after);
    await logged(next, 'leading');
    await expectOneWriter(fleet, target, 2);

    // It has no status yet, and both select it.
    const green = await fleet.register('green', { labels });
    await fleet.reaches('green', 'Synced');
    expect(await green.writes()).toEqual([`create ${NET}`]);
    expect(writesBy(next)).toEqual([]);

    expect(await old.stop()).toBe(0);
    await expectOneWriter(fleet, target, 3);
    const taken = await fleet.reaches('blue', 'Synced');
    expect(taken.controller).not.toEqual(controller);
    expect(taken.firstSourceAt).toBe(firstSourceAt);
  });

  it.for(['frozen', 'cut off'])('when the old leader is %s, and comes back', async (fault) => {
    const { fleet, target } = await oneCluster();
    const relay = await relayTo(management);
    const kubeconfig = management.kubeconfigFile({ server: relay.url, namespace: fleet.namespace });
    const old = fleet.run('--shard-selector', 'shard=a', '--kubeconfig', kubeconfig);
    await fleet.reaches('blue', 'Synced');
    await logged(fleet.run('--shard-selector', 'shard'), waits);

    await (fault === 'frozen' ? old.signal('SIGSTOP') : relay.hang());
    await fleet.edit(2);
    await holds(target, { [NET]: '2' });
    await (fault === 'frozen' ? old.signal('SIGCONT') : relay.resume());
    await logged(old, waits);
    await expectOneWriter(fleet, target, 3);
    expect(writesBy(old)).toEqual(['create']);
  });

  it('when the last release comes back after losing its Lease: that release', async () => {
    const { fleet, target } = await oneCluster();
    const old = await runRelease(fleet, '--shard-selector', 'shard=a', '--leader-elect');
    const { controller } = await fleet.reaches('blue', 'Synced');
    const next = fleet.run('--leader-elect');
    await logged(next, waits);

    old.signal('SIGSTOP');
    await fleet.edit(2);
    await holds(target, { [NET]: '2' });
    old.signal('SIGCONT');
    await logged(next, 'no longer served');
    await expectOneWriter(fleet, target, 3);
    expect(writesBy(next)).toEqual(['update']);
    expect((await fleet.status('blue'))?.controller).toEqual(controller);
  });

  it('when the last release runs with no Lease: that release, until it ends', async () => {
    const { fleet, target } = await oneCluster();
    const first = await runRelease(fleet);
    await fleet.reaches('blue', 'Synced');
    const writes = await fleet.statusWrites('blue');
    const next = fleet.run();
    // It has been asked whether it runs, and has answered.
    await until(async () => (await fleet.statusWrites('blue')) >= writes + 2);
    await expectOneWriter(fleet, target, 2);
    expect(writesBy(next)).toEqual([]);
    await first.stop();
    await expectOneWriter(fleet, target, 3);
  });

  it('among controllers with the same flags, and one killed on this machine is not waited for', async () => {
    const { fleet, target } = await oneCluster();
    const first = fleet.run();
    await fleet.reaches('blue', 'Synced');
    const second = fleet.run();
    await until(() => /standing by|serving the cluster/.test(second.stderr));
    await expectOneWriter(fleet, target, 2);
    expect(writesBy(second)).toEqual([]);

    await Promise.all([first.kill(), second.kill()]);
    const third = fleet.run();
    await expectOneWriter(fleet, target, 3);
    expect(third.stderr).not.toContain('standing by');
  });

  it('or none, if the controller may take no Lease: it is not ready, and says what to grant', async () => {
    const { fleet, target } = await oneCluster();
    const identity = await newIdentity(management, fleet.namespace, ['configmaps', 'secrets', 'namespaces']);
    const kubeconfig = management.kubeconfigFile({ token: identity.token, namespace: fleet.namespace });
    const address = `127.0.0.1:${await freePort()}`;
    const controller = fleet.run('--kubeconfig', kubeconfig, '--health-probe-bind-address', address);
    await logged(controller, 'get, create and update Leases');
    expect((await fetch(`http://${address}/readyz`)).ok).toBe(false);
    expect(await target.writes()).toEqual([]);
    await identity.allow('*');
    await holds(target, { [NET]: '1' });
    expect((await fetch(`http://${address}/readyz`)).ok).toBe(true);
  });

  it('from the start, among controllers that start together', async () => {
    const fleet = await newFleet({ labels: { tenant: 'any' } });
    const both = [fleet.run('--leader-elect'), fleet.run('--leader-elect', '--namespace-selector', 'tenant')];
    await Promise.all([fleet.edit(1), ...both.map((one) => logged(one, 'leading'))]);
    const target = await fleet.register('blue');
    await holds(target, { [NET]: '1' });
    await expectOneWriter(fleet, target, 2);
    expect(both.filter(({ stderr }) => stderr.includes('serving the cluster'))).toHaveLength(1);
  });

  it.for(['registered', 'given'])('that knows it by another name: the first, to which it is %s', async (how) => {
    const { fleet, target } = await oneCluster();
    const given = ['--hosted-kubeconfig', hosted.kubeconfigFile(), '--target-namespace', target.namespace];
    const first = how === 'given' ? fleet.run(...given) : fleet.run();
    await fleet.reaches(how === 'given' ? unnamedCluster : 'blue', 'Synced');
    const next = how === 'given' ? fleet.run() : fleet.run(...given);
    await logged(next, 'which knows it as');
    await expectOneWriter(fleet, target, 2);
    expect(writesBy(next)).toEqual([]);
    await first.stop();
    await fleet.edit(3);
    await holds(target, { [NET]: '3' });

    // Each name now has a status that names its own controller.
    await fleet.reaches(how === 'given' ? 'blue' : unnamedCluster, 'Synced');
    await next.stop();
    await Promise.all([fleet.run(), fleet.run(...given)].map((one) => logged(one, 'leading')));
    await expectOneWriter(fleet, target, 4);
  });

  it('among controllers that know it by two names, and first reach it together', async () => {
    const fleet = await newFleet();
    const { kubeconfig, resume } = await holding('GET');
    const target = await fleet.register('blue', { kubeconfig: readFileSync(kubeconfig, 'utf8') });
    await fleet.edit(1);
    const both = [fleet.run(), fleet.run('--hosted-kubeconfig', kubeconfig, '--target-namespace', target.namespace)];
    await Promise.all(both.map((one) => logged(one, 'serving the cluster')));
    resume();
    await holds(target, { [NET]: '1' });
    await expectOneWriter(fleet, target, 2);
  });

  it('or none, if sync may not claim it', async () => {
    const pair = await newPair();
    await pair.putSource();
    const readOnly = await intercept(management, ({ method }) => (method === 'GET' ? undefined : 403));
    const refused = await pair.sync('--kubeconfig', readOnly);
    expect(refused).toMatchObject({ code: 1, stdout: expect.stringContaining('create, update and delete ConfigMaps') });
    expect(await pair.writes()).toEqual([]);
  });

  it.for([
    ['the same flags', []],
    ['other flags', ['--shard-selector', 'shard=a']],
  ] as const)('when sync meets a controller with %s', async ([, flags]) => {
    const { fleet, target } = await oneCluster();
    await target.createTuned({ metadata: { name: 'stray' } });
    const controller = fleet.run('--prune', 'none', ...flags);
    await fleet.reaches('blue', 'Synced');
    const refused = await fleet.command('sync');
    expect(refused).toMatchObject({ code: 1, stdout: expect.stringContaining('holds this cluster, and has not made') });
    expect(await target.writes()).toEqual([`create ${NET}`]);

    await controller.stop();
    expect(await fleet.command('sync')).toMatchObject({ code: 0, stdout: expect.stringContaining('deleted stray') });
  });

  it('when sync waits for the controller to make a change', async () => {
    const { fleet, target } = await oneCluster();
    const controller = fleet.run('--leader-elect');
    await fleet.reaches('blue', 'Synced');
    const before = await roundsIn(target);
    controller.signal('SIGSTOP');
    await fleet.edit(2);
    const sync = fleet.command('sync');
    await until(async () => (await roundsIn(target)) >= before + 2);
    controller.signal('SIGCONT');
    expect(await sync).toMatchObject({ code: 0, stdout: expect.stringMatching(/blue +write +Synced +0 +0 +0/) });
    expect(writesBy(controller)).toEqual(['create', 'update']);
  });

  it('when sync meets a leader that only observes: sync', async () => {
    const { fleet, target } = await oneCluster();
    fleet.run('--leader-elect', '--mode', 'observe');
    await fleet.reaches('blue', 'Degraded');
    expect(await fleet.command('sync')).toMatchObject({ code: 0 });
    expect(await target.writes()).toEqual([`create ${NET}`]);
  });

  it('among two syncs', async () => {
    const pair = await newPair();
    await pair.putSource();
    let second: ReturnType<Pair['sync']> | undefined;
    const overtake = beforeFirst('POST', async () => {
      const before = await roundsIn(pair);
      second = pair.sync();
      await until(async () => (await roundsIn(pair)) >= before + 2);
    });
    const first = await pair.sync('--hosted-kubeconfig', await intercept(hosted, overtake));
    expect(first).toMatchObject({ code: 0, stdout: expect.stringContaining('created') });
    expect(await second).toMatchObject({ code: 0, stdout: expect.not.stringContaining('created') });
  });

  it.for([
    ['a controller with other flags', 'run', false],
    ['the controller that had it before', 'run', true],
    ['a sync with other flags', 'sync', false],
  ] as const)('when %s starts during the writes of a sync', async ([, command, hadIt]) => {
    const { fleet, target, sync, resume } = await syncInMidWrite(hadIt);
    const writes = await fleet.statusWrites('blue');
    const rival = startTunebridge([command, ...fleet.flags(), '--namespace-selector', 'tenant']);
    // Either it has asked whether the sync runs, and has had its answer, or it has written.
    await until(async () => (await fleet.statusWrites('blue')) >= writes + 2 || (await target.writes()).length > 0);
    expect(await target.writes()).toEqual([]);
    resume();
    expect(await sync.exited).toBe(0);
    if (command === 'run') return expectOneWriter(fleet, target, 2);
    expect(await rival.exited).toBe(0);
    expect([await target.writes(), await fleet.status('blue')]).toEqual([[`create ${NET}`], undefined]);
  });

  it('after a sync was killed: the next, which leaves no claim behind', async () => {
    const { fleet, sync, resume } = await syncInMidWrite();
    await sync.kill();
    resume(503);
    expect(await fleet.command('sync')).toMatchObject({ code: 0, stdout: expect.stringContaining('created') });
    expect(await fleet.status('blue')).toBeUndefined();
  });

  it('after a sync was killed while its controller is down: nobody, as status says, also after the next', async () => {
    const { fleet, sync, resume } = await syncInMidWrite(true);
    await sync.kill();
    resume(503);
    const unserved = { code: 1, stdout: expect.stringMatching(/blue +Synced .* NotServed/) };
    expect(await fleet.command('status')).toMatchObject(unserved);
    expect(await fleet.command('sync')).toMatchObject({ code: 0 });
    expect(await fleet.command('status')).toMatchObject(unserved);
  });

  it("when a sync has ended: the status's own controller, as before", async () => {
    const { fleet, sync, resume, stored } = await syncInMidWrite(true);
    resume();
    expect(await sync.exited).toBe(0);
    expect((await fleet.statusConfigMap('blue'))?.data).toEqual(stored?.data);
  });

  it('when a sync has ended: nobody, though the server was too busy at first to take its claim back', async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue');
    await fleet.edit(1);
    let refusals = 0;
    const kubeconfig = await intercept(management, ({ method }) =>
      method === 'DELETE' && refusals++ === 0 ? 429 : undefined,
    );
    expect(await fleet.command('sync', '--kubeconfig', kubeconfig)).toMatchObject({ code: 0, stderr: '' });
    expect([refusals, await target.values(), await fleet.status('blue')]).toEqual([2, { [NET]: '1' }, undefined]);
  });

  it("if the last one's Lease may not be read, until it no longer answers", async () => {
    const { fleet, target } = await oneCluster();
    const elsewhere = uniqueName();
    await management.admin.createNamespace(elsewhere);
    const old = fleet.run('--leader-elect', '--leader-election-namespace', elsewhere);
    await fleet.reaches('blue', 'Synced');
    const writes = await fleet.statusWrites('blue');
    const { token } = await newIdentity(management, fleet.namespace);
    const kubeconfig = management.kubeconfigFile({ token, namespace: fleet.namespace });
    const next = fleet.run('--leader-elect', '--kubeconfig', kubeconfig);
    await until(async () => (await fleet.statusWrites('blue')) >= writes + 2);
    await expectOneWriter(fleet, target, 2);
    expect(writesBy(next)).toEqual([]);
    await old.stop();
    await expectOneWriter(fleet, target, 3);
  });

  it('beside a dry run, which sees all and takes nothing', async () => {
    const { fleet } = await oneCluster();
    const real = fleet.run('--leader-elect');
    const status = await fleet.reaches('blue', 'Synced');
    const preview = fleet.run('--dry-run', '--shard-selector', 'shard=a');
    await logged(preview, 'serving the cluster');
    await real.stop();
    await fleet.edit(2);
    await logged(preview, `would update Tuned ${NET}`);
    expect(await fleet.status('blue')).toEqual(status);
  });
});

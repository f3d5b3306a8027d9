import { describe, expect, it } from 'vitest';
import { MissingProgram } from '../../../hack/lib/programs.js';
import { getRelease } from '../../../hack/lib/released.js';
import { type Fleet, holds, logged, NET, newFleet, until } from '../../support/fleet.js';
import { newIdentity } from '../../support/identities.js';
import {
  hosted,
  type IsolatedProcess,
  management,
  type Pair,
  relayTo,
  startProcess,
  uniqueName,
} from '../../support/index.js';
import { orSkip } from '../../support/skip.js';

const labels = { shard: 'a' };
const waits = 'waiting for the controller';

async function oneCluster() {
  const fleet = await newFleet({ labels: { tenant: 'any' } });
  const target = await fleet.register('blue', { labels });
  await fleet.edit(1);
  return { fleet, target };
}

/** How many controllers are connected to the cluster, by the hosted server's own account. */
async function watchers({ namespace }: Pair): Promise<number> {
  const entries = await hosted.audit({ namespace, resource: 'tuneds', verbs: ['watch'] });
  return entries.reduce((open, { stage }) => open + (stage === 'ResponseStarted' ? 1 : -1), 0);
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

describe.concurrent('a cluster has one writer', () => {
  it.for([
    ['a shard selector is changed', ['--shard-selector', 'shard=a'], ['--shard-selector', 'shard in (a,b)']],
    ['a shard selector is added', [], ['--shard-selector', 'shard=a']],
    ['a namespace selector is added', [], ['--namespace-selector', 'tenant']],
    ['the Lease moves to another namespace', [], ['--leader-election-namespace', 'default']],
    ['the old leader is the last release', ['--shard-selector', 'shard=a'], []],
  ] as const)('while %s', async ([title, before, after]) => {
    const { fleet, target } = await oneCluster();
    const release = title.includes('release') && (await orSkip(getRelease(), MissingProgram, 'needs the release'));
    const old = release
      ? startProcess(process.execPath, [release.main, 'run', ...fleet.flags(), '--leader-elect', ...before])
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

  it('among controllers with no Lease: the one that came last', async () => {
    const { fleet, target } = await oneCluster();
    const first = fleet.run();
    await fleet.reaches('blue', 'Synced');
    fleet.run('--namespace-selector', 'tenant');
    await logged(first, waits);
    await expectOneWriter(fleet, target, 2);
    expect(writesBy(first)).toEqual(['create']);
  });

  it("if the last one's Lease may not be read, until its status is deleted", async () => {
    const { fleet, target } = await oneCluster();
    const elsewhere = uniqueName();
    await management.admin.createNamespace(elsewhere);
    const old = fleet.run('--leader-elect', '--leader-election-namespace', elsewhere);
    await fleet.reaches('blue', 'Synced');
    await old.stop();
    const { token } = await newIdentity(management, fleet.namespace);
    const kubeconfig = management.kubeconfigFile({ token, namespace: fleet.namespace });
    await logged(
      fleet.run('--leader-elect', '--kubeconfig', kubeconfig),
      'delete the ConfigMap tunebridge-status-blue',
    );
    expect(await watchers(target)).toBe(0);

    await management.admin.delete('ConfigMap', fleet.key('tunebridge-status-blue'));
    await expectOneWriter(fleet, target, 2);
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

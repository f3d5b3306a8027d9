import { describe, expect, it } from 'vitest';
import { type Fleet, holds, logged, NET, newFleet, until } from '../../support/fleet.js';
import { hosted, type IsolatedProcess, management, relayTo } from '../../support/index.js';

const leasesOf = (fleet: Fleet) => management.admin.list('coordination.k8s.io/v1/Lease', fleet.namespace);
const writesBy = (process: IsolatedProcess) => process.logs().flatMap(({ verb }) => verb ?? []);

async function ledFleet() {
  const fleet = await newFleet();
  const target = await fleet.register('blue');
  await fleet.edit(1);
  const leader = fleet.run('--leader-elect');
  await fleet.reaches('blue', 'Synced');
  return { fleet, target, leader, standby: fleet.run('--leader-elect') };
}

describe.concurrent('a leader', () => {
  it('that was frozen writes nothing when it wakes, and stands by', async () => {
    const { fleet, target, leader, standby } = await ledFleet();
    leader.signal('SIGSTOP');
    // Both wait in its sockets, and would make it write the moment it wakes.
    await fleet.edit(2);
    await hosted.admin.delete('Tuned', `${target.namespace}/${NET}`);
    await holds(target, { [NET]: '2' });

    leader.signal('SIGCONT');
    await logged(leader, 'is now a standby');
    await fleet.settle(target);
    expect(await target.writes()).toEqual([`create ${NET}`, `create ${NET}`]);
    expect(writesBy(leader)).toEqual(['create']);

    expect(await standby.stop()).toBe(0);
    await fleet.edit(3);
    await holds(target, { [NET]: '3' });
  });

  it('that is cut off from its Lease stops before another starts', async () => {
    const relay = await relayTo(management);
    const fleet = await newFleet();
    const target = await fleet.register('blue');
    await fleet.edit(1);
    const kubeconfig = management.kubeconfigFile({ server: relay.url, namespace: fleet.namespace });
    const leader = fleet.run('--leader-elect', '--kubeconfig', kubeconfig);
    await fleet.reaches('blue', 'Synced');
    fleet.run('--leader-elect');

    // It can still reach the hosted cluster, where it would undo what it takes for drift.
    await relay.hang();
    await fleet.edit(2);
    await holds(target, { [NET]: '2' });
    await logged(leader, 'is now a standby');
    await relay.resume();
    await fleet.settle(target);
    expect(await target.writes()).toEqual([`create ${NET}`, `update ${NET}`]);
    expect(writesBy(leader)).toEqual(['create']);
  });

  it('alone writes, and on SIGTERM releases the Lease and exits 0', async () => {
    const { fleet, target, leader, standby } = await ledFleet();
    const watch = await management.admin.watch('coordination.k8s.io/v1/Lease', fleet.namespace);
    await fleet.settle(target);
    expect(writesBy(standby)).toEqual([]);
    expect(await leasesOf(fleet)).toMatchObject([{ spec: { leaseDurationSeconds: 15 } }]);

    expect(await leader.stop()).toBe(0);
    await until(() => watch.events().some(({ object }) => !object.spec.holderIdentity));
    watch.stop();
    await fleet.edit(2);
    await holds(target, { [NET]: '2' });
    expect(await leasesOf(fleet)).toMatchObject([{ spec: { leaseTransitions: 1 } }]);
  });

  it('finishes a write in flight before it exits', async () => {
    const fleet = await newFleet();
    const relay = await relayTo(hosted);
    const kubeconfig = hosted.kubeconfig({ server: relay.url });
    const [slow, quick] = await Promise.all([fleet.register('slow', { kubeconfig }), fleet.register('quick')]);
    const leader = fleet.run('--leader-elect');
    await fleet.reaches('slow', 'Synced');
    relay.freeze();
    await fleet.edit(1);
    await holds(quick, { [NET]: '1' });

    const exited = leader.stop();
    await logged(leader, 'stopping');
    await relay.resume();
    expect(await exited).toBe(0);
    expect(leader.logs()).toContainEqual(expect.objectContaining({ cluster: fleet.key('slow'), verb: 'create' }));
    expect(await slow.values()).toEqual({ [NET]: '1' });
  });
});

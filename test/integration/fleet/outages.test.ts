import { describe, expect, it } from 'vitest';
import { holds, logged, NET, newFleet, until } from '../../support/fleet.js';
import { newIdentity } from '../../support/identities.js';
import { hosted, management, ownServer, relayTo } from '../../support/index.js';

describe.concurrent('an outage', () => {
  it('of the management cluster deletes nothing, and edits arrive again after it', async () => {
    const server = await ownServer();
    const fleet = await newFleet({ management: server });
    const target = await fleet.register('blue');
    await fleet.edit(1);
    const controller = fleet.run('--adoption-delay', '0');
    await fleet.reaches('blue', 'Synced');

    await server.kill();
    await logged(controller, 'cannot watch');
    expect((await fleet.command('status')).code).toBe(2);
    await hosted.admin.delete('Tuned', `${target.namespace}/${NET}`);
    await holds(target, { [NET]: '1' });

    await server.start();
    await fleet.edit(2);
    await holds(target, { [NET]: '2' });
    expect(await hosted.writes({ namespace: target.namespace, verbs: ['delete'] })).toEqual([]);
  });

  it('of a hosted cluster makes it Unknown, and it catches up afterwards', async () => {
    const fleet = await newFleet();
    const relay = await relayTo(hosted);
    const target = await fleet.register('blue', { kubeconfig: hosted.kubeconfig({ server: relay.url }) });
    await fleet.edit(1);
    fleet.run();
    const before = await fleet.reaches('blue', 'Synced');

    relay.refuse();
    const during = await fleet.reaches('blue', 'Unknown', 'Unreachable');
    expect(during.pools).toMatchObject([{ name: 'workers', state: 'Unknown' }]);
    expect(Date.parse(during.since)).toBeGreaterThan(Date.parse(before.since));
    await fleet.edit(2);

    await relay.resume();
    await holds(target, { [NET]: '2' });
    expect((await fleet.reaches('blue', 'Synced')).problems).toEqual([]);
  });
});

it('a gateway that cuts its connections causes no list, no error and no change of status', async () => {
  const fleet = await newFleet();
  const relay = await relayTo(hosted);
  const target = await fleet.register('blue', { kubeconfig: hosted.kubeconfig({ server: relay.url }) });
  await fleet.edit(1);
  const controller = fleet.run();
  await holds(target, { [NET]: '1' });
  await fleet.reaches('blue', 'Synced');
  const listed = async () =>
    (await hosted.audit({ user: 'tunebridge', namespace: target.namespace, resource: 'tuneds', verbs: ['list'] }))
      .length;
  const [lists, { accepted }] = [await listed(), relay];

  relay.reset();
  await until(() => relay.accepted > accepted);
  await fleet.edit(2);
  await holds(target, { [NET]: '2' });
  expect(await listed()).toBe(lists);
  expect(controller.stderr).not.toMatch(/Unreachable|cannot watch/);
});

describe.concurrent('nothing is deleted', () => {
  it.for([
    ['secrets', 'configmaps'],
    ['configmaps', 'secrets'],
  ] as const)('while %s cannot be listed', async ([denied, allowed]) => {
    const fleet = await newFleet();
    const target = await fleet.register('blue');
    await fleet.edit(1);
    const first = fleet.run();
    const status = await fleet.reaches('blue', 'Synced');
    await first.stop();

    const identity = await newIdentity(management, fleet.namespace, [allowed, 'namespaces', 'leases']);
    const limited = ['--kubeconfig', management.kubeconfigFile({ token: identity.token })];
    const controller = fleet.run(...limited, '--adoption-delay', '0');
    await logged(controller, `cannot watch ${denied}`);
    expect(await fleet.command('sync', ...limited)).toMatchObject({ code: 2 });
    expect(await fleet.status('blue')).toEqual(status);

    await identity.allow('*');
    await fleet.settle(target);
    expect(await target.writes()).toEqual([`create ${NET}`]);
  });

  it('for a source that is briefly absent, given a prune delay', async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue');
    await fleet.edit(1);
    fleet.run('--adoption-delay', '0', '--prune-delay', '5m');
    await holds(target, { [NET]: '1' });
    await fleet.sources.deleteSource();
    await fleet.reaches('blue', 'Synced', 'PruneWaiting');
    await fleet.edit(1);
    await until(async () => (await fleet.status('blue'))?.problems.length === 0);
    expect(await target.writes()).toEqual([`create ${NET}`]);
  });
});

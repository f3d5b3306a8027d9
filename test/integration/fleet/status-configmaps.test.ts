import { describe, expect, it } from 'vitest';
import { holds, logged, NET, newFleet, until } from '../../support/fleet.js';
import { hosted, management, relayTo, tunedText } from '../../support/index.js';

describe.concurrent('a status ConfigMap', () => {
  it("gives the state, the pools and each source's problems, and belongs to its registration", async () => {
    const fleet = await newFleet();
    await Promise.all([fleet.register('blue'), fleet.edit(1)]);
    await fleet.sources.putSource({ pool: 'databases', text: 'kind: [' });
    fleet.run();
    expect(await fleet.reaches('blue', 'Degraded')).toMatchObject({
      version: 1,
      pools: [
        { name: 'databases', state: 'Degraded', sources: ['tuned-databases'] },
        { name: 'workers', state: 'Synced', sources: ['tuned-workers'], tuneds: 1 },
      ],
      problems: [{ severity: 'error', source: fleet.key('tuned-databases'), line: 1 }],
    });
    const { uid } = (await management.admin.get('Secret', fleet.key('blue'))).metadata;
    expect((await fleet.statusConfigMap('blue'))?.metadata.ownerReferences).toMatchObject([{ kind: 'Secret', uid }]);
  });

  it('is not written for an edit, a rotation or a restart, but to show a slow write as Syncing', async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue');
    await fleet.edit(1);
    const watch = await management.admin.watch('ConfigMap', fleet.namespace);
    const first = fleet.run('--leader-elect');
    await fleet.reaches('blue', 'Synced');
    await fleet.edit(2);
    await holds(target, { [NET]: '2' });
    await fleet.register('blue', { target, kubeconfig: `${hosted.kubeconfig()}# renewed\n` });
    await fleet.settleStatus();
    await first.stop();

    fleet.run('--leader-elect');
    await fleet.edit(3);
    await holds(target, { [NET]: '3' });
    await fleet.settleStatus();
    const versions = () =>
      watch.events().flatMap(({ object }) => (object.metadata.name === 'tunebridge-status-blue' ? object : []));
    // A write that changes nothing makes no version.
    await until(async () => expect(await fleet.statusWrites('blue')).toBe(versions().length));
    const states = versions().map(({ data }) => JSON.parse(data['status.json']).state);
    // The claim is Syncing, and so is a hosted write that takes a second on a busy machine.
    expect(`${states.join(' ')} `).toMatch(/^((Syncing )+Synced )+(Syncing )*$/);
  });

  it('takes many changes in few writes', async () => {
    const fleet = await newFleet();
    await fleet.register('blue');
    fleet.run();
    await fleet.reaches('blue', 'Synced');
    const pools = Array.from({ length: 40 }, (_, index) => `pool-${index}`);
    await Promise.all(pools.map((pool) => fleet.sources.putSource({ pool })));
    await until(async () => (await fleet.status('blue'))?.pools.length === pools.length);
    expect(await fleet.statusWrites('blue')).toBeLessThan(pools.length / 2);
  });

  it('does not tell of a pool before its write has landed', async () => {
    const fleet = await newFleet();
    const relay = await relayTo(hosted);
    await fleet.register('blue', { kubeconfig: hosted.kubeconfig({ server: relay.url }) });
    fleet.run();
    await fleet.reaches('blue', 'Synced');
    relay.freeze();
    await fleet.sources.putSource({ text: tunedText() });
    await fleet.settleStatus();
    const synced = async () => (await fleet.status('blue'))?.pools.some(({ state }) => state === 'Synced');
    expect(await synced()).toBe(false);
    await relay.resume();
    await until(synced);
  });

  it('goes with its registration, also one that went while no controller ran', async () => {
    const fleet = await newFleet();
    await Promise.all([fleet.register('blue'), fleet.register('green')]);
    const first = fleet.run();
    await Promise.all([fleet.reaches('blue', 'Synced'), fleet.reaches('green', 'Synced')]);
    await fleet.unregister('blue');
    await fleet.gone('blue');
    await first.stop();

    await fleet.unregister('green');
    expect(await fleet.status('green')).toBeDefined();
    fleet.run();
    await fleet.gone('green');
  });

  it('is put right when it is deleted, garbled or unlabelled', async () => {
    const fleet = await newFleet();
    await fleet.register('blue');
    fleet.run();
    await fleet.reaches('blue', 'Synced');
    const key = fleet.key('tunebridge-status-blue');
    await management.admin.delete('ConfigMap', key);
    await fleet.reaches('blue', 'Synced');
    await management.admin.mergePatch('ConfigMap', key, { data: { 'status.json': '{' } });
    await fleet.reaches('blue', 'Synced');
    await management.admin.mergePatch('ConfigMap', key, { metadata: { labels: null } });
    await until(async () => (await fleet.statusConfigMap('blue'))?.metadata.labels !== undefined);
  });

  it('keeps what a later release or another party has added to it', async () => {
    const fleet = await newFleet();
    await Promise.all([fleet.register('blue'), fleet.edit(1)]);
    fleet.run();
    const status = await fleet.reaches('blue', 'Synced');
    const newer = { ...status, holds: [1], pools: status.pools.map((pool) => ({ ...pool, stage: 'dev' })) };
    const metadata = { labels: { team: 'a' }, annotations: { note: 'b' } };
    const data = { 'status.json': JSON.stringify(newer), 'other.json': '{}' };
    await management.admin.mergePatch('ConfigMap', fleet.key('tunebridge-status-blue'), { metadata, data });

    await fleet.sources.putSource({ pool: 'databases', text: 'kind: [' });
    const after = await fleet.reaches('blue', 'Degraded');
    expect(after).toMatchObject({ holds: [1], pools: [{ name: 'databases' }, { name: 'workers', stage: 'dev' }] });
    expect(after.pools[0]).not.toHaveProperty('stage');
    expect(await fleet.statusConfigMap('blue')).toMatchObject({ metadata, data: { 'other.json': '{}' } });
    await fleet.settleStatus();
    expect(await fleet.statusWrites('blue')).toBeLessThanOrEqual(4);
  });

  it("does not replace somebody else's ConfigMap of the same name", async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue');
    const { data } = await fleet.sources.putSource({ name: 'tunebridge-status-blue' });
    await logged(fleet.run(), 'exists and is not a status');
    await holds(target, { [NET]: '4096' });
    expect((await fleet.statusConfigMap('blue'))?.data).toEqual(data);
  });
});

import { describe, expect, it } from 'vitest';
import { holds, NET, newFleet, until } from '../../support/fleet.js';
import { type IsolatedProcess, management } from '../../support/index.js';

const written = (process: IsolatedProcess) =>
  process.logs().flatMap(({ verb, cluster }) => (verb ? `${verb} ${cluster.split('/')[1]}` : []));

describe.concurrent('shards', () => {
  it('each hold a Lease and serve their own clusters, which move with their labels', async () => {
    const fleet = await newFleet();
    const blue = await fleet.register('blue', { labels: { shard: 'a' } });
    const green = await fleet.register('green', { labels: { shard: 'b' } });
    await fleet.edit(1);
    const a = fleet.run('--leader-elect', '--shard-selector', 'shard=a');
    const b = fleet.run('--leader-elect', '--shard-selector', 'shard!=a');
    const [ofA, ofB] = await Promise.all([fleet.reaches('blue', 'Synced'), fleet.reaches('green', 'Synced')]);
    await until(async () => {
      const leases = await management.admin.list('coordination.k8s.io/v1/Lease', fleet.namespace);
      expect(new Set(leases.map(({ metadata }) => metadata.name))).toEqual(
        new Set([ofA.controller.name, ofB.controller.name, expect.stringMatching(/^tunebridge-\w+-layers$/)]),
      );
    });

    await fleet.register('blue', { target: blue, labels: { shard: 'b' } });
    await until(async () => (await fleet.status('blue'))?.controller.name === ofB.controller.name);
    expect(await fleet.status('blue')).toMatchObject({ since: ofA.since, firstSourceAt: ofA.firstSourceAt });
    await fleet.edit(2);
    await Promise.all([holds(blue, { [NET]: '2' }), holds(green, { [NET]: '2' })]);
    await until(() => expect(written(b).toSorted()).toEqual(['create green', 'update blue', 'update green']));
    expect(written(a)).toEqual(['create blue']);
  });

  it('mark a cluster Unknown that has left for no shard', async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue', { labels: { shard: 'a' } });
    await fleet.edit(1);
    fleet.run('--shard-selector', 'shard=a');
    await fleet.reaches('blue', 'Synced');
    await fleet.register('blue', { target, labels: { shard: 'typo' } });
    await fleet.reaches('blue', 'Unknown', 'NotServed');
    expect(await target.values()).toEqual({ [NET]: '1' });
  });

  it('that overlap say so, and do not fight over the status', async () => {
    const fleet = await newFleet();
    await fleet.register('blue', { labels: { shard: 'a' } });
    const both = [fleet.run('--shard-selector', 'shard=a'), fleet.run('--shard-selector', 'shard')];
    await until(() => both.some(({ stderr }) => stderr.includes('serves this cluster too')));
    await fleet.settleStatus({ labels: { shard: 'b' } });
    const writes = await fleet.statusWrites('blue');
    await fleet.settleStatus({ labels: { shard: 'b' } });
    expect(await fleet.statusWrites('blue')).toBe(writes);
  });
});

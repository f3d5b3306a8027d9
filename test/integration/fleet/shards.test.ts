import { describe, expect, it } from 'vitest';
import { shardOf } from '../../../src/fleet/shard.js';
import { holds, logged, NET, newFleet, until } from '../../support/fleet.js';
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

  it('that share by hash hand over only what moves when their number changes, and never both write', async () => {
    const fleet = await newFleet();
    const candidates = Array.from({ length: 200 }, (_, index) => `c${index}`);
    const [stays = '', moves = ''] = [0, 1].map((index) =>
      candidates.find((one) => shardOf(fleet.key(one), 2) === index),
    );
    const targets = await Promise.all([stays, moves].map((name) => fleet.register(name)));
    const allHold = (value: number) => Promise.all(targets.map((target) => holds(target, { [NET]: `${value}` })));
    await fleet.edit(1);
    const only = fleet.run('--shard', '0/1');
    await Promise.all([stays, moves].map((name) => fleet.reaches(name, 'Synced')));

    // As in a rolling upgrade, the new shard is there before the old one has been replaced.
    const [first, second] = [fleet.run('--shard', '0/2'), fleet.run('--shard', '1/2')];
    await Promise.all([logged(first, 'standing by'), logged(second, 'waiting for the controller')]);
    await fleet.edit(2);
    await allHold(2);
    await only.stop();
    await fleet.edit(3);
    await allHold(3);
    await until(() => expect([first, second].map(written)).toEqual([[`update ${stays}`], [`update ${moves}`]]));
    expect(written(only)).toHaveLength(4);
    expect((await fleet.status(moves))?.controller.name).toMatch(/-shard-1$/);

    await second.stop();
    const shown = { code: 1, stdout: expect.stringContaining('-shard-1 is not running') };
    await until(async () => expect(await fleet.command('status')).toMatchObject(shown));
  });

  it('mark a cluster Unknown that has left for no shard, until it is back', async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue', { labels: { shard: 'a' } });
    await fleet.edit(1);
    fleet.run('--shard-selector', 'shard=a');
    await fleet.reaches('blue', 'Synced');
    await fleet.register('blue', { target, labels: { shard: 'typo' } });
    await fleet.reaches('blue', 'Unknown', 'NotServed');
    expect(await target.values()).toEqual({ [NET]: '1' });
    await fleet.register('blue', { target, labels: { shard: 'a' } });
    await fleet.reaches('blue', 'Synced');
  });

  it('that overlap leave a cluster to the first, and say so', async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue', { labels: { shard: 'a' } });
    await fleet.edit(1);
    const both = [fleet.run('--shard-selector', 'shard=a'), fleet.run('--shard-selector', 'shard')];
    const { controller } = await fleet.reaches('blue', 'Synced');
    const writes = await fleet.statusWrites('blue');
    const message = expect.stringContaining(`${controller.name} serves this cluster too`);
    const event = { reason: 'ControllerOverlap', message, involvedObject: { kind: 'Secret', name: 'blue' } };
    await until(async () => expect(await fleet.sources.events()).toMatchObject([event]));
    expect(both.filter(({ stderr }) => stderr.includes('serves this cluster too'))).toHaveLength(1);
    const shown = { code: 1, stdout: expect.stringContaining('ControllerOverlap') };
    await until(async () => expect(await fleet.command('status')).toMatchObject(shown));
    expect(await fleet.statusWrites('blue')).toBe(writes);
    expect(await target.writes()).toEqual([`create ${NET}`]);
    await both.find(({ stderr }) => stderr.includes('serves this cluster too'))?.stop();
    expect(await fleet.command('status')).toMatchObject({ code: 0 });
  });

  it('leave a cluster that has moved until its old shard has let go', async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue', { labels: { shard: 'a' } });
    await fleet.edit(1);
    const a = fleet.run('--shard-selector', 'shard=a');
    const b = fleet.run('--shard-selector', 'shard=b');
    await Promise.all([fleet.reaches('blue', 'Synced'), logged(b, 'leading')]);

    a.signal('SIGSTOP');
    await fleet.register('blue', { target, labels: { shard: 'b' } });
    await fleet.edit(2);
    await logged(b, 'waiting for the controller');
    await fleet.settleStatus({ labels: { shard: 'b' } });
    expect(await target.values()).toEqual({ [NET]: '1' });
    a.signal('SIGCONT');
    await holds(target, { [NET]: '2' });
  });
});

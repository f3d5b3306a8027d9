import { describe, expect, it } from 'vitest';
import { hostedName } from '../../../src/source/hosted-name.js';
import { type Fleet, holds, NET, until } from '../../support/fleet.js';
import { freePort, management, tunedText } from '../../support/index.js';
import { intercept } from '../bridge/interceptor.js';
import { allHold, fleetOf, heldAfter, prune } from './scenery.js';

describe.concurrent('the prune limit', () => {
  it('lets three clusters lose a source by default, and holds the rest until each is approved', async () => {
    const { fleet, targets } = await fleetOf(6);
    const address = `127.0.0.1:${await freePort()}`;
    fleet.run('--metrics-bind-address', address);
    await allHold(fleet, targets);
    await fleet.sources.deleteSource();
    const [first = '', ...others] = await heldAfter(fleet, targets, 3);

    const status = await fleet.command('status');
    expect(status.code).toBe(1);
    expect(status.stdout).toMatch(/prune approve --cluster.*held in 3 clusters.*prune approve --all/s);
    expect(await (await fetch(`http://${address}/metrics`)).text()).toContain('\ntunebridge_prune_held_clusters 3\n');
    const untuned = async () => (await fleet.sources.events()).filter(({ reason }) => reason === 'PoolUntuned');
    await until(async () => expect(await untuned()).toHaveLength(3));
    expect((await untuned())[0]).toMatchObject({ type: 'Warning', message: expect.stringContaining('workers') });

    expect(await prune(fleet, 'approve', '--cluster', first)).toMatchObject({
      code: 0,
      stdout: `${fleet.key(first)}: approved the loss of Tuned ${NET}\n`,
    });
    expect(await heldAfter(fleet, targets, 4)).toEqual(others);
    await prune(fleet, 'approve', '--all');
    await heldAfter(fleet, targets, 6);
    await until(async () => expect((await fleet.command('status')).code).toBe(0));

    // An approval is for what was held then.
    await fleet.edit(2);
    await allHold(fleet, targets, '2');
    await fleet.sources.deleteSource();
    expect(await heldAfter(fleet, targets, 3)).toEqual([first, ...others]);
  });

  it.for<[string, (fleet: Fleet) => Promise<unknown>]>([
    ['deleted', (fleet) => fleet.sources.deleteSource()],
    ['emptied', (fleet) => fleet.sources.putSource({ text: '' })],
    ['left with no key', (fleet) => fleet.sources.putSource({ text: tunedText().replace(/net\.core.*/, '# none') })],
    [
      'unlabelled',
      (fleet) => management.admin.mergePatch('ConfigMap', fleet.key('tuned-workers'), { metadata: { labels: null } }),
    ],
  ])('counts a source that is %s, and its holds clear when that is undone', async ([, slip]) => {
    const { fleet, targets } = await fleetOf(3);
    fleet.run('--prune-limit', '1');
    await allHold(fleet, targets);
    await slip(fleet);
    const [held = ''] = await heldAfter(fleet, targets, 1);
    await fleet.edit(1);
    await allHold(fleet, targets);
    expect(await targets[held]?.writes()).toEqual([`create ${NET}`]);
    await until(async () => expect((await prune(fleet, 'approve', '--all')).stdout).toMatch(/^Nothing is held/));
  });

  it('spans shards, and outlasts a restart and the window', async () => {
    const { fleet, targets } = await fleetOf(6);
    const start = (...flags: string[]) =>
      ['x', 'y'].map((shard) => fleet.run('--shard-selector', `shard=${shard}`, '--prune-limit', '34%', ...flags));
    const shards = start();
    await allHold(fleet, targets);
    await fleet.sources.deleteSource();
    const held = await heldAfter(fleet, targets, 2);
    await Promise.all(shards.map((shard) => shard.stop()));

    start('--prune-window', '1ms');
    await Promise.all(Object.values(targets).map(async (target, index) => index < 1 && fleet.settle(target)));
    await Promise.all(['x', 'y'].map((shard) => fleet.settleStatus({ labels: { shard } })));
    expect(await heldAfter(fleet, targets, 2)).toEqual(held);
  });

  it('frees a place when its window has passed', async () => {
    const { fleet, targets } = await fleetOf(2);
    const only = (cluster: string) => ({ name: cluster, labels: { 'tunebridge.dev/cluster': cluster } });
    await fleet.sources.deleteSource();
    await Promise.all(['a', 'b'].map((cluster) => fleet.sources.putSource(only(cluster))));
    fleet.run('--prune-limit', '1', '--prune-window', '1ms');
    await allHold(fleet, targets, '4096');
    await fleet.sources.deleteSource('a');
    await holds(targets.a!, {});
    const { data } = await management.admin.get('ConfigMap', fleet.key('tunebridge-prune-a'));
    await until(() => Date.now() > Date.parse(JSON.parse(data['prune.json']).lostAt) + 1);
    await fleet.sources.deleteSource('b');
    await holds(targets.b!, {});
  });

  it('does not count an edit, a renamed Tuned, a renamed source or a stray in no pool', async () => {
    const { fleet, targets } = await fleetOf(1);
    const a = targets.a!;
    fleet.run('--prune-limit', '0', '--adoption-delay', '0');
    await allHold(fleet, targets);
    await a.createTuned({ metadata: { name: 'stray' } });
    await fleet.sources.putSource({ text: tunedText({ name: 'new', value: 2 }) });
    await holds(a, { [hostedName('new', 'workers')]: '2' });
    await fleet.sources.putSource({ name: 'renamed', text: tunedText({ value: 3 }) });
    await fleet.sources.deleteSource();
    await holds(a, { [NET]: '3' });
    await fleet.sources.deleteSource('renamed');
    await heldAfter(fleet, targets, 0);
  });

  it('holds the same clusters in diff, sync --dry-run and sync, and sync takes an approval', async () => {
    const { fleet, targets } = await fleetOf(5);
    expect((await fleet.command('sync')).code).toBe(0);
    await fleet.sources.deleteSource();
    for (const [command, ...flags] of [['diff'], ['sync', '--dry-run'], ['sync'], ['sync'], ['diff']] as const) {
      const { code, stdout, stderr } = await fleet.command(command, ...flags);
      const named = Array.from(`${stdout}${stderr}`.matchAll(/prune approve --cluster \S+\/(\w)/g), ([, name]) => name);
      expect([command, code === 0, new Set(named)]).toEqual([command, false, new Set(['d', 'e'])]);
    }
    const left = () => Promise.all(Object.values(targets).map(async (target) => (await target.tuneds()).length));
    expect(await left()).toEqual([0, 0, 0, 1, 1]);
    await prune(fleet, 'approve', '--all');
    expect((await fleet.command('sync')).code).toBe(0);
    expect(await left()).toEqual([0, 0, 0, 0, 0]);
  });

  it('keeps a hold when a sync sees too few clusters to reach the limit, until a limit that holds none is given', async () => {
    const { fleet, targets } = await fleetOf(1);
    await fleet.command('sync');
    await fleet.sources.deleteSource();
    for (const flags of [['--prune-limit', '0'], []]) expect((await fleet.command('sync', ...flags)).code).toBe(1);
    await holds(targets.a!, { [NET]: '1' });
    await fleet.command('sync', '--prune-limit', '100%');
    await holds(targets.a!, {});
  });

  it('lets nothing go that it cannot count', async () => {
    const { fleet, targets } = await fleetOf(2);
    await fleet.command('sync');
    await fleet.sources.deleteSource();
    const readOnly = await intercept(management, ({ method }) => (method === 'GET' ? undefined : 403));
    const { code, stdout } = await fleet.command('sync', '--prune-limit', '1', '--kubeconfig', readOnly);
    expect([code, stdout]).toEqual([1, expect.stringContaining('until its loss can be counted')]);
    for (const target of Object.values(targets)) await holds(target, { [NET]: '1' });
  });

  it('names a limit or a cluster that it does not understand', async () => {
    const { fleet } = await fleetOf(1);
    await fleet.register('green');
    expect(await fleet.command('sync', '--prune-limit', '101%')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('a share up to 100%'),
    });
    fleet.run();
    await fleet.reaches('green', 'Synced');
    expect(await prune(fleet, 'approve', '--cluster', 'geren')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('did you mean "green"?'),
    });
    expect(await prune(fleet, 'approve')).toMatchObject({ code: 2, stderr: expect.stringContaining('--all') });
  });
});

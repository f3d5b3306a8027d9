import { describe, expect, it } from 'vitest';
import { holds, logged, NET, newFleet, reasonsIn, until } from '../../support/fleet.js';
import { hosted, relayTo, tunedText } from '../../support/index.js';
import { putSecret } from '../../support/registrants.js';

const stray = { metadata: { name: 'stray' } };
const narrowedTo = (cluster: string) => ({ labels: { 'tunebridge.dev/cluster': cluster } });

describe.concurrent('a registration', () => {
  it('takes its key, server, target namespace and prune policy from its annotations', async () => {
    const fleet = await newFleet();
    const [target, relay] = await Promise.all([fleet.newTarget(), relayTo(hosted)]);
    await Promise.all([fleet.edit(1), target.createTuned(stray)]);
    const annotations = {
      'tunebridge.dev/kubeconfig-key': 'other',
      'tunebridge.dev/server': relay.url,
      'tunebridge.dev/target-namespace': target.namespace,
      'tunebridge.dev/nodepool-label': 'example.test/pool',
      'tunebridge.dev/prune': 'managed',
    };
    const labels = { 'tunebridge.dev/kubeconfig': 'true' };
    await putSecret(fleet, 'blue', { kubeconfig: 'not this', other: hosted.kubeconfig() }, { labels, annotations });
    fleet.run('--adoption-delay', '0');

    expect((await fleet.reaches('blue', 'Synced')).problems).toEqual([]);
    expect(await target.values()).toStrictEqual({ [NET]: '1', stray: undefined });
    expect(relay.accepted).toBeGreaterThan(0);
  });

  it('is not acted on while an annotation is wrong, and says which one', async () => {
    const fleet = await newFleet();
    await fleet.edit(1);
    fleet.run();
    const wrong = {
      mode: 'writ',
      prune: 'some',
      paused: 'yes',
      pause: 'true',
      server: 'ftp://127.0.0.1',
      'kubeconfig-key': 'absent',
      'target-namespace': 'Not_One',
      'nodepool-label': 'not a key',
    };
    await Promise.all(
      Object.entries(wrong).map(async ([setting, value]) => {
        const target = await fleet.register(setting, { settings: { [setting]: value } });
        const { problems } = await fleet.reaches(setting, 'Unknown');
        expect(problems).toMatchObject([{ severity: 'error', message: expect.stringContaining(`dev/${setting}`) }]);
        expect(await target.writes()).toEqual([]);
        await until(async () => (await fleet.sources.events()).some((event) => event.involvedObject.name === setting));

        await fleet.register(setting, { target });
        await holds(target, { [NET]: '1' });
      }),
    );
  });

  it('leaves the objects as they are while it is paused, and once it is gone', async () => {
    const fleet = await newFleet();
    const relay = await relayTo(hosted);
    const kubeconfig = hosted.kubeconfig({ server: relay.url });
    const [target, witness] = await Promise.all([fleet.register('blue', { kubeconfig }), fleet.register('witness')]);
    await fleet.edit(1);
    fleet.run();
    await holds(target, { [NET]: '1' });

    await fleet.register('blue', { target, kubeconfig, settings: { paused: 'true' } });
    await fleet.reaches('blue', 'Paused');
    await fleet.edit(2);
    await fleet.settle(witness);
    expect(await target.values()).toEqual({ [NET]: '1' });
    await fleet.register('blue', { target, kubeconfig, settings: { paused: 'false' } });
    await holds(target, { [NET]: '2' });

    await fleet.unregister('blue');
    await fleet.gone('blue');
    await fleet.sources.deleteSource();
    await holds(witness, {});
    await until(() => relay.open === 0);
    expect(await target.writes()).toEqual([`create ${NET}`, `update ${NET}`]);
  });
});

describe.concurrent('a narrowed source', () => {
  it('goes to the named cluster alone, and moves with its label', async () => {
    const fleet = await newFleet();
    const [blue, green] = await Promise.all([fleet.register('blue'), fleet.register('green')]);
    await fleet.sources.putSource(narrowedTo('blue'));
    fleet.run();
    await fleet.settle(green);
    await holds(blue, { [NET]: '4096' });
    expect(await green.writes()).toEqual([]);

    await fleet.sources.putSource(narrowedTo('green'));
    await holds(green, { [NET]: '4096' });
    await holds(blue, {});
  });

  it('keeps its objects while it names an unknown cluster, and in a large namespace warns only there', async () => {
    const fleet = await newFleet();
    const blue = await fleet.register('blue');
    const others = Array.from({ length: 10 }, (_, index) => `other-${index}`);
    await Promise.all(others.map((name) => fleet.register(name)));
    await fleet.sources.putSource(narrowedTo('blue'));
    fleet.run();
    await holds(blue, { [NET]: '4096' });

    await fleet.sources.putSource({ ...narrowedTo('bleu'), text: tunedText({ value: 2 }) });
    const { problems } = await fleet.reaches('blue', 'Synced', 'UnknownCluster');
    expect(problems).toContainEqual(expect.objectContaining({ message: expect.stringContaining('mean "blue"?') }));
    expect(await blue.writes()).toEqual([`create ${NET}`]);
    await fleet.settleStatus();
    expect(await fleet.reaches('other-0', 'Synced')).toMatchObject({ problems: [] });
    await fleet.unregister('other-9');
    await fleet.reaches('other-0', 'Synced', 'UnknownCluster');

    await holds(await fleet.register('bleu'), { [NET]: '2' });
    await holds(blue, {});
  });
});

describe.concurrent('an observed cluster', () => {
  it("is never written to, and its status says where the other bridge's result differs", async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue');
    await Promise.all([fleet.edit(1), target.createTuned(stray)]);
    fleet.run('--mode', 'observe', '--adoption-delay', '0');
    await until(async () => {
      const { mode, problems } = await fleet.reaches('blue', 'Degraded');
      expect(mode).toBe('observe');
      expect(problems.filter(({ reason }) => reason === 'ResultDiffers')).toMatchObject([
        { severity: 'error', tuned: NET, source: fleet.key('tuned-workers') },
        { severity: 'warning', tuned: 'stray' },
      ]);
    });
    expect(await target.writes()).toEqual([]);

    expect((await fleet.command('sync')).code).toBe(0);
    await until(async () => expect(reasonsIn(await fleet.reaches('blue', 'Synced'))).not.toContain('ResultDiffers'));
  });

  it('keeps its differences in its status across a restart', async () => {
    const fleet = await newFleet();
    await Promise.all([fleet.register('blue'), fleet.edit(1)]);
    const first = fleet.run('--mode', 'observe');
    await fleet.reaches('blue', 'Degraded', 'ResultDiffers');
    await first.stop();
    const writes = await fleet.statusWrites('blue');

    await logged(fleet.run('--mode', 'observe'), 'is missing from the hosted cluster');
    await fleet.settleStatus();
    expect(await fleet.statusWrites('blue')).toBe(writes);
  });

  it('says which settings have no effect there, also of sources that are narrowed to others', async () => {
    const fleet = await newFleet();
    await fleet.register('blue', { settings: { mode: 'observe', prune: 'none', paused: 'true' } });
    const green = await fleet.register('green');
    fleet.run('--prune-delay', '1s');
    const ignored = async () =>
      (await fleet.reaches('blue', 'Synced', 'SettingIgnored')).problems.map(({ message }) => message).join('\n');
    for (const setting of ['dev/paused', 'prune policy', '--prune-delay']) expect(await ignored()).toContain(setting);

    await fleet.sources.putSource(narrowedTo('green'));
    await holds(green, { [NET]: '4096' });
    await until(async () => expect(await ignored()).toContain('tunebridge.dev/cluster'));
    await fleet.sources.deleteSource();
    await until(async () => expect(await ignored()).not.toContain('tunebridge.dev/cluster'));
  });
});

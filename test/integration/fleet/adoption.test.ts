import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { hostedPoolLabel } from '../../../src/api/names.js';
import { holds, logged, NET, newFleet } from '../../support/fleet.js';
import { hosted, tunedText } from '../../support/index.js';

const inherited = { metadata: { name: 'inherited' } };

describe.concurrent('the Tuneds that a new cluster came with', () => {
  it('stay until it has a source and the delay has passed, and status says what is waiting', async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue');
    await target.createTuned(inherited);
    fleet.run('--adoption-delay', '2s');
    const { problems } = await fleet.reaches('blue', 'Synced', 'PruneWaiting');
    expect(problems).toMatchObject([{ tuned: 'inherited', message: expect.stringContaining('first source') }]);
    await fleet.settleStatus();
    expect(await target.writes()).toEqual([]);

    const sourceAtMs = Date.now();
    await fleet.edit(1);
    await holds(target, { [NET]: '1' });
    await fleet.settle(target);
    const [deletion] = await hosted.writes({ namespace: target.namespace, verbs: ['delete'] });
    expect(Date.parse(deletion?.stageTimestamp ?? '')).toBeGreaterThanOrEqual(sourceAtMs + 2000);
  });

  it('wait five minutes by default, neither more nor less for a restart, while our own are pruned', async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue');
    await Promise.all([target.createTuned(inherited), fleet.edit(1)]);
    const first = fleet.run();
    const { firstSourceAt = '', problems } = await fleet.reaches('blue', 'Synced', 'PruneWaiting');
    expect(problems[0]?.message).toContain(new Date(Date.parse(firstSourceAt) + 300_000).toISOString());
    await first.stop();

    await fleet.sources.deleteSource();
    const second = fleet.run();
    await holds(target, { inherited: undefined });
    await fleet.settleStatus();
    expect(await fleet.status('blue')).toMatchObject({ firstSourceAt, problems });
    await second.stop();

    // There is no source now, so only the stored time can let this one prune.
    fleet.run('--adoption-delay', '1s');
    await holds(target, {});
  });

  it('include those of its own earlier registration, as after a restore', async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue');
    await fleet.edit(1);
    const first = fleet.run('--adoption-delay', '1ms');
    await fleet.reaches('blue', 'Synced');
    await first.stop();

    await Promise.all([fleet.unregister('blue'), fleet.sources.deleteSource()]);
    await fleet.register('blue', { target });
    await logged(fleet.run('--adoption-delay', '1ms'), 'it was there before the cluster was registered');
    await fleet.sources.putSource({ text: tunedText({ value: 1 }) });
    await fleet.settle(target);
    expect(await target.writes()).toEqual([`create ${NET}`]);
  });

  it("stay past the delay and a restart if the operator's bridge wrote them, until a source has declared them", async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue');
    await target.createTuned({
      metadata: { name: NET, labels: { [hostedPoolLabel]: 'workers' } },
      spec: parse(tunedText()).spec,
    });
    const first = fleet.run('--adoption-delay', '1ms');
    await fleet.reaches('blue', 'Degraded', 'PruneHeld');
    await fleet.settle(target);
    await first.stop();
    fleet.run('--adoption-delay', '1ms');
    await fleet.settle(target);
    expect(await target.writes()).toEqual([]);

    await fleet.edit(1);
    await fleet.reaches('blue', 'Synced');
    await fleet.sources.deleteSource();
    await holds(target, {});
  });

  it('are kept for good, and reported, if Argo CD put them there', async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue');
    const annotations = { 'argocd.argoproj.io/tracking-id': 'tuning' };
    await Promise.all([target.createTuned({ metadata: { name: 'argo', annotations } }), fleet.edit(1)]);
    fleet.run('--adoption-delay', '0');
    await fleet.reaches('blue', 'Synced', 'ForeignTuned');
    expect(await target.writes()).toEqual([`create ${NET}`]);
  });
});

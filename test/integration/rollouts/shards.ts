import { expect, it } from 'vitest';
import { until } from '../../support/fleet.js';
import { type ApiServer, freePort } from '../../support/index.js';
import { intercept } from '../bridge/interceptor.js';
import { KEY, newScene, RATIO } from './scene.js';

/** They run beside the other rollout tests, which saves starting a server. */
export function testShards(serverOf: () => ApiServer): void {
  it('are driven across shards by the holder of one Lease, and then by the next', async () => {
    const server = serverOf();
    const scene = await newScene(server);
    const tenants = await Promise.all(['a', 'b'].map((shard) => scene.addCluster(shard, { shard })));
    const runShard = (shard: string) => scene.fleet.run('--shard-selector', `shard=${shard}`);
    const leads = { lease: 'layers', msg: 'leading' };
    const first = runShard('a');
    await until(() => expect(first.logs()).toContainEqual(expect.objectContaining(leads)));
    const second = runShard('b');
    await scene.rollOut({ [KEY]: '10' });
    await Promise.all(tenants.map((one) => one.gets({ [KEY]: '10' })));
    expect((await scene.tuning()).status.summary.clusters).toEqual({ Passed: 2 });
    expect(
      second
        .logs()
        .filter((entry) => entry.lease ?? entry.fleetTuning)
        .map(({ msg }) => msg),
    ).not.toContain('leading');

    await first.stop();
    await scene.putScope(`${RATIO} = 5`);
    await tenants[1]?.gets({ [KEY]: '10', [RATIO]: '5' });
    const leases = await server.admin.list('Lease', scene.name);
    expect(leases.filter(({ metadata }) => metadata.name.endsWith('-layers'))).toHaveLength(1);
  });

  it('go on with a soak while a shard is between two leaders', async () => {
    const scene = await newScene(serverOf());
    await Promise.all(['a', 'b'].map((shard) => scene.addCluster(shard, { shard })));
    const runShard = (shard: string, ...flags: string[]) =>
      scene.fleet.run('--shard-selector', `shard=${shard}`, ...flags);
    const metrics = `127.0.0.1:${await freePort()}`;
    runShard('b', '--metrics-bind-address', metrics);
    await until(async () =>
      expect(await (await fetch(`http://${metrics}/metrics`)).text()).toMatch(/master_status\{name=".*-layers"\} 1/),
    );
    const ofCanary = runShard('a');
    await scene.rollOut({ [KEY]: '5' });
    await scene.apply({ [KEY]: '10' }, { rollout: { soak: '1h' } });
    const progress = async () => (await scene.tuning()).status.progress;
    const soakingSince = await until(async () => (await progress()).soakingSince ?? false);

    await ofCanary.stop();
    await until(async () => (await progress()).waitingSince !== undefined);
    expect(await progress()).toMatchObject({ soakingSince });
    expect(await progress()).not.toHaveProperty('interruptions');
  });

  it('take no cluster for silent while the management cluster answers 429', async () => {
    const server = serverOf();
    const scene = await newScene(server);
    const tenant = await scene.addCluster('a');
    let dueAtMs: number | undefined;
    const kubeconfig = await intercept(server, ({ method, path }) => {
      if (dueAtMs === undefined || method === 'GET' || path.includes('/leases')) return undefined;
      // The last to be refused is a step that comes when the cluster's time is up.
      if (path.includes(`/fleettunings/${scene.name}/`) && Date.now() >= dueAtMs) dueAtMs = undefined;
      return 429;
    });
    scene.fleet.run('--kubeconfig', kubeconfig, '--leader-election-namespace', scene.fleet.namespace);
    await scene.rollOut({ [KEY]: '5' });
    tenant.answer('nothing');
    await scene.apply({ [KEY]: '10' }, { rollout: { timeout: '12s' } });
    await tenant.gets({ [KEY]: '10' });
    dueAtMs = Date.now() + 11_000;
    await until(() => dueAtMs === undefined);
    tenant.answer('applied');
    await scene.shows('Ready', 'RolledOut');
  });

  it.each([[['--leader-elect']], [[]]])(
    'take the last report of a shard that has stopped for silence, with %j',
    async (flags) => {
      const server = serverOf();
      const scene = await newScene(server);
      const [a, b] = await Promise.all([scene.addCluster('a', { shard: 'a' }), scene.addCluster('b', { shard: 'b' })]);
      const runShard = (shard: string) => scene.fleet.run(...flags, '--shard-selector', `shard=${shard}`);
      runShard('b');
      const ofA = runShard('a');
      await scene.rollOut({ [KEY]: '10' });
      await ofA.stop();

      await scene.apply({ [KEY]: '20' }, { rollout: { timeout: '1s' } });
      const { status } = await scene.shows('Stalled', 'RolledBack');
      expect(status.progress.outcome).toMatch(/wave 1 failed: .*\/a: silent .* its controller is not running/);
      expect([await a.keys(), await b.keys()]).toEqual([{ [KEY]: '10' }, { [KEY]: '10' }]);
    },
  );
}

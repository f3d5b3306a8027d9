import { expect, test } from 'vitest';
import { fleetTuningSpecSchema } from '../../../src/api/fleet-tuning.js';
import { observeNodes } from '../../../src/controller/generator/observe.js';
import { RolloutDriver } from '../../../src/controller/generator/rollouts.js';
import { createLogger } from '../../../src/runtime/logger.js';
import { FakeClock } from '../../support/fake-clock.js';
import { KEY, World } from '../rollout/world.js';

const minuteMs = 60_000;

/** A wave has just reached a cluster of another shard, whose nodes never report it. */
function silentWave(timeout: string) {
  const clock = new FakeClock();
  const written = { sysctls: { [KEY]: '10' }, rollout: { timeout } };
  const world = new World(['mute']);
  world.nowMs = clock.date().getTime();
  world.edit(written).restart();
  world.until(() => world.given.length > 0);
  clock.skip(world.nowMs - clock.date().getTime());

  const spec = fleetTuningSpecSchema.parse(written);
  const tuning = { name: 'baseline', uid: world.uid, generation: 1, metadata: {}, spec, status: world.status };
  const head: any = { controller: { name: 'other', leaseNamespace: 'home' } };
  const lease = {
    holderIdentity: 'first',
    leaseDurationSeconds: 15,
    acquireTime: '2020-01-01T00:00:00Z',
    renewTime: '',
  };
  const observe = (_: unknown, shards: any) => {
    const seen = world.clusters[0]!.observe();
    const nodes = shards.get('other') === 'led' ? seen.nodes : observeNodes(head, head, shards);
    return { clusters: [{ ...seen, nodes }] };
  };
  const management = {
    get: async () => ({ spec: lease }),
    replaceStatus: async (_: unknown, { status }: any) => void (tuning.status = status),
  };
  const parts: any = {
    context: { clock, management, logger: createLogger('silent') },
    statuses: { store: new Map([['status', { head }]]) },
    layers: { isCurrent: true, fleetTunings: { isKnown: true, store: new Map([[tuning.name, tuning]]) } },
    observer: { observe },
    claims: { isRunning: async () => false },
    approvals: { watchFor: () => [] },
    checks: { latest: () => undefined, forget: () => {} },
  };
  const driver = new RolloutDriver({ ...parts, name: 'c', shardName: 'ours' });
  const outcomeAfter = async (ms: number, { unrenewedMs = 0 } = {}) => {
    clock.skip(ms);
    lease.renewTime = new Date(clock.date().getTime() - unrenewedMs).toISOString();
    await driver.reconcile(tuning.name, 0);
    return tuning.status.progress?.outcome;
  };
  const changeLeader = () => Object.assign(lease, { holderIdentity: 'next', acquireTime: clock.date().toISOString() });
  return { outcomeAfter, changeLeader };
}

test('a wave gets a whole new timeout when another shard has a new leader', async () => {
  const { outcomeAfter, changeLeader } = silentWave('5m');
  expect(await outcomeAfter(4 * minuteMs)).toBeUndefined();
  changeLeader();
  expect(await outcomeAfter(5 * minuteMs - 1)).toBeUndefined();
  expect(await outcomeAfter(1)).toContain('silent for 5m');
});

test.for([
  [29_999, 'its controller is not running, though another may be about to take over'],
  [30_000, 'its controller, other, is not running'],
] as const)('a shard whose Lease was last renewed %i ms ago is told as "%s"', async ([unrenewedMs, why]) => {
  expect(await silentWave('5m').outcomeAfter(5 * minuteMs, { unrenewedMs })).toContain(why);
});

import { expect, test } from 'vitest';
import { StatusPublisher } from '../../../src/controller/status/publisher.js';
import { Snapshots } from '../../../src/controller/status/snapshots.js';
import { FakeClock } from '../../support/fake-clock.js';

test.for([
  [999, ['Synced']],
  [1001, ['Syncing', 'Synced']],
] as const)('a cluster that is Syncing for %i ms is published as %j', async ([syncingMs, expected]) => {
  const clock = new FakeClock();
  const snapshots = new Snapshots();
  const cluster: any = { namespace: 'cp', name: 'blue', settings: {} };
  const states: string[] = [];
  const parts: any = {
    context: { clock, background: clock },
    fleet: { serving: () => cluster },
    statuses: { get: () => undefined, recall: () => undefined, put: ({ state }: any) => states.push(state) },
  };
  const publisher = new StatusPublisher({ ...parts, snapshots, controller: { name: 'ours' } });
  const staysFor = (state: 'Syncing' | 'Synced', ms: number) => {
    const revision = snapshots.outdate('cp/blue');
    snapshots.publish('cp/blue', { cluster, revision, state, pools: [], problems: [], pending: [] });
    publisher.touch('cp/blue');
    return clock.advance(ms);
  };

  await staysFor('Syncing', syncingMs);
  await staysFor('Synced', 2000);
  expect(states).toEqual(expected);
});

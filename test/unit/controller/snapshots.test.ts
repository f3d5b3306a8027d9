import { expect, it } from 'vitest';
import { Metrics } from '../../../src/controller/manager/metrics.js';
import { type Snapshot, Snapshots } from '../../../src/controller/status/snapshots.js';
import { Watchdog } from '../../../src/runtime/watchdog.js';
import { FakeClock } from '../../support/fake-clock.js';

const settings = { targetNamespace: 'target', mode: 'write', prune: 'all', paused: false } as const;
const cluster = { namespace: 'cp', name: 'blue', settings, problems: [] };
const about = (revision: number): Snapshot => ({
  cluster,
  revision,
  state: 'Synced',
  pools: [],
  problems: [],
  pending: [],
});

it('a snapshot is current only while the inputs are those that it is about', () => {
  const snapshots = new Snapshots();
  const first = snapshots.outdate('cp/blue');
  expect(snapshots.current('cp/blue')).toBeUndefined();
  snapshots.publish('cp/blue', about(first));
  expect(snapshots.current('cp/blue')).toEqual(about(first));

  const second = snapshots.outdate('cp/blue');
  expect(snapshots.current('cp/blue')).toBeUndefined();
  snapshots.publish('cp/blue', about(second));
  expect(snapshots.current('cp/blue')).toEqual(about(second));
});

it('the metrics count each served cluster, and claim nothing for one that has had no snapshot', async () => {
  const snapshots = new Snapshots();
  for (const key of ['cp/blue', 'cp/gone']) snapshots.publish(key, about(snapshots.outdate(key)));
  snapshots.outdate('cp/new');
  snapshots.withdraw('cp/gone');
  const metrics = new Metrics(new Watchdog(new FakeClock()));
  const { body } = await metrics.scrape({
    snapshots: snapshots.latest(),
    fleetTunings: [],
    registered: 0,
    backlog: { claim: 0, connection: 0, nodes: 0 },
    managementIsHealthy: true,
    elections: [],
  });
  expect(body.match(/^tunebridge_clusters.* [1-9]$/gm)).toEqual([
    'tunebridge_clusters{state="Unknown"} 1',
    'tunebridge_clusters{state="Synced"} 1',
  ]);
});

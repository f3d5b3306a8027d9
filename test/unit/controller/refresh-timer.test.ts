import { expect, it, vi } from 'vitest';
import { RefreshTimer } from '../../../src/controller/cluster/refresh-timer.js';
import { BackgroundTimers } from '../../../src/runtime/background-timers.js';
import { FakeClock } from '../../support/fake-clock.js';

it('makes restless nodes wait for a snapshot, but never an edit or a rollout', async () => {
  const [clock, refresh] = [new FakeClock(), vi.fn<() => void>()];
  const timer = new RefreshTimer({ clock, background: new BackgroundTimers(clock) }, refresh);
  for (let snapshots = 0; snapshots < 40; snapshots++) timer.charge(true, 0);
  timer.soon(false);
  await clock.advance(3000);
  expect(refresh).not.toHaveBeenCalled();

  timer.soon(true);
  await clock.advance(1000);
  expect(refresh).toHaveBeenCalledOnce();
});

it('lets restless nodes have one snapshot in five seconds', async () => {
  const clock = new FakeClock();
  const refresh = vi.fn(() => timer.charge(true, 0));
  const timer: RefreshTimer = new RefreshTimer({ clock, background: new BackgroundTimers(clock) }, refresh);
  for (; clock.elapsedMs() < 100_000; await clock.advance(100)) timer.soon(false);
  expect(refresh.mock.calls.length).toBeGreaterThan(45);
  expect(refresh.mock.calls.length).toBeLessThanOrEqual(30 + 100 / 5 + 1);
});

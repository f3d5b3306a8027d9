import { expect, it, vi } from 'vitest';
import { systemClock } from '../../../src/runtime/clock.js';
import { KeyedQueue } from '../../../src/runtime/keyed-queue.js';
import { Watchdog } from '../../../src/runtime/watchdog.js';

it('finds the controller stuck only while a pass has been running for minutes', async () => {
  let nowMs = 0;
  const clock = { ...systemClock, elapsedMs: () => nowMs };
  const watchdog = new Watchdog(clock);
  let finish: (() => void) | undefined;
  const queue = new KeyedQueue({
    clock,
    concurrency: 1,
    observer: watchdog,
    reconcile: () => new Promise((resolve) => (finish = () => resolve({}))),
    onError: () => {},
  });
  nowMs += 3_600_000;
  expect(watchdog.fault).toBeUndefined();

  queue.add('pool');
  await vi.waitUntil(() => finish);
  nowMs += 360_000;
  expect(watchdog.fault).toBeUndefined();
  nowMs += 241_000;
  expect(watchdog.fault).toBe('a pass is stuck');

  finish?.();
  await queue.idle();
  expect(watchdog.fault).toBeUndefined();
});

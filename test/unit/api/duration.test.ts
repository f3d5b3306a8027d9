import { expect, test } from 'vitest';
import { formatDuration, parseDuration } from '../../../src/api/duration.js';
import { sleep } from '../../../src/runtime/clock.js';
import { FakeClock } from '../../support/fake-clock.js';

test.each(Object.entries({ 0: 0, '250ms': 250, '30s': 30_000, '1m30s': 90_000, '1.5h': 5_400_000, '.5s': 500 }))(
  '%s is %i ms',
  (text, durationMs) => expect(parseDuration(text)).toBe(durationMs),
);

test.each(['', '30', 's', '.s', '-1s', '1d', '1 s', '1s ', '1e3s', '1S', '1.2.3s'])('"%s" is no duration', (text) => {
  expect(parseDuration(text)).toBeUndefined();
});

test.each(
  Object.entries({ '0s': -5, '250ms': 250, '119s': 119_999, '2m': 120_000, '2h': 7_200_000, '2d': 172_800_000 }),
)('%s is how %i ms is shown', (text, durationMs) => expect(formatDuration(durationMs)).toBe(text));

test('a sleep ends with its signal, and leaves no timer', async () => {
  const clock = new FakeClock();
  const stop = new AbortController();
  const sleeping = sleep(clock, 1000, stop.signal);
  stop.abort();
  await Promise.all([sleeping, sleep(clock, 1000, stop.signal)]);
  expect(clock.pendingMs).toEqual([]);
});

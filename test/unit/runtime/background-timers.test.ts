import { expect, test, vi } from 'vitest';
import { BackgroundTimers } from '../../../src/runtime/background-timers.js';
import { FakeClock } from '../../support/fake-clock.js';

/** When a timer of 200 ms fires, while edits come at this gap for this long. */
async function firesAtMs(gapMs: number, forMs: number) {
  const clock = new FakeClock();
  const background = new BackgroundTimers(clock);
  const fired = vi.fn(() => clock.elapsedMs());
  background.after(200, fired);
  for (; clock.elapsedMs() < forMs; await clock.advance(gapMs)) background.noteWrite();
  await clock.advance(10_000);
  return fired.mock.results.map(({ value }) => value);
}

test('a trickle of edits delays nothing, a burst delays until it ends, and a flood only so long', async () => {
  expect(await firesAtMs(50, 1000)).toEqual([200]);
  expect(await firesAtMs(10, 1000)).toEqual([1100]);
  expect(await firesAtMs(10, 8000)).toEqual([6200]);
});

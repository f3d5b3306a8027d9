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
  expect(await firesAtMs(10, 1000)).toEqual([1300]);
  expect(await firesAtMs(10, 8000)).toEqual([6200]);
});

/** When work goes on that gives way 100 ms into these spells of edits, each of which is followed by a pause. */
async function goesOnAtMs(...spells: [forMs: number, pauseMs: number][]) {
  const clock = new FakeClock();
  const background = new BackgroundTimers(clock);
  let atMs: number | undefined;
  clock.after(100, () => void background.giveWay().then(() => (atMs = clock.elapsedMs())));
  for (const [forMs, pauseMs] of spells) {
    for (const endMs = clock.elapsedMs() + forMs; clock.elapsedMs() < endMs; await clock.advance(10))
      background.noteWrite();
    await clock.advance(pauseMs);
  }
  return atMs;
}

test('work that has begun gives way to a burst, also through a stall, and to a flood only so long', async () => {
  expect(await goesOnAtMs([20, 1000])).toBe(100);
  expect(await goesOnAtMs([1000, 1000])).toBe(1300);
  expect(await goesOnAtMs([1000, 200], [800, 1000])).toBe(2300);
  expect(await goesOnAtMs([8000, 1000])).toBe(6100);
});

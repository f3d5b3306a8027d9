import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { Reviewer } from '../../../src/controller/sources/reviewer.js';
import { BackgroundTimers } from '../../../src/runtime/background-timers.js';
import { createLogger } from '../../../src/runtime/logger.js';
import { FakeClock } from '../../support/fake-clock.js';

/** How many reviews of 1 ms each run in each of the first turns of the event loop, when other work takes this long. */
async function reviewsByTurn(otherWorkMs: number): Promise<number[]> {
  const clock = new FakeClock();
  const reviewer = new Reviewer(clock, new BackgroundTimers(clock), createLogger('silent'));
  const question = { group: { pool: 'workers', inputs: [], checked: [] }, isOpenShift: false, isPartial: false };
  let done = 0;
  const onDone = () => {
    done++;
    clock.skip(1);
  };
  for (let index = 0; index < 100; index++) reviewer.run(question, () => true, onDone);
  const counts: number[] = [];
  while (counts.length < 3) {
    done = 0;
    clock.skip(otherWorkMs);
    await nextTurn();
    counts.push(done);
  }
  await reviewer.finish();
  return counts;
}

it('gives way to other work after each review, but keeps a share of the time when that work is long', async () => {
  expect(await reviewsByTurn(2)).toEqual([1, 1, 1]);
  expect(await reviewsByTurn(80)).toEqual([20, 20, 20]);
});

it('begins no batch while edits are pouring in', async () => {
  const clock = new FakeClock();
  const rush = new BackgroundTimers(clock);
  let batches = 0;
  new Reviewer(clock, rush, createLogger('silent')).soon(() => batches++);
  for (let edit = 0; edit < 100; edit++) {
    rush.noteWrite();
    await clock.advance(10);
  }
  expect(batches).toBe(0);
  await clock.advance(400);
  expect(batches).toBe(1);
});

import { expect, test } from 'vitest';
import { KeyedQueue, type Result } from '../../../src/runtime/keyed-queue.js';
import { FakeClock } from '../../support/fake-clock.js';

/** Without `answer`, each run lasts until the test finishes it. */
function queueOf(concurrency: number, answer?: () => Result) {
  const clock = new FakeClock();
  const started: string[] = [];
  const errors: unknown[] = [];
  const running = new Map<string, (result: Result) => void>();
  const reconcile = async (key: string): Promise<Result> => {
    started.push(key);
    return answer?.() ?? new Promise((resolve) => running.set(key, resolve));
  };
  const queue = new KeyedQueue({ concurrency, clock, reconcile, onError: (error) => errors.push(error) });
  const add = (...keys: string[]) => {
    for (const key of keys) queue.add(key);
    return clock.advance();
  };
  const finish = (key: string, result: Result = {}) => {
    running.get(key)?.(result);
    return clock.advance();
  };
  return { queue, clock, started, errors, add, finish };
}

test('repeats merge, and no more keys run than there are slots', async () => {
  const { started, add, finish } = queueOf(2);
  await add('a', 'a', 'b', 'c', 'a', 'c');
  expect(started).toEqual(['a', 'b']);
  for (const key of ['a', 'b', 'c']) await finish(key);
  expect(started).toEqual(['a', 'b', 'c']);
});

test('a key added while it runs is run once more, afterwards', async () => {
  const { started, add, finish } = queueOf(4);
  await add('a');
  await add('a', 'a');
  expect(started).toEqual(['a']);
  await finish('a');
  await finish('a');
  expect(started).toEqual(['a', 'a']);
});

test('back-off grows, is jittered, stays within 30 s, and starts over after a success', async () => {
  let retry = true;
  const { clock, add } = queueOf(1, () => ({ retry }));
  await add('a');
  const delaysMs: number[] = [];
  while (delaysMs.length < 1100) {
    const [delayMs = Number.NaN] = clock.pendingMs;
    delaysMs.push(delayMs);
    await clock.advance(delayMs + 0.001);
  }
  const late = delaysMs.slice(10);
  expect(delaysMs[0]).toBeLessThanOrEqual(100);
  expect(Math.min(...late)).toBeGreaterThan(14_999);
  expect(Math.max(...late)).toBeLessThanOrEqual(30_000);
  expect(new Set(late.map(Math.round)).size).toBeGreaterThan(100);

  retry = false;
  await add('a');
  expect(clock.pendingMs).toEqual([]);
  retry = true;
  await add('a');
  expect(clock.pendingMs[0]).toBeLessThan(101);
});

test('a reconcile that throws is reported and retried', async () => {
  const { clock, started, errors, add } = queueOf(1, () => (started.length === 1 ? expect.unreachable() : {}));
  await add('a');
  await clock.advance(100);
  expect([started.length, errors.length]).toEqual([2, 1]);
});

test('a key that is due later returns then, and does not keep the queue from being idle', async () => {
  const { queue, clock, started, add, finish } = queueOf(1);
  await add('a');
  await finish('a', { requeueAfterMs: 500 });
  await queue.idle();
  await clock.advance(499);
  expect(started).toHaveLength(1);
  await clock.advance(1);
  expect(started).toHaveLength(2);
});

test.each([
  [1000, 5000],
  [5000, 1000],
])('pauses of %i and %i ms start no key until the longer has passed', async (firstMs, secondMs) => {
  const { queue, clock, started, add } = queueOf(1);
  queue.pause(firstMs);
  queue.pause(secondMs);
  await add('a');
  await clock.advance(4999);
  expect(started).toEqual([]);
  await clock.advance(1);
  expect(started).toEqual(['a']);
});

test('close waits for what runs, drops the rest, and leaves no timer', async () => {
  const { queue, clock, started, add, finish } = queueOf(1);
  await add('resting', 'running', 'waiting');
  await finish('resting', { retry: true });
  queue.pause(1000);
  let closed = false;
  const closing = queue.close().then(() => (closed = true));
  await add('late');
  expect(closed).toBe(false);

  await finish('running', { retry: true });
  await closing;
  expect([started, clock.pendingMs]).toEqual([['resting', 'running'], []]);
});

test('a key that is hurried gets the next slot, and runs once', async () => {
  const { queue, started, add, finish } = queueOf(1);
  await add('a', 'b', 'c');
  for (const key of ['a', 'c', 'unknown']) queue.hurry(key);
  expect(queue.backlog).toBe(2);
  for (const key of ['a', 'c', 'b']) await finish(key);
  expect([started, queue.backlog]).toEqual([['a', 'c', 'b'], 0]);
});

test('an error that asks for a wait holds back every key for that long', async () => {
  const { clock, started, add } = queueOf(1, () => {
    if (started.length === 1) throw Object.assign(new Error('busy'), { retryAfterMs: 3000 });
    return {};
  });
  await add('a', 'b');
  await clock.advance(2999);
  expect(started).toEqual(['a']);
  await clock.advance(1);
  expect(started).toEqual(['a', 'b', 'a']);
});

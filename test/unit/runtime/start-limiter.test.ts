import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { systemClock } from '../../../src/runtime/clock.js';
import { type StartKind, StartLimiter } from '../../../src/runtime/start-limiter.js';

beforeEach(
  () => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date'] }),
);
afterEach(() => void vi.useRealTimers());

const SLOTS = 32;
const hang = () => new Promise<void>(() => {});

/** Every slot is taken by a task that hangs. `lag.ms` makes each timer that late. */
function busyLimiter() {
  const lag = { ms: 0 };
  const after: typeof systemClock.after = (delayMs, callback) => systemClock.after(delayMs + lag.ms, callback);
  const limiter = new StartLimiter({ ...systemClock, elapsedMs: () => Date.now(), after });
  const started: string[] = [];
  const add = (key: string, kind: StartKind = 'connection') =>
    void limiter.add(key, kind, async () => void started.push(key));
  for (let count = 0; count < SLOTS; count++) void limiter.add('hung', 'connection', hang);
  return { limiter, lag, started, add };
}

test.each([
  ['hang', hang, SLOTS],
  ['end at once', () => Promise.resolve(), 100],
])('tasks that %s start a few at a time, and all start', async (_, work, atFirst) => {
  const limiter = new StartLimiter({ ...systemClock, elapsedMs: () => Date.now() });
  const task = vi.fn(work);
  for (let count = 0; count < 200; count++) void limiter.add(`${count}`, 'connection', task);
  await vi.advanceTimersByTimeAsync(0);
  expect([task.mock.calls.length, limiter.backlog.connection]).toEqual([atFirst, 200 - atFirst]);
  await vi.advanceTimersByTimeAsync(5000);
  expect([task.mock.calls.length, limiter.backlog.connection, vi.getTimerCount()]).toEqual([200, 0, 0]);
});

test('an edited cluster goes first, then tuning, then reports, and last what has failed before', async () => {
  const { limiter, started, add } = busyLimiter();
  add('failed', 'retry');
  add('reports', 'nodes');
  add('new');
  for (const key of ['shares an edit', 'edited']) add(key);
  for (const key of ['shares an edit', 'edited']) limiter.hurry(key, 'shared');
  limiter.hurry('edited', 'own');
  limiter.hurry('edited before', 'own');
  limiter.hurry('edited before', 'shared');
  add('edited before', 'retry');
  await vi.advanceTimersByTimeAsync(1000);
  expect(started).toEqual(['edited', 'edited before', 'shares an edit', 'new', 'reports', 'failed']);
});

test('an edit is old news after a minute', async () => {
  const { limiter } = busyLimiter();
  limiter.hurry('edited', 'own');
  await vi.advanceTimersByTimeAsync(59_999);
  expect(limiter.urgencyOf('edited')).toBeGreaterThan(0);
  await vi.advanceTimersByTimeAsync(1);
  expect(limiter.urgencyOf('edited')).toBe(0);
});

test('a process that is behind takes on no more, until it has caught up', async () => {
  const { lag, started, add } = busyLimiter();
  lag.ms = 200;
  add('next');
  await vi.advanceTimersByTimeAsync(10_000);
  expect(started).toEqual([]);
  lag.ms = 0;
  await vi.advanceTimersByTimeAsync(1000);
  expect(started).toEqual(['next']);
});

test('a task that outlasts its slot is still waited for', async () => {
  const done = vi.fn();
  const slow = () => new Promise<void>((resolve) => setTimeout(resolve, 1000));
  void new StartLimiter(systemClock).add('slow', 'connection', slow).then(done);
  await vi.advanceTimersByTimeAsync(999);
  expect(done).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect(done).toHaveBeenCalled();
});

test.each([
  ['rejects', () => Promise.reject(new Error('broken'))],
  ['throws', () => expect.unreachable('broken')],
])('a task that %s fails its caller', async (_, task) => {
  await expect(new StartLimiter(systemClock).add('broken', 'connection', task)).rejects.toThrow('broken');
});

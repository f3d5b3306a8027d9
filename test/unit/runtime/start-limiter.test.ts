import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { StartLimiter } from '../../../src/runtime/start-limiter.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test.each([
  ['hang', () => new Promise<void>(() => {})],
  ['end at once', () => Promise.resolve()],
])('tasks that %s start a few at a time, and all start', async (_, work) => {
  const pacer = new StartLimiter();
  const task = vi.fn(work);
  for (let count = 0; count < 200; count++) void pacer.add(task);
  await vi.advanceTimersByTimeAsync(0);
  expect(task.mock.calls.length).toBeLessThanOrEqual(50);
  await vi.advanceTimersByTimeAsync(5000);
  expect([task.mock.calls.length, vi.getTimerCount()]).toEqual([200, 0]);
});

test('a task that outlasts its slot is still waited for', async () => {
  const done = vi.fn();
  void new StartLimiter().add(() => new Promise((resolve) => setTimeout(resolve, 1000))).then(done);
  await vi.advanceTimersByTimeAsync(999);
  expect(done).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect(done).toHaveBeenCalled();
});

test.each([
  ['rejects', () => Promise.reject(new Error('broken'))],
  ['throws', () => expect.unreachable('broken')],
])('a task that %s fails its caller', async (_, task) => {
  const failed = vi.fn();
  new StartLimiter().add(task).catch(failed);
  await vi.advanceTimersByTimeAsync(0);
  expect(failed).toHaveBeenCalled();
});

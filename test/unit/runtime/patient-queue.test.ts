import { expect, it } from 'vitest';
import { PatientQueue } from '../../../src/runtime/patient-queue.js';
import { FakeClock } from '../../support/fake-clock.js';

it('keeps a slot for a task that makes progress, and takes it from one that stalls', async () => {
  const clock = new FakeClock();
  const queue = new PatientQueue(clock, { concurrency: 1, firstPatienceMs: 500, patienceMs: 5000 });
  const started: (() => void)[] = [];
  for (let task = 0; task < 3; task++) void queue.add((onProgress) => new Promise(() => started.push(onProgress)));
  const after = async (ms: number) => (await clock.advance(ms), started.length);
  expect([await after(0), await after(499), await after(1)]).toEqual([1, 1, 2]);
  started[1]!();
  expect([await after(4999), await after(1)]).toEqual([2, 3]);
});

it('gives the slot of a task that fails to the next', async () => {
  const clock = new FakeClock();
  const queue = new PatientQueue(clock, { concurrency: 1, firstPatienceMs: 500, patienceMs: 5000 });
  const results = await Promise.allSettled([
    queue.add(() => Promise.reject(new Error('no'))),
    queue.add(async () => 1),
  ]);
  expect([results, clock.pendingMs]).toMatchObject([[{ status: 'rejected' }, { value: 1 }], []]);
});

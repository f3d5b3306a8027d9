import { expect, test } from 'vitest';
import { eventually } from '../../../hack/lib/eventually.js';

test('polls past errors and false, and gives the value', async () => {
  const attempts = [() => Promise.reject(new Error('not yet')), () => false, () => 'done'];
  expect(await eventually<unknown>(() => attempts.shift()?.())).toBe('done');
});

test('reports the last failure', async () => {
  let attempt = 0;
  const failing = () => Promise.reject(new Error(`attempt ${++attempt}`));
  const error = await eventually(failing, { timeoutMs: 200 }).catch((it) => it);
  expect(error.message).toBe(`not met within 200 ms: attempt ${attempt}`);
});

test('keeps its deadline when an attempt never ends', async () => {
  await expect(eventually(() => new Promise(() => {}), { timeoutMs: 50 })).rejects.toThrow('did not end');
});

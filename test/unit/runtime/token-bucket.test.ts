import { expect, test } from 'vitest';
import { TokenBucket } from '../../../src/runtime/token-bucket.js';
import { FakeClock } from '../../support/fake-clock.js';

const rate = { perSecond: 2, burst: 10 };

test('the burst is free, and a debt is paid off with time or by a refund', async () => {
  const clock = new FakeClock();
  const bucket = new TokenBucket(rate, clock);
  expect([bucket.spend(10), bucket.spend(4)]).toEqual([0, 2000]);
  await clock.advance(1000);
  expect([bucket.spend(0), bucket.spend(-1)]).toEqual([1000, 500]);
});

test('neither rest nor refunds save up more than the burst', async () => {
  const clock = new FakeClock();
  const bucket = new TokenBucket(rate, clock);
  await clock.advance(3_600_000);
  bucket.spend(-100);
  expect(bucket.spend(11)).toBe(500);
});

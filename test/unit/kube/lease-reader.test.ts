import { expect, it } from 'vitest';
import { ApiError, type ApiErrorKind } from '../../../src/kube/errors.js';
import { LeaseReader } from '../../../src/kube/lease-reader.js';
import { FakeClock } from '../../support/fake-clock.js';

/** Its renewal is long past by any wall clock. */
const held = { holderIdentity: 'other', leaseDurationSeconds: 15, renewTime: '2000-01-01T00:00:00.000000Z' };

function setUp(first: object | ApiErrorKind) {
  const clock = new FakeClock();
  const server = { spec: first, version: 1, reads: 0 };
  const get = async (): Promise<any> => {
    server.reads++;
    if (typeof server.spec === 'string') throw new ApiError(server.spec, 'refused');
    return { resourceVersion: String(server.version), spec: server.spec };
  };
  const reader = new LeaseReader({ get }, clock);
  const isHeldAfter = async (ms: number): Promise<boolean> => {
    clock.skip(ms);
    return (await reader.read('cp', 'lease')).isHeld;
  };
  return { server, isHeldAfter };
}

it.for([
  ['held', held, 18_000],
  ['released', { ...held, holderIdentity: '' }, 3000],
] as const)('a Lease that is %s is free once it has stood still past its standbys', async ([, spec, freeAfterMs]) => {
  const { server, isHeldAfter } = setUp(spec);
  expect(await isHeldAfter(0)).toBe(true);
  server.version++;
  expect(await isHeldAfter(60_000)).toBe(true);
  expect(await isHeldAfter(freeAfterMs - 1000)).toBe(true);
  expect(await isHeldAfter(1000)).toBe(false);
});

it('a Lease that was never there is free, and one that is deleted still has to lapse', async () => {
  expect(await setUp('not-found').isHeldAfter(0)).toBe(false);
  const { server, isHeldAfter } = setUp(held);
  await isHeldAfter(0);
  server.spec = 'not-found';
  expect([await isHeldAfter(17_000), await isHeldAfter(17_000), await isHeldAfter(1000)]).toEqual([true, true, false]);
});

it('a Lease that cannot be read is held, however long it had stood still', async () => {
  const { server, isHeldAfter } = setUp(held);
  await isHeldAfter(0);
  server.spec = 'unreachable';
  expect(await isHeldAfter(60_000)).toBe(true);
});

it('any number of clusters wait on one reading a second', async () => {
  const { server, isHeldAfter } = setUp(held);
  for (let round = 0; round < 20; round++) await Promise.all([isHeldAfter(100), isHeldAfter(0)]);
  expect(server.reads).toBe(2);
});

import { expect, it } from 'vitest';
import { ChangeAges } from '../../../src/controller/cluster/change-ages.js';
import { withoutWaits } from '../../../src/plan/facts.js';
import { guard } from '../../../src/plan/guards.js';
import type { Change, Delete } from '../../../src/plan/model.js';
import { FakeClock } from '../../support/fake-clock.js';
import { present } from '../plan/world.js';

const deleteOf = (name: string, uid = name): Delete => ({ verb: 'delete', name, present: present(name, { uid }) });
const net = deleteOf('net');

function delayOf(delayMs: number) {
  const clock = new FakeClock();
  const ages = new ChangeAges(clock);
  const waitsAfter = (elapsedMs: number, changes: readonly Delete[], key = 'pool') => {
    clock.skip(elapsedMs);
    ages.track(key, changes);
    const facts = { ...withoutWaits('all'), pruneDelayMs: delayMs, ageMs: (one: Change) => ages.ageMs(key, one) ?? 0 };
    const { holds } = guard({ changes, problems: [], claims: new Map() }, facts);
    return changes.map((change) => holds.find((hold) => hold.change === change)?.requeueAfterMs);
  };
  return waitsAfter;
}

it('without a delay, nothing waits', () => {
  expect(delayOf(0)(0, [net])).toEqual([undefined]);
});

it('each object waits from when it was first found stale', () => {
  const waitsAfter = delayOf(30_000);
  expect(waitsAfter(0, [net])).toEqual([30_000]);
  expect(waitsAfter(10_000, [net, deleteOf('vm')])).toEqual([20_000, 30_000]);
  expect(waitsAfter(20_000, [net, deleteOf('vm')])).toEqual([undefined, 10_000]);
});

it('the wait starts again for an object that was wanted in between', () => {
  const waitsAfter = delayOf(30_000);
  waitsAfter(0, [net]);
  waitsAfter(10_000, []);
  expect(waitsAfter(30_000, [net])).toEqual([30_000]);
});

it('the wait starts again for a new object with the same name', () => {
  const waitsAfter = delayOf(30_000);
  waitsAfter(0, [net]);
  expect(waitsAfter(30_000, [deleteOf('net', 'new')])).toEqual([30_000]);
});

it("a pass over another pool leaves this one's wait running", () => {
  const waitsAfter = delayOf(30_000);
  waitsAfter(0, [net]);
  waitsAfter(10_000, [], 'other');
  expect(waitsAfter(0, [net])).toEqual([20_000]);
});

import { expect, it } from 'vitest';
import { PruneGate } from '../../../src/controller/prune-gate.js';
import type { Delete } from '../../../src/plan/model.js';
import { FakeClock } from '../../support/fake-clock.js';
import { present } from '../plan/world.js';

const deleteOf = (name: string, uid = name): Delete => ({ verb: 'delete', name, present: present(name, { uid }) });
const net = deleteOf('net');

function gateWith(delayMs: number) {
  const clock = new FakeClock();
  const management = { get: () => Promise.reject(new Error('the delay needs no server')) };
  const gate = new PruneGate({ management, sourceNamespace: 'cp', sourcesAreCurrent: () => true, delayMs, clock });
  const waitsAfter = (elapsedMs: number, deletes: readonly Delete[], key = 'pool') => {
    clock.skip(elapsedMs);
    gate.track(key, deletes);
    return deletes.map((change) => gate.delayOn(key, change)?.requeueAfterMs);
  };
  return waitsAfter;
}

it('without a delay, nothing waits', () => {
  expect(gateWith(0)(0, [net])).toEqual([undefined]);
});

it('each object waits from when it was first found stale', () => {
  const waitsAfter = gateWith(30_000);
  expect(waitsAfter(0, [net])).toEqual([30_000]);
  expect(waitsAfter(10_000, [net, deleteOf('vm')])).toEqual([20_000, 30_000]);
  expect(waitsAfter(20_000, [net, deleteOf('vm')])).toEqual([undefined, 10_000]);
});

it('the wait starts again for an object that was wanted in between', () => {
  const waitsAfter = gateWith(30_000);
  waitsAfter(0, [net]);
  waitsAfter(10_000, []);
  expect(waitsAfter(30_000, [net])).toEqual([30_000]);
});

it('the wait starts again for a new object with the same name', () => {
  const waitsAfter = gateWith(30_000);
  waitsAfter(0, [net]);
  expect(waitsAfter(30_000, [deleteOf('net', 'new')])).toEqual([30_000]);
});

it("a pass over another pool leaves this one's wait running", () => {
  const waitsAfter = gateWith(30_000);
  waitsAfter(0, [net]);
  waitsAfter(10_000, [], 'other');
  expect(waitsAfter(0, [net])).toEqual([20_000]);
});

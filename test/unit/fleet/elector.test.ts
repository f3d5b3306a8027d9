import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import type { Lease } from '../../../src/kube/elector.js';
import { Elector } from '../../../src/kube/elector.js';
import { ApiError } from '../../../src/kube/errors.js';
import { systemClock } from '../../../src/runtime/clock.js';
import { createLogger } from '../../../src/runtime/logger.js';

const clock = { ...systemClock, elapsedMs: () => performance.now() };

/** Two candidates for one Lease in memory. The first leads, and the second is trying to. */
async function election() {
  const server: { lease?: Lease; unreachableFor?: string; refusals?: number } = {};
  const { signal } = new AbortController();
  let version = 0;
  const candidate = (identity: string): Elector => {
    const get = async (): Promise<any> => {
      if (server.unreachableFor === identity) throw new ApiError('unreachable', 'cut off');
      if (identity === 'first' && server.refusals && server.refusals--) throw new ApiError('throttled', 'busy');
      return server.lease;
    };
    const put = async (_: unknown, { metadata, spec }: any): Promise<any> => {
      if (metadata.resourceVersion !== (await get())?.resourceVersion) throw new ApiError('conflict', 'stale');
      server.lease = { ...metadata, spec, resourceVersion: String(++version) };
      return server.lease;
    };
    const client = { get, create: put, replace: put };
    return new Elector({ client, clock, identity, logger: createLogger('silent'), namespace: 'cp', name: 'lease' });
  };
  const [first, second] = [candidate('first'), candidate('second')];
  await first.acquire(signal);
  const lost = vi.fn();
  void first.hold(signal).then(lost);
  void second.acquire(signal).then(() => second.hold(signal));
  await vi.advanceTimersByTimeAsync(60_000);
  return { server, lost, first, second, leading: () => [first.isLeader, second.isLeader] };
}

describe('a leader', () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  it('whose machine has slept does not lead when it wakes', async () => {
    const { first } = await election();
    vi.setSystemTime(Date.now() + 10_000);
    expect(first.isLeader).toBe(false);
  });

  it('that cannot renew stands down after 10 s, and is replaced after 15 s', async () => {
    const { server, leading } = await election();
    server.unreachableFor = 'first';
    await vi.advanceTimersByTimeAsync(9999);
    expect(leading()).toEqual([true, false]);
    await vi.advanceTimersByTimeAsync(1);
    expect(leading()).toEqual([false, false]);
    await vi.advanceTimersByTimeAsync(4999);
    expect(leading()).toEqual([false, false]);
    await vi.advanceTimersByTimeAsync(5000);
    expect(leading()).toEqual([false, true]);
  });

  it.for([
    [12_000, true],
    [15_000, false],
  ] as const)('that is cut off for %i ms goes on with its term: %s', async ([forMs, goesOn]) => {
    const { server, first, lost } = await election();
    server.unreachableFor = 'first';
    await vi.advanceTimersByTimeAsync(forMs);
    expect(first.isLeader).toBe(false);
    server.unreachableFor = undefined;
    await vi.advanceTimersByTimeAsync(1000);
    expect([first.isLeader, lost.mock.calls.length]).toEqual([goesOn, goesOn ? 0 : 1]);
  });

  it('keeps its Lease through a dozen 429s in a row', async () => {
    const { server, leading } = await election();
    server.refusals = 12;
    for (let second = 0; second < 20; second++) {
      await vi.advanceTimersByTimeAsync(1000);
      expect(leading()).toEqual([true, false]);
    }
    expect(server.refusals).toBe(0);
  });

  it('that was frozen knows that it has lost before any timer fires', async () => {
    const { first } = await election();
    expect(first.isLeader).toBe(true);
    vi.setSystemTime(Date.now() + 10_000);
    expect(first.isLeader).toBe(false);
  });

  it('whose Lease is deleted is still given the time to stand down', async () => {
    const { server, leading } = await election();
    server.unreachableFor = 'first';
    server.lease = undefined;
    await vi.advanceTimersByTimeAsync(14_999);
    expect(leading()).toEqual([false, false]);
    await vi.advanceTimersByTimeAsync(5000);
    expect(leading()).toEqual([false, true]);
  });
});

import { EventEmitter } from 'node:events';
import { describe, expect, it } from 'vitest';
import { PruneRecords } from '../../../src/controller/prune/records.js';
import { pruneNameFor } from '../../../src/fleet/prune-objects.js';
import { Store } from '../../../src/kube/store.js';

const windowMs = 3_600_000;
const startMs = Date.parse('2026-01-05T10:00:00Z');
const at = (offsetMs: number): string => new Date(startMs + offsetMs).toISOString();

/** A preview under a limit of two, which needs no server. Each look at the clock takes a millisecond of work. */
function limited() {
  const world = { nowMs: startMs, workedMs: 0, recordsRead: 0, namespaces: new Set(['cp', 'other']) };
  const clock = { date: () => new Date(world.nowMs), elapsedMs: () => world.workedMs++ };
  const hasNamespace = (namespace: string): boolean => {
    world.recordsRead += 1;
    return world.namespaces.has(namespace);
  };
  const fleet: any = Object.assign(new EventEmitter(), { size: 1000, hasNamespace });
  const context: any = { clock, dryRun: true, pruneLimit: { count: 2, percent: 0 }, pruneWindowMs: windowMs };
  const informers: any = { add: ({ onChange }: any) => ({ store: new Store(onChange) }) };
  const { store, limiter } = new PruneRecords(context, informers, fleet, undefined);
  const put = (cluster: string, some: object | string, namespace = 'cp'): void => {
    const record = typeof some === 'string' ? some : { version: 1, cluster, held: {}, ...some };
    const object: any = { namespace, name: pruneNameFor(cluster), record };
    store.assume(`${namespace}/${object.name}`, object);
  };
  const ask = (name: string) => {
    const cluster: any = { namespace: 'cp', name };
    return limiter.admit(context.management, cluster);
  };
  return { world, fleet, put, ask };
}

const names = Array.from({ length: 200 }, (_, index) => `c${index}`);

describe('the prune limiter', () => {
  it('reads the records once for all denials, though each stores its hold', async () => {
    const { world, put, ask } = limited();
    for (const name of ['a', 'b']) put(name, { lostAt: at(0) });
    for (const name of names) {
      expect(await ask(name)).toBe('denied');
      put(name, { held: { tuned: { cause: 'limit', what: 'tuned' } } });
    }
    expect(world.recordsRead).toBe(2);
  });

  it('lets the event loop in while a whole fleet asks', async () => {
    const { ask } = limited();
    let answered = 0;
    const all = Promise.all(names.map((name) => ask(name).finally(() => answered++)));
    await new Promise(setImmediate);
    expect(answered).toBeLessThan(20);
    expect((await all).filter((one) => one === 'granted')).toHaveLength(2);
  });

  it("follows another shard's claim, loss and release at once", async () => {
    const { put, ask } = limited();
    put('a', 'it is of a later version');
    put('b', { claimedAt: at(0) });
    expect(await ask('c')).toEqual({});
    put('b', { lostAt: at(0) });
    expect(await ask('c')).toBe('denied');
    put('b', {});
    expect(await ask('c')).toBe('granted');
    expect([await ask('d'), await ask('c')]).toEqual(['denied', 'granted']);
  });

  it('does not count a cluster against itself', async () => {
    const { put, ask } = limited();
    put('a', { lostAt: at(0) });
    put('b', { claimedAt: at(0) });
    expect([await ask('c'), await ask('b')]).toEqual([{}, 'granted']);
  });

  it.for<[string, (limits: ReturnType<typeof limited>) => unknown]>([
    ['its window ends', ({ world }) => (world.nowMs += 1)],
    ['its namespace leaves the fleet', ({ world, fleet }) => world.namespaces.delete('other') && fleet.emit('change')],
  ])('frees a place as soon as %s', async ([, change]) => {
    const limits = limited();
    limits.put('a', { lostAt: at(0) });
    limits.put('b', { lostAt: at(1 - windowMs) }, 'other');
    expect(await limits.ask('c')).toBe('denied');
    change(limits);
    expect(await limits.ask('c')).toBe('granted');
  });
});

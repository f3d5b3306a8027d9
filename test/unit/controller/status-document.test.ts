import { describe, expect, it } from 'vitest';
import type { Problem } from '../../../src/api/problem.js';
import type { PoolStatus } from '../../../src/api/status.js';
import { statusOf } from '../../../src/controller/status/document.js';
import type { Snapshot } from '../../../src/controller/status/snapshots.js';
import { statusNameFor, statusText } from '../../../src/fleet/statuses.js';

const [earlier, now] = [new Date('2026-01-01T00:00:00Z'), new Date('2026-01-02T00:00:00Z')];
const many = <T>(length: number, make: (index: number) => T): T[] => Array.from({ length }, (_, index) => make(index));
const warning = (message: string): Problem => ({ severity: 'warning', reason: 'Odd', tuned: 'a', message });
const error: Problem = { severity: 'error', reason: 'Wrong', tuned: 'z', message: 'wrong' };

function snapshot(problems: readonly Problem[], pools: readonly PoolStatus[] = []): Snapshot {
  const settings = { targetNamespace: 'target', mode: 'write', prune: 'all', paused: false } as const;
  const state = problems.includes(error) ? 'Degraded' : 'Synced';
  return {
    cluster: { namespace: 'cp', name: 'blue', settings, problems: [] },
    revision: 1,
    state,
    pools,
    problems,
    pending: [],
  };
}
const controller = { name: 'tunebridge' };

describe('a status document', () => {
  it.for([1, 16, 253])('fits a ConfigMap and keeps the worst, with source names of %i characters', (length) => {
    const sources = many(50, () => 's'.repeat(length));
    const pools = many(5000, (index): PoolStatus => {
      return { name: `pool-${index}`, state: index === 4999 ? 'Degraded' : 'Synced', sources, tuneds: 1 };
    });
    const problems = [...many(500, (index) => warning(`${index}${'語'.repeat(20_000)}`)), error];
    const status = statusOf(snapshot(problems, pools), controller, undefined, now);

    expect(Buffer.byteLength(statusText(status))).toBeLessThan(2 ** 20);
    expect(status.problems[0]).toEqual(error);
    expect(status.pools.map(({ name }) => name)).toContain('pool-4999');
    expect(status.omitted).toEqual({ pools: 5000 - status.pools.length, problems: 501 - status.problems.length });
  });

  it('gives layers only the room that is left, and keeps the keys that are not in effect', () => {
    const layers = many(500, (n) => ({
      key: `vm.k${n}`,
      value: 'v'.repeat(1024),
      layer: 'global',
      idleNodes: Number(n === 499),
    }));
    const pools = many(
      100,
      (n): PoolStatus => ({ name: `pool-${n}`, state: 'Synced', sources: [], tuneds: 1, layers }),
    );
    const status = statusOf(snapshot([], pools), controller, undefined, now);

    expect(Buffer.byteLength(statusText(status))).toBeLessThan(650_000);
    expect(status.pools).toHaveLength(100);
    expect(status.pools[0]?.layers?.map(({ key }) => key)).toContain('vm.k499');
    expect([status.pools[0]?.omittedLayers, status.pools[99]?.omittedLayers]).toEqual([400, 500]);
  });

  it('is the same text in whatever order the problems were found', () => {
    const problems = [warning('one'), error, warning('two')];
    const textOf = (found: Problem[]) => statusText(statusOf(snapshot(found), controller, undefined, now));
    expect(textOf(problems.toReversed())).toBe(textOf(problems));
  });

  it('keeps its time until the state changes', () => {
    const stored = statusOf(snapshot([]), controller, undefined, earlier);
    expect(statusOf(snapshot([warning('one')]), controller, stored, now).since).toBe(earlier.toISOString());
    expect(statusOf(snapshot([error]), controller, stored, now).since).toBe(now.toISOString());
  });

  it('has a valid name of its own for any cluster', () => {
    const names = ['Blue', 'blue', 'a_b', 'a-b', 'x'.repeat(253), 'x'.repeat(252)].map(statusNameFor);
    expect(new Set(names).size).toBe(names.length);
    for (const name of names) expect(name).toMatch(/^[a-z0-9][-a-z0-9]{0,251}[a-z0-9]$/);
  });
});

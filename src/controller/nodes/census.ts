import type { Problem } from '../../api/problem.js';
import type { PoolNodes, PoolStatus } from '../../api/status.js';
import { judge, verdictOf } from '../../nodes/judge.js';
import { type Sighting, settle } from '../../nodes/settle.js';
import { type Judged, problemsOf, tally, totalOf, withoutNodes } from '../../nodes/tally.js';
import type { Pools } from './pools.js';
import type { NodeWatch } from './watch.js';

/** How every node of one cluster stands. */
export interface Census {
  readonly pools: ReadonlyMap<string, PoolNodes>;
  readonly problems: readonly Problem[];
  /** By node, for the next census. */
  readonly sightings: ReadonlyMap<string, Sighting>;
  /** When a verdict that is being held back is next due. */
  readonly dueAtMs: number;
}

export const noCensus: Census = { pools: new Map(), problems: [], sightings: new Map(), dueAtMs: Infinity };
const nobody = tally([]);

export function takeCensus(pools: Pools, watch: NodeWatch, poolLabel: string, last: Census, nowMs: number): Census {
  const sightings = new Map<string, Sighting>();
  let dueAtMs = Infinity;
  const judgeAll = (pool: string): Judged[] => {
    const content = pools.contentOf(pool);
    const isDelivered = pools.deliveryOf(pool) === 'delivered';
    return pools.nodesOf(pool).map((node) => {
      const { name } = node;
      const found = judge(node, watch.profileOf(name), content);
      const { verdict, sighting } = settle(found, content.hash, last.sightings.get(name), nowMs);
      if (sighting !== undefined) sightings.set(name, sighting);
      if (sighting !== undefined && sighting.believedFromMs > nowMs)
        dueAtMs = Math.min(dueAtMs, sighting.believedFromMs);
      return { name, verdict: verdict.state === 'current' && !isDelivered ? verdictOf('TunedsDiffer') : verdict };
    });
  };
  const counted = new Map(
    pools.names().map((pool) => [pool, pools.nodesOf(pool).length === 0 ? nobody : tally(judgeAll(pool))]),
  );
  const problems = [...counted].flatMap(([pool, nodes]) =>
    pools.hasNodes && totalOf(nodes) === 0 ? withoutNodes(pool, poolLabel) : problemsOf(pool, nodes),
  );
  return { pools: counted, problems, sightings, dueAtMs };
}

export function withNodes(pool: PoolStatus, nodes: PoolNodes | undefined): PoolStatus {
  if (nodes === undefined || pool.state === 'Unknown') return pool;
  const isBehind = pool.state === 'Synced' && nodes.behind > 0;
  return { ...pool, state: nodes.degraded > 0 ? 'Degraded' : isBehind ? 'Syncing' : pool.state, nodes };
}

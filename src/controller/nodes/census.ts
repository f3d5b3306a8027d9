import { allPools } from '../../api/names.js';
import type { Problem } from '../../api/problem.js';
import type { NodeGroup } from '../../api/roll-call.js';
import type { PoolNodes, PoolStatus } from '../../api/status.js';
import { countIdle, idleOn, idleProblems } from '../../nodes/idle.js';
import { judge, type Verdict, verdictOf } from '../../nodes/judge.js';
import { type Answer, groupsOf, healthOf } from '../../nodes/roll.js';
import { type Sighting, settle } from '../../nodes/settle.js';
import { problemsOf, tally, totalOf, withoutNodes } from '../../nodes/tally.js';
import type { Pools } from './pools.js';
import type { NodeWatch } from './watch.js';

export interface PoolCensus {
  readonly nodes: PoolNodes;
  /** On how many of them each key of the layers is not in effect. */
  readonly idle: ReadonlyMap<string, number>;
}

/** How every node of one cluster stands. */
export interface Census {
  readonly pools: ReadonlyMap<string, PoolCensus>;
  /** Absent unless a roll call was asked for, and fits. */
  readonly groups?: readonly NodeGroup[];
  readonly problems: readonly Problem[];
  /** By node, for the next census. */
  readonly sightings: ReadonlyMap<string, Sighting>;
  /** When a verdict that is being held back is next due. */
  readonly dueAtMs: number;
}

export interface CensusOptions {
  readonly poolLabel: string;
  /** Whether to judge every node, and not only those of pools that have sources. */
  readonly callsRoll: boolean;
  readonly last: Census;
  readonly nowMs: number;
}

type Profiles = Pick<NodeWatch, 'profileOf'>;

interface Examined extends Answer {
  /** Whether the hosted Tuned with its layers is what its source declares. */
  readonly hasLayers: boolean;
  readonly sighting?: Sighting;
}

export const noCensus: Census = { pools: new Map(), problems: [], sightings: new Map(), dueAtMs: Infinity };
const nobody: PoolCensus = { nodes: tally([]), idle: new Map() };
const tunedsDiffer = verdictOf('TunedsDiffer');

export function takeCensus(pools: Pools, watch: Profiles, options: CensusOptions): Census {
  const { poolLabel, callsRoll, nowMs } = options;
  const named = new Set(pools.names());
  const judged = pools.populated().filter((pool) => callsRoll || named.has(pool));
  const byPool = new Map(judged.map((pool) => [pool, examine(pool, pools, watch, options)]));
  const all = [...byPool.values()].flat();
  const membersOf = (pool: string): Examined[] =>
    pool === allPools
      ? all.filter((node) => node.pool === allPools || !named.has(node.pool))
      : (byPool.get(pool) ?? []);

  const counted = new Map([...named].map((pool) => [pool, count(membersOf(pool), () => pools.isDelivered(pool))]));
  const problems = [...counted].flatMap(([pool, { nodes }]) =>
    pools.hasNodes && totalOf(nodes) === 0 && pools.isAuthored(pool)
      ? withoutNodes(pool, poolLabel)
      : [...problemsOf(pool, nodes), ...idleProblems(pool, membersOf(pool))],
  );
  const sightings = new Map(all.flatMap(({ name, sighting }) => (sighting ? [[name, sighting]] : [])));
  const dueAtMs = [...sightings.values()].reduce(
    (due, { believedFromMs }) => (believedFromMs > nowMs ? Math.min(due, believedFromMs) : due),
    Infinity,
  );
  return { pools: counted, groups: callsRoll ? groupsOf(all.map(answerOf)) : undefined, problems, sightings, dueAtMs };
}

/** The roll call of a cluster that serves no Profiles. */
export function groupsWithoutProfiles(pools: Pools): NodeGroup[] | undefined {
  const verdict = verdictOf('NoProfile');
  return groupsOf(
    pools.populated().flatMap((pool) => pools.nodesOf(pool).map(({ name }) => ({ name, pool, verdict, idle: [] }))),
  );
}

export function withNodes(pool: PoolStatus, census: PoolCensus | undefined): PoolStatus {
  if (census === undefined || pool.state === 'Unknown') return pool;
  const { nodes, idle } = census;
  const layers = pool.layers?.map((one) => ({ ...one, idleNodes: idle.get(one.key) ?? 0 }));
  const isBehind = pool.state === 'Synced' && nodes.behind > 0;
  return { ...pool, state: nodes.degraded > 0 ? 'Degraded' : isBehind ? 'Syncing' : pool.state, nodes, layers };
}

/** Against the hosted Tuneds. */
function examine(pool: string, pools: Pools, watch: Profiles, { last, nowMs }: CensusOptions): Examined[] {
  const content = pools.contentOf(pool);
  const layers = pools.layersOf(pool);
  const hasLayers = pools.hasLayersArrived(pool);
  return pools.nodesOf(pool).map((node) => {
    const { name } = node;
    const profile = watch.profileOf(name);
    const found = judge(node, profile, content);
    const { verdict, sighting } = settle(found, content.hash, last.sightings.get(name), nowMs);
    // A key that was not in effect on a node is not what took it down.
    const said = node.isReady ? verdict : judge({ ...node, isReady: true }, profile, content);
    const idle = hasLayers && layers && profile && hasSpoken(said) ? idleOn(layers, profile, said) : [];
    return { name, pool, verdict, idle, hasLayers, sighting };
  });
}

/** Only the generated sources count here, so that an admin's typo holds up no rollout. */
function answerOf(node: Examined): Answer {
  return node.hasLayers || !hasSpoken(node.verdict) ? node : { ...node, verdict: tunedsDiffer };
}

function hasSpoken(verdict: Verdict): boolean {
  return ['healthy', 'degraded'].includes(healthOf(verdict));
}

function count(nodes: readonly Examined[], hasArrived: () => boolean): PoolCensus {
  if (nodes.length === 0) return nobody;
  const isDelivered = hasArrived();
  const judged = nodes.map((node) =>
    node.verdict.state !== 'current' || (isDelivered && node.hasLayers) ? node : { ...node, verdict: tunedsDiffer },
  );
  return { nodes: tally(judged), idle: countIdle(nodes) };
}

import { allPools } from '../../api/names.js';
import type { Problem } from '../../api/problem.js';
import type { NodeGroup } from '../../api/roll-call.js';
import type { PoolNodes, PoolStatus } from '../../api/status.js';
import { judge, type Verdict, verdictOf } from '../../nodes/judge.js';
import { type Sighting, settle } from '../../nodes/settle.js';
import { problemsOf, tally, totalOf, withoutNodes } from '../../nodes/tally.js';
import type { NodeWatch } from '../hosted/node-watch.js';
import { countIdle, idleOn, idleProblems } from './idle.js';
import type { Pools } from './pools.js';
import { type Answer, groupsOf, healthOf } from './roll-call.js';

interface PoolNodeSummary {
  readonly nodes: PoolNodes;
  /** On how many of them each key of the layers is not in effect. */
  readonly idle: ReadonlyMap<string, number>;
}

/** How every node of one cluster stands. */
export interface NodeSummary {
  /** Empty while nodes cannot be seen. */
  readonly pools: ReadonlyMap<string, PoolNodeSummary>;
  /** Absent unless a roll call was asked for, and fits. */
  readonly groups?: readonly NodeGroup[];
  readonly problems: readonly Problem[];
  /** It is not while the watch fills, or while the first summary holds back the Node Tuning Operator's reports. */
  readonly isSettled: boolean;
  /** When a report that is being held back is next due. */
  readonly dueAtMs: number;
  /** These two are for the next summary. */
  readonly sightings: ReadonlyMap<string, Sighting>;
  readonly settledAtMs?: number;
}

export interface NodeSummaryOptions {
  /** Whether to look at every node, and not only at those of pools that have sources. */
  readonly callsRoll: boolean;
  readonly last: NodeSummary;
  readonly nowMs: number;
}

type NodeSource = Pick<NodeWatch, 'profileOf' | 'seesAll' | 'lacksProfiles' | 'isFilling' | 'problem'>;

interface Examined extends Answer {
  /** Whether the hosted Tuned with its layers is what its source declares. */
  readonly hasLayers: boolean;
  readonly sighting?: Sighting;
}

export const noNodes: NodeSummary = {
  pools: new Map(),
  problems: [],
  isSettled: true,
  dueAtMs: Infinity,
  sightings: new Map(),
};
const emptyPool: PoolNodeSummary = { nodes: tally([]), idle: new Map() };
const tunedsDiffer = verdictOf('TunedsDiffer');

export function summariseNodes(pools: Pools, watch: NodeSource | undefined, options: NodeSummaryOptions): NodeSummary {
  const { callsRoll, nowMs, last } = options;
  if (watch === undefined) return noNodes;
  if (!watch.seesAll) {
    const groups = watch.lacksProfiles && callsRoll ? groupsWithoutProfiles(pools) : undefined;
    const problems = watch.problem ? [watch.problem] : [];
    return { ...last, pools: noNodes.pools, groups, problems, isSettled: !watch.isFilling, dueAtMs: Infinity };
  }

  const named = new Set(pools.names());
  const examined = pools.populated().filter((pool) => callsRoll || named.has(pool));
  const byPool = new Map(examined.map((pool) => [pool, examine(pool, pools, watch, options)]));
  const all = [...byPool.values()].flat();
  const membersOf = (pool: string): Examined[] =>
    pool === allPools
      ? all.filter((node) => node.pool === allPools || !named.has(node.pool))
      : (byPool.get(pool) ?? []);

  const counted = new Map([...named].map((pool) => [pool, count(membersOf(pool), () => pools.isDelivered(pool))]));
  const problems = [...counted].flatMap(([pool, { nodes }]) =>
    pools.hasNodes && totalOf(nodes) === 0 && pools.isAuthored(pool)
      ? withoutNodes(pool, pools.poolLabel)
      : [...problemsOf(pool, nodes), ...idleProblems(pool, membersOf(pool))],
  );
  const sightings = new Map(all.flatMap(({ name, sighting }) => (sighting ? [[name, sighting]] : [])));
  const dueAtMs = [...sightings.values()].reduce(
    (due, { believedFromMs }) => (believedFromMs > nowMs ? Math.min(due, believedFromMs) : due),
    Infinity,
  );
  // To publish that every node is settling would cost two writes of the status at every restart.
  const settledAtMs = last.settledAtMs ?? (dueAtMs === Infinity ? nowMs : dueAtMs);
  const isSettled = nowMs >= settledAtMs;
  const groups = callsRoll ? groupsOf(all.map(answerOf)) : undefined;
  return {
    pools: counted,
    groups,
    problems,
    isSettled,
    dueAtMs: isSettled ? dueAtMs : settledAtMs,
    sightings,
    settledAtMs,
  };
}

/** The roll call of a cluster that serves no Profiles. */
function groupsWithoutProfiles(pools: Pools): NodeGroup[] | undefined {
  const verdict = verdictOf('NoProfile');
  return groupsOf(
    pools.populated().flatMap((pool) => pools.nodesOf(pool).map(({ name }) => ({ name, pool, verdict, idle: [] }))),
  );
}

export function withNodes(pool: PoolStatus, summary: PoolNodeSummary | undefined): PoolStatus {
  if (summary === undefined) return pool;
  const { nodes, idle } = summary;
  const layers = pool.layers?.map((one) => ({ ...one, idleNodes: idle.get(one.key) ?? 0 }));
  const isBehind = pool.state === 'Synced' && nodes.behind > 0;
  return { ...pool, state: nodes.degraded > 0 ? 'Degraded' : isBehind ? 'Syncing' : pool.state, nodes, layers };
}

/** Against the hosted Tuneds. */
function examine(pool: string, pools: Pools, watch: NodeSource, { last, nowMs }: NodeSummaryOptions): Examined[] {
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

function count(nodes: readonly Examined[], hasArrived: () => boolean): PoolNodeSummary {
  if (nodes.length === 0) return emptyPool;
  const isDelivered = hasArrived();
  const judged = nodes.map((node) =>
    node.verdict.state !== 'current' || (isDelivered && node.hasLayers) ? node : { ...node, verdict: tunedsDiffer },
  );
  return { nodes: tally(judged), idle: countIdle(nodes) };
}

import once from 'lodash/once.js';
import { allPools } from '../../api/names.js';
import type { Problem } from '../../api/problem.js';
import { idsIn, type NodeGroup, nodeIdOf } from '../../api/roll-call.js';
import type { PoolNodes, PoolStatus } from '../../api/status.js';
import {
  countNodes,
  problemsOf,
  problemsWithoutSource,
  totalOf,
  withoutNodes,
  withoutPool,
} from '../../nodes/counts.js';
import { awaitsPool } from '../../nodes/pool.js';
import { statusWithReason } from '../../nodes/status.js';
import type { Layer } from '../../tuned/layers/stack.js';
import type { NodeWatch } from '../hosted/node-watch.js';
import { type LastReport, traceChanges } from './changes.js';
import { type Examined, type ExaminerMemory, hasSpoken, NodeExaminer } from './examiner.js';
import { countIdle, idleProblems } from './idle.js';
import { type CountedOverride, countOverrides, overrideProblems, overridesAmong } from './overrides.js';
import type { Pools } from './pools.js';
import { type BootRecord, recallBoot, traceBoot, traitsOfBoot } from './reboots.js';
import { healthOf, nodeGroupsOf } from './roll-call.js';

interface PoolNodeSummary {
  readonly nodes: PoolNodes;
  /** On how many of them each key of the layers is not in effect. */
  readonly idle: ReadonlyMap<string, number>;
  readonly overrides: readonly CountedOverride[];
}

/** How every node of one cluster stands. */
export interface NodeSummary extends ExaminerMemory {
  /** Empty while nodes cannot be seen. */
  readonly pools: ReadonlyMap<string, PoolNodeSummary>;
  /** Absent unless a roll call was asked for, and fits. */
  readonly groups?: readonly NodeGroup[];
  readonly problems: readonly Problem[];
  /** It is not while the watch fills, or while the first summary holds back the Node Tuning Operator's reports. */
  readonly isSettled: boolean;
  /** When a report that is being held back is next due. */
  readonly dueAtMs: number;
  /** These are for the next summary. */
  readonly reports: ReadonlyMap<string, LastReport>;
  readonly boots: ReadonlyMap<string, BootRecord>;
  readonly settledAtMs?: number;
}

export interface NodeSummaryOptions {
  /** Whether to look at every node, and not only at those of pools that have sources or our agent. */
  readonly callsRoll: boolean;
  readonly last: NodeSummary;
  /** The roll call in the stored status. */
  readonly stored?: readonly NodeGroup[];
  readonly nowMs: number;
  /** The same moment, by the calendar. */
  readonly now: Date;
  /** All the cluster's, of which the generated sources have only the strongest keys. */
  readonly layers?: () => readonly Layer[];
}

type NodeSource = Pick<NodeWatch, 'profileOf' | 'seesAll' | 'lacksProfiles' | 'isFilling' | 'problem'>;

export const noNodes: NodeSummary = {
  pools: new Map(),
  problems: [],
  isSettled: true,
  dueAtMs: Infinity,
  debounces: new Map(),
  reports: new Map(),
  boots: new Map(),
  usages: new Map(),
  foreseen: new Map(),
};
const emptyPool: PoolNodeSummary = { nodes: countNodes([]), idle: new Map(), overrides: [] };
const tunedsDiffer = statusWithReason('TunedsDiffer');

export function summariseNodes(pools: Pools, watch: NodeSource | undefined, options: NodeSummaryOptions): NodeSummary {
  const { callsRoll, nowMs, last } = options;
  if (watch === undefined) return { ...noNodes, reports: last.reports, boots: last.boots };
  if (!watch.seesAll) {
    const groups = watch.lacksProfiles && callsRoll ? groupsWithoutProfiles(pools) : undefined;
    const problems = watch.problem ? [watch.problem] : [];
    return { ...last, pools: noNodes.pools, groups, problems, isSettled: !watch.isFilling, dueAtMs: Infinity };
  }

  const named = new Set(pools.names());
  const hasAgent = ({ name }: { name: string }): boolean => watch.profileOf(name)?.evidence.by === 'agent';
  const examined = pools
    .populated()
    .filter((pool) => callsRoll || named.has(pool) || pools.nodesOf(pool).some(hasAgent));
  const examiner = new NodeExaminer(pools, watch, last, nowMs);
  const byPool = new Map(examined.map((pool) => [pool, examiner.examine(pool)]));
  const all = [...byPool.values()].flat();
  const membersOf = (pool: string): Examined[] =>
    pool === allPools
      ? all.filter((node) => node.pool === allPools || !named.has(node.pool))
      : (byPool.get(pool) ?? []);

  const layers = once(options.layers ?? (() => []));
  const counted = new Map([...named].map((pool) => [pool, count(pool, membersOf(pool), pools, layers)]));
  const problems = [...counted].flatMap(([pool, { nodes, overrides }]) =>
    pools.hasNodes && totalOf(nodes) === 0 && pools.isAuthored(pool)
      ? withoutNodes(pool, pools.poolLabel)
      : [...problemsOf(pool, nodes), ...idleProblems(pool, membersOf(pool)), ...overrideProblems(pool, overrides)],
  );
  if (!named.has(allPools)) problems.push(...problemsWithoutSource(membersOf(allPools).filter(hasAgent)));
  const unplaced = [...pools.unplaced()].filter(
    (node) => watch.profileOf(node.name) || awaitsPool(node, pools.poolLabel),
  );
  problems.push(
    ...withoutPool(
      unplaced.map(({ name }) => name),
      pools.poolLabel,
    ),
  );
  const debounces = new Map(all.flatMap(({ name, debounced }) => (debounced ? [[name, debounced]] : [])));
  const dueAtMs = [...debounces.values()].reduce(
    (due, { believedFromMs }) => (believedFromMs > nowMs ? Math.min(due, believedFromMs) : due),
    Infinity,
  );
  // To publish that every node is settling would cost two writes of the status at every restart.
  const settledAtMs = last.settledAtMs ?? (dueAtMs === Infinity ? nowMs : dueAtMs);
  const isSettled = nowMs >= settledAtMs;
  return {
    pools: counted,
    ...(callsRoll ? callRoll(all.filter(isCounted), options) : { reports: noNodes.reports, boots: noNodes.boots }),
    usages: examiner.usages,
    problems,
    isSettled,
    dueAtMs: isSettled ? dueAtMs : settledAtMs,
    debounces,
    settledAtMs,
    foreseen: examiner.foreseen,
  };
}

function callRoll(
  nodes: readonly Examined[],
  { last, stored = [], now }: NodeSummaryOptions,
): Pick<NodeSummary, 'groups' | 'reports' | 'boots'> {
  const explained = stored.filter(({ changed, awaits }) => (changed ?? awaits) !== undefined);
  const storedById = new Map(explained.flatMap((group) => idsIn(group.ids).map((id) => [id, group])));
  const reports = new Map<string, LastReport>();
  const boots = new Map<string, BootRecord>();
  const answers = nodes.map(answerOf).map((node) => {
    const { name, status, content } = node;
    const group = storedById.size === 0 ? undefined : storedById.get(nodeIdOf(name));
    const look = { health: healthOf(status), content, stored: group };
    const { changed, report } = traceChanges(look, last.reports.get(name));
    if (report !== undefined) reports.set(name, report);
    const boot =
      node.bootLook &&
      traceBoot(node.bootLook, hasSpoken(status), last.boots.get(name) ?? recallBoot(group, node.bootLook), now);
    if (boot !== undefined) boots.set(name, boot);
    return changed === undefined && boot?.awaits === undefined
      ? node
      : { ...node, changed, ...(boot && traitsOfBoot(boot)) };
  });
  return { groups: nodeGroupsOf(answers), reports, boots };
}

/** The roll call of a cluster that serves no Profiles. */
function groupsWithoutProfiles(pools: Pools): NodeGroup[] | undefined {
  const status = statusWithReason('NoProfile');
  return nodeGroupsOf(
    pools
      .populated()
      .flatMap((pool) =>
        pools.nodesOf(pool).flatMap(({ name, resume }) => (resume ? [] : { name, pool, status, idle: [] })),
      ),
  );
}

export function withNodes(pool: PoolStatus, summary: PoolNodeSummary | undefined): PoolStatus {
  if (summary === undefined) return pool;
  const { nodes, idle, overrides } = summary;
  const layers = pool.layers?.map((one) => Object.assign({}, one, { idleNodes: idle.get(one.key) ?? 0 }));
  const isBehind = pool.state === 'Synced' && nodes.behind > 0;
  return {
    name: pool.name,
    state: nodes.degraded > 0 ? 'Degraded' : isBehind ? 'Syncing' : pool.state,
    sources: pool.sources,
    tuneds: pool.tuneds,
    layers,
    nodes,
    overrides: overrides.length === 0 ? undefined : overrides,
  };
}

/** Only the generated sources count here, so that an admin's typo holds up no rollout. */
function answerOf(node: Examined): Examined {
  return node.hasLayers || !hasSpoken(node.status) ? node : { ...node, status: tunedsDiffer };
}

function isCounted({ status }: Examined): boolean {
  return status.state !== 'paused';
}

function count(
  pool: string,
  nodes: readonly Examined[],
  pools: Pools,
  layers: () => readonly Layer[],
): PoolNodeSummary {
  if (nodes.length === 0) return emptyPool;
  const isDelivered = pools.isDelivered(pool);
  const counted = nodes.map((node) =>
    node.status.state !== 'current' || (isDelivered && node.hasLayers) ? node : { ...node, status: tunedsDiffer },
  );
  const keys = pools.layersOf(pool)?.keys;
  const overrides = keys ? countOverrides(nodes.filter(isCounted), overridesAmong(layers(), pool), keys) : [];
  return { nodes: countNodes(counted), idle: countIdle(nodes), overrides };
}

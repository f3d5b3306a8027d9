import groupBy from 'lodash/groupBy.js';
import sortBy from 'lodash/sortBy.js';
import sumBy from 'lodash/sumBy.js';
import { allPools } from '../api/names.js';
import type { Problem } from '../api/problem.js';
import { reasons } from '../api/profile.js';
import { type NodeCounts, type NodeState, nodeStates, type PoolNodes, type PoolStatus } from '../api/status.js';
import type { NodeStatus } from './status.js';

export interface NamedStatus {
  readonly name: string;
  readonly status: NodeStatus;
}

const maxNamed = 3;

/** The order of the nodes does not matter. Reasons are a fixed few, so the result is small however many nodes there are. */
export function countNodes(nodes: readonly NamedStatus[]): PoolNodes {
  const notable = nodes.filter(({ status }) => status.reason !== reasons.fine);
  const groups = Object.values(groupBy(sortBy(notable, 'name'), ({ status }) => status.reason));
  const found = groups.flatMap((group) => {
    const names = group.slice(0, maxNamed).map(({ name }) => name);
    return group
      .slice(0, 1)
      .flatMap(({ status: { state, reason, message } }) =>
        state === 'paused' ? [] : { state, reason, message, count: group.length, names },
      );
  });
  const counts = countsBy((state) => nodes.filter(({ status }) => status.state === state).length);
  return {
    ...counts,
    paused: counts.paused || undefined,
    reasons: sortBy(found, ({ state }) => nodeStates.indexOf(state), 'reason'),
  };
}

export function countsIn(pools: readonly PoolStatus[]): NodeCounts {
  return countsBy((state) => sumBy(pools, ({ nodes }) => nodes?.[state] ?? 0));
}

function countsBy(count: (state: NodeState) => number): NodeCounts {
  return {
    current: count('current'),
    behind: count('behind'),
    degraded: count('degraded'),
    awaitingReboot: count('awaitingReboot'),
    silent: count('silent'),
    paused: count('paused'),
  };
}

export function totalOf(counts: Partial<NodeCounts>): number {
  return sumBy(nodeStates, (state) => counts[state] ?? 0);
}

export function describeNodes({ names, count, message }: PoolNodes['reasons'][number]): string {
  return `${names.join(', ')}${count > names.length ? ` and ${count - names.length} more` : ''}: ${message}`;
}

/** For people. `ALL` stands for the pools that have no source of their own. */
export function nodesOfPool(pool: string): string {
  return pool === allPools ? 'nodes of the pools that have no source of their own' : `nodes of the pool "${pool}"`;
}

const troubles = [
  ['degraded', 'error', 'NodesDegraded', 'are degraded; correct what their Profiles name'],
  ['awaitingReboot', 'warning', 'NodesAwaitReboot', 'await a reboot; reboot or replace them'],
  ['silent', 'warning', 'NodesSilent', 'are silent, so their tuning is unknown'],
] as const;

/** At most one for each state. What the nodes say is kept to `detail`, so they cannot make it a new problem. */
export function problemsOf(pool: string, nodes: PoolNodes): Problem[] {
  return troubles.flatMap(([state, severity, reason, what]) => {
    if (nodes[state] === 0) return [];
    const detail = nodes.reasons.filter((one) => one.state === state).map(describeNodes);
    return { severity, reason, message: `${nodesOfPool(pool)} ${what}`, detail: detail.join('; ') };
  });
}

export const stillTunedReason = 'NodesStillTuned';

/** Of nodes in pools that have no source, and so no status: those that have not given their tuning up, or cannot. */
export function problemsWithoutSource(nodes: readonly NamedStatus[]): Problem[] {
  const counted = countNodes(
    nodes.filter(({ status }) => status.state === 'degraded' || status.reason === 'OlderContent'),
  );
  const detail = counted.reasons
    .filter(({ state }) => state === 'behind')
    .map(describeNodes)
    .join('; ');
  const message = `${nodesOfPool(allPools)} may still have tuning that was removed; check that their agents run`;
  const behind: Problem[] = detail === '' ? [] : [{ severity: 'warning', reason: stillTunedReason, message, detail }];
  return [...problemsOf(allPools, counted), ...behind];
}

export function withoutNodes(pool: string, poolLabel: string): Problem {
  const fix = "unless it is meant to be empty, check its name and the cluster's nodepool-label";
  const message = `the pool "${pool}" has sources, but no Node has the label ${poolLabel}=${pool}; ${fix}`;
  return { severity: 'warning', reason: 'PoolWithoutNodes', message };
}

import countBy from 'lodash/countBy.js';
import sumBy from 'lodash/sumBy.js';
import { formatDuration } from '../../api/duration.js';
import { pruneHeldReason } from '../../api/prune.js';
import { type ClusterStatus, clusterStates, type NodeState, type PoolStatus } from '../../api/status.js';
import { keyOf } from '../../kube/resource.js';
import { countsIn, describeNodes, totalOf } from '../../nodes/counts.js';
import { printable } from '../../runtime/errors.js';
import type { Liveness } from '../common/statuses.js';
import { type Cell, type Colour, counted, type Paint, problemLine, stateCell, table } from '../common/terminal.js';

/** This is what `-o json` prints. */
export type ShownStatus = ClusterStatus & { readonly controller: { readonly liveness: Liveness } };

/** In the view of the whole fleet. `--cluster` shows them all. */
const problemsShown = 3;

const nodeColumns: readonly NodeState[] = ['current', 'behind', 'degraded', 'awaitingReboot', 'silent'];
const wordsFor = (state: NodeState): string => state.replace('Reboot', ' reboot');
const colourOf = (state: NodeState): Colour | undefined =>
  state === 'current' ? undefined : state === 'degraded' ? 'red' : 'yellow';

export function fleetView(statuses: readonly ShownStatus[], now: Date, paint: Paint): string {
  if (statuses.length === 0)
    return 'No cluster has a status. Register one, and check that "tunebridge run" is running.\n';
  const counts = countBy(statuses, 'state');
  const states = clusterStates.flatMap((state) => (counts[state] ? `${counts[state]} ${state}` : []));
  return paragraphs(
    clustersTable(statuses, now, paint),
    ...statuses.map((one) => problemsView(one, problemsShown, paint)),
    `${counted(statuses.length, 'cluster')}: ${states.join(', ')}\n${holdsView(statuses)}${livenessView(statuses, paint)}`,
  );
}

export function clusterView(status: ShownStatus, now: Date, paint: Paint): string {
  const { target, pools } = status;
  return paragraphs(
    clustersTable([status], now, paint),
    `Tuneds go to ${printable(target.namespace)}${target.server === undefined ? '' : ` at ${printable(target.server)}`}\n`,
    poolsTable(status, paint),
    layersTable(pools, paint),
    pools.map((pool) => nodeReasons(pool, paint)).join(''),
    problemsView(status, Infinity, paint),
    livenessView([status], paint),
  );
}

function paragraphs(...texts: string[]): string {
  return texts.filter(Boolean).join('\n');
}

function clustersTable(statuses: readonly ShownStatus[], now: Date, paint: Paint): string {
  const rows = statuses.map(({ namespace, name, state, since, mode, pools, problems, omitted, controller }): Cell[] => {
    const sinceMs = Date.parse(since);
    const isObserved = state !== 'Unknown' && state !== 'Paused';
    const more = omitted?.pools ? '+' : '';
    return [
      namespace,
      printable(name),
      controller.liveness === 'lapsed' ? { text: `${state} (stale)`, colour: 'red' } : stateCell(state),
      sinceMs === 0 ? '?' : formatDuration(Math.floor((now.getTime() - sinceMs) / 1000) * 1000),
      mode,
      `${isObserved ? pools.filter((pool) => pool.state === 'Synced').length : '?'}/${pools.length}${more}`,
      isObserved && pools.every(({ nodes }) => nodes !== undefined) ? nodesCell(pools, more) : '?',
      printable([...new Set(problems.map(({ reason }) => reason))].join(', '), 60) || '-',
    ];
  });
  return table(['NAMESPACE', 'CLUSTER', 'STATE', 'SINCE', 'MODE', 'POOLS', 'NODES', 'PROBLEMS'], rows, paint);
}

/** Such as `7/10 (2 behind, 1 silent)`. */
function nodesCell(pools: readonly PoolStatus[], more: string): Cell {
  const counts = countsIn(pools);
  const rest = nodeColumns.flatMap((one) =>
    one !== 'current' && counts[one] ? `${counts[one]} ${wordsFor(one)}` : [],
  );
  const share = `${counts.current}/${totalOf(counts)}${more}`;
  if (rest.length === 0) return share;
  return { text: `${share} (${rest.join(', ')})`, colour: counts.degraded > 0 ? 'red' : 'yellow' };
}

function poolsTable({ pools, omitted }: ClusterStatus, paint: Paint): string {
  if (pools.length === 0) return 'No source names a pool.\n';
  const rows = pools.map(({ name, state, tuneds, sources, nodes }): Cell[] => [
    printable(name),
    stateCell(state),
    String(tuneds),
    ...nodeColumns.map((one) => ({
      text: String(nodes?.[one] ?? '?'),
      colour: nodes?.[one] ? colourOf(one) : undefined,
    })),
    printable(sources.join(', ')),
  ]);
  const nodeHeaders = nodeColumns.map((one) => wordsFor(one).toUpperCase().replace(' ', '-'));
  const more = omitted?.pools ? `and ${omitted.pools} more pools\n` : '';
  return table(['POOL', 'STATE', 'TUNEDS', ...nodeHeaders, 'SOURCES'], rows, paint) + more;
}

/** Each pool's keys, with the layer that sets each. */
function layersTable(pools: readonly PoolStatus[], paint: Paint): string {
  const rows = pools.flatMap(({ name, layers = [] }) =>
    layers.map(({ key, value, layer, optional, idleNodes }): Cell[] => {
      const none = idleNodes === undefined ? '?' : '-';
      const idle: Cell = idleNodes
        ? { text: counted(idleNodes, 'node'), colour: optional ? undefined : 'yellow' }
        : none;
      const shownKey = printable(key, 253) + (optional ? ' (optional)' : '');
      return [printable(name), shownKey, printable(value), printable(layer), idle];
    }),
  );
  const omitted = sumBy(pools, ({ omittedLayers = 0 }) => omittedLayers);
  const more = omitted === 0 ? '' : `and ${omitted} more keys: see tunebridge explain\n`;
  return (rows.length === 0 ? '' : table(['POOL', 'KEY', 'VALUE', 'LAYER', 'NOT-IN-EFFECT'], rows, paint)) + more;
}

function nodeReasons({ name, nodes }: PoolStatus, paint: Paint): string {
  const lines = (nodes?.reasons ?? []).map((one) => {
    const label = paint(colourOf(one.state), `${wordsFor(one.state)} (${printable(one.reason)}):`);
    return `  ${label} ${printable(describeNodes(one), 2000)}\n`;
  });
  return lines.length === 0 ? '' : `${paint('bold', `Nodes of ${printable(name)}`)}\n${lines.join('')}`;
}

function problemsView(status: ClusterStatus, limit: number, paint: Paint): string {
  const { problems, omitted } = status;
  if (problems.length === 0) return '';
  const key = printable(keyOf(status));
  const lines = problems.slice(0, limit).map((problem) => `  ${problemLine(problem, paint)}`);
  const more = problems.length - lines.length + (omitted?.problems ?? 0);
  const where = lines.length < problems.length ? `tunebridge status --cluster ${key}` : "the controller's log";
  return `${paint('bold', key)}\n${lines.join('')}${more > 0 ? `  and ${more} more: see ${where}\n` : ''}`;
}

function holdsView(statuses: readonly ShownStatus[]): string {
  const { length } = statuses.filter(({ problems }) => problems.some(({ reason }) => reason === pruneHeldReason));
  const fix = 'Undo its cause, or let it go with "tunebridge prune approve --all".';
  return length === 0 ? '' : `A loss of tuning is held in ${counted(length, 'cluster')}. ${fix}\n`;
}

function livenessView(statuses: readonly ShownStatus[], paint: Paint): string {
  // An unreadable status names no controller.
  const named = statuses.filter(({ controller }) => controller.name !== '');
  const lines = named.map(({ controller: { name, leaseNamespace, liveness } }) => {
    const lease = printable(`${leaseNamespace}/${name}`);
    if (liveness === 'alive') return `A controller is alive: it holds the Lease ${lease}.\n`;
    if (liveness === 'lapsed')
      return `${paint('red', `The Lease ${lease} has lapsed`)}: no controller is keeping this status true.\n`;
    const why =
      leaseNamespace === undefined
        ? 'it has no Lease, as it runs without --leader-elect'
        : `the Lease ${lease} is missing or cannot be read`;
    return `Cannot tell whether a controller is alive: ${why}.\n`;
  });
  return [...new Set(lines)].join('');
}

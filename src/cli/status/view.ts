import sortBy from 'lodash/sortBy.js';
import { formatDuration } from '../../api/duration.js';
import { isError } from '../../api/problem.js';
import { type ClusterStatus, clusterStates } from '../../api/status.js';
import { keyOf } from '../../kube/resource.js';
import { printable } from '../../runtime/errors.js';
import { type Cell, type Paint, problemLine, stateCell, table } from '../common/terminal.js';
import { layersView } from './layers.js';
import { nodeCells, nodeHeaders, nodeReasons, nodesCell } from './nodes.js';

/** `lapsed`: its Lease has run out or was released. `unknown`: it has no Lease, or the Lease cannot be read. */
export type Liveness = 'alive' | 'lapsed' | 'unknown';

export type Standing = Omit<ClusterStatus, 'controller'> & {
  readonly controller: ClusterStatus['controller'] & { readonly liveness: Liveness };
};

/** In the view of the whole fleet. `--cluster` shows them all. */
const problemsShown = 3;

export function isFaulty({ state, problems, controller }: Standing): boolean {
  return state === 'Unknown' || problems.some(isError) || controller.liveness === 'lapsed';
}

export function problemsFirst(standings: readonly Standing[]): Standing[] {
  return sortBy(
    standings,
    (one) => !isFaulty(one),
    (one) => one.problems.length === 0,
    (one) => clusterStates.indexOf(one.state),
    keyOf,
  );
}

export function fleetView(standings: readonly Standing[], now: Date, paint: Paint): string {
  if (standings.length === 0)
    return 'No cluster has a status. Register one, and check that "tunebridge run" is running.\n';
  const details = standings
    .filter((one) => one.problems.length > 0)
    .map((one) => problemsView(one, problemsShown, paint));
  return [clustersTable(standings, now, paint), ...details, summary(standings) + livenessView(standings, paint)].join(
    '\n',
  );
}

export function clusterView(standing: Standing, now: Date, paint: Paint): string {
  const { target, pools, problems, omitted } = standing;
  const rows = pools.map(({ name, state, tuneds, sources, nodes }): Cell[] => [
    printable(name),
    stateCell(state),
    String(tuneds),
    ...nodeCells(nodes),
    printable(sources.join(', ')),
  ]);
  const morePools = omitted?.pools ? `and ${omitted.pools} more pools\n` : '';
  return [
    clustersTable([standing], now, paint),
    `Tuneds go to ${printable(target.namespace)}${target.server === undefined ? '' : ` at ${printable(target.server)}`}\n`,
    pools.length === 0
      ? 'No source names a pool.\n'
      : table(['POOL', 'STATE', 'TUNEDS', ...nodeHeaders, 'SOURCES'], rows, paint) + morePools,
    layersView(pools, paint),
    nodeReasons(pools, paint),
    problems.length === 0 ? '' : problemsView(standing, Infinity, paint),
    livenessView([standing], paint),
  ]
    .filter(Boolean)
    .join('\n');
}

function clustersTable(standings: readonly Standing[], now: Date, paint: Paint): string {
  const rows = standings.map((standing): Cell[] => {
    const { namespace, name, state, since, mode, pools, problems, omitted, controller } = standing;
    const reasons = [...new Set(problems.map((problem) => problem.reason))];
    const synced =
      state === 'Unknown' || state === 'Paused' ? '?' : pools.filter((pool) => pool.state === 'Synced').length;
    return [
      namespace,
      printable(name),
      controller.liveness === 'lapsed' ? { text: `${state} (stale)`, colour: 'red' } : stateCell(state),
      ageOf(since, now),
      mode,
      `${synced}/${pools.length}${omitted?.pools ? '+' : ''}`,
      nodesCell(standing),
      printable(reasons.join(', '), 60) || '-',
    ];
  });
  return table(['NAMESPACE', 'CLUSTER', 'STATE', 'SINCE', 'MODE', 'POOLS', 'NODES', 'PROBLEMS'], rows, paint);
}

function ageOf(since: string, now: Date): string {
  const sinceMs = Date.parse(since);
  return sinceMs === 0 ? '?' : formatDuration(Math.floor((now.getTime() - sinceMs) / 1000) * 1000);
}

function problemsView(standing: Standing, limit: number, paint: Paint): string {
  const { problems, omitted } = standing;
  const key = printable(keyOf(standing));
  const lines = problems.slice(0, limit).map((problem) => `  ${problemLine(problem, paint)}`);
  const more = problems.length - lines.length + (omitted?.problems ?? 0);
  const where = lines.length < problems.length ? `tunebridge status --cluster ${key}` : "the controller's log";
  return `${paint('bold', key)}\n${lines.join('')}${more > 0 ? `  and ${more} more: see ${where}\n` : ''}`;
}

function summary(standings: readonly Standing[]): string {
  const counts = clusterStates.flatMap((state) => {
    const count = standings.filter((one) => one.state === state).length;
    return count === 0 ? [] : [`${count} ${state}`];
  });
  return `${standings.length} ${standings.length === 1 ? 'cluster' : 'clusters'}: ${counts.join(', ')}\n`;
}

function livenessView(standings: readonly Standing[], paint: Paint): string {
  // An unreadable status names no controller.
  const named = standings.filter(({ controller }) => controller.name !== '');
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

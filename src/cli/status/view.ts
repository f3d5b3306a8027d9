import countBy from 'lodash/countBy.js';
import partition from 'lodash/partition.js';
import sortBy from 'lodash/sortBy.js';
import sumBy from 'lodash/sumBy.js';
import { formatDuration } from '../../api/duration.js';
import { reasons } from '../../api/profile.js';
import { pruneHeldReason } from '../../api/prune.js';
import { type ClusterStatus, clusterStates, type NodeState, type PoolStatus } from '../../api/status.js';
import { describeHolder } from '../../controller/status/records.js';
import { countsIn, describeNodes, totalOf } from '../../nodes/counts.js';
import { printable } from '../../runtime/errors.js';
import { grouped } from '../../runtime/multi-map.js';
import { firstOf } from '../../text/findings.js';
import { type Cell, type Colour, counted, type Paint, severityLabel, stateCell, table } from '../common/terminal.js';
import type { RolloutReport } from '../rollout/report.js';
import { stageColumn } from '../rollout/view.js';
import { faultsFirst, type NodeCause, type StatusFinding } from './findings.js';
import type { ShownStatus } from './observer.js';

export interface StatusReport {
  readonly clusters: readonly ShownStatus[];
  readonly rollouts: readonly RolloutReport[];
  /** Of the clusters' own `problems`. */
  readonly problems: readonly StatusFinding[];
  /** All others. */
  readonly findings: readonly StatusFinding[];
  readonly unchecked: readonly string[];
}

/** For one subject, in the view of the whole fleet. `--cluster` shows them all. */
const shownOf = { faults: 10, others: 3 };
/** Longer than any message that is stored. */
const maxTextLength = 10_000;
const faultMark = '!';

const nodeColumns: readonly NodeState[] = ['current', 'behind', 'degraded', 'awaitingReboot', 'silent'];
const wordsFor = (state: NodeState): string => state.replace('Reboot', ' reboot');
const colourOf = (state: NodeState): Colour | undefined =>
  state === 'current' ? undefined : state === 'degraded' ? 'red' : 'yellow';

export function fleetView(report: StatusReport, now: Date, paint: Paint): string {
  const { clusters } = report;
  const counts = countBy(clusters, 'state');
  const states = clusterStates.flatMap((state) => (counts[state] ? `${counts[state]} ${state}` : []));
  const total =
    clusters.length === 0
      ? 'No cluster has a status. Register one, and check that "tunebridge run" is running.'
      : `${counted(clusters.length, 'cluster')}: ${states.join(', ')}`;
  return paragraphs(
    clustersTable(clusters, now, paint),
    rolloutsTable(report.rollouts, paint),
    ...findingsViews(report, false, paint),
    `${total}\n${holdsView(clusters)}${footer(report, paint)}`,
  );
}

export function clusterView(report: StatusReport, now: Date, paint: Paint): string {
  const parts = report.clusters.flatMap((status) => {
    const { target, pools } = status;
    return [
      clustersTable([status], now, paint),
      `Tuneds go to ${printable(target.namespace)}${target.server === undefined ? '' : ` at ${printable(target.server)}`}\n`,
      poolsTable(status, paint),
      layersTable(pools, paint),
      pools.map((pool) => nodeReasons(pool, paint)).join(''),
    ];
  });
  return paragraphs(
    ...parts,
    rolloutsTable(report.rollouts, paint),
    ...findingsViews(report, true, paint),
    footer(report, paint),
  );
}

function paragraphs(...texts: readonly string[]): string {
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
  return rows.length === 0
    ? ''
    : table(['NAMESPACE', 'CLUSTER', 'STATE', 'SINCE', 'MODE', 'POOLS', 'NODES', 'PROBLEMS'], rows, paint);
}

/** Such as `7/10 (2 behind, 1 silent)`. */
function nodesCell(pools: readonly PoolStatus[], more: string): Cell {
  const counts = countsIn(pools);
  const rest = [...nodeColumns, 'paused' as const].flatMap((one) =>
    one !== 'current' && counts[one] ? `${counts[one]} ${wordsFor(one)}` : [],
  );
  const share = `${counts.current}/${totalOf(counts)}${more}`;
  if (rest.length === 0) return share;
  return { text: `${share} (${rest.join(', ')})`, colour: counts.degraded > 0 ? 'red' : 'yellow' };
}

function poolsTable({ pools, omitted }: ClusterStatus, paint: Paint): string {
  if (pools.length === 0) return 'No source names a pool.\n';
  const columns = pools.some(({ nodes }) => nodes?.paused) ? [...nodeColumns, 'paused' as const] : nodeColumns;
  const rows = pools.map(({ name, state, tuneds, sources, nodes }): Cell[] => [
    printable(name),
    stateCell(state),
    String(tuneds),
    ...columns.map((one) => ({
      text: nodes === undefined ? '?' : String(nodes[one] ?? 0),
      colour: nodes?.[one] ? colourOf(one) : undefined,
    })),
    printable(sources.join(', ')),
  ]);
  const nodeHeaders = columns.map((one) => wordsFor(one).toUpperCase().replace(' ', '-'));
  const more = omitted?.pools ? `and ${omitted.pools} more pools\n` : '';
  return table(['POOL', 'STATE', 'TUNEDS', ...nodeHeaders, 'SOURCES'], rows, paint) + more;
}

/** Each pool's keys, with the layer that sets each. */
function layersTable(pools: readonly PoolStatus[], paint: Paint): string {
  const rows = pools.flatMap(({ name, layers = [] }) =>
    layers.map(({ key, value, layer, optional, isDefault, idleNodes }): Cell[] => {
      const none = idleNodes === undefined ? '?' : '-';
      const idle: Cell = idleNodes
        ? { text: counted(idleNodes, 'node'), colour: optional || isDefault ? undefined : 'yellow' }
        : none;
      const shownKey = printable(key, 253) + (optional ? ' (optional)' : '') + (isDefault ? ' (default)' : '');
      return [printable(name), shownKey, printable(value), printable(layer), idle];
    }),
  );
  const omitted = sumBy(pools, ({ omittedLayers = 0 }) => omittedLayers);
  const more = omitted === 0 ? '' : `and ${omitted} more keys: see tunebridge explain\n`;
  return (rows.length === 0 ? '' : table(['POOL', 'KEY', 'VALUE', 'LAYER', 'NOT-IN-EFFECT'], rows, paint)) + more;
}

function nodeReasons({ name, nodes }: PoolStatus, paint: Paint): string {
  const lines = (nodes?.reasons ?? []).map((one) => {
    const isWarning = one.reason === reasons.warning;
    const label = paint(
      isWarning ? undefined : colourOf(one.state),
      `${isWarning ? 'warning' : wordsFor(one.state)} (${printable(one.reason)}):`,
    );
    return `  ${label} ${printable(describeNodes(one), maxTextLength)}\n`;
  });
  return lines.length === 0 ? '' : `${paint('bold', `Nodes of ${printable(name)}`)}\n${lines.join('')}`;
}

function rolloutsTable(rollouts: readonly RolloutReport[], paint: Paint): string {
  const shown = rollouts.map((one) =>
    one.state === 'Ready' && one.leftBehind ? { ...one, state: 'Stalled', reason: 'ClustersLeftBehind' } : one,
  );
  const { header, cellsOf } = stageColumn(rollouts);
  const rows = sortBy(shown, ({ state }) => state === 'Ready', 'name').map(
    ({ name, state, reason, ...rest }): Cell[] => [
      name,
      { text: state, colour: state === 'Ready' ? 'green' : state === 'Reconciling' ? 'yellow' : 'red' },
      printable(reason),
      ...cellsOf(rest),
    ],
  );
  return rows.length === 0 ? '' : table(['FLEETTUNING', 'STATE', 'REASON', ...header], rows, paint);
}

/** One paragraph for each subject, or for each set of them that shares a finding. */
function findingsViews({ problems, findings }: StatusReport, isWhole: boolean, paint: Paint): string[] {
  const groups = grouped(faultsFirst([...problems, ...findings]), ({ subjects }) => firstOf(subjects));
  return Array.from(groups, ([title, all]) => {
    const [faults, others] = partition(all, 'isFault');
    const shown = isWhole ? all : [...faults.slice(0, shownOf.faults), ...others.slice(0, shownOf.others)];
    const { subjects } = all[0];
    const where = subjects[0]?.startsWith('configmap/') ? '-o json' : `--cluster ${printable(subjects[0] ?? '')}`;
    const more =
      all.length > shown.length ? `  and ${all.length - shown.length} more: see tunebridge status ${where}\n` : '';
    return `${paint('bold', printable(title, maxTextLength))}\n${shown.map((one) => findingView(one, paint)).join('')}${more}`;
  });
}

function findingView({ severity, isFault, message, causes = [], next }: StatusFinding, paint: Paint): string {
  const lines = [
    `${isFault ? paint('red', faultMark) : ' '} ${severityLabel(severity, paint)} ${printable(message, maxTextLength)}`,
    ...causes.map((cause) => `    ${causeView(cause)}`),
    ...next.map((command) => `    ${paint('dim', 'next:')} ${printable(command, Infinity)}`),
  ];
  return lines.map((line) => `${line}\n`).join('');
}

function causeView({ count, names, message }: NodeCause): string {
  const which = names.join(', ') + (count > names.length ? ', …' : '');
  return printable(`${counted(count, 'node')} (${which}): ${message}`, maxTextLength);
}

function footer({ clusters, problems, findings, unchecked }: StatusReport, paint: Paint): string {
  const omitted = sumBy(clusters, (one) => one.omitted?.problems ?? 0);
  const more = omitted === 0 ? '' : `${omitted} more problems did not fit: see the controller's log.\n`;
  const { length } = [...problems, ...findings].filter(({ isFault }) => isFault);
  const faults = length === 0 ? '' : `The exit code is 1, for ${counted(length, 'fault')} marked "${faultMark}".\n`;
  return (
    faults +
    more +
    livenessView(clusters, paint) +
    unchecked.map((what) => `Not checked: ${printable(what)}.\n`).join('')
  );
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
        ? `${describeHolder({ name })} has no Lease`
        : `the Lease ${lease} is missing or cannot be read`;
    return `Cannot tell whether a controller is alive: ${why}.\n`;
  });
  return [...new Set(lines)].join('');
}

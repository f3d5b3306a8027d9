import isEmpty from 'lodash/isEmpty.js';
import omitBy from 'lodash/omitBy.js';
import sortBy from 'lodash/sortBy.js';
import { clusterStates } from '../../api/status.js';
import { keyOf } from '../../kube/resource.js';
import { systemClock as clock } from '../../runtime/clock.js';
import { shutdownSignal } from '../../runtime/process.js';
import { fleetLayer } from '../../tuned/layers/stack.js';
import { poll, withManagement } from '../common/management.js';
import { formatData } from '../common/output.js';
import { namesCluster, unknownClusterFix } from '../common/statuses.js';
import { type ExitCode, exit, type Io } from '../common/subcommand.js';
import { painterFor, say } from '../common/terminal.js';
import { stateFindings, storedFindings } from './clusters.js';
import type { StatusFlags } from './command.js';
import { clusterFactsOf, commandLineOf, faultsFirst, type Inquiry } from './findings.js';
import { ungenerated } from './generator.js';
import { hotfixes } from './hotfixes.js';
import { leftovers } from './leftovers.js';
import { type Observed, Observer } from './observer.js';
import { checkRollouts } from './rollouts.js';
import { unlabelledFindings } from './unlabelled.js';
import { unserved } from './unserved.js';
import { clusterView, fleetView, type StatusReport } from './view.js';

/** Shows the statuses as the controller stored them, and whatever else makes the fleet differ from what is declared. */
export function status(flags: StatusFlags, io: Io): Promise<ExitCode> {
  const { cluster } = flags;
  return withManagement(flags, io, async ({ client }) => {
    const observer = new Observer(client, flags);
    await observer.fill();
    const first = await observer.observe();
    let report = statusReportOf(first, flags);
    const isUnknown = cluster !== undefined && report.clusters.length === 0;
    if (isUnknown) {
      say(
        io,
        'error',
        `no cluster named "${cluster}" has a status; ${unknownClusterFix(cluster, first.statuses.map(keyOf))}`,
      );
      if (!flags.watch && report.findings.length === 0) return exit.findings;
    }
    if (flags.watch) {
      const [show, signal] = [changePrinter(flags, io), shutdownSignal()];
      observer.watch(signal);
      await poll(observer.caches, { signal }, async () =>
        show((report = statusReportOf(await observer.observe(), flags))),
      );
    } else io.stdout.write(textOf(report, flags, io));
    const isFaulty =
      report.clusters.some(({ state }) => state === 'Unknown' || state === 'Degraded') ||
      [...report.problems, ...report.findings].some(({ isFault }) => isFault);
    return isFaulty || (isUnknown && !flags.watch) ? exit.findings : exit.fine;
  });
}

export function statusReportOf(observed: Observed, flags: StatusFlags): StatusReport {
  const isAsked = (key: string): boolean => flags.cluster === undefined || namesCluster(flags.cluster, key);
  const clusters = sortBy(
    clusterFactsOf(observed).filter(({ key }) => isAsked(key)),
    'key',
  );
  const homes = new Set(clusters.map(({ status: { namespace } }) => namespace));
  const inquiry: Inquiry = {
    ...observed,
    clusters,
    covers: (namespace, name) =>
      name === undefined ? flags.cluster === undefined || homes.has(namespace) : isAsked(`${namespace}/${name}`),
    isWholeFleet: flags.namespace === undefined && flags.cluster === undefined,
    isOneCluster: flags.cluster !== undefined,
    tunebridge: commandLineOf('tunebridge', flags),
    kubectl: commandLineOf('kubectl', flags),
  };
  const { rollouts, findings: ofRollouts } = checkRollouts(inquiry);
  const ofHotfixes = hotfixes(inquiry);
  // An override is told once, by whoever has the most to say: the hotfix, the FleetTuning that loses, or else the cluster.
  const faults = ofHotfixes.flatMap(({ isFault, hotfix }) => (isFault ? hotfix : []));
  const losers = rollouts.flatMap(({ name, reason }) => (reason === 'NotInForce' ? fleetLayer(name) : []));
  const findings = [
    ...ofRollouts.filter(
      ({ reason, message }) =>
        reason !== 'NotInForce' || !faults.some(({ key, value }) => message.includes(`because ${key}=${value} of`)),
    ),
    ...ofHotfixes,
    ...[stateFindings, unserved, ungenerated, leftovers, unlabelledFindings].flatMap((check) => check(inquiry)),
  ];
  const told = new Set(findings.flatMap(({ reason, subjects }) => subjects.map((subject) => `${reason} ${subject}`)));
  const problems = storedFindings(inquiry, {
    problem: ({ reason, source }) => told.has(`${reason} configmap/${source}`),
    override: ({ layer = '', by }, { namespace, name }, pool) =>
      losers.includes(layer) ||
      faults.some(
        (one) =>
          one.namespace === namespace &&
          (one.cluster ?? name) === name &&
          (one.pool ?? pool) === pool &&
          one.key === by.key,
      ),
  });
  const faulty = new Set([...problems, ...findings].flatMap(({ isFault, subjects }) => (isFault ? subjects : [])));
  const problemsFirst = sortBy(
    clusters.map((one) => one.status),
    (one) => !(one.state === 'Unknown' || faulty.has(keyOf(one))),
    (one) => one.problems.length === 0,
    (one) => clusterStates.indexOf(one.state),
  );
  return {
    clusters: problemsFirst,
    rollouts,
    problems,
    findings: faultsFirst(findings),
    unchecked: observed.unchecked,
  };
}

function changePrinter(flags: StatusFlags, io: Io): (report: StatusReport) => void {
  const redraws = io.stdout.isTTY && flags.output === undefined;
  const separator = redraws ? '\x1b[H\x1b[2J' : { text: '\n', yaml: '---\n', json: '' }[flags.output ?? 'text'];
  let shown: string | undefined;
  return (report) => {
    // Ages move on a terminal. In a pipe they would make every second a change.
    const content = redraws ? textOf(report, flags, io) : JSON.stringify(report);
    if (content !== shown) io.stdout.write(separator + textOf(report, flags, io));
    shown = content;
  };
}

function textOf(report: StatusReport, { cluster, output }: StatusFlags, io: Io): string {
  const { clusters, rollouts, findings, unchecked } = report;
  if (output !== undefined)
    return formatData({ clusters, ...omitBy({ rollouts, findings, unchecked }, isEmpty) }, output);
  return (cluster === undefined ? fleetView : clusterView)(report, clock.date(), painterFor(io.stdout, io.env));
}

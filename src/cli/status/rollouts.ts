import isEmpty from 'lodash/isEmpty.js';
import { conditionOf, type RevisionSpec } from '../../api/fleet-tuning.js';
import type { Severity } from '../../api/problem.js';
import type { FleetTuningObject } from '../../fleet/layer-objects.js';
import type { ObjectName } from '../../fleet/registration.js';
import { keyOf } from '../../kube/resource.js';
import { isHeldByCheck } from '../../rollout/hold-reasons.js';
import { inForce, isSameContent } from '../../rollout/ledger.js';
import { type ClusterLabels, contentFor, selectorOf, selectsCluster, setsNothing } from '../../rollout/revision.js';
import { partsOfMessage } from '../../rollout/status.js';
import { firstOf } from '../../text/findings.js';
import { type RolloutReport, rolloutReportOf } from '../rollout/report.js';
import { stuckAfterMs } from './clusters.js';
import type { ClusterFacts, Inquiry, StatusFinding } from './findings.js';
import { ourLabel } from './leases.js';

/** A cluster's labels, if those are known that a revision's selectors look at. */
type LabelsOf = (cluster: ObjectName, revision: RevisionSpec) => ClusterLabels | undefined;

type Said = Omit<StatusFinding, 'subjects'>;

const underWay = ['Progressing', 'Soaking', 'Converging', 'RollingBack', 'Unproven', 'OutsideWindow', 'Checking'];

/** The FleetTunings that may concern the clusters that were asked for, and what there is to say of them. */
export function checkRollouts(inquiry: Inquiry): { rollouts: RolloutReport[]; findings: StatusFinding[] } {
  const labelsOf = labelReader(inquiry);
  const mayConcern = (tuning: FleetTuningObject, { isUntuned, holdings, status }: ClusterFacts): boolean =>
    !isUntuned && (Object.hasOwn(holdings, tuning.name) || maySelectCluster(tuning, status, labelsOf));
  const tunings = inquiry.fleetTunings.filter(
    (tuning) => inquiry.isWholeFleet || inquiry.clusters.some((cluster) => mayConcern(tuning, cluster)),
  );
  const findings = tunings.flatMap((tuning) =>
    findingsOf(tuning, inquiry, labelsOf).map((one) => ({ subjects: [`fleettuning/${tuning.name}`], ...one })),
  );
  return { rollouts: tunings.map(rolloutReportOf), findings };
}

/** False only if it is known not to. */
export function maySelectCluster({ spec }: FleetTuningObject, cluster: ObjectName, labelsOf: LabelsOf): boolean {
  if (typeof spec === 'string') return true;
  const labels = labelsOf(cluster, spec);
  return labels === undefined || selectsCluster(spec, labels);
}

function findingsOf(tuning: FleetTuningObject, inquiry: Inquiry, labelsOf: LabelsOf): Said[] {
  const report = rolloutReportOf(tuning);
  const { name, state, reason, message, conflicts, leftBehind } = report;
  const { lines, warnings } = partsOfMessage(message);
  const rollout = (verb: string): string => inquiry.tunebridge('rollout', verb, name);
  const said = (severity: Severity, why: string, text: string, next = [rollout('status')]): Said => ({
    severity,
    isFault: severity === 'error',
    reason: why,
    message: text,
    next,
  });
  const { lastGood, selected } = tuning.status ?? {};

  const ofState = (text: string): Said | Said[] => {
    if (state === 'Paused')
      return { ...said('error', reason, `Paused: ${text}`, [rollout('resume')]), severity: 'warning' };
    if (reason === 'Unobserved')
      return said('error', reason, text, [inquiry.kubectl('get', 'pods', '-A', '-l', ourLabel)]);
    if (reason === 'AwaitingApproval') {
      const which = ['--stage', report.progress?.stage ?? 'STAGE', '--revision', `${report.revision ?? 'N'}`];
      return said('note', reason, text, [rollout('status'), inquiry.tunebridge('rollout', 'approve', name, ...which)]);
    }
    if (isHeldByCheck(reason) || reason === 'NoClusters')
      return { ...said('error', reason, text), severity: 'warning' };
    if (isUnderWay(report, inquiry.now)) return said('note', reason, `under way: ${text}`);
    if (state === 'Ready') return [];
    const ways = [`${rollout('undo')}   # and revert it in Git`, `${rollout('resume')}   # or try again`];
    const hasFailed = reason === 'RolledBack' || reason === 'Halted';
    return said('error', reason, `${state}: ${text}`, [rollout('status'), ...(hasFailed ? ways : [])]);
  };
  // Its controller knows nothing of another's clusters.
  const lacking = inquiry.clusters.flatMap((cluster) => {
    if (state !== 'Ready' || leftBehind !== undefined || lastGood === undefined || cluster.isUntuned) return [];
    const labels = labelsOf(cluster.status, lastGood);
    return labels && !isSameContent(inForce(cluster.holdings[name]), contentFor(lastGood, labels)) ? cluster.key : [];
  });
  const behind = leftBehind?.split('\n') ?? (lacking.length > 0 ? [`it has left behind ${firstOf(lacking)}`] : []);
  const catchUp = [rollout(lastGood?.harmed ? 'resume' : 'status')];
  // The loser of a conflict has told of it already.
  const contested = reason === 'NotInForce' ? [] : (conflicts?.split('\n') ?? []);
  const isIdle = state === 'Ready' && selected === 0 && !setsNothing(lastGood);
  // Each cluster tells of what is overridden there, with its nodes.
  const overrides = conditionOf(tuning.status ?? {}, 'Overriding')?.message ?? '';
  return [
    ...lines.flatMap(ofState),
    ...contested.map((text) => said('error', 'Conflicted', text)),
    ...behind.map((text) => said('error', 'ClustersLeftBehind', text, catchUp)),
    ...(isIdle ? [said('warning', 'SelectsNothing', 'it selects no cluster; check its selectors, or delete it')] : []),
    ...warnings.flatMap((text) => (overrides.includes(text) ? [] : said('warning', reason, text))),
  ];
}

function isUnderWay({ state, reason, progress }: RolloutReport, now: Date): boolean {
  if (state !== 'Reconciling' || !underWay.includes(reason)) return false;
  const waitedMs = now.getTime() - Date.parse(progress?.waitingSince ?? progress?.soakingSince ?? '');
  return reason !== 'Unproven' || !(waitedMs > stuckAfterMs);
}

export function labelReader({ registrations, labelsOfNamespace }: Inquiry): LabelsOf {
  // A control plane also has the labels of its HostedCluster.
  const own = new Map(
    registrations.flatMap((one) => (one.kind === 'HostedControlPlane' ? [] : [[keyOf(one), one.labels]])),
  );
  return (cluster, { clusterSelector, namespaceSelector }) => {
    const labels = isEmpty(selectorOf(clusterSelector)) ? {} : own.get(keyOf(cluster));
    const namespaceLabels = isEmpty(selectorOf(namespaceSelector)) ? {} : labelsOfNamespace(cluster.namespace);
    return labels && namespaceLabels && { labels, namespaceLabels };
  };
}

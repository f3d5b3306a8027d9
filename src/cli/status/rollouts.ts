import isEmpty from 'lodash/isEmpty.js';
import type { RevisionSpec } from '../../api/fleet-tuning.js';
import type { FleetTuningObject } from '../../fleet/layer-objects.js';
import { keyOf } from '../../kube/resource.js';
import { inForce, isSameContent } from '../../rollout/ledger.js';
import { type ClusterLabels, contentFor, selectorOf, selectsCluster, setsNothing } from '../../rollout/revision.js';
import { firstOf } from '../../text/findings.js';
import { type RolloutReport, rolloutReportOf } from '../rollout/view.js';
import { stuckAfterMs } from './clusters.js';
import type { ClusterFacts, Inquiry, StatusFinding } from './findings.js';
import { ourLabel } from './observer.js';

/** A cluster's labels, if those are known that a revision's selectors look at. */
type LabelsOf = (cluster: ClusterFacts, revision: RevisionSpec) => ClusterLabels | undefined;

const underWay = ['Progressing', 'Soaking', 'Converging', 'RollingBack', 'Unproven'];

/** The FleetTunings that may concern the clusters that were asked for, and what there is to say of them. */
export function checkRollouts(inquiry: Inquiry): { rollouts: RolloutReport[]; findings: StatusFinding[] } {
  const labelsOf = labelReader(inquiry);
  const mayConcern = ({ name, spec }: FleetTuningObject, cluster: ClusterFacts): boolean => {
    if (cluster.isUntuned) return false;
    if (Object.hasOwn(cluster.holdings, name) || typeof spec === 'string') return true;
    const labels = labelsOf(cluster, spec);
    return labels === undefined || selectsCluster(spec, labels);
  };
  const tunings = inquiry.fleetTunings.filter(
    (tuning) => inquiry.isWholeFleet || inquiry.clusters.some((cluster) => mayConcern(tuning, cluster)),
  );
  const findings = tunings.flatMap((tuning) =>
    findingsOf(tuning, inquiry, labelsOf).map((one) => ({ subjects: [`fleettuning/${tuning.name}`], ...one })),
  );
  return { rollouts: tunings.map(rolloutReportOf), findings };
}

function findingsOf(
  tuning: FleetTuningObject,
  inquiry: Inquiry,
  labelsOf: LabelsOf,
): Omit<StatusFinding, 'subjects'>[] {
  const { name, state, reason, message, progress, conflicts } = rolloutReportOf(tuning);
  const rollout = (verb: string): string => inquiry.tunebridge('rollout', verb, name);
  const fault = (why: string, text: string, ...next: string[]): Omit<StatusFinding, 'subjects'> => ({
    severity: 'error',
    isFault: true,
    reason: why,
    message: text,
    next,
  });
  const remark = (severity: 'warning' | 'note', why: string, text: string): Omit<StatusFinding, 'subjects'> => ({
    ...fault(why, text, rollout('status')),
    severity,
    isFault: false,
  });
  const found = conflicts === undefined ? [] : [fault('Conflicted', conflicts, rollout('status'))];
  const told = `${state}: ${message}`;

  if (state === 'Paused') return [{ ...fault(reason, told, rollout('resume')), severity: 'warning' }, ...found];
  if (reason === 'Unobserved') return [fault(reason, message, inquiry.kubectl('get', 'pods', '-A', '-l', ourLabel))];
  if (state === 'Reconciling' && underWay.includes(reason)) {
    const waitedMs = inquiry.now.getTime() - Date.parse(progress?.waitingSince ?? progress?.soakingSince ?? '');
    if (reason !== 'Unproven' || !(waitedMs > stuckAfterMs))
      return [remark('note', reason, `under way: ${message}`), ...found];
  }
  if (state !== 'Ready') {
    const hasFailed = reason === 'RolledBack' || reason === 'Halted';
    const ways = hasFailed
      ? [`${rollout('undo')}   # and revert it in Git`, `${rollout('resume')}   # or try again`]
      : [];
    return [fault(reason, told, rollout('status'), ...ways), ...found];
  }

  const { lastGood, selected } = tuning.status ?? {};
  const lacking = inquiry.clusters.filter((cluster) => {
    if (lastGood === undefined || cluster.isUntuned) return false;
    if (lastGood.harmed?.includes(cluster.key)) return true;
    if (progress?.passedOver?.includes(cluster.key) && cluster.status.state !== 'Synced') return true;
    const labels = labelsOf(cluster, lastGood);
    return labels !== undefined && !isSameContent(inForce(cluster.holdings[name]), contentFor(lastGood, labels));
  });
  if (lacking.length > 0) {
    const text = `it has left behind ${firstOf(lacking.map(({ key }) => key))}: ${message}`;
    found.push(fault('ClustersLeftBehind', text, rollout(lastGood?.harmed?.length ? 'resume' : 'status')));
  } else if (selected === 0 && !setsNothing(lastGood))
    found.push(remark('warning', 'SelectsNothing', 'it selects no cluster; check its selectors, or delete it'));
  else if (message !== progress?.outcome) found.push(remark('warning', reason, message));
  return found;
}

function labelReader({ registrations, labelsOfNamespace }: Inquiry): LabelsOf {
  // A control plane also has the labels of its HostedCluster.
  const own = new Map(
    registrations.flatMap((one) => (one.kind === 'HostedControlPlane' ? [] : [[keyOf(one), one.labels]])),
  );
  return ({ key, status }, { clusterSelector, namespaceSelector }) => {
    const labels = isEmpty(selectorOf(clusterSelector)) ? {} : own.get(key);
    const namespaceLabels = isEmpty(selectorOf(namespaceSelector)) ? {} : labelsOfNamespace(status.namespace);
    return labels && namespaceLabels && { labels, namespaceLabels };
  };
}

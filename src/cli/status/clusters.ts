import { formatDuration } from '../../api/duration.js';
import { fleetTuningApiVersion, fleetTuningKind } from '../../api/fleet-tuning.js';
import { kubeconfigLabel, pausedAnnotation } from '../../api/names.js';
import { describeProblem, isError, type Problem } from '../../api/problem.js';
import { reasons } from '../../api/profile.js';
import { pruneHeldReason } from '../../api/prune.js';
import {
  type ClusterStatus,
  changesWaitingReason,
  type NodeState,
  type PoolStatus,
  untunedReason,
} from '../../api/status.js';
import { nodesOfPool } from '../../nodes/counts.js';
import { layersUndelivered } from '../../rollout/generate.js';
import { orphanedTuning } from '../../rollout/orphans.js';
import { type ClusterFacts, folded, type Inquiry, type StatusFinding, shellWord } from './findings.js';
import { ourLabel } from './observer.js';

/** No edit takes so long to arrive. */
export const stuckAfterMs = 600_000;

/** The warnings under which nodes lack what is declared, or have what is not. */
const differences: readonly string[] = [
  changesWaitingReason,
  layersUndelivered,
  orphanedTuning,
  'KernelArgumentsNotCarried',
  'LayerNotInEffect',
  'NodesAwaitReboot',
  'ResultDiffers',
];
const nodeProblems: Readonly<Record<string, NodeState>> = {
  NodesDegraded: 'degraded',
  NodesAwaitReboot: 'awaitingReboot',
  NodesSilent: 'silent',
};
const ofRegistration = /^(?:Kubeconfig|InvalidRegistration|RegistrationClash|Unauthorized|Unreachable|NotServed)/;

/** The problems in the clusters' statuses. One that several share, but for their own names, is one finding. */
export function storedFindings(
  inquiry: Inquiry,
  isToldElsewhere: (problem: Problem, cluster: string) => boolean,
): StatusFinding[] {
  const findings = inquiry.clusters.flatMap((cluster) => {
    const { namespace, problems, pools, target } = cluster.status;
    return problems.flatMap((problem) => {
      if (isToldElsewhere(problem, cluster.key)) return [];
      const { severity, reason } = problem;
      const said =
        reason in nodeProblems ? pools.find(({ name }) => problem.message.startsWith(nodesOfPool(name))) : undefined;
      const causes = said && causesIn(said, nodeProblems[reason]);
      const general = describeProblem({
        ...problem,
        source: problem.source?.slice(namespace.length),
        detail: undefined,
      });
      return {
        subjects: [cluster.key],
        severity: reason === untunedReason ? 'note' : severity,
        reason,
        message: describeProblem(causes?.length ? { ...problem, detail: undefined } : problem),
        // A Ready node with no Profile has no agent, and so no tuning.
        isFault:
          isError(problem) || differences.includes(reason) || !!causes?.some((one) => one.reason === 'NoProfile'),
        causes,
        next: nextFor(problem, cluster, causes?.[0]?.names[0], inquiry),
        likeness: [cluster.key, target.server?.replace(/\/$/, '') ?? cluster.key].reduce(
          (text, own) => text.replaceAll(own, ''),
          reason + general,
        ),
      };
    });
  });
  return folded(findings, ({ likeness }) => likeness);
}

/** What follows from a cluster's state, and is no problem of its own. */
export function stateFindings(inquiry: Inquiry): StatusFinding[] {
  const findings = inquiry.clusters.flatMap((cluster): StatusFinding[] => {
    const { state, since, pools, problems, controller } = cluster.status;
    const found: Omit<StatusFinding, 'subjects'>[] = pools.flatMap((pool) => pausesIn(pool, cluster));
    const warning = { severity: 'warning', isFault: true } as const;
    if (controller.liveness === 'lapsed') {
      const message = `the controller ${controller.name} is not running, so no edit arrives`;
      const next = [inquiry.kubectl('-n', controller.leaseNamespace ?? '', 'get', 'pods', '-l', ourLabel)];
      found.push({ severity: 'error', isFault: true, reason: 'ControllerDown', message, next });
    } else if (state === 'Syncing' && inquiry.now.getTime() - Date.parse(since) > stuckAfterMs) {
      const causes = pools.flatMap((pool) => causesIn(pool, 'behind'));
      const message = `it has been Syncing for more than ${formatDuration(stuckAfterMs)}`;
      found.push({
        ...warning,
        reason: 'SyncStalled',
        message,
        causes,
        next: [lookAt(cluster, causes[0]?.names[0], inquiry)],
      });
    }
    if (state === 'Paused' && !problems.some(({ reason }) => reason === changesWaitingReason)) {
      const message = 'it is paused, and no change to its sources has been seen since';
      found.push({ severity: 'note', isFault: false, reason: 'Paused', message, next: resume(cluster, inquiry) });
    }
    return found.map((one) => ({ subjects: [cluster.key], ...one }));
  });
  // Each paused node needs a command of its own.
  return folded(findings, ({ reason, message, subjects }) => (reason === 'NodesPaused' ? subjects[0] : '') + message);
}

function causesIn({ nodes }: PoolStatus, state: NodeState | undefined): NonNullable<PoolStatus['nodes']>['reasons'] {
  return nodes?.reasons.filter((one) => one.state === state && one.reason !== reasons.warning) ?? [];
}

function pausesIn({ name: pool, nodes }: PoolStatus, { key }: ClusterFacts): Omit<StatusFinding, 'subjects'>[] {
  const { paused = 0, pausedNodes = [] } = nodes ?? {};
  const names = pausedNodes.flatMap(({ name, unheeded }) => (unheeded ? [] : name));
  const causes = [
    ...(paused > 0 ? [{ message: 'no edit reaches them, and no drift is repaired', count: paused, names }] : []),
    ...pausedNodes.flatMap(({ name, unheeded }) => (unheeded ? { message: unheeded, count: 1, names: [name] } : [])),
  ];
  const message = `${nodesOfPool(pool)} ${paused > 0 ? 'are paused' : 'ask for a pause'}`;
  const next = pausedNodes.map((node) => `${node.resume}   # in the cluster ${key}`);
  return causes.length === 0
    ? []
    : [{ severity: 'warning', isFault: paused > 0, reason: 'NodesPaused', message, causes, next }];
}

function nextFor(
  { reason, source, message }: Problem,
  cluster: ClusterFacts,
  node: string | undefined,
  inquiry: Inquiry,
): string[] {
  const { tunebridge, kubectl } = inquiry;
  const { namespace, name, registration } = cluster.status;
  const registrant = registration && [registration.kind.toLowerCase(), name];
  const orphan =
    reason === orphanedTuning &&
    Object.keys(cluster.holdings).find((one) => message.startsWith(`the FleetTuning ${one} `));
  if (orphan) return removalOf(orphan, inquiry);
  const diff = tunebridge('diff', '-n', namespace, ...discoveryOf(cluster.status));
  if (reason === pruneHeldReason)
    return [diff, `${tunebridge('prune', 'approve', '--cluster', cluster.key)}   # if the loss is meant`];
  if (reason === changesWaitingReason) return [diff, ...resume(cluster, inquiry)];
  // The Secret may be a platform's, which needs it.
  if (reason === untunedReason)
    return registration?.kind === 'Secret'
      ? [kubectl('-n', namespace, 'label', 'secret', name, `${kubeconfigLabel}-`)]
      : [];
  if (reason === 'ControllerOverlap') return [kubectl('get', 'deployments', '-A', '-l', ourLabel)];
  if (registrant && ofRegistration.test(reason)) return [kubectl('-n', namespace, 'describe', ...registrant)];
  if (source !== undefined)
    return [kubectl('-n', namespace, 'describe', 'configmap', source.slice(namespace.length + 1))];
  return [lookAt(cluster, node, inquiry)];
}

/** One step closer: from the fleet to the cluster, and from there to a node or the controller's log. */
function lookAt(
  { key, status }: ClusterFacts,
  node: string | undefined,
  { tunebridge, kubectl, isOneCluster }: Inquiry,
): string {
  if (node !== undefined)
    return tunebridge(
      'explain',
      '-n',
      status.namespace,
      '--cluster',
      status.name,
      '--node',
      node,
      ...discoveryOf(status),
    );
  if (!isOneCluster) return tunebridge('status', '--cluster', key);
  return kubectl('-n', status.controller.leaseNamespace ?? 'tunebridge', 'logs', '-l', ourLabel);
}

function discoveryOf({ registration }: ClusterStatus): string[] {
  const kind = registration?.kind ?? 'Secret';
  return kind === 'Secret' ? [] : ['--discover', kind === 'Cluster' ? 'cluster-api' : 'hypershift'];
}

function resume({ status: { namespace, name, registration } }: ClusterFacts, { kubectl }: Inquiry): string[] {
  return registration
    ? [kubectl('-n', namespace, 'annotate', registration.kind.toLowerCase(), name, `${pausedAnnotation}-`)]
    : [];
}

/** Only a FleetTuning of the same name can take an orphan's keys back, and it does so in waves. */
function removalOf(name: string, { tunebridge, kubectl }: Inquiry): string[] {
  const empty = { apiVersion: fleetTuningApiVersion, kind: fleetTuningKind, metadata: { name }, spec: {} };
  return [
    `echo ${shellWord(JSON.stringify(empty))} | ${kubectl('create', '-f', '-')}`,
    `${tunebridge('rollout', 'status', name)} && ${kubectl('delete', 'fleettuning', name)}`,
  ];
}

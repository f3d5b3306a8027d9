import uniqBy from 'lodash/uniqBy.js';
import { formatDuration } from '../../api/duration.js';
import { fleetTuningApiVersion, fleetTuningKind } from '../../api/fleet-tuning.js';
import { kubeconfigLabel, pausedAnnotation } from '../../api/names.js';
import { describeProblem, isError, type Problem } from '../../api/problem.js';
import { type Override, reasons } from '../../api/profile.js';
import { pruneHeldReason } from '../../api/prune.js';
import {
  type ClusterStatus,
  changesWaitingReason,
  type NodeState,
  type PoolStatus,
  untunedReason,
} from '../../api/status.js';
import { nodesOfPool } from '../../nodes/counts.js';
import { overrideHeadline, overrideSides } from '../../nodes/overrides.js';
import { layersUndelivered } from '../../rollout/generate.js';
import { orphanedTuning } from '../../rollout/orphans.js';
import { grouped } from '../../runtime/multi-map.js';
import { type ClusterFacts, folded, type Inquiry, type NodeCause, type StatusFinding, shellWord } from './findings.js';
import { ourLabel } from './leases.js';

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
  'NodesPaused',
  'ResultDiffers',
];
const nodeProblems = new Map<string, NodeState>([
  ['NodesDegraded', 'degraded'],
  ['NodesAwaitReboot', 'awaitingReboot'],
  ['NodesSilent', 'silent'],
  ['NodesPaused', 'paused'],
]);
const ofRegistration = /^(?:Kubeconfig|InvalidRegistration|RegistrationClash|Unauthorized|Unreachable|NotServed)/;

/** What another finding tells of. */
export interface ToldElsewhere {
  readonly problem: (problem: Problem) => boolean;
  readonly override: (override: Override, cluster: ClusterStatus, pool: string) => boolean;
}

type AlikeFinding = StatusFinding & { readonly likeness: string };

/** The problems in the clusters' statuses. One that several share, but for their own names, is one finding. */
export function storedFindings(inquiry: Inquiry, isTold: ToldElsewhere): StatusFinding[] {
  const findings = inquiry.clusters.flatMap((cluster) => {
    const { pools, problems } = cluster.status;
    const overrides = grouped(
      pools.flatMap((pool) => pool.overrides?.map((one) => ({ ...one, pool: pool.name })) ?? []),
      (one) => overrideHeadline(one.pool, one),
    );
    const own = problems.flatMap((problem): AlikeFinding | [] => {
      const beaten = overrides.get(problem.message)?.filter((one) => !isTold.override(one, cluster.status, one.pool));
      if (isTold.problem(problem) || beaten?.length === 0) return [];
      const finding = findingOf(problem, cluster, inquiry);
      if (beaten?.[0] === undefined) return finding;
      const causes = beaten.map((one) => ({
        message: overrideSides(one),
        count: one.nodes,
        names: [one.firstNode ?? []].flat(),
      }));
      return {
        ...finding,
        message: problem.message,
        causes,
        next: [lookAt(cluster, beaten[0].firstNode, inquiry, beaten[0].by.key)],
      };
    });
    return uniqBy(own, 'likeness');
  });
  return folded(findings, ({ likeness }) => likeness);
}

function findingOf(problem: Problem, cluster: ClusterFacts, inquiry: Inquiry): AlikeFinding {
  const { severity, reason, source } = problem;
  const { namespace, pools, target } = cluster.status;
  const state = nodeProblems.get(reason);
  // The pool's counts have all that its nodes say, of which a problem has one part.
  const pool = state && pools.find(({ name }) => problem.message.startsWith(nodesOfPool(name)));
  const causes = pool ? causesIn(pool, state) : [];
  const paused = state === 'paused' ? (pool?.nodes?.pausedNodes ?? []).filter(({ unheeded }) => !unheeded) : [];
  const message = describeProblem(causes.length > 0 ? { ...problem, detail: undefined } : problem);

  const general = describeProblem({ ...problem, source: source?.slice(namespace.length), detail: undefined });
  const server = target.server?.replace(/\/$/, '') ?? cluster.key;
  const isAboutItsNodes = reason === 'PauseIgnored' || state === 'paused' || (state && causes.length === 0);
  return {
    subjects: [cluster.key],
    severity: reason === untunedReason ? 'note' : severity,
    reason,
    message,
    // A Ready node with no Profile has no agent, and so no tuning.
    isFault: isError(problem) || differences.includes(reason) || causes.some((one) => one.reason === 'NoProfile'),
    causes,
    next:
      paused.length > 0
        ? paused.map((node) => `${node.resume}   # in the cluster ${cluster.key}`)
        : nextFor(problem, cluster, causes[0]?.names[0], inquiry),
    likeness:
      reason + (isAboutItsNodes ? cluster.key + message : general.replaceAll(cluster.key, '').replaceAll(server, '')),
  };
}

/** What follows from a cluster's state, and is no problem of its own. */
export function stateFindings(inquiry: Inquiry): StatusFinding[] {
  const findings = inquiry.clusters.flatMap((cluster): StatusFinding[] => {
    const { state, since, pools, problems, controller } = cluster.status;
    const found: Omit<StatusFinding, 'subjects'>[] = [];
    if (controller.liveness === 'lapsed') {
      const message = `the controller ${controller.name} is not running, so no edit arrives`;
      const next = [inquiry.kubectl('-n', controller.leaseNamespace ?? '', 'get', 'pods', '-l', ourLabel)];
      found.push({ severity: 'error', isFault: true, reason: 'ControllerDown', message, next });
    } else if (state === 'Syncing' && inquiry.now.getTime() - Date.parse(since) > stuckAfterMs) {
      const causes = pools.flatMap((pool) => causesIn(pool, 'behind'));
      const message = `it has been Syncing for more than ${formatDuration(stuckAfterMs)}`;
      found.push({
        severity: 'warning',
        isFault: true,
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
  return folded(findings, ({ message }) => message);
}

function causesIn({ nodes }: PoolStatus, state: NodeState): (NodeCause & { readonly reason?: string })[] {
  if (state !== 'paused')
    return nodes?.reasons.filter((one) => one.state === state && one.reason !== reasons.warning) ?? [];
  const names = nodes?.pausedNodes?.flatMap(({ name, unheeded }) => (unheeded ? [] : name)) ?? [];
  return nodes?.paused ? [{ message: 'no edit arrives, and no drift is repaired', count: nodes.paused, names }] : [];
}

function nextFor(
  { severity, reason, source, message }: Problem,
  cluster: ClusterFacts,
  node: string | undefined,
  inquiry: Inquiry,
): string[] {
  const { tunebridge, kubectl } = inquiry;
  const { namespace, name, registration } = cluster.status;
  const registrant = registrantOf(cluster.status, inquiry);
  const orphan =
    reason === orphanedTuning &&
    Object.keys(cluster.holdings).find((one) => message.startsWith(`the FleetTuning ${one} `));
  if (orphan) return removalOf(orphan, inquiry);
  const diff = tunebridge('diff', '-n', namespace, ...discoveryOf(cluster.status, inquiry));
  if (reason === pruneHeldReason)
    return [diff, `${tunebridge('prune', 'approve', '--cluster', cluster.key)}   # if the loss is meant`];
  if (reason === changesWaitingReason) return [diff, ...resume(cluster, inquiry)];
  // The Secret may be a platform's, which needs it.
  const argoCdSecret = reason === untunedReason && argoCdSecretOf(cluster.status, inquiry);
  if (argoCdSecret)
    return [kubectl('-n', namespace, 'label', '--overwrite', 'secret', argoCdSecret, `${kubeconfigLabel}=false`)];
  if (reason === untunedReason)
    return registration?.kind === 'Secret'
      ? [kubectl('-n', namespace, 'label', 'secret', name, `${kubeconfigLabel}-`)]
      : [];
  if (reason === 'ControllerOverlap') return [kubectl('get', 'deployments', '-A', '-l', ourLabel)];
  if (registrant && ofRegistration.test(reason)) return [kubectl('-n', namespace, 'describe', ...registrant)];
  if (source !== undefined)
    return [kubectl('-n', namespace, 'describe', 'configmap', source.slice(namespace.length + 1))];
  // The log says no more of a warning than its message does.
  return inquiry.isOneCluster && node === undefined && severity !== 'error' ? [] : [lookAt(cluster, node, inquiry)];
}

/** One step closer: from the fleet to the cluster, and from there to a node or the controller's log. */
function lookAt(
  { key, status }: ClusterFacts,
  node: string | undefined,
  inquiry: Inquiry,
  ...settings: string[]
): string {
  const { tunebridge, kubectl, isOneCluster } = inquiry;
  const place = ['-n', status.namespace, '--cluster', status.name, ...discoveryOf(status, inquiry)];
  if (node !== undefined) return tunebridge('explain', ...place, '--node', node, ...settings);
  if (!isOneCluster) return tunebridge('status', '--cluster', key);
  return kubectl('-n', status.controller.leaseNamespace ?? 'tunebridge', 'logs', '-l', ourLabel);
}

function argoCdSecretOf({ registration }: ClusterStatus, { argoCdSecrets }: Inquiry): string | undefined {
  return registration && argoCdSecrets?.get(registration.uid);
}

/** The registering object, in kubectl's words. */
function registrantOf(status: ClusterStatus, inquiry: Inquiry): string[] | undefined {
  return (
    status.registration && [status.registration.kind.toLowerCase(), argoCdSecretOf(status, inquiry) ?? status.name]
  );
}

function discoveryOf(status: ClusterStatus, inquiry: Inquiry): string[] {
  // It may hold a kubeconfig too.
  if (argoCdSecretOf(status, inquiry) !== undefined) return ['--discover', 'argocd,secrets'];
  const kind = status.registration?.kind ?? 'Secret';
  return kind === 'Secret' ? [] : ['--discover', kind === 'Cluster' ? 'cluster-api' : 'hypershift'];
}

function resume({ status }: ClusterFacts, inquiry: Inquiry): string[] {
  const registrant = registrantOf(status, inquiry);
  return registrant ? [inquiry.kubectl('-n', status.namespace, 'annotate', ...registrant, `${pausedAnnotation}-`)] : [];
}

/** Only a FleetTuning of the same name can take an orphan's keys back, and it does so in waves. */
function removalOf(name: string, { tunebridge, kubectl }: Inquiry): string[] {
  const empty = { apiVersion: fleetTuningApiVersion, kind: fleetTuningKind, metadata: { name }, spec: {} };
  return [
    `echo ${shellWord(JSON.stringify(empty))} | ${kubectl('create', '-f', '-')}`,
    `${tunebridge('rollout', 'status', name)} && ${kubectl('delete', 'fleettuning', name)}`,
  ];
}

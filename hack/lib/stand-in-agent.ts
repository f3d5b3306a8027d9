import { contentHashOf, depsOf, digestOf, stampOf } from '../../src/api/content.js';
import { agentTuneds, isLayersTuned, poolTuneds } from '../../src/tuned/layers/tuned.js';
import { rulesOf } from '../../src/tuned/selection/pool.js';
import { select } from '../../src/tuned/selection/select.js';
import type { Admin } from './admin.js';
import type { KubeObject } from './objects.js';

export const POOL_LABEL = 'hypershift.openshift.io/nodePool';
const DEPS = 'tuned.openshift.io/bootcmdline-deps';
const HASH = 'tunebridge.dev/content-hash';

/** The status and reason of `Applied`, then of `Degraded`. */
const OUTCOMES = {
  applied: ['True', 'AsExpected', 'False', 'AsExpected'],
  error: ['True', 'AsExpected', 'True', 'TunedError'],
  deferred: ['False', 'Deferred', 'True', 'TunedDeferredUpdate'],
  failed: ['False', 'Failed', 'True', 'TunedError'],
} as const;

export interface NodeOptions {
  readonly pool?: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly ready?: boolean;
}

export interface ReportOptions {
  /** Whose Profile to write: our agent's, or the Node Tuning Operator's. */
  readonly as?: 'agent' | 'operator';
  readonly outcome?: keyof typeof OUTCOMES;
  readonly message?: string;
  /** Without it the Node is left alone, so that clusters can share their Nodes. The operator always stamps its Node. */
  readonly cmdline?: string;
  /** The layers' keys that our agent says are not in effect. */
  readonly idle?: readonly string[];
  /** With none it stands in for the agent of 0.1.0. */
  readonly features?: readonly string[];
}

export async function createNode(admin: Admin, name: string, options: NodeOptions = {}): Promise<KubeObject> {
  const { pool = 'workers', labels, ready } = options;
  const metadata = {
    name,
    labels: { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', [POOL_LABEL]: pool, ...labels },
  };
  const status = { ...readiness(ready), nodeInfo: { bootID: `first-boot-of-${name}` } };
  return admin.create({ apiVersion: 'v1', kind: 'Node', metadata, status });
}

/** As a kubelet's periodic update of its Node. */
export function heartbeat(admin: Admin, name: string, ready = true): Promise<KubeObject> {
  return admin.mergePatch('v1/Node', name, { status: readiness(ready) }, { subresource: 'status' });
}

let beats = 0;

function readiness(ready = true) {
  // The server keeps whole seconds, and drops an update that changes nothing.
  const lastHeartbeatTime = new Date(Date.now() + 1000 * beats++).toISOString();
  return { conditions: [{ type: 'Ready', status: ready ? 'True' : 'False', lastHeartbeatTime }] };
}

/** Has each node report on the Tuneds that the namespace holds now, in the order of writes that a real agent keeps. It tunes nothing. */
export async function report(
  admin: Admin,
  namespace: string,
  nodes: readonly KubeObject[],
  options: ReportOptions = {},
): Promise<void> {
  const tuneds = await admin.list('Tuned', namespace);
  await Promise.all(nodes.map((node) => reportOne(admin, namespace, node, contentFor(node, tuneds, options), options)));
}

function contentFor(
  { metadata: { labels = {} } }: KubeObject,
  objects: readonly KubeObject[],
  { as = 'agent' }: ReportOptions,
) {
  const pool = labels[POOL_LABEL] ?? 'default';
  const all = objects.map(({ metadata: { name, generation, labels: own = {}, annotations = {} }, spec }) => {
    return { name, hostedName: name, generation, labels: own, annotations, spec, digest: digestOf(spec) };
  });
  const tuneds = poolTuneds(all, pool);
  const counted = agentTuneds(all, pool);
  const selecting = as === 'agent' ? counted.filter((tuned) => !isLayersTuned(tuned)) : tuneds;
  return {
    hash: contentHashOf(counted),
    tuneds: Object.fromEntries(counted.map((tuned) => [tuned.name, stampOf(tuned)])),
    deps: depsOf(tuneds),
    profiles: tuneds.flatMap(({ spec }) => spec.profile ?? []),
    tunedProfile: select(rulesOf(selecting), labels).winner?.profile ?? '',
  };
}

async function reportOne(
  admin: Admin,
  namespace: string,
  node: KubeObject,
  { hash, tuneds, deps, profiles, tunedProfile }: ReturnType<typeof contentFor>,
  { as = 'agent', outcome = 'applied', message, cmdline, idle, features }: ReportOptions,
): Promise<void> {
  const { name, uid } = node.metadata;
  const key = `${namespace}/${name}`;
  const isOurs = as === 'agent';
  const stamps = isOurs ? { [DEPS]: deps, [HASH]: hash } : { [DEPS]: `4.21.0,${deps}` };
  await admin.apply({
    apiVersion: 'tuned.openshift.io/v1',
    kind: 'Profile',
    metadata: {
      namespace,
      name,
      ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name, uid }],
      ...(isOurs ? { labels: { 'app.kubernetes.io/managed-by': 'tunebridge' } } : { annotations: stamps }),
    },
    spec: { config: { tunedProfile }, profile: isOurs ? undefined : profiles },
  });
  if (cmdline !== undefined || !isOurs) {
    const annotations = { ...stamps, 'tuned.openshift.io/bootcmdline': cmdline ?? '' };
    await admin.mergePatch('v1/Node', name, { metadata: { annotations } });
  }

  const [applied, appliedReason, degraded, degradedReason] = OUTCOMES[outcome];
  const lastTransitionTime = new Date().toISOString();
  const conditions = [
    { type: 'Applied', status: applied, reason: appliedReason, lastTransitionTime },
    { type: 'Degraded', status: degraded, reason: degradedReason, message, lastTransitionTime },
  ];
  await admin.mergePatch('Profile', key, { status: { tunedProfile, conditions } }, { subresource: 'status' });
  if (!isOurs) return;
  const annotations = {
    [HASH]: hash,
    'tunebridge.dev/boot-id': node.status?.nodeInfo?.bootID,
    'tunebridge.dev/report': JSON.stringify({ version: 1, tuneds, idle, features }),
  };
  await admin.mergePatch('Profile', key, { metadata: { annotations } });
}

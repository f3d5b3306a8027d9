import { contentHashOf, depsOf } from '../../src/api/content.js';
import { digestOf } from '../../src/api/meaning.js';
import { rulesOf } from '../../src/profile/pool.js';
import { select } from '../../src/profile/select.js';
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
}

export async function createNode(admin: Admin, name: string, options: NodeOptions = {}): Promise<KubeObject> {
  const { pool = 'workers', labels, ready } = options;
  const metadata = { name, labels: { 'kubernetes.io/hostname': name, [POOL_LABEL]: pool, ...labels } };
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
  await Promise.all(nodes.map((node) => reportOne(admin, namespace, node, contentFor(node, tuneds), options)));
}

function contentFor({ metadata: { labels = {} } }: KubeObject, all: readonly KubeObject[]) {
  const pool = labels[POOL_LABEL] ?? 'default';
  const tuneds = all
    .filter(({ metadata: m }) => m.name === 'default' || m.labels?.['hypershift.openshift.io/nodePoolName'] === pool)
    .map(({ metadata: { name, generation, annotations = {} }, spec }) => {
      return { name, hostedName: name, generation, annotations, spec, digest: digestOf(spec) };
    });
  return {
    hash: contentHashOf(tuneds),
    deps: depsOf(tuneds),
    profiles: tuneds.flatMap(({ spec }) => spec.profile ?? []),
    tunedProfile: select(rulesOf(tuneds), labels).winner?.profile ?? '',
  };
}

async function reportOne(
  admin: Admin,
  namespace: string,
  node: KubeObject,
  { hash, deps, profiles, tunedProfile }: ReturnType<typeof contentFor>,
  { as = 'agent', outcome = 'applied', message, cmdline }: ReportOptions,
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
  const annotations = { [HASH]: hash, 'tunebridge.dev/boot-id': node.status?.nodeInfo?.bootID };
  await admin.mergePatch('Profile', key, { metadata: { annotations } });
}

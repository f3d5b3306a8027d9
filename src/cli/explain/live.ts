import memoize from 'lodash/memoize.js';
import { allPools } from '../../api/names.js';
import { tunedApiVersion } from '../../api/tuned.js';
import { tunedCapacity, tunedsIn } from '../../controller/hosted/tuneds.js';
import { fromCluster } from '../../explain/from-cluster.js';
import { editOf } from '../../explain/history.js';
import { type DeclaredLayers, declaredKeys } from '../../explain/layers.js';
import type { Question } from '../../explain/model.js';
import { accountOf, type LiveProfile, noAccount } from '../../explain/report.js';
import type { Cluster } from '../../fleet/cluster.js';
import { historiesIn, parseHistory } from '../../fleet/edit-histories.js';
import { fleetTunings, generatedObjectsIn, ledgerNameFor, scopeObjectsIn } from '../../fleet/layer-objects.js';
import { sourcesIn } from '../../fleet/sources.js';
import { type KubeClient, list } from '../../kube/client.js';
import { asApiError, unless } from '../../kube/errors.js';
import { keyOf, objectSchema, parseReply, type Resource } from '../../kube/resource.js';
import { isPoolUnknown, whyPoolIsUnknown } from '../../nodes/pool.js';
import { poolOf, profileSchema } from '../../nodes/records.js';
import type { PresentTuned } from '../../plan/model.js';
import { reaching } from '../../scopes/narrowing.js';
import { readSource, type Source } from '../../source/source.js';
import { agentTuneds } from '../../tuned/layers/tuned.js';
import { withManagement } from '../common/management.js';
import type { Io } from '../common/subcommand.js';
import type { ExplainFlags } from './command.js';
import { findNode, readOne, withHosted } from './find-node.js';

const profiles: Resource<LiveProfile> = {
  apiVersion: tunedApiVersion,
  plural: 'profiles',
  decode: (raw) => ({
    ...parseReply(profileSchema, raw),
    annotations: parseReply(objectSchema, raw).metadata.annotations,
  }),
};

/** Reads a node, its Profile, its Tuneds and all that they come from. It writes nothing to either cluster. */
export function liveQuestion(name: string, flags: ExplainFlags, io: Io): Promise<Question> {
  return withManagement(flags, io, async (management) => {
    const { cluster, node } = await findNode(name, management, flags, io);
    const nodeLabels = { ...node.labels, ...flags.nodeLabel };
    const poolLabel = cluster.settings.nodePoolLabel ?? flags.nodepoolLabel;
    const pool = poolOf({ labels: nodeLabels }, poolLabel);
    const [{ present, profile }, declared] = await Promise.all([
      readHosted(cluster, name),
      readDeclared(management.client, cluster, pool),
    ]);
    const tuner = typeof profile === 'object' ? profile.evidence.by : undefined;
    const isNto = flags.openshift === true || (tuner ? tuner === 'operator' : cluster.settings.mode === 'observe');
    const account = flags.nodeLabel
      ? noAccount('--node-label makes it another node')
      : typeof profile === 'string'
        ? noAccount(profile)
        : accountOf(node, profile, agentTuneds(present, pool));
    const seen = fromCluster(pool, present, declared.sources, isNto, declaredKeys(declared, pool));
    const doubts = isPoolUnknown({ ...node, labels: nodeLabels }, poolLabel, present)
      ? [{ severity: 'warning', reason: 'PoolUnknown', message: whyPoolIsUnknown(poolLabel, name) } as const]
      : [];
    const problems = [...doubts, ...seen.problems];
    return {
      cluster: keyOf(cluster),
      node: name,
      pool,
      nodeLabels,
      account,
      editOf: declared.editOf,
      ...seen,
      problems,
    };
  });
}

/** `profile` is a string if it cannot be read, and then says why. */
function readHosted(
  cluster: Cluster,
  node: string,
): Promise<{ present: readonly PresentTuned[]; profile?: LiveProfile | string }> {
  const { targetNamespace: namespace } = cluster.settings;
  return withHosted(cluster, async (client) => {
    const [{ items }, profile] = await Promise.all([
      list(client, tunedsIn(namespace, true), { capacity: tunedCapacity }),
      readOne(client, { resource: profiles, namespace }, node).catch((error: unknown) => {
        const { kind, message } = asApiError(error);
        return `its Profile cannot be read (${kind === 'forbidden' ? 'the kubeconfig needs "get" or "list" on "profiles"' : message})`;
      }),
    ]);
    return { present: items, profile };
  });
}

/** The sources are those that are for this cluster and pool, or that name no pool and so may be. */
async function readDeclared(
  client: KubeClient,
  { namespace, name }: Cluster,
  pool: string,
): Promise<DeclaredLayers & { sources: Source[] }> {
  const [sources, scopes, histories, stored, tunings] = await Promise.all([
    list(client, sourcesIn(namespace)),
    list(client, scopeObjectsIn(namespace)),
    list(client, historiesIn(namespace)),
    list(client, { ...generatedObjectsIn(namespace), fieldSelector: `metadata.name=${ledgerNameFor(name)}` }),
    // The ledger has their keys. Without them, only their revisions are unknown.
    unless('forbidden', unless('not-found', list(client, fleetTunings))),
  ]);
  const objects = new Map([...sources.items, ...scopes.items].map((object) => [keyOf(object), object]));
  const historyOf = memoize((object: string) => parseHistory(histories.items[0]?.data[object]));
  const [ledger] = stored.items.flatMap((one) =>
    one.kind === 'ledger' && typeof one.ledger !== 'string' ? one.ledger : [],
  );
  return {
    sources: sources.items
      .filter(({ envelope }) => (envelope.cluster ?? name) === name)
      .filter(
        ({ envelope }) => (envelope.pool ?? pool) === pool || (envelope.isGenerated && envelope.pool === allPools),
      )
      .map(({ envelope }) => readSource(envelope)),
    scopes: reaching(scopes.items, name),
    ledger,
    statuses: new Map(tunings?.items.map((tuning) => [tuning.name, tuning.status])),
    editOf: (source, statement) => {
      const object = objects.get(source);
      return object && editOf(historyOf(object.name), object, statement);
    },
  };
}

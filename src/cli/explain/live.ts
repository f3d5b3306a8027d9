import { allPools } from '../../api/names.js';
import { describeProblem, isError } from '../../api/problem.js';
import type { StringMap } from '../../api/tuned.js';
import { accessProblem } from '../../controller/hosted/problems.js';
import { tunedCapacity, tunedsIn } from '../../controller/hosted/tuneds.js';
import { fromCluster } from '../../explain/from-cluster.js';
import type { Question } from '../../explain/model.js';
import { type Cluster, unnamedCluster } from '../../fleet/cluster.js';
import { Discovery } from '../../fleet/discovery.js';
import { sourcesIn } from '../../fleet/sources.js';
import { KubeClient, list } from '../../kube/client.js';
import { asApiError } from '../../kube/errors.js';
import { InformerGroup } from '../../kube/informer-group.js';
import { loadRotatingEndpoint } from '../../kube/kubeconfig.js';
import { keyOf, objectSchema, resourceOf } from '../../kube/resource.js';
import { poolOf } from '../../nodes/records.js';
import type { PresentTuned } from '../../plan/model.js';
import { systemClock as clock } from '../../runtime/clock.js';
import { printable, UsageError } from '../../runtime/errors.js';
import { createLogger } from '../../runtime/logger.js';
import { readSource, type Source } from '../../source/source.js';
import { typoFix } from '../../text/nearest.js';
import { type Management, withManagement } from '../common/management.js';
import type { Io } from '../common/subcommand.js';
import type { ExplainFlags } from './command.js';

const nodes = { resource: resourceOf('v1', 'nodes', objectSchema, ({ metadata }) => metadata.labels) };

/** Reads a node, its Tuneds and their sources. It writes nothing to either cluster. */
export function liveQuestion(node: string, flags: ExplainFlags, io: Io): Promise<Question> {
  return withManagement(flags, io, async (management) => {
    const cluster = await findCluster(management, flags);
    const { labels, present } = await readHosted(cluster, node);
    const nodeLabels = { ...labels, ...flags.nodeLabel };
    const pool = poolOf({ labels: nodeLabels }, cluster.settings.nodePoolLabel ?? flags.nodepoolLabel);
    const sources = await readSources(management.client, cluster, pool);
    const isNto = flags.openshift === true || cluster.settings.mode === 'observe';
    return { cluster: keyOf(cluster), node, pool, nodeLabels, ...fromCluster(pool, present, sources, isNto) };
  });
}

async function findCluster({ client, namespace }: Management, flags: ExplainFlags): Promise<Cluster> {
  const { cluster: name = unnamedCluster, hostedKubeconfig, targetNamespace, discover: kinds } = flags;
  const defaults = { targetNamespace, mode: 'auto', prune: 'none' } as const;
  if (hostedKubeconfig !== undefined) {
    const endpoint = await loadRotatingEndpoint(hostedKubeconfig);
    return { namespace, name, endpoint, settings: { ...defaults, mode: 'write', paused: false }, problems: [] };
  }
  const caches = new InformerGroup(client, clock, createLogger(flags.logLevel ?? 'silent'));
  const discovery = new Discovery({ client, caches, clock, kinds, namespace, defaults });
  try {
    await caches.fill();
    await discovery.complete();
  } finally {
    await discovery.close();
  }
  const found = discovery.registered(keyOf({ namespace, name }));
  if (found !== undefined) return found;
  const fix = typoFix(name, discovery.namesIn(namespace), `check -n, and --discover, which is ${kinds.join()}`);
  throw new UsageError(`no cluster "${name}" is registered in the namespace "${namespace}"; ${fix}`);
}

/** Those that are for this cluster and pool, or that name no pool and so may be. */
async function readSources(client: KubeClient, { namespace, name }: Cluster, pool: string): Promise<Source[]> {
  const { items } = await list(client, sourcesIn(namespace));
  return items
    .filter(({ envelope }) => (envelope.cluster ?? name) === name)
    .filter(({ envelope }) => (envelope.pool ?? pool) === pool || (envelope.isGenerated && envelope.pool === allPools))
    .map(({ envelope }) => readSource(envelope));
}

async function readHosted(
  cluster: Cluster,
  node: string,
): Promise<{ labels: StringMap; present: readonly PresentTuned[] }> {
  const refuse = (message: string): never => {
    throw new UsageError(printable(`cluster ${keyOf(cluster)}: ${message}`, 2000));
  };
  const { targetNamespace } = cluster.settings;
  const endpoint = cluster.endpoint ?? refuse(cluster.problems.filter(isError).map(describeProblem).join('; '));
  const client = new KubeClient(endpoint, { clock });
  const fail = (thrown: unknown): never =>
    refuse(describeProblem(accessProblem(asApiError(thrown), client.server, targetNamespace)));
  try {
    const labels = await client.get(nodes, node).catch((thrown: unknown) => {
      const { kind } = asApiError(thrown);
      if (kind === 'not-found') return refuse(`there is no Node "${node}"; check its name`);
      if (kind !== 'forbidden') return fail(thrown);
      return refuse(
        `its kubeconfig may not get the Node "${node}"; bind it to a ClusterRole with "get" on "nodes", or pass --hosted-kubeconfig with one that may`,
      );
    });
    const { items } = await list(client, tunedsIn(targetNamespace, true), { capacity: tunedCapacity }).catch(fail);
    return { labels: labels ?? {}, present: items };
  } finally {
    client.close();
  }
}

import type { DiscoveryKind } from '../../api/names.js';
import { resumeCommandOf } from '../../api/pause.js';
import type { Selector } from '../../api/selector.js';
import { tunedApiVersion } from '../../api/tuned.js';
import type { LiveNode, LiveProfile } from '../../explain/report.js';
import { type Cluster, unnamedCluster } from '../../fleet/cluster.js';
import { Discovery } from '../../fleet/discovery.js';
import type { Shard } from '../../fleet/shard.js';
import type { KubeClient } from '../../kube/client.js';
import { InformerGroup } from '../../kube/informer-group.js';
import { loadRotatingEndpoint } from '../../kube/kubeconfig.js';
import { type Collection, objectSchema, parseReply } from '../../kube/resource.js';
import { newProfileReader, nodeSchema, rawProfileSchema } from '../../nodes/records.js';
import { systemClock as clock } from '../../runtime/clock.js';
import { createLogger } from '../../runtime/logger.js';
import type { ManagementFlags } from './flags.js';

/** Those of a command that reads hosted clusters, and runs no controller for them. */
interface ReaderFlags extends ManagementFlags {
  readonly cluster?: string;
  readonly targetNamespace: string;
  readonly discover: readonly DiscoveryKind[];
  readonly namespaceSelector?: Selector;
  readonly shard?: Shard;
  readonly shardSelector?: Selector;
}

export const liveNodes: Collection<LiveNode> = {
  resource: {
    apiVersion: 'v1',
    plural: 'nodes',
    decode: (raw) => ({
      ...parseReply(nodeSchema, raw),
      resume: resumeCommandOf(parseReply(objectSchema, raw).metadata),
    }),
  },
};

export function liveProfilesIn(namespace: string): Collection<LiveProfile> {
  const read = newProfileReader();
  const decode = (raw: unknown): LiveProfile => ({
    ...read(parseReply(rawProfileSchema, raw)),
    annotations: parseReply(objectSchema, raw).metadata.annotations,
  });
  return { resource: { apiVersion: tunedApiVersion, plural: 'profiles', decode }, namespace };
}

/** The cluster of `--hosted-kubeconfig`, whose sources are in `namespace`. */
export async function clusterAt(kubeconfig: string, namespace: string, flags: ReaderFlags): Promise<Cluster> {
  const { cluster: name = unnamedCluster, targetNamespace } = flags;
  const settings = { targetNamespace, mode: 'write', prune: 'none', paused: false } as const;
  return { namespace, name, endpoint: await loadRotatingEndpoint(kubeconfig), settings, problems: [] };
}

/** Those of one namespace, or of all. */
export async function registeredClusters(
  client: KubeClient,
  namespace: string | undefined,
  { targetNamespace, discover: kinds, namespaceSelector, shard, shardSelector, logLevel }: ReaderFlags,
): Promise<Cluster[]> {
  const caches = new InformerGroup(client, clock, createLogger(logLevel ?? 'silent'));
  const defaults = { targetNamespace, mode: 'auto', prune: 'none' } as const;
  const discovery = new Discovery({
    client,
    caches,
    clock,
    kinds,
    namespace,
    namespaceSelector,
    shard,
    shardSelector,
    defaults,
  });
  try {
    await caches.fill();
    await discovery.complete();
    return discovery.served();
  } finally {
    await discovery.close();
  }
}

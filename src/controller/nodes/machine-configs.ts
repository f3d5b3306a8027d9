import { z } from 'zod';
import type { Roster } from '../../fleet/cluster.js';
import type { KubeClient } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import type { Informer } from '../../kube/informer.js';
import type { InformerGroup } from '../../kube/informer-group.js';
import { list } from '../../kube/list.js';
import { type Collection, keyOf, metadataSchema, parseReply, stringMap, type Versioned } from '../../kube/resource.js';
import type { Agreement } from '../../nodes/decide.js';
import {
  configMapFor,
  configMapNameFor,
  type MachineConfig,
  machineConfigLabel,
  poolOfConfigMap,
  readMachineConfig,
} from '../../nodes/machine-config.js';
import { MultiMap } from '../../runtime/multi-map.js';

const schema = z.object({
  metadata: metadataSchema.extend({
    finalizers: z.array(z.string()).optional(),
    ownerReferences: z.array(z.unknown()).optional(),
  }),
  data: stringMap,
});

export interface StoredConfig extends Versioned, MachineConfig {
  readonly pool: string;
  /** What others have put here is carried over in an update. */
  readonly metadata: z.infer<typeof schema>['metadata'];
}

function configsIn(namespace: string | undefined): Collection<StoredConfig> {
  const decode = (raw: unknown): StoredConfig | undefined => {
    const { metadata, data } = parseReply(schema, raw);
    const { name, uid, resourceVersion, labels, annotations } = metadata;
    const pool = poolOfConfigMap(name, labels);
    if (pool === undefined) return undefined;
    const config = readMachineConfig(pool, { annotations, data });
    return { namespace: metadata.namespace, name, uid, resourceVersion, pool, metadata, ...config };
  };
  const resource = { apiVersion: 'v1', plural: 'configmaps', decode };
  return { resource, namespace, labelSelector: `${machineConfigLabel}=true` };
}

/** Every pool's MachineConfig in the management cluster, from one watch. It holds no ConfigMap of any other name. */
export class MachineConfigs {
  readonly #client: KubeClient;
  readonly #caches: InformerGroup;
  readonly #roster: Roster;
  readonly #informer: Informer<StoredConfig>;
  readonly #pools = new MultiMap<string, string>();
  readonly #listeners = new MultiMap<string, () => void>();
  /** The namespaces that are followed, and whether each has several clusters. */
  readonly #shared = new Map<string, boolean>();
  #wasHealthy = true;

  constructor(client: KubeClient, caches: InformerGroup, roster: Roster, namespace: string | undefined) {
    this.#client = client;
    this.#caches = caches;
    this.#roster = roster;
    this.#informer = caches.add({
      collection: configsIn(namespace),
      onChange: (before, after) => {
        if (before !== undefined) this.#pools.delete(before.namespace, before.pool);
        if (after !== undefined) this.#pools.add(after.namespace, after.pool);
        this.#tell((after ?? before)?.namespace ?? '');
      },
    });
    roster.onChange((changed) => {
      const wasShared = this.#shared.get(changed);
      if (wasShared !== undefined && wasShared !== this.#recount(changed)) this.#tell(changed);
    });
    caches.onHealth(() => {
      if (this.#wasHealthy === caches.isHealthy) return;
      this.#wasHealthy = caches.isHealthy;
      for (const followed of this.#shared.keys()) this.#tell(followed);
    });
  }

  /** Whether no watch on the management cluster is failing. */
  get isHealthy(): boolean {
    return this.#caches.isHealthy;
  }

  get isCurrent(): boolean {
    return this.#informer.health.phase === 'current';
  }

  /** Whether a namespace that is followed has several registered clusters, in any shard. */
  isShared(namespace: string): boolean {
    return this.#shared.get(namespace) ?? true;
  }

  /** Calls back when anything that this says of the namespace has changed. Returns what ends that. */
  follow(namespace: string, listener: () => void): () => void {
    if (!this.#shared.has(namespace)) this.#recount(namespace);
    this.#listeners.add(namespace, listener);
    return () => {
      this.#listeners.delete(namespace, listener);
      if (this.#listeners.get(namespace).size === 0) this.#shared.delete(namespace);
    };
  }

  poolsIn(namespace: string): Iterable<string> {
    return this.#pools.get(namespace);
  }

  get(namespace: string, pool: string): StoredConfig | undefined {
    return this.#informer.store.get(keyOf({ namespace, name: configMapNameFor(pool) }));
  }

  /** Whether a ConfigMap without the labels has the name. It lists, which spares the permission to get. */
  async isTaken(namespace: string, pool: string): Promise<boolean> {
    const decode = (raw: unknown): { name: string; labels: Record<string, string> } => parseReply(schema, raw).metadata;
    const resource = { apiVersion: 'v1', plural: 'configmaps', decode };
    const fieldSelector = `metadata.name=${configMapNameFor(pool)}`;
    const { items } = await list(this.#client, { resource, namespace, fieldSelector });
    return items.some(({ name, labels }) => poolOfConfigMap(name, labels) === undefined);
  }

  /** Creates it, or replaces exactly the version that is held. */
  async put(namespace: string, pool: string, { kernelArguments, tuneds }: Agreement): Promise<void> {
    const into = configsIn(namespace);
    const present = this.get(namespace, pool)?.metadata;
    const { labels, annotations, data } = configMapFor(pool, kernelArguments, tuneds);
    const metadata = {
      name: configMapNameFor(pool),
      labels: { ...present?.labels, ...labels },
      annotations: { ...present?.annotations, ...annotations },
    };
    const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data };
    const written = await (present === undefined
      ? this.#client.create(into, object)
      : this.#client.replace(into, { ...object, metadata: { ...present, ...metadata } }));
    if (written !== undefined) this.#informer.store.written(written);
  }

  /** Deletes exactly the version that is held. */
  async delete(namespace: string, pool: string): Promise<void> {
    const present = this.get(namespace, pool);
    if (present === undefined) return;
    await unless('not-found', this.#client.delete(configsIn(namespace), present));
    this.#informer.store.deleted(present);
  }

  #recount(namespace: string): boolean {
    const isShared = this.#roster.namesIn(namespace).length > 1;
    this.#shared.set(namespace, isShared);
    return isShared;
  }

  #tell(namespace: string): void {
    for (const listener of this.#listeners.get(namespace)) listener();
  }
}

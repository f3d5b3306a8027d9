import { EventEmitter } from 'node:events';
import { z } from 'zod';
import type { KubeClient } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import type { Informer } from '../../kube/informer.js';
import type { InformerGroup } from '../../kube/informer-group.js';
import { list } from '../../kube/list.js';
import { type Collection, keyOf, metadataSchema, parseReply, stringMap, type Versioned } from '../../kube/resource.js';
import { MultiMap } from '../../runtime/multi-map.js';
import type { Agreement } from './decide.js';
import {
  configMapFor,
  configMapNameFor,
  type MachineConfig,
  machineConfigLabel,
  poolOfConfigMap,
  readMachineConfig,
} from './format.js';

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
export class MachineConfigs extends EventEmitter<{ change: [namespace: string] }> {
  readonly #client: KubeClient;
  readonly #informer: Informer<StoredConfig>;
  readonly #pools = new MultiMap<string, string>();

  constructor(client: KubeClient, informers: InformerGroup, namespace: string | undefined) {
    super();
    this.#client = client;
    this.#informer = informers.add({
      collection: configsIn(namespace),
      onChange: (before, after) => {
        if (before !== undefined) this.#pools.delete(before.namespace, before.pool);
        if (after !== undefined) this.#pools.add(after.namespace, after.pool);
        this.emit('change', (after ?? before)?.namespace ?? '');
      },
    });
  }

  get isCurrent(): boolean {
    return this.#informer.health.phase === 'current';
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
}

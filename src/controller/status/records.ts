import { createHash } from 'node:crypto';
import { type ClusterStatus, parseStatus } from '../../api/status.js';
import type { Cluster } from '../../fleet/cluster.js';
import type { InformerGroup } from '../../kube/informer-group.js';
import { type Collection, keyOf, type Versioned } from '../../kube/resource.js';
import type { Store } from '../../kube/store.js';
import { statusesIn, statusNameFor } from './configmap.js';

export type StatusHead = Omit<ClusterStatus, 'pools' | 'problems' | 'omitted'>;

export interface StatusRecord extends Versioned {
  readonly digest: string;
  /** Absent if the ConfigMap is not a status that this release can read. */
  readonly head?: StatusHead;
}

export function digestOfText(text: string): string {
  return createHash('sha256').update(text).digest('base64');
}

/** The status ConfigMaps of every shard, as stored. They are what a controller remembers across a restart. */
export class StatusRecords {
  readonly store: Store<StatusRecord>;
  readonly #listeners: ((clusterKey: string) => void)[] = [];

  constructor(caches: InformerGroup, namespace: string | undefined) {
    this.store = caches.add({
      collection: recordsIn(namespace),
      onChange: (before, after) => {
        const key = clusterKeyOf(after) ?? clusterKeyOf(before);
        if (key !== undefined) for (const listener of this.#listeners) listener(key);
      },
    }).store;
  }

  /** By the cluster's `namespace/name`. */
  get(clusterKey: string): StatusRecord | undefined {
    const [namespace = '', name = ''] = clusterKey.split('/');
    return this.store.get(keyOf({ namespace, name: statusNameFor(name) }));
  }

  /** The stored status, if it is about this very registration and target. A restored or repointed cluster has none. */
  recall(cluster: Cluster): StatusHead | undefined {
    const head = this.get(keyOf(cluster))?.head;
    const { registration, settings, endpoint } = cluster;
    const isSameServer = endpoint === undefined || head?.target.server === endpoint.server.href;
    const isSame = head?.registration?.uid === registration?.uid && head?.target.namespace === settings.targetNamespace;
    return isSame && isSameServer ? head : undefined;
  }

  clusterKeys(): string[] {
    return [...this.store.values()].flatMap((record) => clusterKeyOf(record) ?? []);
  }

  onChange(listener: (clusterKey: string) => void): void {
    this.#listeners.push(listener);
  }
}

export function recordsIn(namespace: string | undefined): Collection<StatusRecord> {
  return statusesIn(namespace, (text) => {
    const status = parseStatus(text);
    const digest = digestOfText(text ?? '');
    if (typeof status === 'string') return { digest };
    const { pools: _pools, problems: _problems, omitted: _omitted, ...head } = status;
    return { digest, head };
  });
}

/** The namespace is the ConfigMap's own, so that a status cannot speak for a cluster elsewhere. */
function clusterKeyOf(record: StatusRecord | undefined): string | undefined {
  return record?.head && keyOf({ namespace: record.namespace, name: record.head.name });
}

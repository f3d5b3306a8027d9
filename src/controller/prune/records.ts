import { EventEmitter } from 'node:events';
import isEmpty from 'lodash/isEmpty.js';
import { pruneKey } from '../../api/names.js';
import { type HeldLoss, type PruneRecord, pruneVersion } from '../../api/prune.js';
import { isSameData } from '../../api/stored.js';
import type { Cluster, Fleet } from '../../fleet/cluster.js';
import { type PruneObject, pruneConfigMap, pruneObjectsIn } from '../../fleet/prune-objects.js';
import type { KubeClient } from '../../kube/client.js';
import { ConfigMapWriter } from '../../kube/configmaps.js';
import { ApiError } from '../../kube/errors.js';
import type { InformerGroup } from '../../kube/informer-group.js';
import { keyOf } from '../../kube/resource.js';
import type { Store } from '../../kube/store.js';
import type { ControllerContext } from '../context.js';
import { type Peers, PruneLimiter } from './limiter.js';
import { recordKeyOf } from './places.js';

type Edit = (record: PruneRecord) => PruneRecord;

/** The hosted cluster's owner decides how many Tuneds there are. One that does not fit is held all the same. */
const maxHeld = 1000;

/** Every cluster's prune record, in every shard. `change` and `approve` name a cluster whose record has changed, or approves more. */
export class PruneRecords extends EventEmitter<Record<'change' | 'approve', [clusterKey: string]>> {
  readonly store: Store<PruneObject>;
  /** The one for all that write these records, so that they take turns. */
  readonly limiter: PruneLimiter;
  /** The one namespace that is covered, if it is not all of them. */
  readonly namespace: string | undefined;
  /** By cluster: the edits that wait for a write, and the last write that has been queued. */
  readonly #waiting = new Map<string, Edit[]>();
  readonly #writes = new Map<string, Promise<void>>();

  constructor(
    context: ControllerContext,
    informers: InformerGroup,
    fleet: Fleet,
    namespace: string | undefined,
    peers?: Peers,
  ) {
    super();
    this.limiter = new PruneLimiter(context, fleet, this, peers);
    this.namespace = namespace;
    this.store = informers.add({
      collection: pruneObjectsIn(namespace),
      onChange: (before, after) => {
        this.limiter.recordChanged(before, after);
        const approved = (object?: PruneObject): string[] =>
          typeof object?.record === 'object'
            ? Object.entries(object.record.held).flatMap(([id, one]) => (one.approved ? id : []))
            : [];
        for (const one of [before, after])
          if (typeof one?.record === 'object')
            this.emit('change', keyOf({ namespace: one.namespace, name: one.record.cluster }));
        const known = new Set(approved(before));
        if (typeof after?.record === 'object' && approved(after).some((id) => !known.has(id)))
          this.emit('approve', keyOf({ namespace: after.namespace, name: after.record.cluster }));
      },
    }).store;
  }

  /** One that cannot be read approves nothing, and cannot be written. */
  of(cluster: Cluster): PruneRecord {
    const record = this.#objectOf(cluster)?.record;
    return typeof record === 'object' ? record : { version: pruneVersion, cluster: cluster.name, held: {} };
  }

  /** Whether the cluster has a record, or is about to. Most never do. */
  has(cluster: Cluster): boolean {
    return this.#writes.has(keyOf(cluster)) || this.#objectOf(cluster) !== undefined;
  }

  /** Writes it if the edit changes it. A cluster's pools pass side by side, so edits that arrive during a write share the next. */
  async update(client: KubeClient, cluster: Cluster, edit: Edit): Promise<void> {
    const key = keyOf(cluster);
    if (!this.#writes.has(key) && isSameData(edit(this.of(cluster)), this.of(cluster))) return;
    if (this.#waiting.get(key)?.push(edit)) return this.#writes.get(key);
    const edits = [edit];
    const begin = (): Promise<void> => {
      this.#waiting.delete(key);
      return this.#write(client, cluster, edits);
    };
    const write = (this.#writes.get(key) ?? Promise.resolve()).then(begin, begin).finally(() => {
      if (this.#writes.get(key) === write) this.#writes.delete(key);
    });
    this.#waiting.set(key, edits);
    this.#writes.set(key, write);
    return write;
  }

  async #write(client: KubeClient, cluster: Cluster, edits: readonly Edit[]): Promise<void> {
    const { namespace, registration } = cluster;
    const [stored, before] = [this.#objectOf(cluster), this.of(cluster)];
    const record = edits.reduce((edited, edit) => edit(edited), before);
    if (isSameData(record, before)) return;
    if (typeof stored?.record === 'string')
      throw new ApiError(
        'invalid',
        `the ConfigMap ${stored.name} cannot be read, because ${stored.record}; unless a newer release wrote it, delete it`,
      );
    const writer = new ConfigMapWriter(client, pruneObjectsIn, this.store);
    const content = pruneConfigMap(record, stored);
    const { [pruneKey]: text = '', ...others } = content.data;
    const isBlank =
      isEmpty(others) && isSameData(JSON.parse(text), { version: pruneVersion, cluster: cluster.name, held: {} });
    if (isBlank && stored !== undefined) return writer.delete(stored);
    const ownerReferences = registration && [{ ...registration, namespace: undefined }];
    await writer.put(namespace, { ...content, ownerReferences }, stored);
  }

  #objectOf(cluster: Cluster): PruneObject | undefined {
    return this.store.get(recordKeyOf(cluster));
  }
}

/** An edit that adds the losses that are `held` now, and drops those that are `isOver`. It takes no approval back. */
export function withHolds(held: ReadonlyMap<string, HeldLoss>, isOver: (id: string) => boolean): Edit {
  return (record) => {
    const entries = new Map(Object.entries(record.held).filter(([id]) => !isOver(id)));
    for (const [id, loss] of held) {
      if (entries.has(id) ? !entries.get(id)?.approved : entries.size < maxHeld) entries.set(id, loss);
    }
    return { ...record, held: Object.fromEntries(entries) };
  };
}

import { EventEmitter } from 'node:events';
import merge from 'lodash/merge.js';
import { shortDigest } from '../../api/content.js';
import { managedByLabel, statusKey, statusLabel } from '../../api/names.js';
import type { Override } from '../../api/profile.js';
import { type ClusterStatus, parseStatus, statusSchema } from '../../api/status.js';
import { keepUnknownFields } from '../../api/stored.js';
import type { Cluster } from '../../fleet/cluster.js';
import { statusNameFor, statusText } from '../../fleet/statuses.js';
import type { KubeClient } from '../../kube/client.js';
import { type ConfigMapObject, ConfigMapWriter, labelledConfigMaps } from '../../kube/configmaps.js';
import { ApiError, asApiError } from '../../kube/errors.js';
import type { ObjectReference } from '../../kube/events.js';
import type { InformerGroup } from '../../kube/informer-group.js';
import { list } from '../../kube/list.js';
import { type Collection, keyOf } from '../../kube/resource.js';
import type { Store } from '../../kube/store.js';
import { printable } from '../../runtime/errors.js';
import { MultiMap } from '../../runtime/multi-map.js';

export type StatusHead = Omit<ClusterStatus, 'pools' | 'problems' | 'omitted'>;
export type ControllerName = ClusterStatus['controller'];

/** Whom a status names once its controller has let go of the cluster. */
export const nobody: ControllerName = { name: '' };

const touchedEnding = '\n\n';
const syncPrefix = 'sync_';
/** Whoever waits for a status touches it only once, so a conflict does not repeat. */
const maxRevisions = 3;

/** A `sync` has no Lease, so a status names its process. */
export function syncNamed(processIdentity: string): ControllerName {
  return { name: syncPrefix + processIdentity };
}

export function isSync(holder: ControllerName | undefined): boolean {
  return holder?.name.startsWith(syncPrefix) === true;
}

export function describeHolder(holder: ControllerName): string {
  return printable(isSync(holder) ? `a sync on ${holder.name.split('_')[1]}` : `the controller ${holder.name}`);
}

export function untouched(text: string): string {
  return `${text.trimEnd()}\n`;
}

/** Whether a failed write shows that the cluster can have no status of ours. */
export function isRefusal(error: unknown): boolean {
  const { kind, missing } = asApiError(error);
  return kind === 'invalid' || kind === 'forbidden' || missing === 'namespaces';
}

/** One name with Leases in two namespaces is two controllers. */
export function isSameController(a: ControllerName | undefined, b: ControllerName | undefined): boolean {
  return a?.name === b?.name && a?.leaseNamespace === b?.leaseNamespace;
}

/** A status ConfigMap. Its `data` lacks the status, of which a digest and the head are enough. */
export interface StatusRecord extends ConfigMapObject {
  readonly digest: string;
  /** Absent if the ConfigMap is not a status that this release can read. */
  readonly head?: StatusHead;
  /** Those of all its pools. */
  readonly overrides?: readonly Override[];
  /** The pools that have a paused node, which the roll call leaves out. */
  readonly pausedPools?: readonly string[];
  /** The one controller that may write to the cluster. Absent if that has let go. */
  readonly holder?: ControllerName;
  /** The holder, unless that only observes. */
  readonly writer?: ControllerName;
  /** A registration gives the cluster this name. Otherwise `--hosted-kubeconfig` does. */
  readonly isRegistered?: boolean;
  /** It says only that no shard has taken the cluster up. */
  readonly isAbandoned?: boolean;
  /** It has been touched, and its holder has not put it right since. */
  readonly isTouched?: boolean;
  /** The whole document, if it has fields that this release does not know. */
  readonly newer?: unknown;
}

/** The status ConfigMaps of every shard, as stored. They are what a controller remembers across a restart. */
export class StatusRecords extends EventEmitter<{ change: [clusterKey: string] }> {
  readonly store: Store<StatusRecord>;
  readonly writer: ConfigMapWriter<StatusRecord>;
  readonly #list: () => Promise<{ readonly items: readonly StatusRecord[] }>;
  readonly #keysByUid = new MultiMap<string, string>();
  readonly #unregistered = new Set<string>();

  constructor(client: KubeClient, informers: InformerGroup, namespace: string | undefined) {
    super();
    this.store = informers.add({
      collection: recordsIn(namespace),
      onChange: (before, after) => {
        const key = clusterKeyOf(after) ?? clusterKeyOf(before);
        if (key === undefined) return;
        this.#keysByUid.move(key, before?.head?.target.uid, after?.head?.target.uid);
        if (after?.isRegistered === false) this.#unregistered.add(key);
        else this.#unregistered.delete(key);
        this.emit('change', key);
      },
    }).store;
    this.writer = new ConfigMapWriter(client, recordsIn, this.store);
    const ifNews = (found: ConfigMapObject): StatusRecord => {
      const known = this.store.get(keyOf(found));
      return known?.resourceVersion === found.resourceVersion ? known : recordOf(found);
    };
    this.#list = () => list(client, recordsIn(namespace, ifNews));
  }

  /** Asks the server for the writes that the watch has yet to tell of. */
  async refresh(): Promise<void> {
    for (const record of (await this.#list()).items) this.store.written(record);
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

  /** The clusters whose status gives this UID for their target namespace. They are one cluster under several names. */
  keysAt(targetUid: string | undefined): string[] {
    return targetUid === undefined ? [] : [...this.#keysByUid.get(targetUid)];
  }

  /** The clusters whose status gives no UID yet, and which may prove to be this one. Two registrations are a clash instead. */
  unidentifiedBeside(cluster: Cluster): string[] {
    const keys = cluster.registration === undefined ? this.clusterKeys() : [...this.#unregistered];
    return keys.filter((key) => this.get(key)?.head?.target.uid === undefined);
  }

  clusterKeys(): string[] {
    return [...this.store.values()].flatMap((record) => clusterKeyOf(record) ?? []);
  }

  /** Makes exactly this version of a status name another controller, and leaves what it says of the cluster. Returns its former text. */
  assign(record: StatusRecord, controller: ControllerName): Promise<string> {
    return this.#edit(record, (text) =>
      statusText(Object.assign({}, JSON.parse(text), { controller }, record.isAbandoned && { problems: [] })),
    );
  }

  /** Makes exactly this version of a status give its target namespace's UID. */
  async identify(record: StatusRecord, uid: string): Promise<void> {
    await this.#edit(record, (text) => statusText(merge(JSON.parse(text), { target: { uid } })));
  }

  /** Adds a blank line to exactly this version. No reader minds that, and a holder that runs takes it out again. */
  async touch(record: StatusRecord): Promise<void> {
    await this.#edit(record, (text) => text.trimEnd() + touchedEnding);
  }

  /** Asks the server whether a status names this holder, and if so changes its text. No text deletes it. */
  async revise(
    clusterKey: string,
    holder: ControllerName,
    change: (text: string) => string | undefined,
  ): Promise<boolean> {
    const [namespace = '', name = ''] = clusterKey.split('/');
    for (let attempt = 1; ; attempt++) {
      const found = await this.writer.find(namespace, statusNameFor(name));
      if (found === undefined) return false;
      const cached = this.get(clusterKey);
      const record = cached?.resourceVersion === found.resourceVersion ? cached : recordOf(found);
      if (!isSameController(record.holder, holder)) return false;
      const text = change(found.data[statusKey] ?? '');
      try {
        if (text === undefined) await this.writer.delete(record);
        else if (text !== found.data[statusKey]) await this.#replaceText(found, text);
        return true;
      } catch (error) {
        if (asApiError(error).kind !== 'conflict' || attempt === maxRevisions) throw error;
      }
    }
  }

  /** Writes it unless it is stored already. The owner lets Kubernetes collect it, even while no controller runs. */
  async put(status: ClusterStatus, owner: ObjectReference | undefined): Promise<void> {
    const name = statusNameFor(status.name);
    const present = this.get(keyOf(status));
    const textFor = (record: StatusRecord | undefined): string =>
      statusText(keepUnknownFields(statusSchema, record?.newer, status, ['name']));
    const write = (record: StatusRecord | undefined, text: string): Promise<void> => {
      const labels = { [statusLabel]: 'true', [managedByLabel]: 'tunebridge' };
      const ownerReferences = owner
        ? [{ apiVersion: owner.apiVersion, kind: owner.kind, name: owner.name, uid: owner.uid }]
        : [];
      const data = { ...record?.data, [statusKey]: text };
      return this.writer.put(status.namespace, { name, labels, annotations: {}, ownerReferences, data }, record);
    };
    try {
      const text = textFor(present);
      if (present?.digest !== digestOfText(text)) await write(present, text);
    } catch (error) {
      if (present !== undefined || asApiError(error).kind !== 'conflict') throw error;
      // A status that has lost its label is taken back. Any other ConfigMap of that name is somebody else's.
      const found = await this.writer.find(status.namespace, name);
      if (found === undefined || found.labels[statusLabel] === 'true') throw error;
      const record = recordOf(found);
      const message = `the ConfigMap ${status.namespace}/${name} exists and is not a status; rename or delete it`;
      if (record.head === undefined) throw new ApiError('invalid', message);
      await write(record, textFor(record));
    }
  }

  async #edit(record: StatusRecord, change: (text: string) => string): Promise<string> {
    const found = await this.writer.find(record.namespace, record.name);
    if (found?.resourceVersion !== record.resourceVersion) throw new ApiError('conflict', 'the status has changed');
    const text = found.data[statusKey] ?? '';
    await this.#replaceText(found, change(text));
    return text;
  }

  #replaceText(found: ConfigMapObject, text: string): Promise<void> {
    return this.writer.put(found.namespace, { ...found, data: { ...found.data, [statusKey]: text } }, found);
  }
}

function recordsIn(namespace: string | undefined, read = recordOf): Collection<StatusRecord> {
  return labelledConfigMaps(namespace, `${statusLabel}=true`, read);
}

function recordOf(configMap: ConfigMapObject): StatusRecord {
  const { [statusKey]: text = '', ...data } = configMap.data;
  const record = { digest: digestOfText(text), ...configMap, data, ownerReferences: undefined };
  const status = parseStatus(text);
  if (typeof status === 'string') return record;
  const document: unknown = JSON.parse(text);
  // The schema strips what it does not know, and to measure that is much cheaper than to look for it.
  const newer = JSON.stringify(document).length > JSON.stringify(status).length ? document : undefined;
  const isAbandoned = status.problems.some(({ reason }) => reason === 'NotServed');
  const holder = isAbandoned || status.controller.name === nobody.name ? undefined : status.controller;
  const writer = status.mode === 'write' || isSync(holder) ? holder : undefined;
  const isTouched = text.endsWith(touchedEnding);
  const { pools, problems: _problems, omitted: _omitted, ...head } = status;
  const overrides = pools.flatMap((pool) => pool.overrides ?? []);
  const pausedPools = pools.flatMap(({ name, nodes }) => (nodes?.paused ? name : []));
  // A first status names its registration only as its owner.
  const isRegistered = head.registration !== undefined || configMap.ownerReferences !== undefined;
  return { newer, holder, writer, isRegistered, isAbandoned, isTouched, head, overrides, pausedPools, ...record };
}

function digestOfText(text: string): string {
  return shortDigest(text, 32);
}

/** The namespace is the ConfigMap's own, so that a status cannot speak for a cluster elsewhere. */
function clusterKeyOf(record: StatusRecord | undefined): string | undefined {
  return record?.head && keyOf({ namespace: record.namespace, name: record.head.name });
}

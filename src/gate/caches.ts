import { EventEmitter } from 'node:events';
import isEqual from 'lodash/isEqual.js';
import { waitLabel } from '../api/gate.js';
import { tunedApiVersion } from '../api/tuned.js';
import type { KubeClient } from '../kube/client.js';
import { unless } from '../kube/errors.js';
import type { Informer } from '../kube/informer.js';
import { InformerGroup } from '../kube/informer-group.js';
import { list } from '../kube/list.js';
import { type Collection, keyOf, type Versioned } from '../kube/resource.js';
import { type ChangeHandler, type Index, onEach, onLatest, type Store } from '../kube/store.js';
import type { Clock } from '../runtime/clock.js';
import type { Logger } from '../runtime/logger.js';
import { configMapsIn, type PodConfigMap } from './configmap.js';
import {
  type GateNode,
  type GateProfile,
  type GateTuned,
  type NodeObjects,
  nodes,
  profiles,
  tuneds,
} from './node-objects.js';
import { type GatedPod, pods } from './pod.js';

interface CacheOptions {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly logger: Logger;
  /** The pods'. Absent for all. */
  readonly namespace?: string;
  readonly targetNamespace: string;
}

/** A pod goes by its UID, so that one made anew under its name inherits nothing. */
const keyOfPod = ({ namespace, uid }: GatedPod): string => `${namespace}/${uid}`;
const keyOfOwner = ({ namespace, podUid }: PodConfigMap): string => `${namespace}/${podUid}`;
const isHeartbeat = (before?: GateNode, after?: GateNode): boolean =>
  isEqual({ ...before, resourceVersion: '' }, { ...after, resourceVersion: '' });

/** What the gate watches. `change` gives the key of each pod that a change concerns. */
export class GateCaches extends EventEmitter<{ change: [key: string] }> {
  readonly group: InformerGroup;
  readonly podsByKey: Index<GatedPod>;
  readonly configMapsByKey: Index<PodConfigMap>;
  readonly #options: CacheOptions;
  readonly #pods: Informer<GatedPod>;
  readonly #configMaps: Informer<PodConfigMap>;
  readonly #nodes: Informer<GateNode>;
  readonly #profiles: Informer<GateProfile>;
  readonly #tuneds: Informer<GateTuned>;

  constructor(options: CacheOptions) {
    super();
    const { client, clock, logger, namespace, targetNamespace } = options;
    const onPod = (pod: GatedPod): void => void this.emit('change', keyOfPod(pod));
    const onConfigMap = (configMap: PodConfigMap): void => void this.emit('change', keyOfOwner(configMap));
    const onNode = onLatest<Versioned>(({ name }) => podsByNode.get(name).forEach(onPod));
    const watch = <T extends Versioned>(collection: Collection<T>, onChange: ChangeHandler<T>): Informer<T> => {
      const optional = collection.resource.apiVersion === tunedApiVersion;
      return this.group.add({ collection, optional, onChange, onTransition: () => this.resync() });
    };
    this.#options = options;
    this.group = new InformerGroup(client, clock, logger);
    this.#pods = watch({ resource: pods, namespace, labelSelector: waitLabel }, onEach(onPod));
    this.#configMaps = watch(configMapsIn(namespace), onEach(onConfigMap));
    this.#nodes = watch({ resource: nodes }, (before, after) => isHeartbeat(before, after) || onNode(before, after));
    this.#profiles = watch<GateProfile>({ resource: profiles, namespace: targetNamespace }, onNode);
    this.#tuneds = watch({ resource: tuneds, namespace: targetNamespace }, () => this.resync());
    const podsByNode: Index<GatedPod> = this.#pods.store.index((pod) => pod.nodeName);
    this.podsByKey = this.#pods.store.index(keyOfPod);
    this.configMapsByKey = this.#configMaps.store.index(keyOfOwner);
  }

  /** To be told of our own writes. */
  get configMaps(): Pick<Store<PodConfigMap>, 'written' | 'deleted'> {
    return this.#configMaps.store;
  }

  /** Whether the two indexes are the truth. */
  get seesPods(): boolean {
    return this.#pods.isKnown && this.#configMaps.isKnown;
  }

  /** Tells of every key. */
  resync(): void {
    for (const pod of this.#pods.store.values()) this.emit('change', keyOfPod(pod));
    for (const configMap of this.#configMaps.store.values()) this.emit('change', keyOfOwner(configMap));
  }

  /** Only a missing CRD counts as empty. */
  objectsOf(nodeName: string): NodeObjects | 'filling' | 'failed' {
    const informers = [this.#nodes, this.#profiles, this.#tuneds];
    if (informers.some(({ failure }) => failure !== undefined)) return 'failed';
    if (!informers.every(({ isKnown }) => isKnown)) return 'filling';
    return {
      node: this.#nodes.store.get(nodeName),
      profile: this.#profiles.store.get(keyOf({ namespace: this.#options.targetNamespace, name: nodeName })),
      tuneds: [...this.#tuneds.store.values()],
    };
  }

  /** Asks the server, since a watch may lag with no sign of it. */
  async fetchObjectsOf(nodeName: string): Promise<NodeObjects> {
    const { client, targetNamespace: namespace } = this.#options;
    const fieldSelector = `metadata.name=${nodeName}`;
    const read = async <T extends Versioned>(collection: Collection<T>): Promise<readonly T[]> =>
      (await unless('not-found', list(client, collection)))?.items ?? [];
    const [[node], [profile], all] = await Promise.all([
      read({ resource: nodes, fieldSelector }),
      read({ resource: profiles, namespace, fieldSelector }),
      read({ resource: tuneds, namespace }),
    ]);
    return { node, profile, tuneds: all };
  }
}

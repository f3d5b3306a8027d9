import isEqual from 'lodash/isEqual.js';
import { waitLabel } from '../api/gate.js';
import type { KubeClient } from '../kube/client.js';
import { unless } from '../kube/errors.js';
import type { Informer } from '../kube/informer.js';
import { InformerGroup } from '../kube/informer-group.js';
import { list } from '../kube/list.js';
import { type Collection, keyOf, type Versioned } from '../kube/resource.js';
import type { Store } from '../kube/store.js';
import type { Clock } from '../runtime/clock.js';
import type { Logger } from '../runtime/logger.js';
import { MultiMap } from '../runtime/multi-map.js';
import { configMapsIn, type Stored } from './configmap.js';
import { type Facts, type GateNode, type GateProfile, type GateTuned, nodes, profiles, tuneds } from './facts.js';
import { type GatedPod, pods } from './pod.js';

export interface CacheOptions {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly logger: Logger;
  /** The pods'. Absent for all. */
  readonly namespace?: string;
  readonly targetNamespace: string;
}

/** A pod goes by its UID, so that one made anew under its name inherits nothing. */
function podKeyOf({ namespace }: Versioned, podUid: string): string {
  return `${namespace}/${podUid}`;
}

/** What the gate watches, and which pods each change concerns. */
export class GateCaches {
  readonly group: InformerGroup;
  readonly #configMaps: Informer<Stored>;
  readonly #options: CacheOptions;
  readonly #pods: Informer<GatedPod>;
  readonly #nodes: Informer<GateNode>;
  readonly #profiles: Informer<GateProfile>;
  readonly #tuneds: Informer<GateTuned>;
  readonly #podsByKey = new Map<string, GatedPod>();
  readonly #keysByNode = new MultiMap<string, string>();
  readonly #storedByKey = new MultiMap<string, Stored>();
  #wake: (key: string) => void = () => {};

  constructor(options: CacheOptions) {
    const { client, clock, logger, namespace, targetNamespace } = options;
    this.#options = options;
    this.group = new InformerGroup(client, clock, logger);
    this.#pods = this.group.add({
      collection: { resource: pods, namespace, labelSelector: waitLabel },
      onChange: (before, after) => this.#filePod(before, after),
    });
    this.#configMaps = this.group.add({
      collection: configMapsIn(namespace),
      onChange: (before, after) => this.#fileStored(before, after),
    });
    this.#nodes = this.group.add({
      collection: { resource: nodes },
      onChange: (before, after) => isEqual(before?.record, after?.record) || this.#wakeNode(after ?? before),
    });
    this.#profiles = this.group.add({
      collection: { resource: profiles, namespace: targetNamespace },
      optional: true,
      onChange: (before, after) => this.#wakeNode(after ?? before),
    });
    this.#tuneds = this.group.add({
      collection: { resource: tuneds, namespace: targetNamespace },
      optional: true,
      onChange: () => this.#wakeAll(),
    });
    let last = '';
    this.group.onHealth(() => {
      const now = [this.#pods, this.#configMaps, this.#nodes, this.#profiles, this.#tuneds].map(stateOf).join();
      if (now !== last) this.#wakeAll();
      last = now;
    });
  }

  /** To be told of our own writes. */
  get configMaps(): Pick<Store<Stored>, 'written' | 'deleted'> {
    return this.#configMaps.store;
  }

  /** Whether `podOf` and `storedFor` are the truth. */
  get seesPods(): boolean {
    return [this.#pods, this.#configMaps].every(({ health }) => health.phase === 'current');
  }

  /** Calls back with every key now, and with each that changes. It replaces the last listener. */
  follow(wake: (key: string) => void): void {
    this.#wake = wake;
    this.#wakeAll();
  }

  podOf(key: string): GatedPod | undefined {
    return this.#podsByKey.get(key);
  }

  storedFor(key: string): Stored[] {
    return [...this.#storedByKey.get(key)];
  }

  /** Only a missing CRD counts as empty. */
  factsOf(nodeName: string): Facts | 'filling' | 'failed' {
    const states = [this.#nodes, this.#profiles, this.#tuneds].map(stateOf);
    if (states.includes('failed') || states[0] === 'absent') return 'failed';
    if (states.includes('filling')) return 'filling';
    const profileKey = keyOf({ namespace: this.#options.targetNamespace, name: nodeName });
    return {
      node: this.#nodes.store.get(nodeName),
      profile: stateOf(this.#profiles) === 'absent' ? undefined : this.#profiles.store.get(profileKey),
      tuneds: stateOf(this.#tuneds) === 'absent' ? [] : [...this.#tuneds.store.values()],
    };
  }

  /** Asks the server, since a watch may lag with no sign of it. */
  async freshFactsOf(nodeName: string): Promise<Facts> {
    const { client, targetNamespace: namespace } = this.#options;
    const fieldSelector = `metadata.name=${nodeName}`;
    const read = async <T extends Versioned>(collection: Collection<T>): Promise<readonly T[]> =>
      (await unless('not-found', list(client, collection, {})))?.items ?? [];
    const [[node], [profile], all] = await Promise.all([
      read({ resource: nodes, fieldSelector }),
      read({ resource: profiles, namespace, fieldSelector }),
      read({ resource: tuneds, namespace }),
    ]);
    return { node, profile, tuneds: all };
  }

  #filePod(before: GatedPod | undefined, after: GatedPod | undefined): void {
    if (before !== undefined) {
      const key = podKeyOf(before, before.uid);
      this.#podsByKey.delete(key);
      this.#keysByNode.move(key, before.nodeName, undefined);
      this.#wake(key);
    }
    if (after !== undefined) {
      const key = podKeyOf(after, after.uid);
      this.#podsByKey.set(key, after);
      this.#keysByNode.move(key, undefined, after.nodeName);
      this.#wake(key);
    }
  }

  #fileStored(before: Stored | undefined, after: Stored | undefined): void {
    if (before !== undefined) this.#storedByKey.delete(podKeyOf(before, before.podUid), before);
    if (after !== undefined) this.#storedByKey.add(podKeyOf(after, after.podUid), after);
    for (const stored of [before, after]) if (stored !== undefined) this.#wake(podKeyOf(stored, stored.podUid));
  }

  #wakeNode(object: Versioned | undefined): void {
    for (const key of this.#keysByNode.get(object?.name ?? '')) this.#wake(key);
  }

  #wakeAll(): void {
    for (const key of this.#podsByKey.keys()) this.#wake(key);
    for (const stored of this.#configMaps.store.values()) this.#wake(podKeyOf(stored, stored.podUid));
  }
}

function stateOf({ health }: Pick<Informer<Versioned>, 'health'>): 'filling' | 'current' | 'absent' | 'failed' {
  return health.phase === 'failed' && health.error.kind === 'not-found' ? 'absent' : health.phase;
}

import { createHash } from 'node:crypto';
import isEqual from 'lodash/isEqual.js';
import { type DiscoveryKind, discoveryKinds } from '../api/modes.js';
import type { Problem } from '../api/problem.js';
import { formatSelector, type Selector, selects } from '../api/selector.js';
import type { StringMap } from '../api/tuned.js';
import type { KubeClient } from '../kube/client.js';
import type { InformerGroup } from '../kube/informer-group.js';
import { type Namespace, namespaces } from '../kube/namespaces.js';
import { keyOf } from '../kube/resource.js';
import type { Store } from '../kube/store.js';
import type { Clock } from '../runtime/clock.js';
import { MultiMap } from '../runtime/multi-map.js';
import type { Cluster, Roster } from './cluster.js';
import { discoverClusterApi } from './cluster-api.js';
import { HyperShift } from './hypershift.js';
import { byName, type Discoverer, type Registration } from './registration.js';
import { type Defaults, resolve } from './resolve.js';
import { discoverSecrets } from './secrets.js';

export interface DiscoveryOptions {
  readonly client: KubeClient;
  readonly caches: InformerGroup;
  readonly clock: Clock;
  readonly kinds: readonly DiscoveryKind[];
  readonly namespace?: string;
  readonly namespaceSelector?: Selector;
  readonly shardSelector?: Selector;
  readonly defaults: Defaults;
}

interface Entry {
  readonly cluster: Cluster;
  readonly isOurs: boolean;
  /** Of everything that the entry was made from. An object that changes in other ways disturbs no bridge. */
  readonly digest: string;
}

/** The fleet, as the management cluster registers it. Every shard knows all of it, and serves its own share. */
export class Discovery implements Roster {
  readonly #options: DiscoveryOptions;
  readonly #discoverers: readonly Discoverer[];
  readonly #hyperShift: HyperShift | undefined;
  readonly #allowedNamespaces: Store<Namespace> | undefined;
  readonly #entries = new Map<string, Entry>();
  /** The name of every registering object, also of those that do not count. */
  readonly #candidates = new MultiMap<string, string>();
  readonly #listeners: ((namespace: string, name: string) => void)[] = [];
  readonly #labels = new Map<string, StringMap>();
  readonly #relabelListeners: ((key: string) => void)[] = [];

  constructor(options: DiscoveryOptions) {
    const { caches, kinds, namespace, namespaceSelector, shardSelector } = options;
    this.#options = options;
    const onNamespace = (changed: string): void => {
      for (const name of Array.from(this.#candidates.get(changed))) this.#refresh(changed, name);
    };
    const common = { ...options, namespace, onChange: (changed: string, name: string) => this.#refresh(changed, name) };
    if (kinds.includes('hypershift')) {
      this.#hyperShift = new HyperShift({ ...common, onNamespace, needsLabels: shardSelector !== undefined });
    }
    const make: Record<DiscoveryKind, () => Discoverer | undefined> = {
      hypershift: () => this.#hyperShift,
      'cluster-api': () => discoverClusterApi(common, kinds.includes('hypershift')),
      secrets: () => discoverSecrets(common),
    };
    this.#discoverers = discoveryKinds
      .filter((kind) => kinds.includes(kind))
      .map((kind) => make[kind]())
      .filter((discoverer) => discoverer !== undefined);
    if (namespaceSelector === undefined) return;
    this.#allowedNamespaces = caches.add({
      collection: { ...namespaces, labelSelector: formatSelector(namespaceSelector) },
      onChange: byName((_, name) => onNamespace(name)),
    }).store;
  }

  served(): Cluster[] {
    return [...this.#entries.values()].filter((entry) => entry.isOurs).map((entry) => entry.cluster);
  }

  serving(key: string): Cluster | undefined {
    const entry = this.#entries.get(key);
    return entry?.isOurs ? entry.cluster : undefined;
  }

  registered(key: string): Cluster | undefined {
    return this.#entries.get(key)?.cluster;
  }

  all(): Cluster[] {
    return Array.from(this.#entries.values(), (entry) => entry.cluster);
  }

  labelsOf(key: string): StringMap {
    return this.#labels.get(key) ?? {};
  }

  onRelabel(listener: (key: string) => void): void {
    this.#relabelListeners.push(listener);
  }

  mayBeOutside(key: string): boolean {
    const [namespace = '', name = ''] = key.split('/');
    if (namespace !== (this.#options.namespace ?? namespace)) return true;
    return !this.#isAllowed(namespace) && this.#candidates.get(namespace).has(name);
  }

  isKnown(namespace: string, name: string): boolean {
    return this.#entries.has(keyOf({ namespace, name }));
  }

  namesIn(namespace: string): string[] {
    return [...this.#candidates.get(namespace)].filter((name) => this.isKnown(namespace, name)).toSorted();
  }

  onChange(listener: (namespace: string, name: string) => void): void {
    this.#listeners.push(listener);
  }

  async complete(): Promise<void> {
    await this.#hyperShift?.fallbacks.idle();
  }

  async close(): Promise<void> {
    await this.#hyperShift?.fallbacks.close();
  }

  #refresh(namespace: string, name: string): void {
    const key = keyOf({ namespace, name });
    const found = this.#discoverers.flatMap((discoverer) => discoverer.find(key) ?? []);
    this.#candidates.move(name, namespace, found.length > 0 ? namespace : undefined);
    const [first, ...shadowed] = found.filter((registration) => this.#counts(registration));
    // Until its kubeconfig has been fetched, a cluster stays as it was.
    if (first?.kubeconfig.state === 'pending') return;

    this.#relabel(key, first?.labels);
    const before = this.#entries.get(key);
    const after = first && this.#entryOf(first, shadowed, before);
    if (after === before) return;
    if (after === undefined) this.#entries.delete(key);
    else this.#entries.set(key, after);
    for (const listener of this.#listeners) listener(namespace, name);
  }

  #relabel(key: string, labels: StringMap | undefined): void {
    const before = this.#labels.get(key);
    if (labels === undefined) this.#labels.delete(key);
    else this.#labels.set(key, labels);
    if (before && labels && !isEqual(before, labels)) for (const listener of this.#relabelListeners) listener(key);
  }

  #isAllowed(namespace: string): boolean {
    return this.#allowedNamespaces === undefined || this.#allowedNamespaces.get(namespace) !== undefined;
  }

  #counts({ kind, object: { namespace } }: Registration): boolean {
    if (!this.#isAllowed(namespace)) return false;
    // HyperShift makes a Cluster API Cluster, under another name, beside each control plane.
    return !(kind === 'Cluster' && this.#hyperShift?.hasControlPlaneIn(namespace));
  }

  #entryOf(registration: Registration, shadowed: readonly Registration[], before: Entry | undefined): Entry {
    const { defaults, shardSelector = [] } = this.#options;
    const { apiVersion, object, labels, kubeconfig, hostedCluster, hasOtherBridge } = registration;
    const isOurs = selects(shardSelector, labels);
    const warnings = shadowed.map(({ kind }): Problem => {
      const message = `the ${kind} ${object.name} registers no cluster, because this ${registration.kind} has the same name; rename or unlabel it`;
      return { severity: 'warning', reason: 'InvalidRegistration', message };
    });
    const inputs = [
      apiVersion,
      object.uid,
      object.annotations,
      kubeconfig,
      hostedCluster,
      hasOtherBridge,
      isOurs,
      warnings,
    ];
    const digest = createHash('sha256').update(JSON.stringify(inputs)).digest('base64');
    if (digest === before?.digest) return before;
    const cluster = resolve(registration, defaults);
    return { cluster: { ...cluster, problems: [...cluster.problems, ...warnings] }, isOurs, digest };
  }
}

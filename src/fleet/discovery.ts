import { createHash } from 'node:crypto';
import isEqual from 'lodash/isEqual.js';
import type { DiscoveryKind } from '../api/names.js';
import type { Problem } from '../api/problem.js';
import { formatSelector, type Selector, selects } from '../api/selector.js';
import type { KubeClient } from '../kube/client.js';
import type { InformerGroup } from '../kube/informer-group.js';
import { keyOf, type Namespace, namespaces } from '../kube/resource.js';
import { onLatest, type Store } from '../kube/store.js';
import type { Clock } from '../runtime/clock.js';
import { MultiMap } from '../runtime/multi-map.js';
import { discoverArgoCd, isOnlyArgoCds } from './argocd.js';
import { Fleet, type FleetEntry } from './cluster.js';
import { HyperShift } from './hypershift.js';
import {
  type Discoverer,
  discoverClusterApi,
  discoverSecrets,
  type ObjectName,
  type Registration,
} from './registration.js';
import { type ClusterDefaults, clusterOf } from './resolve.js';
import { type Shard, shardOf } from './shard.js';

/**
 * @reference clusters Kinds of registration
 * `--discover` lists the kinds. One whose CRD is absent is waited for. `-n` and `--namespace-selector` limit the fleet to
 * some namespaces.
 *
 * | Kind | Registration | Kubeconfig |
 * |---|---|---|
 * | `secrets` | A Secret labelled `tunebridge.dev/kubeconfig: "true"` | Its key `kubeconfig`, `value`, `admin.conf` or `config` |
 * | `hypershift` | A `HostedControlPlane` | The Secret `service-network-admin-kubeconfig`, with the host `kube-apiserver.<namespace>.svc`; else the one that `status.kubeConfig` names |
 * | `cluster-api` | A `Cluster`, `v1beta2` or `v1beta1` | The key `value` of the Secret `<name>-kubeconfig`, labelled `cluster.x-k8s.io/cluster-name` |
 * | `argocd` | [Argo CD's Secret](#argo-cds-clusters) | [Its `server` and `config`](#argo-cds-credentials) |
 *
 * A cluster has its registration's name. If two kinds register one name, the order is `hypershift`, `cluster-api`,
 * `argocd`, `secrets`. A HyperShift cluster counts once, though it also has a `Cluster`. New credentials are used at
 * once. They must be [inline](../security.md#credentials).
 */

interface DiscoveryOptions {
  readonly client: KubeClient;
  readonly caches: InformerGroup;
  readonly clock: Clock;
  readonly kinds: readonly DiscoveryKind[];
  readonly namespace?: string;
  readonly namespaceSelector?: Selector;
  readonly shard?: Shard;
  readonly shardSelector?: Selector;
  readonly defaults: ClusterDefaults;
}

interface Entry extends FleetEntry {
  /** Of everything that the entry was made from. An object that changes in other ways disturbs no bridge. */
  readonly digest: string;
}

/** The fleet, as the management cluster registers it. Every shard knows all of it, and serves its own share. */
export class Discovery extends Fleet<Entry> {
  readonly #options: DiscoveryOptions;
  /** Where several register one name, the first wins. */
  readonly #discoverers: Discoverer[] = [];
  readonly #hyperShift: HyperShift | undefined;
  readonly #allowedNamespaces: Store<Namespace> | undefined;
  /** The name of every registering object, also of those that do not count. */
  readonly #candidates = new MultiMap<string, string>();
  readonly #known = new MultiMap<string, string>();
  readonly #observed = new MultiMap<string, string>();

  constructor(options: DiscoveryOptions) {
    super();
    const { caches, kinds, namespace, namespaceSelector, shardSelector } = options;
    this.#options = options;
    const onNamespace = (changed: string): void => {
      for (const name of Array.from(this.#candidates.get(changed))) this.#refresh({ namespace: changed, name });
    };
    const common = { ...options, namespace, onChange: (cluster: ObjectName) => this.#refresh(cluster) };
    if (kinds.includes('hypershift')) {
      this.#hyperShift = new HyperShift({ ...common, onNamespace, needsLabels: shardSelector !== undefined });
      this.#discoverers.push((key) => this.#hyperShift?.find(key));
    }
    if (kinds.includes('cluster-api')) this.#discoverers.push(discoverClusterApi(common, kinds.includes('hypershift')));
    if (kinds.includes('argocd')) this.#discoverers.push(discoverArgoCd(common, kinds.includes('secrets')));
    if (kinds.includes('secrets'))
      this.#discoverers.push(discoverSecrets(common, kinds.includes('argocd') ? isOnlyArgoCds : undefined));
    if (namespaceSelector === undefined) return;
    this.#allowedNamespaces = caches.add({
      collection: { ...namespaces, labelSelector: formatSelector(namespaceSelector) },
      onChange: onLatest(({ name }) => onNamespace(name)),
    }).store;
  }

  mayBeOutside(key: string): boolean {
    const [namespace = '', name = ''] = key.split('/');
    if (namespace !== (this.#options.namespace ?? namespace)) return true;
    return !this.#isAllowed(namespace) && this.#candidates.get(namespace).has(name);
  }

  isKnown(namespace: string, name: string): boolean {
    return this.entries.has(keyOf({ namespace, name }));
  }

  namesIn(namespace: string): string[] {
    return [...this.#known.get(namespace)].toSorted();
  }

  countIn(namespace: string): number {
    return this.#known.get(namespace).size;
  }

  hasNamespace(namespace: string): boolean {
    return this.#candidates.get(namespace).size > 0 && this.#isAllowed(namespace);
  }

  observedIn(namespace: string): ReadonlySet<string> {
    return this.#observed.get(namespace);
  }

  controlPlanesOf(hostedCluster: string): string[] {
    const keys = Array.from(this.#hyperShift?.byHostedCluster.get(hostedCluster) ?? [], keyOf);
    return keys.filter((key) => this.entries.has(key));
  }

  override async complete(): Promise<void> {
    await this.#hyperShift?.fetches.idle();
  }

  override async close(): Promise<void> {
    await this.#hyperShift?.fetches.close();
  }

  #refresh({ namespace, name }: ObjectName): void {
    const key = keyOf({ namespace, name });
    const found = this.#discoverers.flatMap((find) => find(key) ?? []);
    this.#candidates.move(name, namespace, found.length > 0 ? namespace : undefined);
    const [first, ...shadowed] = found.filter((registration) => this.#counts(registration));
    // Until its kubeconfig has been fetched, a cluster stays as it was.
    if (first?.kubeconfig.state === 'pending') return;

    const before = this.entries.get(key);
    if (before && first && !isEqual(before.labels, first.labels)) {
      before.labels = first.labels;
      this.emit('relabel', key);
    }
    const after = first && this.#entryOf(key, first, shadowed, before);
    if (after === before) return;
    if (after === undefined) this.entries.delete(key);
    else this.entries.set(key, after);
    this.#known.move(name, namespace, after && namespace);
    this.#observed.move(name, namespace, after?.cluster.settings.mode === 'observe' ? namespace : undefined);
    this.emit('change', namespace, name, before === undefined || after === undefined);
  }

  #isAllowed(namespace: string): boolean {
    return this.#allowedNamespaces === undefined || this.#allowedNamespaces.get(namespace) !== undefined;
  }

  #counts({ kind, object: { namespace } }: Registration): boolean {
    if (!this.#isAllowed(namespace)) return false;
    // HyperShift makes a Cluster API Cluster, under another name, beside each control plane.
    return !(kind === 'Cluster' && this.#hyperShift?.byNamespace.get(namespace).size);
  }

  #entryOf(
    key: string,
    registration: Registration,
    shadowed: readonly Registration[],
    before: Entry | undefined,
  ): Entry {
    const { defaults, shard, shardSelector = [] } = this.#options;
    const { apiVersion, object, labels, kubeconfig, hostedCluster, hasOtherBridge } = registration;
    const isInShard = shard === undefined || shardOf(key, shard.count) === shard.index;
    const isOurs = isInShard && selects(shardSelector, labels);
    // Two watches hear of one Secret's edit at different times.
    const others = shadowed.filter((other) => other.object.uid !== object.uid);
    const warnings = others.map(({ kind, object: { name } }): Problem => {
      const message = `the ${kind} ${name} registers no cluster, because this ${registration.kind} has the same name; rename or unlabel it`;
      return { severity: 'warning', reason: 'InvalidRegistration', message };
    });
    const inputs = [apiVersion, object.uid, object.annotations, kubeconfig, hostedCluster, hasOtherBridge];
    const digest = createHash('sha256')
      .update(JSON.stringify([inputs, isOurs, warnings]))
      .digest('base64');
    if (digest === before?.digest) return before;
    const cluster = clusterOf(registration, defaults);
    return { cluster: { ...cluster, problems: [...cluster.problems, ...warnings] }, isOurs, labels, digest };
  }
}

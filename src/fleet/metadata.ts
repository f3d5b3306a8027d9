import sortBy from 'lodash/sortBy.js';
import { controlPlaneNamespaceOf } from '../api/names.js';
import type { StringMap } from '../api/tuned.js';
import type { KubeClient } from '../kube/client.js';
import { Informer } from '../kube/informer.js';
import { keyOf, type Namespace, namespaces, type Versioned } from '../kube/resource.js';
import { onEach, onLatest, type Store } from '../kube/store.js';
import type { Clock } from '../runtime/clock.js';
import { printable } from '../runtime/errors.js';
import type { Cluster, Fleet } from './cluster.js';
import { hostedClusterOf, hostedClusters, type NodePoolObject, nodePools } from './hypershift.js';
import type { ObjectName, Registrant } from './registration.js';

interface FleetMetadataOptions {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly fleet: Fleet;
  /** Ends its watches. Without it there are none, and `fill` lists. */
  readonly signal?: AbortSignal;
  /** Its answers about this cluster, or with no key about any, may have changed. */
  readonly onChange?: (key?: string) => void;
}

/**
 * What selectors and layers need to know of the fleet beyond its registrations. Each watch starts when it is first
 * needed, so a fleet that needs none grants no permission for it. An answer is `undefined` until it is known.
 */
export class FleetMetadata {
  readonly #options: FleetMetadataOptions;
  readonly #namespaces: Informer<Namespace>;
  readonly #hostedClusters: Informer<Registrant>;
  readonly #nodePools: Informer<NodePoolObject>;
  readonly #asked = new Set<Pick<Informer<Versioned>, 'fill'>>();
  readonly #hostedClustersOf: (cluster: Cluster) => ReadonlySet<Registrant>;
  readonly #nodePoolsOf: (cluster: Cluster) => ReadonlySet<NodePoolObject>;

  constructor(options: FleetMetadataOptions) {
    const { client, clock, fleet, onChange = () => {} } = options;
    const common = { client, clock, optional: true, onTransition: () => onChange() };
    const tell = (namespace: string): void => {
      for (const name of fleet.namesIn(namespace)) onChange(keyOf({ namespace, name }));
    };
    const tellOf = (owner: ObjectName): void => {
      tell(controlPlaneNamespaceOf(owner));
      for (const key of fleet.controlPlanesOf(keyOf(owner))) onChange(key);
    };
    const onPool = onEach((pool: NodePoolObject) => tellOf(hostedClusterOf(pool)));
    this.#options = options;
    this.#namespaces = new Informer({ ...common, collection: namespaces, onChange: (_, now) => now && tell(now.name) });
    this.#hostedClusters = new Informer({ ...common, collection: hostedClusters, onChange: onLatest(tellOf) });
    this.#nodePools = new Informer({ ...common, collection: nodePools, onChange: onPool });
    this.#hostedClustersOf = indexByOwner(this.#hostedClusters.store, (hostedCluster) => hostedCluster);
    this.#nodePoolsOf = indexByOwner(this.#nodePools.store, hostedClusterOf);
  }

  /** Why some labels are unknown, if waiting may not help. */
  get labelFailure(): string | undefined {
    return (
      failureOf(this.#namespaces, 'Namespaces') ??
      failureOf(this.#hostedClusters, 'HostedClusters') ??
      this.#orphanFailure()
    );
  }

  get poolFailure(): string | undefined {
    return failureOf(this.#nodePools, 'NodePools');
  }

  labelsOf(cluster: Cluster): StringMap | undefined {
    const own = this.#options.fleet.labelsOf(keyOf(cluster));
    if (!isControlPlane(cluster)) return own;
    if (!this.#knows(this.#hostedClusters)) return undefined;
    const [hostedCluster] = this.#hostedClustersOf(cluster);
    // Its own labels alone would deselect it, and so take its tuning away.
    if (hostedCluster === undefined && cluster.hostedCluster !== undefined) return undefined;
    return { ...own, ...hostedCluster?.labels };
  }

  /** Its labels are unknown for a reason of its own, which says nothing of other clusters. */
  isOrphan(cluster: Cluster): boolean {
    if (cluster.hostedCluster === undefined || !this.#hostedClusters.isKnown) return false;
    return this.#hostedClustersOf(cluster).size === 0;
  }

  namespaceLabelsOf({ namespace }: Cluster): StringMap | undefined {
    return this.#knows(this.#namespaces) ? this.#namespaces.store.get(namespace)?.labels : undefined;
  }

  /** For a HostedControlPlane. */
  nodePoolsOf(cluster: Cluster): string[] | undefined {
    if (!this.#knows(this.#nodePools)) return undefined;
    return Array.from(this.#nodePoolsOf(cluster), ({ name }) => name);
  }

  /** For a single pass: lists what it has been asked about so far. A failure shows in its answers. */
  async fill(): Promise<void> {
    await Promise.allSettled(Array.from(this.#asked, (informer) => informer.fill()));
  }

  #knows<T extends Versioned>(watch: Informer<T>): boolean {
    const { signal } = this.#options;
    if (signal === undefined) this.#asked.add(watch);
    else watch.start(signal);
    return watch.isKnown;
  }

  #orphanFailure(): string | undefined {
    if (!this.#hostedClusters.isKnown) return undefined;
    const orphans = this.#options.fleet.all().filter((cluster) => this.isOrphan(cluster));
    const [first, ...others] = sortBy(orphans, keyOf);
    if (first === undefined) return undefined;
    const more = others.length === 0 ? '' : ` (and so it is with ${others.length} more)`;
    return `the HostedControlPlane ${keyOf(first)} keeps its tuning as it is, because its HostedCluster ${printable(first.hostedCluster ?? '')} is missing${more}; restore that, or delete the control plane`;
  }
}

export function isControlPlane({ registration }: Cluster): boolean {
  return registration?.kind === 'HostedControlPlane';
}

/** A cluster's objects belong to the HostedCluster that it names, or else to the one that its namespace was made for. */
function indexByOwner<T extends Versioned>(
  store: Store<T>,
  ownerOf: (item: T) => ObjectName,
): (cluster: Cluster) => ReadonlySet<T> {
  const byKey = store.index((item) => keyOf(ownerOf(item)));
  const byNamespace = store.index((item) => controlPlaneNamespaceOf(ownerOf(item)));
  return ({ hostedCluster, namespace }) => (hostedCluster ? byKey.get(hostedCluster) : byNamespace.get(namespace));
}

function failureOf<T extends Versioned>({ failure }: Informer<T>, what: string): string | undefined {
  if (failure === undefined) return undefined;
  return `${what} cannot be watched${failure.kind === 'forbidden' ? '; grant list and watch on them' : ' just now'}`;
}

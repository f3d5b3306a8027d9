import sortBy from 'lodash/sortBy.js';
import type { StringMap } from '../api/tuned.js';
import type { KubeClient } from '../kube/client.js';
import { type Namespace, namespaces } from '../kube/namespaces.js';
import { OptionalWatch } from '../kube/optional.js';
import { keyOf, type Versioned } from '../kube/resource.js';
import type { Clock } from '../runtime/clock.js';
import { printable } from '../runtime/errors.js';
import { MultiMap } from '../runtime/multi-map.js';
import type { Cluster, Roster } from './cluster.js';
import { controlPlaneNamespaceOf, hostedClusters } from './hypershift.js';
import { hostedClusterOf, type NodePool, nodePools } from './node-pools.js';
import type { Registrant } from './registration.js';

export interface DirectoryOptions {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly roster: Roster;
  /** Ends its watches. */
  readonly signal: AbortSignal;
  /** Its answers about this cluster, or with no key about any, may have changed. */
  readonly onChange: (key?: string) => void;
}

/**
 * What selectors and layers need to know of the fleet beyond its registrations. Each watch starts when it is first
 * needed, so a fleet that needs none grants no permission for it. An answer is `undefined` until it is known.
 */
export class Directory {
  readonly #options: DirectoryOptions;
  readonly #namespaces: OptionalWatch<Namespace>;
  readonly #hostedClusters: OptionalWatch<Registrant>;
  readonly #nodePools: OptionalWatch<NodePool>;
  /** Both by the HostedCluster's `namespace/name`, and by its control plane's namespace. */
  readonly #hostedClusterIndex = new MultiMap<string, Registrant>();
  readonly #nodePoolIndex = new MultiMap<string, NodePool>();
  /** For each cluster that names a HostedCluster, that one's key, and the reverse. */
  readonly #owners = new Map<string, string>();
  readonly #byOwner = new MultiMap<string, string>();

  constructor(options: DirectoryOptions) {
    const { client, clock, roster, onChange } = options;
    const common = { client, clock, onHealth: () => onChange() };
    const tell = (namespace: string): void => {
      for (const name of roster.namesIn(namespace)) onChange(keyOf({ namespace, name }));
    };
    const tellOf = (owner: Pick<Versioned, 'namespace' | 'name'>): void => {
      tell(controlPlaneNamespaceOf(owner));
      for (const key of this.#byOwner.get(keyOf(owner))) onChange(key);
    };
    const indexing =
      <T>(index: MultiMap<string, T>, ownerOf: (item: T) => Pick<Versioned, 'namespace' | 'name'>) =>
      (before: T | undefined, after: T | undefined): void => {
        const keysOf = (item: T): string[] => [keyOf(ownerOf(item)), controlPlaneNamespaceOf(ownerOf(item))];
        if (before !== undefined) for (const key of keysOf(before)) index.delete(key, before);
        if (after !== undefined) for (const key of keysOf(after)) index.add(key, after);
        for (const item of [before, after]) if (item !== undefined) tellOf(ownerOf(item));
      };
    this.#options = options;
    for (const cluster of roster.all()) this.#noteOwner(keyOf(cluster));
    roster.onChange((namespace, name) => this.#noteOwner(keyOf({ namespace, name })));
    this.#namespaces = new OptionalWatch({
      ...common,
      collection: namespaces,
      onChange: (_, after) => after && tell(after.name),
    });
    this.#hostedClusters = new OptionalWatch({
      ...common,
      collection: hostedClusters,
      onChange: indexing(this.#hostedClusterIndex, (one) => one),
    });
    this.#nodePools = new OptionalWatch({
      ...common,
      collection: nodePools,
      onChange: indexing(this.#nodePoolIndex, hostedClusterOf),
    });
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
    const own = this.#options.roster.labelsOf(keyOf(cluster));
    if (!isControlPlane(cluster)) return own;
    if (!this.#knows(this.#hostedClusters)) return undefined;
    const [hostedCluster] = this.#hostedClusterIndex.get(cluster.hostedCluster ?? cluster.namespace);
    // Its own labels alone would deselect it, and so take its tuning away.
    if (hostedCluster === undefined && cluster.hostedCluster !== undefined) return undefined;
    return { ...own, ...hostedCluster?.labels };
  }

  /** Its labels are unknown for a reason of its own, which says nothing of other clusters. */
  isOrphan({ hostedCluster }: Cluster): boolean {
    if (hostedCluster === undefined || !this.#hostedClusters.isKnown) return false;
    return this.#hostedClusterIndex.get(hostedCluster).size === 0;
  }

  namespaceLabelsOf({ namespace }: Cluster): StringMap | undefined {
    return this.#knows(this.#namespaces) ? this.#namespaces.store.get(namespace)?.labels : undefined;
  }

  /** For a HostedControlPlane. */
  nodePoolsOf(cluster: Cluster): string[] | undefined {
    if (!this.#knows(this.#nodePools)) return undefined;
    return Array.from(this.#nodePoolIndex.get(cluster.hostedCluster ?? cluster.namespace), ({ name }) => name);
  }

  #knows<T extends Versioned>(watch: OptionalWatch<T>): boolean {
    watch.start(this.#options.signal);
    return watch.isKnown;
  }

  #noteOwner(key: string): void {
    const owner = this.#options.roster.registered(key)?.hostedCluster;
    this.#byOwner.move(key, this.#owners.get(key), owner);
    if (owner === undefined) this.#owners.delete(key);
    else this.#owners.set(key, owner);
  }

  #orphanFailure(): string | undefined {
    if (!this.#hostedClusters.isKnown) return undefined;
    const orphans = [...this.#owners].filter(([, owner]) => this.#hostedClusterIndex.get(owner).size === 0);
    const [first, ...others] = sortBy(orphans, 0);
    if (first === undefined) return undefined;
    const [key, owner] = first;
    const more = others.length === 0 ? '' : ` (and so it is with ${others.length} more)`;
    return `the HostedControlPlane ${key} keeps its tuning as it is, because its HostedCluster ${printable(owner)} is missing${more}; restore that, or delete the control plane`;
  }
}

export function isControlPlane({ registration }: Cluster): boolean {
  return registration?.kind === 'HostedControlPlane';
}

function failureOf<T extends Versioned>({ failure }: OptionalWatch<T>, what: string): string | undefined {
  if (failure === undefined) return undefined;
  return `${what} cannot be watched${failure.kind === 'forbidden' ? '; grant list and watch on them' : ' just now'}`;
}

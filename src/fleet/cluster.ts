import { EventEmitter } from 'node:events';
import type { PrunePolicy } from '../api/names.js';
import type { Problem } from '../api/problem.js';
import type { StringMap } from '../api/tuned.js';
import type { Endpoint } from '../kube/endpoint.js';
import type { ObjectReference } from '../kube/events.js';
import { keyOf } from '../kube/resource.js';

export interface ClusterSettings {
  readonly targetNamespace: string;
  readonly mode: 'write' | 'observe';
  readonly prune: PrunePolicy;
  readonly paused: boolean;
  /** No source and no layer is for it. That is deliberate, so no safeguard holds the loss. */
  readonly untuned?: boolean;
  /** `--install-agent` leaves it alone. */
  readonly refusesAgent?: boolean;
  /** The Node label that names a node's pool, if it is not the usual one. */
  readonly nodePoolLabel?: string;
}

/** A hosted cluster, with everything that its bridge is built from. A change to any of it is a new `Cluster`. */
export interface Cluster {
  /** Where its sources are, in the management cluster. */
  readonly namespace: string;
  readonly name: string;
  /** Absent for the cluster of `--hosted-kubeconfig`. */
  readonly registration?: ObjectReference;
  /** It is registered by Argo CD's Secret, whose name may be longer than its own. */
  readonly isFromArgoCd?: boolean;
  /** For a HostedControlPlane that names its HostedCluster, that one's `namespace/name`. */
  readonly hostedCluster?: string;
  /** It is a HostedControlPlane with the capability NodeTuning disabled. */
  readonly lacksNodeTuning?: boolean;
  readonly settings: ClusterSettings;
  /** Absent if the registration is unusable. `problems` then says why. */
  readonly endpoint?: Endpoint;
  readonly problems: readonly Problem[];
}

/** How a Tuned records the registration that wrote it. */
export function noteFor({ name, registration }: Cluster): string | undefined {
  return registration && `${registration.namespace}/${name}/${registration.uid}`;
}

/** The key of the cluster that a note names. */
export function keyInNote(note: string): string {
  return note.split('/', 2).join('/');
}

export interface FleetEntry {
  readonly cluster: Cluster;
  /** It is in this process's shard. */
  readonly isOurs: boolean;
  labels: StringMap;
}

interface FleetEvents {
  change: [namespace: string, name: string, hasComeOrGone: boolean];
  /** A change to a cluster's labels disturbs no bridge, so it is no `change`. */
  relabel: [key: string];
}

/**
 * A fault that belongs to a namespace is in the status of each of its clusters, if it has at most this many. In a larger
 * one it is told only where it has an effect, or each cluster that came or went could have every status written.
 */
export const maxClustersTold = 10;
/** Among more, some name is near any other, and a search for each cluster that has gone would take the square of their number. */
const maxNamesSuggested = 100;

/** The hosted clusters that there are, by `namespace/name`. */
export abstract class Fleet<Entry extends FleetEntry = FleetEntry> extends EventEmitter<FleetEvents> {
  protected readonly entries = new Map<string, Entry>();

  get size(): number {
    return this.entries.size;
  }

  /** This process's share of them. */
  served(): Cluster[] {
    return [...this.entries.values()].filter((entry) => entry.isOurs).map((entry) => entry.cluster);
  }

  /** `undefined` for a cluster that is unregistered, or in another shard. */
  serving(key: string): Cluster | undefined {
    const entry = this.entries.get(key);
    return entry?.isOurs ? entry.cluster : undefined;
  }

  /** In any shard. */
  registered(key: string): Cluster | undefined {
    return this.entries.get(key)?.cluster;
  }

  /** In every shard. */
  all(): Cluster[] {
    return Array.from(this.entries.values(), (entry) => entry.cluster);
  }

  /** Its registering object's. */
  labelsOf(key: string): StringMap {
    return this.entries.get(key)?.labels ?? {};
  }

  /** The keys of a namespace's clusters, if the last to come or go may have taken it across `maxClustersTold`. */
  atLimitOfTelling(namespace: string): string[] {
    const isAtLimit = [maxClustersTold, maxClustersTold + 1].includes(this.countIn(namespace));
    return isAtLimit ? this.namesIn(namespace).map((name) => keyOf({ namespace, name })) : [];
  }

  /** The clusters of a namespace that an unknown name may be a typo for. */
  namesToSuggestIn(namespace: string): string[] {
    return this.countIn(namespace) > maxNamesSuggested ? [] : this.namesIn(namespace);
  }

  /** Whether a registration of this key may exist beyond the namespaces that this process covers. */
  abstract mayBeOutside(key: string): boolean;
  /** Whether a source that is narrowed to this name is meant for a real cluster. */
  abstract isKnown(namespace: string, name: string): boolean;
  /** The clusters of a namespace, in order. */
  abstract namesIn(namespace: string): string[];
  /** How many those are, at no cost. */
  abstract countIn(namespace: string): number;
  abstract hasNamespace(namespace: string): boolean;
  /** The names of a namespace's clusters that the Node Tuning Operator writes to. It reads every source there. */
  abstract observedIn(namespace: string): ReadonlySet<string>;
  /** The keys of the clusters that name this HostedCluster as theirs. */
  abstract controlPlanesOf(hostedCluster: string): string[];
  /** Once the caches are filled, resolves when whatever else must be fetched has been tried. */
  async complete(): Promise<void> {}
  async close(): Promise<void> {}
}

/** The name of the cluster of `--hosted-kubeconfig`, if it is given none. */
export const unnamedCluster = 'hosted';

/**
 * The fleet of `--hosted-kubeconfig`. A cluster that was given its name can tell that a source narrowed
 * to another name is not for it. One that was not cannot, and keeps whatever such a source may have made.
 */
export function singleFleet(cluster: Cluster, wasNamed: boolean): Fleet {
  class SingleCluster extends Fleet {
    override readonly entries = new Map([[keyOf(cluster), { cluster, isOurs: true, labels: {} }]]);
    mayBeOutside = (): boolean => false;
    isKnown = (_: string, name: string): boolean => wasNamed || name === cluster.name;
    namesIn = (): string[] => [cluster.name];
    countIn = (): number => 1;
    hasNamespace = (namespace: string): boolean => namespace === cluster.namespace;
    observedIn = (): ReadonlySet<string> => new Set(cluster.settings.mode === 'observe' ? [cluster.name] : []);
    controlPlanesOf = (): string[] => [];
  }
  return new SingleCluster();
}

import type { Problem } from '../api/problem.js';
import type { StringMap } from '../api/tuned.js';
import type { Endpoint } from '../kube/endpoint.js';
import type { ObjectReference } from '../kube/events.js';
import type { PrunePolicy } from '../plan/model.js';

export interface ClusterSettings {
  readonly targetNamespace: string;
  readonly mode: 'write' | 'observe';
  readonly prune: PrunePolicy;
  readonly paused: boolean;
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
  /** For a HostedControlPlane that names its HostedCluster, that one's `namespace/name`. */
  readonly hostedCluster?: string;
  readonly settings: ClusterSettings;
  /** Absent if the registration is unusable. `problems` then says why. */
  readonly endpoint?: Endpoint;
  readonly problems: readonly Problem[];
}

/** How a Tuned records the registration that wrote it. */
export function noteFor({ registration }: Cluster): string | undefined {
  return registration && `${registration.namespace}/${registration.name}/${registration.uid}`;
}

/** The key of the cluster that a note names. */
export function keyInNote(note: string): string {
  return note.split('/', 2).join('/');
}

/** The hosted clusters that there are, by `namespace/name`. */
export interface Roster {
  /** This process's share of them. */
  served(): Cluster[];
  /** `undefined` for a cluster that is unregistered, or in another shard. */
  serving(key: string): Cluster | undefined;
  /** In any shard. */
  registered(key: string): Cluster | undefined;
  /** In every shard. */
  all(): Cluster[];
  /** Its registering object's. A change to them disturbs no bridge, so only `onRelabel` tells of it. */
  labelsOf(key: string): StringMap;
  onRelabel(listener: (key: string) => void): void;
  /** Whether a registration of this key may exist beyond the namespaces that this process covers. */
  mayBeOutside(key: string): boolean;
  /** Whether a source that is narrowed to this name is meant for a real cluster. */
  isKnown(namespace: string, name: string): boolean;
  /** The clusters of a namespace, in order. */
  namesIn(namespace: string): string[];
  onChange(listener: (namespace: string, name: string) => void): void;
  /** Once the caches are filled, resolves when whatever else the roster must fetch has been tried. */
  complete(): Promise<void>;
  close(): Promise<void>;
}

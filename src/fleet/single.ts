import { keyOf } from '../kube/resource.js';
import type { Cluster, Roster } from './cluster.js';

/** The name of the cluster of `--hosted-kubeconfig`, if it is given none. */
export const unnamedCluster = 'hosted';

/**
 * The roster of `--hosted-kubeconfig`. A cluster that was given its name can tell that a source narrowed
 * to another name is not for it. One that was not cannot, and keeps whatever such a source may have made.
 */
export function singleRoster(cluster: Cluster, wasNamed: boolean): Roster {
  const find = (key: string): Cluster | undefined => (key === keyOf(cluster) ? cluster : undefined);
  return {
    served: () => [cluster],
    serving: find,
    registered: find,
    all: () => [cluster],
    labelsOf: () => ({}),
    onRelabel: () => {},
    mayBeOutside: () => false,
    isKnown: (_, name) => wasNamed || name === cluster.name,
    namesIn: () => [cluster.name],
    onChange: () => {},
    complete: () => Promise.resolve(),
    close: () => Promise.resolve(),
  };
}

import { keyOf } from '../kube/resource.js';
import { type Cluster, Roster } from './cluster.js';

/** The name of the cluster of `--hosted-kubeconfig`, if it is given none. */
export const unnamedCluster = 'hosted';

/**
 * The fleet of `--hosted-kubeconfig`. A cluster that was given its name can tell that a source narrowed
 * to another name is not for it. One that was not cannot, and keeps whatever such a source may have made.
 */
export function singleRoster(cluster: Cluster, wasNamed: boolean): Roster {
  class SingleCluster extends Roster {
    override readonly entries = new Map([[keyOf(cluster), { cluster, isOurs: true, labels: {} }]]);
    mayBeOutside = (): boolean => false;
    isKnown = (_: string, name: string): boolean => wasNamed || name === cluster.name;
    namesIn = (): string[] => [cluster.name];
    controlPlanesOf = (): string[] => [];
  }
  return new SingleCluster();
}

import { kubeconfigLabel } from '../../api/names.js';
import type { StringMap } from '../../api/tuned.js';
import { type Collection, objectSchema, resourceOf, type Versioned, versionOf } from '../../kube/resource.js';

/** An object that registers a cluster, if a controller discovers its kind. */
export interface RegisteringObject extends Versioned {
  readonly kind: string;
  readonly labels: StringMap;
}

/** Secrets come first. Only metadata is asked for, so no kubeconfig is read. */
export function registeringObjectsIn(namespace: string | undefined): Collection<RegisteringObject>[] {
  const of = (apiVersion: string, kind: string, labelSelector?: string): Collection<RegisteringObject> => {
    const resource = resourceOf(apiVersion, `${kind.toLowerCase()}s`, objectSchema, ({ metadata }) => ({
      ...versionOf(metadata),
      kind,
      labels: metadata.labels,
    }));
    return metadataOf({ resource, namespace, labelSelector });
  };
  return [
    of('v1', 'Secret', `${kubeconfigLabel}=true`),
    of('hypershift.openshift.io/v1beta1', 'HostedControlPlane'),
    of('cluster.x-k8s.io/v1beta2', 'Cluster'),
    of('cluster.x-k8s.io/v1beta1', 'Cluster'),
  ];
}

export function metadataOf<T>(collection: Collection<T>): Collection<T> {
  return { ...collection, resource: { ...collection.resource, metadataOnly: true } };
}

import type { V1ConfigMap } from '@kubernetes/client-node';
import { managedByLabel, statusKey, statusLabel } from '../../api/names.js';
import type { ClusterStatus } from '../../api/status.js';
import { objectNameFor } from '../../api/syntax.js';
import type { ObjectReference } from '../../kube/events.js';
import { type Collection, configMapSchema, parseReply, type Versioned } from '../../kube/resource.js';

const prefix = 'tunebridge-status-';

export function statusNameFor(cluster: string): string {
  return objectNameFor(prefix, cluster);
}

/** The status ConfigMaps, each reduced by `keep` to what its user needs. */
export function statusesIn<T>(
  namespace: string | undefined,
  keep: (text: string | undefined, name: string) => T,
): Collection<Versioned & T> {
  const decode = (raw: unknown): Versioned & T => {
    const { metadata, data } = parseReply(configMapSchema, raw);
    const { name, uid, resourceVersion } = metadata;
    return { namespace: metadata.namespace, name, uid, resourceVersion, ...keep(data[statusKey], name) };
  };
  return {
    resource: { apiVersion: 'v1', plural: 'configmaps', decode },
    namespace,
    labelSelector: `${statusLabel}=true`,
  };
}

export function clusterNameIn(statusName: string): string {
  return statusName.slice(prefix.length);
}

export function statusText(status: ClusterStatus): string {
  return `${JSON.stringify(status, undefined, 2)}\n`;
}

/** The owner lets Kubernetes collect it with its registration, even while no controller runs. */
export function statusConfigMap(
  status: ClusterStatus,
  text: string,
  owner: ObjectReference | undefined,
): V1ConfigMap & { metadata: { name: string } } {
  const ownerReferences = owner && [
    { apiVersion: owner.apiVersion, kind: owner.kind, name: owner.name, uid: owner.uid },
  ];
  const labels = { [statusLabel]: 'true', [managedByLabel]: 'tunebridge' };
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: statusNameFor(status.name), labels, ownerReferences },
    data: { [statusKey]: text },
  };
}

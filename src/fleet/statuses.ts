import { statusKey, statusLabel } from '../api/names.js';
import { objectNameFor } from '../api/syntax.js';
import { labelledConfigMaps } from '../kube/configmaps.js';
import { type Collection, type Versioned, versionOf } from '../kube/resource.js';

const prefix = 'tunebridge-status-';

export function statusNameFor(cluster: string): string {
  return objectNameFor(prefix, cluster);
}

/** The status ConfigMaps, each reduced by `keep` to what its user needs. */
export function statusesIn<T>(
  namespace: string | undefined,
  keep: (text: string | undefined, name: string) => T,
): Collection<Versioned & T> {
  return labelledConfigMaps(namespace, `${statusLabel}=true`, (one) => ({
    ...versionOf(one),
    ...keep(one.data[statusKey], one.name),
  }));
}

export function clusterNameIn(statusName: string): string {
  return statusName.slice(prefix.length);
}

export function statusText(status: unknown): string {
  return `${JSON.stringify(status, undefined, 2)}\n`;
}

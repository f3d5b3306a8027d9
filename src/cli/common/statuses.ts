import { type ClusterStatus, parseStatus, untunedReason, untuningReason } from '../../api/status.js';
import { statusesIn } from '../../fleet/statuses.js';
import type { KubeClient } from '../../kube/client.js';
import { isHeldAt, type Lease, leasesIn } from '../../kube/elector.js';
import type { Collection, Versioned } from '../../kube/resource.js';
import { systemClock as clock, memoizeFor } from '../../runtime/clock.js';
import { typoFix } from '../../text/nearest.js';
import { retrying } from './management.js';

/** A status ConfigMap. `status` is a string if it cannot be read, and then says why. */
export type StatusObject = Versioned & { readonly status: ClusterStatus | string };

/** `lapsed`: its Lease has run out or was released. `unknown`: it has no Lease, or the Lease cannot be read. */
export type Liveness = 'alive' | 'lapsed' | 'unknown';

const leaseMaxAgeMs = 2000;

export function statusObjectsIn(namespace: string | undefined): Collection<StatusObject> {
  return statusesIn(namespace, (text) => ({ status: parseStatus(text) }));
}

export function isUntuned({ problems }: ClusterStatus): boolean {
  return problems.some(({ reason }) => reason === untuningReason || reason === untunedReason);
}

/** Whether `--cluster` names the cluster of this `namespace/name`. */
export function namesCluster(given: string, key: string): boolean {
  return namesOf(key).includes(given);
}

/** What to do about a `--cluster` that names none of these. */
export function unknownClusterFix(given: string, keys: readonly string[]): string {
  return typoFix(given, keys.flatMap(namesOf), 'run "tunebridge status" for the list');
}

function namesOf(key: string): string[] {
  return [key.slice(key.indexOf('/') + 1), key];
}

/** Tells whether a status is still kept true. It reads a Lease once for all its clusters, until that reading is old. */
export function livenessReader(client: KubeClient): (status: ClusterStatus) => Promise<Liveness> {
  const read = memoizeFor(clock, leaseMaxAgeMs, (key) => {
    const [namespace = '', name = ''] = key.split('/');
    return retrying(() => client.get(leasesIn(namespace), name)).then(
      (lease) => livenessOf(lease, clock.date()),
      (): Liveness => 'unknown',
    );
  });
  return async ({ controller: { name, leaseNamespace } }) =>
    leaseNamespace === undefined ? 'unknown' : read(`${leaseNamespace}/${name}`);
}

export function livenessOf(lease: Lease | undefined, now: Date): Liveness {
  return lease !== undefined && isHeldAt(lease, now) ? 'alive' : 'lapsed';
}

import type { ClusterStatus } from '../../api/status.js';
import type { KubeClient } from '../../kube/client.js';
import { type Lease, leasesIn } from '../../kube/elector.js';
import { list } from '../../kube/list.js';
import { retrying } from '../common/management.js';

export const ourLabel = 'app.kubernetes.io/name=tunebridge';

/** Our Leases in the namespaces where these statuses' controllers have theirs, as far as they can be listed. */
export async function leasesBeside(client: KubeClient, statuses: readonly ClusterStatus[]): Promise<Lease[]> {
  const homes = new Set(statuses.flatMap(({ controller }) => controller.leaseNamespace ?? []));
  const listIn = (namespace: string | undefined): Promise<readonly Lease[] | undefined> =>
    retrying(() => list(client, { ...leasesIn(namespace), labelSelector: ourLabel })).then(
      ({ items }) => items,
      () => undefined,
    );
  // Each cluster may have a controller in its own namespace.
  const everywhere = homes.size > 1 ? await listIn(undefined) : undefined;
  if (everywhere !== undefined) return everywhere.filter(({ namespace }) => homes.has(namespace));
  return (await Promise.all(Array.from(homes, listIn))).flatMap((leases) => leases ?? []);
}

import type { Problem } from '../../api/problem.js';
import type { ClusterStatus } from '../../api/status.js';
import type { StringMap } from '../../api/tuned.js';
import { isHeldAt, type Lease } from '../../kube/elector.js';
import { keyOf } from '../../kube/resource.js';
import { MultiMap } from '../../runtime/multi-map.js';
import { type ControllerName, isSameController, nobody } from './records.js';

/** Only its holder writes a status. So who waits for clusters names them on its own Lease, where that lapses with it. */
const waitsAnnotation = 'tunebridge.dev/waits-for';
const maxNamed = 100;

/**
 * A longer wait for a cluster is an overlap. Shards that share by hash overlap only while their number changes, and
 * then each waits for the other's rolling update.
 */
export function handOverLimitMs(holder: ControllerName, waiter: ControllerName): number {
  const [ofHolder, ofWaiter] = [holder, waiter].map(({ name }) => /^(.*)-shard-\d+$/.exec(name)?.[1]);
  const areFellows = ofHolder !== undefined && ofHolder === ofWaiter && holder.leaseNamespace === waiter.leaseNamespace;
  return areFellows ? 600_000 : 20_000;
}

export function overlapNote(clusterKeys: readonly string[]): StringMap {
  return { [waitsAnnotation]: clusterKeys.toSorted().slice(0, maxNamed).join(' ') };
}

/** Gives a cluster one problem for each controller that, by its Lease, is waiting for it. */
export function overlapReader(leases: readonly Lease[], now: Date): (status: ClusterStatus) => Problem[] {
  const waiters = new MultiMap<string, Lease>();
  for (const lease of leases.filter((one) => isHeldAt(one, now)))
    for (const key of lease.annotations[waitsAnnotation]?.split(' ') ?? []) waiters.add(key, lease);
  return (status) =>
    Array.from(waiters.get(keyOf(status)), ({ name, namespace: leaseNamespace }): Problem => {
      const isAliased = [nobody, { name, leaseNamespace }].some((one) => isSameController(status.controller, one));
      const other = isAliased ? 'one that knows it by another name' : status.controller.name;
      const message = `the controller ${name} selects this cluster too, and waits for ${other}; stop one of the two, or give them selectors that do not overlap`;
      return { severity: 'error', reason: 'ControllerOverlap', message };
    });
}

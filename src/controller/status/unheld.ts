import type { Problem } from '../../api/problem.js';
import type { ClusterStatus } from '../../api/status.js';
import { describeHolder, isSync, nobody } from './records.js';

/**
 * @reference status Clusters whose status names no controller
 * A cluster gets `NotServed` while its status names a `sync`, or nobody. That passes when the `sync` ends, or within
 * seconds of a hand-over. It lasts if the `sync` was killed, or the last holder let go, and no controller takes the cluster up.
 */

/** Such a status has no Lease that could lapse, so nothing else would show it to be stale. */
export function unheld({ controller, problems }: ClusterStatus): Problem[] {
  const isHeld = controller.name !== nobody.name && !isSync(controller);
  if (isHeld || problems.some(({ reason }) => reason === 'NotServed' || reason === 'StatusUnreadable')) return [];
  const message = isSync(controller)
    ? `${describeHolder(controller)} has claimed it, and no controller holds it; if that sync no longer runs, start another, or the cluster's controller`
    : 'no controller holds it, so no edit arrives; if that lasts, check that every shard runs, and that its selectors cover the cluster';
  return [{ severity: 'error', reason: 'NotServed', message }];
}

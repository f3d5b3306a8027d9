import { scopeObjectsIn } from '../../fleet/layer-objects.js';
import { ConfigMapWriter } from '../../kube/configmaps.js';
import { asApiError } from '../../kube/errors.js';
import { keyOf } from '../../kube/resource.js';
import type { Result } from '../../runtime/keyed-queue.js';
import { spentHotfixes } from '../../scopes/edit.js';
import type { ControllerContext } from '../context.js';
import type { FleetCaches } from './observe.js';

/**
 * Removes from the hotfixes that reach a cluster each key that a declared scope has taken over, so that it does not
 * come back when that scope drops it. This changes no value, so a failure holds up nothing else.
 */
export async function spendHotfixes(
  clusterKey: string,
  { context, fleet, layers }: Pick<FleetCaches, 'fleet' | 'layers'> & { readonly context: ControllerContext },
): Promise<Result> {
  const cluster = fleet.registered(clusterKey);
  const writer = new ConfigMapWriter(context.management, scopeObjectsIn, layers.scopes.store);
  let result: Result = {};
  for (const { target, data } of spentHotfixes(cluster ? layers.scopeIndex.reaching(cluster) : [])) {
    const about = { configMap: keyOf(target) };
    try {
      await (data ? writer.put(target.namespace, { ...target, data }, target) : writer.delete(target));
      context.logger.info(about, 'removed the keys of a hotfix that a declared scope has taken over');
    } catch (error) {
      const { kind, message } = asApiError(error);
      if (kind !== 'conflict')
        context.logger.warn(
          about,
          `cannot remove a hotfix that another ConfigMap has taken over, and will keep trying: ${message}`,
        );
      result = { retry: true };
    }
  }
  return result;
}

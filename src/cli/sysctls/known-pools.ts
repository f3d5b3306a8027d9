import { generatedLabel, sourceLabel } from '../../api/names.js';
import { controlPlaneNamespaceOf, hostedClusterOf, nodePools } from '../../fleet/hypershift.js';
import { sourcesIn } from '../../fleet/sources.js';
import { list } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import type { Collection } from '../../kube/resource.js';
import { totalOf } from '../../nodes/counts.js';
import { isPoolName } from '../../scopes/scope.js';
import { typoFix } from '../../text/nearest.js';
import { type Management, retrying } from '../common/management.js';
import { type StatusObject, statusObjectsIn } from '../common/statuses.js';
import type { Io } from '../common/subcommand.js';
import { warn } from '../common/terminal.js';

/**
 * The pools that a namespace's sources, statuses and NodePools name, as far as the user may list those. What was
 * generated from a scope does not count, or a misspelt pool would vouch for itself.
 */
export async function knownPools({ client, namespace }: Management): Promise<string[]> {
  const itemsOf = async <T>(collection: Collection<T>): Promise<readonly T[]> => {
    const listing = retrying(() => list(client, collection));
    return (await unless('forbidden', unless('not-found', listing)))?.items ?? [];
  };
  const [sources, statuses, everyNodePool] = await Promise.all([
    itemsOf({ ...sourcesIn(namespace), labelSelector: `${sourceLabel}=true,!${generatedLabel}` }),
    itemsOf(statusObjectsIn(namespace)),
    itemsOf(nodePools),
  ]);
  const named = [...sources.flatMap(({ envelope }) => envelope.pool ?? []), ...statuses.flatMap(poolsWithNodes)];
  const ours = everyNodePool.filter((pool) =>
    [pool.namespace, controlPlaneNamespaceOf(hostedClusterOf(pool))].includes(namespace),
  );
  return [...new Set([...named, ...ours.map(({ name }) => name)])].filter(isPoolName).toSorted();
}

export function warnOfUnknownPool(io: Io, pool: string | undefined, known: readonly string[], namespace: string): void {
  if (pool === undefined || known.includes(pool)) return;
  const fix = typoFix(pool, known, 'check its name, unless it is yet to be made');
  warn(io, `nothing else in the namespace ${namespace} knows the pool "${pool}"; ${fix}`);
}

/** A user who may not read the registrations knows a cluster by its status. */
export async function warnOfUnknownCluster({ client, namespace }: Management, io: Io, cluster?: string): Promise<void> {
  if (cluster === undefined) return;
  const { items } = await retrying(() => list(client, statusObjectsIn(namespace)));
  const known = items.flatMap(({ status }) => (typeof status === 'string' ? [] : status.name));
  if (known.includes(cluster)) return;
  const fix = typoFix(cluster, known, 'check its name, unless it is yet to be registered');
  warn(io, `no cluster "${cluster}" has a status in the namespace ${namespace}; ${fix}`);
}

function poolsWithNodes({ status }: StatusObject): string[] {
  if (typeof status === 'string') return [];
  const populated = status.pools.filter(({ nodes }) => nodes !== undefined && totalOf(nodes) > 0);
  return [...populated.map(({ name }) => name), ...(status.rollCall?.nodes ?? []).map(({ pool }) => pool)];
}

import PQueue from 'p-queue';
import { allPools, defaultNodePoolLabel, hostedPoolLabel } from '../../api/names.js';
import type { Problem } from '../../api/problem.js';
import type { Cluster } from '../../fleet/cluster.js';
import { KubeClient } from '../../kube/client.js';
import { ApiError } from '../../kube/errors.js';
import { list } from '../../kube/list.js';
import { objectSchema, resourceOf } from '../../kube/resource.js';
import { withoutNodes } from '../../nodes/counts.js';
import { poolOf } from '../../nodes/records.js';
import type { Assembly } from '../common/assemble.js';
import type { Summary } from '../common/results.js';

/**
 * @reference tools diff: a pool with no node
 * Where a source gives a pool its first Tuned, `diff` lists that cluster's Nodes. If it has some and none is in the pool,
 * the warning is `PoolWithoutNodes`, as the controller's would be. Nothing is said if the Nodes cannot be listed.
 */

const clustersAtOnce = 16;
/** About 10,000 Nodes, since the cluster's owner decides how many there are. */
const capacity = { maxBytes: 2 ** 20, bytesOf: (pool: string): number => 100 + pool.length };

/** A misspelt pool gives a patch that looks like any other. */
export function withEmptyPools(summaries: readonly Summary[], { context }: Assembly): Promise<Summary[]> {
  const checks = summaries.map((summary) => async (): Promise<Summary> => {
    const problems = await emptyAmong(newPoolsOf(summary), summary.result.cluster, context);
    return { ...summary, problems: [...summary.problems, ...problems] };
  });
  return new PQueue({ concurrency: clustersAtOnce }).addAll(checks);
}

function newPoolsOf({ result: { present }, changes }: Summary): string[] {
  const tuned = new Set([allPools, ...present.map(({ labels }) => labels[hostedPoolLabel])]);
  const pools = changes.flatMap((change) =>
    change.verb === 'create' && !change.source.isGenerated ? (change.source.reading.pool ?? []) : [],
  );
  return [...new Set(pools)].filter((pool) => !tuned.has(pool));
}

async function emptyAmong(
  pools: readonly string[],
  { endpoint, settings }: Cluster,
  { clock, tlsContexts }: Assembly['context'],
): Promise<Problem[]> {
  if (pools.length === 0 || endpoint === undefined) return [];
  const label = settings.nodePoolLabel ?? defaultNodePoolLabel;
  const nodePools = resourceOf('v1', 'nodes', objectSchema, ({ metadata }) => poolOf(metadata, label));
  const client = new KubeClient(endpoint, { clock, tlsContexts });
  try {
    const { items } = await list(client, { resource: { ...nodePools, metadataOnly: true } }, { capacity });
    return pools.flatMap((pool) => (items.length === 0 || items.includes(pool) ? [] : withoutNodes(pool, label)));
  } catch (error) {
    if (error instanceof ApiError) return [];
    throw error;
  } finally {
    client.close();
  }
}

import { allPools } from '../../api/names.js';
import type { PoolStatus } from '../../api/status.js';
import type { ClusterView } from '../../plan/cluster-view.js';
import type { HostedTuned } from '../../source/source.js';
import type { LayeredKey } from '../../tuned/layers/stack.js';
import { digestOfLayers, layeredKeysOf } from '../../tuned/layers/tuned.js';

interface GeneratedTuned {
  readonly tuned: HostedTuned;
  readonly keys: readonly LayeredKey[];
}

/** What a cluster's generated sources declare, by pool. */
export type Generated = ReadonlyMap<string, GeneratedTuned>;

export function generatedIn(view: ClusterView): Generated {
  return new Map(
    view
      .generatedSources()
      .flatMap(({ reading }) =>
        reading.state === 'read'
          ? reading.tuneds.map((tuned) => [reading.pool, { tuned, keys: layeredKeysOf(tuned.spec) }] as const)
          : [],
      ),
  );
}

export function digestOfGenerated(generated: Generated): string {
  return digestOfLayers(new Map(Array.from(generated, ([pool, { keys }]) => [pool, keys])));
}

export function withLayers(pool: PoolStatus, generated: Generated): PoolStatus {
  const keys = (generated.get(pool.name) ?? generated.get(allPools))?.keys;
  const layers = keys?.map(({ key, value, layer, isOptional }) => ({
    key,
    value,
    layer,
    optional: isOptional || undefined,
  }));
  return layers === undefined ? pool : { ...pool, layers };
}

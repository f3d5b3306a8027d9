import type { LayeredKey } from '../../layers/stack.js';
import { digestOfLayers, layeredKeysOf } from '../../layers/tuned.js';
import type { ClusterView } from '../../plan/cluster-view.js';
import type { HostedTuned } from '../../source/source.js';

export interface GeneratedTuned {
  readonly tuned: HostedTuned;
  readonly keys: readonly LayeredKey[];
}

/** What a cluster's generated sources declare, by pool. */
export function generatedIn(view: ClusterView): ReadonlyMap<string, GeneratedTuned> {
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

export function digestOfGenerated(view: ClusterView): string {
  return digestOfLayers(new Map(Array.from(generatedIn(view), ([pool, { keys }]) => [pool, keys])));
}

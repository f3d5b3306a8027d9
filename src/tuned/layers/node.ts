import { allPools, defaultTunedName, hostedPoolLabel } from '../../api/names.js';
import type { StringMap } from '../../api/tuned.js';
import { isLayersTuned } from './tuned.js';

interface Hosted {
  readonly name: string;
  readonly labels: StringMap;
}

/** A pool's Tuneds and `default`. This is all that the Node Tuning Operator sees, and what `bootcmdline-deps` lists. */
export function poolTuneds<T extends Hosted>(tuneds: readonly T[], pool: string): T[] {
  return tuneds.filter(({ name, labels }) => name === defaultTunedName || labels[hostedPoolLabel] === pool);
}

/** The generated Tuned that our agent takes: the pool's, or else `ALL`'s. */
export function layersTunedFor<T extends Hosted>(tuneds: readonly T[], pool: string): T | undefined {
  const of = (one: string): T | undefined =>
    tuneds.find((tuned) => tuned.labels[hostedPoolLabel] === one && isLayersTuned(tuned));
  return of(pool) ?? of(allPools);
}

/** The Tuneds that our agent counts on a pool's nodes. Its content hash and its report's stamps cover exactly these. */
export function agentTuneds<T extends Hosted>(tuneds: readonly T[], pool: string): T[] {
  const own = poolTuneds(tuneds, pool);
  const layers = layersTunedFor(tuneds, pool);
  return layers === undefined || own.includes(layers) ? own : [...own, layers];
}

import groupBy from 'lodash/groupBy.js';
import { allPools } from '../api/names.js';
import {
  flatten,
  fleetTuningOf,
  globalLayer,
  type Layer,
  type LayeredKey,
  poolLayer,
  poolsNamedBy,
  sysctlsOf,
} from '../tuned/layers/stack.js';
import { type Holdings, unknownUid } from './ledger.js';

/** A cluster's generated sources, by pool. */
export type Generated = ReadonlyMap<string, readonly LayeredKey[]>;

/**
 * One source for each pool that a layer names, and one for all the others. Where the Node Tuning Operator reads them,
 * pass the cluster's own pools, since it knows no `ALL`. A pool with no key gets none.
 */
export function generate(layers: readonly Layer[], pools: readonly string[] = poolsNamedBy(layers)): Generated {
  return new Map(pools.map((pool) => [pool, flatten(layers, pool)] as const).filter(([, keys]) => keys.length > 0));
}

/**
 * For a cluster in which no Tuned may be deleted. A pool that has a source keeps it, with no key if need be, so that
 * layers can still be taken back.
 */
export function generateKeeping(layers: readonly Layer[], present: Generated): Generated {
  return new Map([
    ...Array.from(present.keys(), (pool) => [pool, flatten(layers, pool)] as const),
    ...generate(layers),
  ]);
}

/** The scopes as the sources last had them, for as long as a scope cannot be read. Rollbacks must not wait for it. */
export function scopesBehind(sources: Generated): Layer[] {
  const keysOf = (keys: readonly LayeredKey[], name: string): LayeredKey[] =>
    keys.filter(({ layer }) => layer === name);
  const global = sysctlsOf(keysOf([...sources.values()].flat(), globalLayer));
  const pools = Array.from(sources, ([pool, keys]) => ({
    name: poolLayer,
    nodePools: [pool],
    sysctls: sysctlsOf(keysOf(keys, poolLayer)),
  }));
  return [{ name: globalLayer, sysctls: global }, ...pools].filter(({ sysctls }) => Object.keys(sysctls).length > 0);
}

/** What a ledger that has been lost must have held, as far as the sources show. Losing it must not remove tuning. */
export function holdingsBehind(sources: Generated): Holdings {
  const keys = [...sources].flatMap(([pool, some]) =>
    some.map((key) => ({ ...key, pool, owner: fleetTuningOf(key.layer) })),
  );
  const byOwner = groupBy(
    keys.filter(({ owner }) => owner !== undefined),
    'owner',
  );
  return Object.fromEntries(
    Object.entries(byOwner).map(([name, own]) => {
      const pools = [...new Set(own.map(({ pool }) => pool))].toSorted();
      return [
        name,
        {
          uid: unknownUid,
          stable: { sysctls: sysctlsOf(own), nodePools: pools.includes(allPools) ? undefined : pools },
        },
      ];
    }),
  );
}

/** Whether some pool would lose a key, or have one fall back on a weaker layer. */
export function takesAway(before: Generated, after: Generated): boolean {
  return [...before].some(([pool, keys]) => {
    const kept = new Set((after.get(pool) ?? []).map(({ key, layer }) => `${layer} ${key}`));
    return keys.some(({ key, layer }) => !kept.has(`${layer} ${key}`));
  });
}

import sortBy from 'lodash/sortBy.js';
import { allPools } from '../../api/names.js';
import { bareKey, type Sysctls } from './sysctls.js';

/** One source of generated tuning. */
export interface Layer {
  /** `fleettuning/NAME`, `global` or `pool`. */
  readonly name: string;
  /** Absent for every pool. */
  readonly nodePools?: readonly string[];
  readonly sysctls: Sysctls;
}

/** A key, as the strongest layer that has it sets it. */
export interface LayeredKey {
  readonly key: string;
  readonly value: string;
  readonly isOptional: boolean;
  readonly layer: string;
}

export const globalLayer = 'global';
export const poolLayer = 'pool';
const fleetPrefix = 'fleettuning/';

export function fleetLayer(name: string): string {
  return fleetPrefix + name;
}

/** The FleetTuning's name, if the layer is one's. */
export function fleetTuningOf(layer: string): string | undefined {
  return layer.startsWith(fleetPrefix) ? layer.slice(fleetPrefix.length) : undefined;
}

/** Tells a cluster's layers apart, as their names do not: every pool's scope has the same. */
export function layerIdOf(layer: string, pool: string): string {
  return layer === poolLayer ? `${layer}/${pool}` : layer;
}

/** For people: "the global scope". */
export function describeLayer(layer: string): string {
  const name = fleetTuningOf(layer);
  if (name !== undefined) return `the FleetTuning ${name}`;
  return layer === globalLayer ? 'the global scope' : "the pool's scope";
}

/** The pools that need layers of their own, and `ALL` for the rest. */
export function poolsNamedBy(layers: readonly Pick<Layer, 'nodePools'>[]): string[] {
  return [...new Set([allPools, ...layers.flatMap(({ nodePools = [] }) => nodePools)])].toSorted();
}

/**
 * A pool's layers, resolved key by key: FleetTunings, then the global scope, then the pool's. Of two FleetTunings, the
 * first by name is the stronger. Weaker keys come first, so that where two keys cancel each other the stronger holds.
 */
export function flatten(layers: readonly Layer[], pool: string): LayeredKey[] {
  const keys = new Map<string, LayeredKey>();
  const covering = layers.filter(({ nodePools }) => !nodePools || (pool !== allPools && nodePools.includes(pool)));
  for (const { name: layer, sysctls } of weakestFirst(covering)) {
    for (const [written, value] of sortBy(Object.entries(sysctls), ([key]) => bareKey(key))) {
      const key = bareKey(written);
      keys.delete(key);
      keys.set(key, { key, value: value.trim(), isOptional: key !== written, layer });
    }
  }
  return [...keys.values()];
}

export function weakestFirst<T extends Layer>(layers: readonly T[]): T[] {
  return sortBy(
    layers,
    ({ name }) => name !== poolLayer,
    ({ name }) => name !== globalLayer,
    'name',
  ).toReversed();
}

export function sysctlsOf(keys: readonly LayeredKey[]): Sysctls {
  return Object.fromEntries(keys.map(({ key, value, isOptional }) => [isOptional ? `-${key}` : key, value]));
}

import partition from 'lodash/partition.js';
import sortBy from 'lodash/sortBy.js';
import uniqBy from 'lodash/uniqBy.js';
import type { FleetTuned } from '../../api/fleet-tuned.js';
import { allPools } from '../../api/names.js';
import { rivalOf } from '../sysctl/cancelling.js';
import { excludedBy, isExclusion } from './globs.js';
import { addressOfSysctl, isStrongest, oustsDefaults, type Ruling, settle } from './precedence.js';
import { bareKey, inStableOrder, type Sysctls } from './sysctls.js';

/** One source of generated tuning. */
export interface Layer {
  /** `fleettuning/NAME`, `global` or `pool`. */
  readonly name: string;
  /** Absent for every pool. */
  readonly nodePools?: readonly string[];
  readonly sysctls: Sysctls;
  /** Each holds only where nothing else sets its key. */
  readonly defaults?: Sysctls;
  readonly tuneds?: readonly FleetTuned[];
  /** For what a deleted FleetTuning left: the layers that have taken it over. It gives up each key and Tuned that they have. */
  readonly yieldsTo?: readonly string[];
}

/** A key, as one layer sets it. */
export interface LayeredKey {
  /** Without its `-`, unless it is an exclusion. */
  readonly key: string;
  readonly value: string;
  readonly isOptional: boolean;
  readonly layer: string;
  /** It lies under the profile, where any other key lies on top. */
  readonly isDefault?: true;
}

/** A whole Tuned, as one layer has it. */
export interface LayeredTuned {
  readonly layer: string;
  readonly tuned: FleetTuned;
  /** Its annotation, while a trial changes it. */
  readonly mark?: string;
}

/** What one pool's generated source holds. */
export interface SourceContent {
  readonly keys: readonly LayeredKey[];
  readonly tuneds: readonly LayeredTuned[];
  /** It has the Tuned of the keys even with none, since that could not be deleted. */
  readonly keepsLayersTuned?: true;
  /** The annotation of the Tuned that has the keys, while a trial changes those. It is no part of any digest. */
  readonly mark?: string;
}

/** The name of the generated Tuned that has the keys, before its pool's hash. It is reserved. */
export const layersTunedName = 'tunebridge-layers';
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
 * Every key of every layer that covers a pool, weakest first: defaults, FleetTunings, the global scope, the pool's.
 * Of two FleetTunings, the first by name is the stronger. `trace` may add to a key what its layer knows of it.
 */
export function stackOf<L extends Layer, Key extends LayeredKey>(
  layers: readonly L[],
  pool: string,
  trace: (key: LayeredKey, layer: L) => Key,
): Key[] {
  const covering = layersCovering(layers, pool);
  const isTakenOver = (key: string, heirs: readonly string[]): boolean =>
    covering
      .flatMap(({ name, sysctls, defaults = {} }) => (heirs.includes(name) ? [sysctls, defaults] : []))
      .some((keys) => [key, rivalOf(key) ?? key].some((name) => name in keys || `-${name}` in keys));
  return (['defaults', 'sysctls'] as const).flatMap((field) =>
    weakestFirst(covering).flatMap((layer) =>
      entriesOf(layer, field).flatMap(([written, value]) => {
        const key = isExclusion(written, value) ? written : bareKey(written);
        if (layer.yieldsTo && isTakenOver(key, layer.yieldsTo)) return [];
        const one = { key, value: value.trim(), isOptional: key !== written, layer: layer.name };
        return trace(field === 'defaults' ? { ...one, isDefault: true } : one, layer);
      }),
    ),
  );
}

export function layersCovering<L extends Layer>(layers: readonly L[], pool: string): L[] {
  return layers.filter(({ nodePools }) => !nodePools || (pool !== allPools && nodePools.includes(pool)));
}

/** Every Tuned of every layer that covers a pool, weakest first. */
export function tunedStackOf(layers: readonly Layer[], pool: string): LayeredTuned[] {
  const covering = layersCovering(layers, pool).filter(({ tuneds }) => tuneds !== undefined);
  return weakestFirst(covering).flatMap(({ name: layer, tuneds = [], yieldsTo = [] }) => {
    const taken = covering.flatMap((heir) => (yieldsTo.includes(heir.name) ? (heir.tuneds ?? []) : []));
    return tuneds.flatMap((tuned) => (taken.some(({ name }) => name === tuned.name) ? [] : { layer, tuned }));
  });
}

/** The strongest Tuned of each name, in order of name. */
export function flattenTuneds(layers: readonly Layer[], pool: string): LayeredTuned[] {
  const nameOf = ({ tuned }: LayeredTuned): string => tuned.name;
  return sortBy(uniqBy(tunedStackOf(layers, pool).toReversed(), nameOf), nameOf);
}

export function sourceContentOf(layers: readonly Layer[], pool: string): SourceContent {
  return { keys: flatten(layers, pool), tuneds: flattenTuneds(layers, pool) };
}

/** How a whole Tuned is named among keys, none of which has a colon. */
export function keyOfWhole(name: string): string {
  return `tuned:${name}`;
}

export function isKeyOfWhole(key: string): boolean {
  return key.startsWith(keyOfWhole(''));
}

/** Each key and each Tuned, with its layer. */
export function partsOf({ keys, tuneds }: SourceContent): Pick<LayeredKey, 'key' | 'layer'>[] {
  return [...keys, ...tuneds.map(({ layer, tuned }) => ({ key: keyOfWhole(tuned.name), layer }))];
}

/** A scope has lines. A FleetTuning has a map, whose order no API server keeps. */
function entriesOf(layer: Layer, field: 'defaults' | 'sysctls'): [key: string, value: string][] {
  const keys = layer[field] ?? {};
  const hasLines = fleetTuningOf(layer.name) === undefined;
  return hasLines ? inStableOrder(keys) : sortBy(Object.entries(keys), ([key]) => bareKey(key));
}

/** The order of strength on a node: defaults, the profile, and then the other layers. Each list comes weakest first. */
export function inOrderOfStrength<T>(
  profile: readonly T[],
  layers: readonly (T & Pick<LayeredKey, 'isDefault'>)[],
): T[] {
  const [defaults, overrides] = partition(layers, 'isDefault');
  return [...defaults, ...profile, ...overrides];
}

/** What becomes of keys that come weakest first, before any profile has its say. */
export function settleKeys<Key extends LayeredKey>(keys: readonly Key[]): Ruling<Key>[] {
  const rulings = settle(
    keys.map((one) => ({ one, value: one.value, isDefault: one.isDefault, ...addressOfSysctl(one.key) })),
  );
  return rulings.map(({ contender, fate, by }) =>
    fate === 'holds' ? { contender: contender.one, fate } : { contender: contender.one, fate, by: by.one },
  );
}

/**
 * Of keys that come weakest first, those that a node must be given. Only the node can settle a default against its
 * profile, so one is left out only under a plain value. Apart from defaults, each key is there once.
 */
export function strongestOf<Key extends LayeredKey>(keys: readonly Key[]): Key[] {
  const [defaults, others] = partition(keys, 'isDefault');
  const overrides = settleKeys(others).flatMap((ruling) => (isStrongest(ruling) ? [ruling.contender] : []));
  const fixed = new Set(others.filter(oustsDefaults).map(({ key }) => key));
  return [...defaults.filter(({ key }) => !fixed.has(key)), ...overrides];
}

/** The keys of a pool's generated source. Weaker keys come first, so that where two cancel each other the stronger holds. */
export function flatten(layers: readonly Layer[], pool: string): LayeredKey[] {
  return strongestOf(stackOf(layers, pool, (key) => key));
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
  // An exclusion is spelt like the same key's optional value, which must be the one that stays.
  const ordered = partition(keys, excludedBy).flat();
  return Object.fromEntries(ordered.map(({ key, value, isOptional }) => [isOptional ? `-${key}` : key, value]));
}

/** Has each layer yield to those among them that replace it, and to no other. */
export function withTakeovers<T extends Layer & { readonly id?: string; readonly replaces?: readonly string[] }>(
  layers: readonly T[],
): T[] {
  return layers.map((layer) => {
    const heirs = layers.filter(({ replaces }) => layer.id !== undefined && replaces?.includes(layer.id));
    return { ...layer, yieldsTo: heirs.length > 0 ? heirs.map(({ name }) => name) : undefined };
  });
}

import memoize from 'lodash/memoize.js';
import minBy from 'lodash/minBy.js';
import sortBy from 'lodash/sortBy.js';
import sumBy from 'lodash/sumBy.js';
import { allPools } from '../api/names.js';
import type { Selector } from '../api/selector.js';
import type { StringMap } from '../api/tuned.js';
import { type Layer, type LayeredKey, stackOf, weakestFirst } from '../tuned/layers/stack.js';
import { contestOf } from '../tuned/sysctl/cancelling.js';
import { type FilePlace, indexBy } from './model.js';
import { nameLabel, type Reach } from './reach.js';

/** A layer, with where it is written and whom it reaches. */
export interface PlacedLayer extends Layer {
  /** Its input's. */
  readonly id: string;
  /** The rules that its annotation switches off. */
  readonly ignored?: ReadonlySet<string>;
  /** A key's file and line, where there are files. */
  readonly placeOf?: (key: string) => FilePlace;
  readonly keyLines?: ReadonlyMap<string, number>;
  /** A scope has these, and a FleetTuning the next two. */
  readonly namespace?: string;
  readonly cluster?: string;
  readonly reach?: Reach;
  readonly reachIn?: (namespace: string) => Reach | undefined;
}

/** One key of one layer. */
export interface LayerClaim extends LayeredKey {
  readonly owner: PlacedLayer;
  readonly line?: number;
  /** Of two claims, the stronger has the higher. */
  readonly rank: number;
}

/** A pool's nodes in one cluster of a namespace, or in any. */
export interface Nodes {
  readonly namespace: string;
  readonly pool: string;
  readonly cluster?: string;
}

/** Claims of one key and value. */
export type ClaimGroup = readonly [LayerClaim, ...LayerClaim[]];

const claimKinds = ['scope', 'sysctls', 'defaults'] as const;
type ClaimKind = (typeof claimKinds)[number];

/** By dimension, such as the pool or one label, the only values that something allows. */
type Pins = readonly (readonly [dimension: string, values: readonly string[]])[];

/** Pins only save work, so any may be left out. */
const maxPins = 16;

/** Equal for keys that decide the same thing. */
export function settingOf(key: string): string {
  return contestOf(key) ?? key;
}

/** Every layer's keys, so that those which may meet another are found without trying each. */
export class ClaimIndex {
  readonly all: readonly LayerClaim[];
  readonly #byKind: ReadonlyMap<string, readonly LayerClaim[]>;
  readonly #ofScopes: ReadonlyMap<string, readonly LayerClaim[]>;
  readonly #narrowed: ReadonlySet<string>;
  readonly #labelsOf: (namespace: string) => StringMap | undefined;
  readonly #poolsOf = memoize(({ nodePools }: PlacedLayer) => nodePools && new Set(nodePools));
  readonly #pinsOf = memoize(pinsOf);
  readonly #indexOf = memoize((name: string) => new PinIndex(this.#byKind.get(name) ?? [], this.#pinsOf));

  constructor(layers: readonly PlacedLayer[], labelsOf: (namespace: string) => StringMap | undefined = () => ({})) {
    // A narrowed scope lies over the common one of its name.
    this.all = weakestFirst(sortBy(layers, ({ cluster }) => cluster === undefined)).flatMap((owner, rank) =>
      stackOf([owner], owner.nodePools?.[0] ?? allPools, (one) => ({
        ...one,
        owner,
        rank,
        line: owner.keyLines?.get(one.key),
      })),
    );
    this.#byKind = indexBy(this.all, (claim) => [kindOf(claim), `${kindOf(claim)} ${settingOf(claim.key)}`]);
    this.#ofScopes = indexBy(this.all, ({ key, owner: { namespace, nodePools, cluster } }) =>
      namespace === undefined ? [] : [JSON.stringify([settingOf(key), namespace, nodePools?.[0], cluster])],
    );
    this.#narrowed = new Set(layers.flatMap(({ namespace, cluster }) => (cluster ? `${namespace}/${cluster}` : [])));
    this.#labelsOf = layers.some(({ reach }) => reach?.namespace.length) ? labelsOf : () => undefined;
  }

  /** Whether any layer has a key for this setting. */
  contests(setting: string): boolean {
    return claimKinds.some((kind) => this.#byKind.has(`${kind} ${setting}`));
  }

  hasNarrowedScope({ namespace, cluster }: Nodes): boolean {
    return cluster !== undefined && this.#narrowed.has(`${namespace}/${cluster}`);
  }

  /** The claims on a setting, or on any, that may reach what `other` does. */
  near(other: Nodes | PlacedLayer, kind: ClaimKind, setting?: string): Iterable<ClaimGroup> {
    const own = 'id' in other ? this.#pinsOf(other) : pinsOf({ ...other, nodePools: [other.pool] });
    const labels = Object.entries((other.namespace && this.#labelsOf(other.namespace)) ?? {}).slice(0, maxPins);
    const pins: Pins = [...own, ...labels.map(([key, value]) => [`namespace ${key}`, [value]] as const)];
    return this.#indexOf(setting === undefined ? kind : `${kind} ${setting}`).near(pins);
  }

  /** Those of them that lie on top of profiles. */
  *onTop(nodes: Nodes, setting?: string): Generator<ClaimGroup> {
    yield* this.near(nodes, 'sysctls', setting);
    yield* this.near(nodes, 'scope', setting);
  }

  covers(layer: PlacedLayer, pool: string): boolean {
    return this.#poolsOf(layer)?.has(pool) ?? true;
  }

  /** Whether a layer reaches these nodes in some cluster, as far as can be known. */
  reaches(layer: PlacedLayer, { namespace, pool, cluster = layer.cluster }: Nodes): boolean {
    if (!this.covers(layer, pool) || (layer.cluster ?? cluster) !== cluster) return false;
    return layer.reachIn ? layer.reachIn(namespace) !== undefined : layer.namespace === namespace;
  }

  /** A claim with the scopes' on the same setting, weakest first, in a cluster where it reaches these nodes. */
  stackWith(claim: LayerClaim, { namespace, pool, cluster = claim.owner.cluster }: Nodes): LayerClaim[] {
    const scopes = [undefined, pool].flatMap((itsPool) =>
      [undefined, cluster].flatMap(
        (itsCluster) =>
          this.#ofScopes.get(JSON.stringify([settingOf(claim.key), namespace, itsPool, itsCluster])) ?? [],
      ),
    );
    return sortBy([...new Set([...scopes, claim])], 'rank');
  }
}

export function kindOf({ owner, isDefault }: LayerClaim): ClaimKind {
  if (isDefault) return 'defaults';
  return owner.namespace === undefined ? 'sysctls' : 'scope';
}

function pinsOf(layer: Pick<PlacedLayer, 'nodePools' | 'namespace' | 'cluster' | 'reach'>): Pins {
  const { nodePools, namespace, cluster, reach } = layer;
  const ofSelector = (of: string, selector: Selector = []): Pins =>
    selector.flatMap(({ key, negated, values }) => (negated || !values ? [] : [[`${of} ${key}`, values]]));
  const pins = new Map([
    ['pool', nodePools],
    ['cluster', cluster === undefined ? undefined : [cluster]],
    [`namespace ${nameLabel}`, namespace === undefined ? undefined : [namespace]],
    ...ofSelector('cluster', reach?.cluster),
    ...ofSelector('namespace', reach?.namespace),
  ]);
  return [...pins]
    .flatMap(([dimension, values]): Pins => (values && values.length <= maxPins ? [[dimension, values]] : []))
    .slice(0, maxPins);
}

class PinIndex {
  readonly #count: number;
  readonly #pinned: ReadonlyMap<string, readonly LayerClaim[]>;
  /** Those that pin a dimension to a value, or with no value those that leave it free, or with neither all. */
  readonly #groupsOf: (dimension?: string, value?: string) => readonly ClaimGroup[];

  constructor(claims: readonly LayerClaim[], pins: (layer: PlacedLayer) => Pins) {
    this.#count = claims.length;
    this.#pinned = indexBy(claims, ({ owner }) =>
      pins(owner).flatMap(([dimension, values]) => [dimension, ...values.map((value) => `${dimension}=${value}`)]),
    );
    this.#groupsOf = memoize(
      (dimension?: string, value?: string) => {
        const some =
          value === undefined
            ? claims.filter(({ owner }) => !pins(owner).some(([its]) => its === dimension))
            : (this.#pinned.get(`${dimension}=${value}`) ?? []);
        return [...indexBy(some, (one) => [`${one.key}=${one.value}`]).values()];
      },
      (dimension, value) => JSON.stringify([dimension, value]),
    );
  }

  /** Goes by the one dimension that rules out the most. One that few claims pin is not worth a list of its own. */
  *near(pins: Pins): Generator<ClaimGroup> {
    const countOf = (name: string): number => this.#pinned.get(name)?.length ?? 0;
    const [dimension, values = []] =
      minBy(
        pins.filter(([one]) => countOf(one) * maxPins > this.#count),
        ([one, allowed]) => sumBy(allowed, (value) => countOf(`${one}=${value}`)) - countOf(one),
      ) ?? [];
    for (const value of values) yield* this.#groupsOf(dimension, value);
    yield* this.#groupsOf(dimension, undefined);
  }
}

import difference from 'lodash/difference.js';
import memoize from 'lodash/memoize.js';
import once from 'lodash/once.js';
import sortBy from 'lodash/sortBy.js';
import uniqBy from 'lodash/uniqBy.js';
import { allPools, defaultNodePoolLabel, defaultPool, defaultTunedName, hostedPoolLabel } from '../../api/names.js';
import type { ClusterStatus, PoolStatus } from '../../api/status.js';
import type { ClusterSettings } from '../../fleet/cluster.js';
import { contentOf, type Delivery, type PoolContent } from '../../nodes/content.js';
import { isPoolUnknown } from '../../nodes/pool.js';
import { type NodeRecord, poolOf } from '../../nodes/records.js';
import { type AddressedSource, type ClusterView, keyOfTuned } from '../../plan/cluster-view.js';
import { type GuardFacts, type LayerAccount, withoutWaits } from '../../plan/facts.js';
import { guard, keptReason } from '../../plan/guards.js';
import type { PresentTuned } from '../../plan/model.js';
import { isUpToDate } from '../../plan/objects.js';
import { hostedName, poolHash } from '../../source/hosted-name.js';
import type { HostedTuned, Source } from '../../source/source.js';
import { nearest } from '../../text/nearest.js';
import { overridesIn } from '../../tuned/desired/overrides.js';
import { rulingsOn } from '../../tuned/desired/rulings.js';
import { outcomeUnderNto } from '../../tuned/layers/nto.js';
import { type LayeredKey, layerIdOf } from '../../tuned/layers/stack.js';
import {
  digestOfLayers,
  isLayersTuned,
  layeredKeysOf,
  layersTunedFor,
  layersTunedOf,
} from '../../tuned/layers/tuned.js';
import type { PoolTuned } from '../../tuned/selection/pool.js';
import type { PoolLayers } from './idle.js';

/** Their share of a status. Past it they are not taken up, and their Tuneds are held instead. */
const maxInheritedBytes = 90_000;

/** What a generated source declares. */
interface GeneratedTuned {
  readonly tuned: HostedTuned;
  readonly keys: readonly LayeredKey[];
}

/** One cluster's sources, Tuneds and nodes by pool, at one moment. Each is sorted out only when first asked for. */
export class Pools {
  /** The Node label that names a node's pool. */
  readonly poolLabel: string;
  readonly #view: ClusterView;
  readonly #facts: GuardFacts;
  readonly #generated: ReadonlyMap<string, GeneratedTuned>;
  readonly #sources: ReadonlyMap<string | undefined, readonly Source[]>;
  /** Sources that go nowhere, by the pool that they name. */
  readonly #strays: ReadonlyMap<string | undefined, readonly AddressedSource[]>;
  readonly #tuneds: () => ReadonlyMap<string | undefined, readonly PresentTuned[]>;
  readonly #nodes: ReadonlyMap<string | undefined, readonly NodeRecord[]>;

  constructor(
    view: ClusterView,
    tuneds: Iterable<PresentTuned>,
    nodes: readonly NodeRecord[],
    settings: Pick<ClusterSettings, 'prune' | 'nodePoolLabel'>,
  ) {
    this.poolLabel = settings.nodePoolLabel ?? defaultNodePoolLabel;
    this.#view = view;
    this.#facts = withoutWaits(settings.prune);
    this.#generated = new Map(
      view
        .generatedSources()
        .flatMap(({ reading }) =>
          reading.state === 'read'
            ? reading.tuneds.map((tuned) => [reading.pool, { tuned, keys: layeredKeysOf(tuned.spec) }] as const)
            : [],
        ),
    );
    const sources = view.sources().flatMap(({ source, misdirected }) => (misdirected ? [] : source));
    this.#sources = grouped(sources, ({ reading }) => reading.pool);
    const strays = view.sources().filter(({ source, misdirected }) => misdirected || source.reading.pool === undefined);
    this.#strays = grouped(strays, ({ source }) => source.reading.pool);
    this.#tuneds = once(() =>
      grouped(tuneds, ({ name, labels }) => (name === defaultTunedName ? undefined : (labels[hostedPoolLabel] ?? ''))),
    );
    this.#nodes = grouped(nodes, (node) => poolOf(node, this.poolLabel));
  }

  /** Those that sources name. A pool is never learned from Nodes, which the cluster's owner controls. */
  names(): string[] {
    return [...this.#sources.keys()].filter((name) => name !== undefined);
  }

  /** Whether an admin's source names it. Only such a pool can have kernel arguments. */
  isAuthored(pool: string): boolean {
    return pool !== allPools && this.sourcesOf(pool).length > 0;
  }

  /** Those that Nodes name. */
  populated(): string[] {
    return [...this.#nodes.keys()].filter((name) => name !== undefined);
  }

  get hasNodes(): boolean {
    return this.#nodes.size > 0;
  }

  /** Without the generated one. */
  sourcesOf(pool: string): readonly Source[] {
    return this.#sources.get(pool)?.filter(({ isGenerated }) => !isGenerated) ?? [];
  }

  /** Whether a source that goes nowhere may be meant for the pool. */
  mayLackSource(pool: string): boolean {
    return this.#strays.has(pool) || this.#strays.has(undefined);
  }

  /** Pools with no node and nearly this one's name, which now have a Tuned that this one had and has lost. */
  misspellingsOf(pool: string, earlier: readonly string[]): string[] {
    const lost = difference(earlier, this.declaredIn(pool));
    if (lost.length === 0) return [];
    return this.names().filter(
      (other) =>
        this.nodesOf(other).length === 0 &&
        nearest(other, [pool]) !== undefined &&
        this.#declared(other).some(({ manifest }) => lost.includes(hostedName(manifest.name, pool))),
    );
  }

  /** The hosted names of the Tuneds in its sources. */
  declaredIn(pool: string): string[] {
    return [...new Set(this.#declared(pool).map(({ name }) => name))].toSorted();
  }

  /** Its nodes know best, since stock profiles add arguments. Until one of them has spoken, the sources' text must do. */
  wantsArguments(pool: string): boolean {
    const reported = this.nodesOf(pool).flatMap(({ cmdline }) => cmdline ?? []);
    if (reported.length > 0) return reported.some((cmdline) => cmdline.trim() !== '');
    return this.#declared(pool).some(({ spec }) =>
      spec.profile?.some(
        ({ data = '' }) => data.includes('bootloader') && /^[ \t]*cmdline\w*[ \t]*=[ \t]*\S/m.test(data),
      ),
    );
  }

  nodesOf(pool: string): readonly NodeRecord[] {
    return this.#nodes.get(pool) ?? [];
  }

  /** Those among the nodes of `default` that may yet turn out to be another pool's. */
  readonly unplaced: () => ReadonlySet<NodeRecord> = once(() => {
    const samples = once(() => [...this.#tuneds().values()].flatMap((some) => some.slice(0, 1)));
    return new Set(this.nodesOf(defaultPool).filter((node) => isPoolUnknown(node, this.poolLabel, samples())));
  });

  contentOf(pool: string): PoolContent {
    const tuneds = this.#tuneds();
    const ordinary = [...(tuneds.get(pool) ?? []), ...(tuneds.get(undefined) ?? [])].filter(
      (one) => !isLayersTuned(one),
    );
    const tuned = this.#hostedLayersOf(pool);
    return contentOf(ordinary, tuned && { tuned, isInherited: tuned.labels[hostedPoolLabel] !== pool });
  }

  /** As the generated sources have them. */
  layersOf(pool: string): PoolLayers | undefined {
    const owner = this.#generated.has(pool) ? pool : allPools;
    const all = this.#generated.get(owner)?.keys;
    if (all === undefined) return undefined;
    const keys = uniqBy(all.toReversed(), 'key').toReversed();
    return { owner, keys, underNto: memoize((profile: string) => this.#underNto(pool, profile, keys)) };
  }

  /** Those that its sources declare, under their hosted names. */
  tunedsOf(pool: string): PoolTuned[] {
    return this.#declared(pool).map(({ name, spec }) => ({ name, hostedName: name, spec }));
  }

  layerStatusesOf(pool: string): PoolStatus['layers'] {
    return this.layersOf(pool)?.keys.map(({ key, value, layer, isOptional, isDefault }) => ({
      key,
      value,
      layer,
      optional: isOptional || undefined,
      isDefault,
    }));
  }

  /** The hosted keys whose layers the management cluster does not know, if any. The cluster's owner decides how many. */
  layersUnknownTo(account: () => LayerAccount): ClusterStatus['inheritedLayers'] {
    const hosted = [...this.#tuneds()].flatMap(([pool = '', tuneds]) =>
      tuneds.flatMap(({ layered = [] }) => layered.map((one) => ({ ...one, pool }))),
    );
    const declared = new Set(
      [...this.#generated].flatMap(([pool, { keys }]) => keys.map(({ layer }) => layerIdOf(layer, pool))),
    );
    const strays = hosted.filter(({ layer, pool }) => !declared.has(layerIdOf(layer, pool)));
    const { knows = () => true } = strays.length > 0 ? account() : {};
    const unknown = sortBy(
      strays.filter(({ layer, pool }) => !knows(layerIdOf(layer, pool))),
      'pool',
    );
    return unknown.length > 0 && Buffer.byteLength(JSON.stringify(unknown, undefined, 8)) <= maxInheritedBytes
      ? unknown
      : undefined;
  }

  /** What a roll call is about. */
  digestOfLayers(): string {
    return digestOfLayers(new Map(Array.from(this.#generated, ([pool, { keys }]) => [pool, { keys, tuneds: [] }])));
  }

  /** Whether the generated Tuned that its nodes take is the one that is meant for them, or neither exists. */
  hasLayersArrived(pool: string): boolean {
    const wanted = (this.#generated.get(pool) ?? this.#generated.get(allPools))?.tuned;
    const present = this.#hostedLayersOf(pool);
    if (wanted === undefined || present === undefined) return wanted === present;
    return present.name === wanted.name && isUpToDate(present, wanted);
  }

  isDelivered(pool: string): boolean {
    return this.deliveryOf(pool) === 'delivered';
  }

  /** Of all but its layers. */
  deliveryOf(pool: string): Delivery {
    if (this.sourcesOf(pool).some(({ reading }) => reading.state !== 'read')) return 'unreadable';
    const key = poolHash(pool);
    const { allowed, holds } = guard(this.#view.plan(key), this.#facts);
    const layers = layersTunedOf(pool);
    if (holds.some(({ problem, change }) => problem.reason === keptReason && change.name !== layers))
      return 'unreadable';
    // Nodes go by a Tuned's label and plans by its name, so one that a hand made is planned elsewhere.
    const seen = new Set(
      this.#tuneds()
        .get(pool)
        ?.map(({ name }) => name),
    );
    const otherKeys = new Set([...seen].map(keyOfTuned).filter((other) => other !== key));
    const hasStale = [...otherKeys].some((other) =>
      guard(this.#view.plan(other), this.#facts).allowed.some(({ name }) => seen.has(name)),
    );
    return allowed.some(({ name }) => name !== layers) || hasStale ? 'pending' : 'delivered';
  }

  /** Only sources have the profiles' texts. Until they have arrived, what they say is no cause for a warning. */
  #underNto(pool: string, winner: string, keys: readonly LayeredKey[]): ReturnType<PoolLayers['underNto']> {
    const { name = '', spec = {} } = this.#generated.get(pool)?.tuned ?? {};
    const { idle, lines } = outcomeUnderNto([...this.tunedsOf(pool), { name, hostedName: name, spec }], pool, winner);
    const isDelivered = idle.length === 0 || this.isDelivered(pool);
    const active = keys.filter(({ key }) => !idle.some((one) => one.key === key));
    return {
      idle: uniqBy(idle.toReversed(), 'key')
        .toReversed()
        .map(({ key, why, yields }) => ({ key, why: isDelivered && !yields ? why : undefined })),
      overrides: overridesIn(
        rulingsOn({ assignments: lines, sources: new Map(lines.map((line) => [line, line])) }, active),
      ),
    };
  }

  #hostedLayersOf(pool: string): PresentTuned | undefined {
    const tuneds = this.#tuneds();
    return layersTunedFor([...(tuneds.get(pool) ?? []), ...(tuneds.get(allPools) ?? [])], pool);
  }

  #declared(pool: string): HostedTuned[] {
    return this.sourcesOf(pool).flatMap(({ reading }) => (reading.state === 'read' ? reading.tuneds : []));
  }
}

function grouped<T>(items: Iterable<T>, keyOf: (item: T) => string | undefined): Map<string | undefined, T[]> {
  const groups = new Map<string | undefined, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group === undefined) groups.set(key, [item]);
    else group.push(item);
  }
  return groups;
}

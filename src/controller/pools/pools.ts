import difference from 'lodash/difference.js';
import memoize from 'lodash/memoize.js';
import once from 'lodash/once.js';
import uniqBy from 'lodash/uniqBy.js';
import { stampOf } from '../../api/content.js';
import { allPools, defaultNodePoolLabel, defaultPool, defaultTunedName, hostedPoolLabel } from '../../api/names.js';
import type { Problem } from '../../api/problem.js';
import type { PoolStatus } from '../../api/status.js';
import { isLabelValue } from '../../api/syntax.js';
import type { ClusterSettings } from '../../fleet/cluster.js';
import { baseOf, type Delivery, inheritingContentOf, type PoolContent } from '../../nodes/content.js';
import { isPoolUnknown } from '../../nodes/pool.js';
import { type NodeRecord, poolOf } from '../../nodes/records.js';
import { type AddressedSource, type ClusterView, keyOfTuned } from '../../plan/cluster-view.js';
import { type GuardFacts, type LayerAccount, withoutWaits } from '../../plan/facts.js';
import { guard, keptReason } from '../../plan/guards.js';
import { isOfLayers, type PresentTuned } from '../../plan/model.js';
import { isUpToDate } from '../../plan/objects.js';
import { beatenByFleetTuning, inOrderOfRank } from '../../plan/wanted.js';
import { grouped } from '../../runtime/multi-map.js';
import { hostedName, poolHash } from '../../source/hosted-name.js';
import type { HostedTuned, Source } from '../../source/source.js';
import { nearest } from '../../text/nearest.js';
import { overridesIn } from '../../tuned/desired/overrides.js';
import { rulingsOn } from '../../tuned/desired/rulings.js';
import { outcomeUnderNto } from '../../tuned/layers/nto.js';
import { type LayeredKey, type SourceContent } from '../../tuned/layers/stack.js';
import {
  agentTuneds,
  digestOfLayers,
  isGeneratedTuned,
  isLayersTuned,
  isWholeTuned,
  layersTunedFor,
  layersTunedOf,
  poolTuneds,
  sourceContentIn,
} from '../../tuned/layers/tuned.js';
import type { PoolTuned } from '../../tuned/selection/pool.js';
import type { PoolLayers } from './idle.js';
import { type LayersToInherit, layersToInherit } from './inherited-layers.js';
import type { PoolWholes } from './usage.js';

/** The hosted cluster's owner decides how many pools take their Tuneds from `ALL`. */
export const maxInheritingPools = 100;

/** What a generated source declares. */
interface Generated extends SourceContent {
  /** The Tuned of its keys. */
  readonly tuned: HostedTuned | undefined;
  readonly whole: readonly HostedTuned[];
}

/** One cluster's sources, Tuneds and nodes by pool, at one moment. Each is sorted out only when first asked for. */
export class Pools {
  /** The Node label that names a node's pool. */
  readonly poolLabel: string;
  readonly #view: ClusterView;
  readonly #facts: GuardFacts;
  readonly #generated: ReadonlyMap<string, Generated>;
  readonly #sources: ReadonlyMap<string | undefined, readonly Source[]>;
  /** Unreadable sources that go nowhere, by the pool that they name. */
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
      view.generatedSources().flatMap(({ reading }) => {
        if (reading.state !== 'read') return [];
        const { pool, tuneds: all } = reading;
        return [[pool, { ...sourceContentIn(all), tuned: all.find(isLayersTuned), whole: all.filter(isWholeTuned) }]];
      }),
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

  /** Those that have profiles of their own to choose from, and so can have kernel arguments. */
  withProfiles(): string[] {
    const named = this.names().filter(
      (pool) => this.isAuthored(pool) || (pool !== allPools && this.#wholeOf(pool).length > 0),
    );
    const inheriting = this.#wholeOf(allPools).length > 0 ? difference(this.populated(), [allPools, ...named]) : [];
    return [...named, ...inheriting.filter(isLabelValue).toSorted().slice(0, maxInheritingPools)];
  }

  /** Whether an admin's source names it. */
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
    const isNamed = this.#view.strays(poolHash(pool)).some(({ reading }) => reading.pool === pool);
    return isNamed || this.#strays.has(pool) || this.#strays.has(undefined);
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

  /** The hosted names of the Tuneds that it chooses from. */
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
    const seen = this.#seenIn(pool);
    const [own = [], taken = []] = [poolTuneds, agentTuneds].map((of) =>
      of(seen, pool).filter((one) => !isLayersTuned(one)),
    );
    const tuned = layersTunedFor(seen, pool);
    return inheritingContentOf(own, taken, tuned && { tuned, isInherited: tuned.labels[hostedPoolLabel] !== pool });
  }

  /** `baseOf` the hosted Tuneds that no layer has made. */
  adminsBaseOf(pool: string): string {
    const own = poolTuneds(this.#seenIn(pool), pool).filter((one) => !isGeneratedTuned(one));
    return baseOf(Object.fromEntries(own.map((tuned) => [tuned.name, stampOf(tuned)])));
  }

  /** The FleetTunings' Tuneds that its nodes are meant to have, if any. */
  wholeTunedsOf(pool: string): PoolWholes | undefined {
    const whole = this.#wholeOf(pool);
    if (whole.length === 0) return undefined;
    const declared = this.#declared(pool);
    return {
      isInherited: !this.#generated.has(pool),
      whole,
      declared,
      beaten: whole.filter((tuned) => !declared.includes(tuned)),
    };
  }

  /** The admin's Tuneds in whose place nodes take one of `ALL`'s. The plan tells of those that lose within their pool. */
  beatenByAll(): Problem[] {
    const common = this.#wholeOf(allPools);
    return (common.length === 0 ? [] : this.names().filter((pool) => !this.#generated.has(pool))).flatMap((pool) =>
      this.sourcesOf(pool).flatMap((source) =>
        tunedsIn(source).flatMap((tuned) => {
          const winner = common.find(({ manifest }) => manifest.name === tuned.manifest.name);
          return winner === undefined ? [] : beatenByFleetTuning({ source, tuned }, winner);
        }),
      ),
    );
  }

  /** As the generated sources have them. */
  layersOf(pool: string): PoolLayers | undefined {
    const owner = this.#generated.has(pool) ? pool : allPools;
    const { keys: all = [], tuned } = this.#generated.get(owner) ?? {};
    if (tuned === undefined) return undefined;
    const keys = uniqBy(all.toReversed(), 'key').toReversed();
    return { owner, keys, underNto: memoize((profile: string) => this.#underNto(pool, profile, keys)) };
  }

  /** Those that its own sources declare, under their hosted names. */
  tunedsOf(pool: string): PoolTuned[] {
    return this.#declaredWith(pool, pool).map(({ name, spec }) => ({ name, hostedName: name, spec }));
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

  layersUnknownTo(account: () => LayerAccount): LayersToInherit {
    return layersToInherit(this.#tuneds(), this.#generated, account);
  }

  /** What a roll call is about. */
  digestOfLayers(): string {
    return digestOfLayers(this.#generated);
  }

  /** Whether the generated Tuneds that its nodes take are those that are meant for them. */
  hasLayersArrived(pool: string): boolean {
    const wanted = (this.#generated.get(pool) ?? this.#generated.get(allPools))?.tuned;
    const present = layersTunedFor(this.#seenIn(pool), pool);
    const hasKeys =
      wanted && present ? present.name === wanted.name && isUpToDate(present, wanted) : wanted === present;
    return hasKeys && this.#hasWholeArrived(pool);
  }

  isDelivered(pool: string): boolean {
    return this.deliveryOf(pool) === 'delivered';
  }

  /** Of all but its layers' keys. */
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
    return allowed.some(({ name }) => name !== layers) || hasStale || !this.#hasWholeArrived(pool)
      ? 'pending'
      : 'delivered';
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

  /** The hosted Tuneds of the pool and of `ALL`, and `default`. */
  #seenIn(pool: string): PresentTuned[] {
    return [...new Set([pool, allPools, undefined])].flatMap((one) => this.#tuneds().get(one) ?? []);
  }

  #wholeOf(pool: string): readonly HostedTuned[] {
    return (this.#generated.get(pool) ?? this.#generated.get(allPools))?.whole ?? [];
  }

  #hasWholeArrived(pool: string): boolean {
    if (this.#wholeOf(pool).length === 0 && !this.#seenIn(pool).some(isWholeTuned)) return true;
    return [pool, allPools].every(
      (one) =>
        !this.#view
          .plan(poolHash(one))
          .changes.some((change) => isOfLayers(change) && change.name !== layersTunedOf(one)),
    );
  }

  /** Those that our agent is meant to choose from. */
  #declared(pool: string): HostedTuned[] {
    return this.#declaredWith(pool, this.#generated.has(pool) ? pool : allPools);
  }

  /** The admin's for a pool, and the whole Tuneds of the `owner`'s generated source. Of one name, the winner alone. */
  #declaredWith(pool: string, owner: string): HostedTuned[] {
    if (!this.#generated.get(owner)?.whole.length) return this.sourcesOf(pool).flatMap(tunedsIn);
    const generated = this.#sources.get(owner)?.filter(({ isGenerated }) => isGenerated) ?? [];
    const all = inOrderOfRank([...generated, ...this.sourcesOf(pool)], this.#view.isNto).flatMap(tunedsIn);
    return uniqBy(
      all.filter((tuned) => !isLayersTuned(tuned)),
      ({ manifest }) => manifest.name,
    );
  }
}

function tunedsIn({ reading }: Source): readonly HostedTuned[] {
  return reading.state === 'read' ? reading.tuneds : [];
}

import mapValues from 'lodash/mapValues.js';
import partition from 'lodash/partition.js';
import { allPools } from '../api/names.js';
import type { Problem } from '../api/problem.js';
import { isSameData } from '../api/stored.js';
import { isLabelValue } from '../api/syntax.js';
import { isTooLarge, limits } from '../text/limits.js';
import {
  fleetLayer,
  fleetTuningOf,
  globalLayer,
  type Layer,
  type LayeredKey,
  partsOf,
  poolLayer,
  poolsNamedBy,
  type SourceContent,
  settleKeys,
  sourceContentOf,
  stackOf,
  sysctlsOf,
  tunedStackOf,
} from '../tuned/layers/stack.js';
import { generatedText } from '../tuned/layers/tuned.js';
import { inOrderOfWriting } from '../tuned/sysctl/order.js';
import { type Holdings, layerContentOf, layersOf, unknownUid } from './ledger.js';
import { markedSources } from './marks.js';

/** A cluster's generated sources. */
export type SourcesByPool = ReadonlyMap<string, SourceContent>;

/** Who carries a cluster's sources to it, which decides the pools that get one. */
export type SourceDelivery =
  /** The bridge. Without `mayPrune` it deletes no Tuned. */
  | { readonly by: 'bridge'; readonly mayPrune: boolean }
  /** The Node Tuning Operator, which knows no `ALL`, for a cluster that has no NodePools. */
  | { readonly by: 'operator' }
  /** Several of those, each of which would apply the others' too. */
  | { readonly by: 'operators' }
  /** The same, for a control plane. `pools` is absent while they are unknown, and `failure` may say why. */
  | { readonly by: 'hypershift'; readonly pools?: readonly string[]; readonly failure?: string };

/** What one cluster has in the management cluster. */
export interface ObservedLayers {
  readonly name: string;
  /** If its ledger cannot be read, `holdings` is empty and says nothing. */
  readonly isReadable: boolean;
  /** It is to lose every layer, on purpose. */
  readonly isUntuned?: boolean;
  readonly holdings: Holdings;
  /** The problems in its ledger. */
  readonly reported: readonly Problem[];
  /** Those in force: the namespace's, over those that the cluster keeps. */
  readonly scopes: readonly Layer[];
  /** The namespace's own. Absent while any cannot be read. */
  readonly declaredScopes: readonly Layer[] | undefined;
  readonly keptScopes: readonly Layer[];
  /** The ids of the layers that were removed on purpose. */
  readonly removed: readonly string[];
  /** The pools that have nodes, if its status shows those. */
  readonly populatedPools?: readonly string[];
  readonly scopeProblems: readonly Problem[];
  readonly sources: SourcesByPool;
  readonly delivery: SourceDelivery;
}

export const layersUndelivered = 'LayersUndelivered';

/** The sources that a cluster's holdings and scopes call for. They are absent while they cannot be known. */
export function desiredSources(cluster: ObservedLayers): { sources?: SourcesByPool; problems: Problem[] } {
  const { sources, problems } = deliverableSources(cluster);
  // TuneD writes each key once, from the top. Their order alone is no reason to write a source again.
  const ordered = Array.from(sources ?? [], ([pool, content]): [string, SourceContent] => {
    const { keys } = content;
    const isAsStored = isSameData(keys, cluster.sources.get(pool)?.keys);
    return [
      pool,
      { ...content, keys: isAsStored ? keys : partition(keys, 'isDefault').flatMap((some) => inOrderOfWriting(some)) },
    ];
  });
  return sources === undefined ? { problems } : { sources: new Map(ordered), problems };
}

function deliverableSources(cluster: ObservedLayers): { sources?: SourcesByPool; problems: Problem[] } {
  const { name, delivery } = cluster;
  const layers = [...layersOf(cluster.holdings), ...cluster.scopes];
  const problem = (severity: Problem['severity'], message: string): Problem[] => [
    { severity, reason: layersUndelivered, message },
  ];
  // Where no Tuned may be deleted, a pool keeps its source, with no key if need be, so that layers can be taken back.
  const kept = delivery.by === 'bridge' && !delivery.mayPrune ? [...cluster.sources.keys()] : [];
  // The Node Tuning Operator updates no annotation, so under it a mark would outlast its trial.
  const marked = delivery.by === 'bridge' ? markedSources(cluster.holdings, cluster.scopes) : undefined;
  const sources = new Map(marked ?? generate(layers));
  for (const pool of kept)
    sources.set(pool, { ...(sources.get(pool) ?? sourceContentOf(layers, pool)), keepsLayersTuned: true });
  if (sources.size === 0) return { sources, problems: [] };
  if (!isLabelValue(name)) {
    const fix = 'register it under one of up to 63 characters';
    return { problems: problem('error', `it gets no layers, because its name cannot be a label; ${fix}`) };
  }
  const [large] =
    [...sources].find(([pool, content]) => content.tuneds.length > 0 && isTooLarge(generatedText(pool, content))) ?? [];
  if (large !== undefined) {
    const why = `the FleetTunings of the pool ${large} have over ${limits.maxBytes / 1024} KiB of Tuneds between them`;
    return { problems: problem('error', `its layers stay as they are, because ${why}; remove some`) };
  }
  if (delivery.by === 'bridge') return { sources, problems: [] };
  if (delivery.by === 'operators') {
    const why = 'the Node Tuning Operator of another observed cluster in its namespace would apply them too';
    return { problems: problem('error', `its layers stay as they are, because ${why}; give each its own namespace`) };
  }
  if (delivery.by === 'operator') {
    const message =
      'layers for every pool reach only those that some layer names, since it is observed and has no NodePools; give each pool a scope';
    const hadAll = sources.delete(allPools);
    return { sources, problems: hadAll ? problem('warning', message) : [] };
  }
  const { pools, failure } = delivery;
  if (pools !== undefined) return { sources: generate(layers, pools.filter(isLabelValue)), problems: [] };
  return { problems: failure === undefined ? [] : problem('error', `its layers stay as they are, because ${failure}`) };
}

/** By default, one source for each pool that a layer names, and one for all the others. A pool with nothing gets none. */
export function generate(layers: readonly Layer[], pools: readonly string[] = poolsNamedBy(layers)): SourcesByPool {
  const all = pools.map((pool) => [pool, sourceContentOf(layers, pool)] as const);
  return new Map(all.filter(([, content]) => partsOf(content).length > 0));
}

/** The scopes as the sources last had them, for as long as a scope cannot be read. Rollbacks must not wait for it. */
export function scopesBehind(sources: SourcesByPool): Layer[] {
  const read = (name: string, keys: readonly LayeredKey[]): Layer => ({
    name,
    sysctls: sysctlsOf(keys.filter(({ layer }) => layer === name)),
  });
  return [
    read(
      globalLayer,
      [...sources.values()].flatMap(({ keys }) => keys),
    ),
    ...Array.from(sources, ([pool, { keys }]) => ({ ...read(poolLayer, keys), nodePools: [pool] })),
  ].filter(({ sysctls }) => Object.keys(sysctls).length > 0);
}

/** What a ledger that has been lost must have held, as far as the sources show. Losing it must not remove tuning. */
export function holdingsBehind(sources: SourcesByPool, uid: string = unknownUid): Holdings {
  const all = [...sources.values()];
  const owners = new Set(all.flatMap(partsOf).flatMap(({ layer }) => fleetTuningOf(layer) ?? []));
  const holdings = Object.fromEntries(
    Array.from(owners, (name) => {
      const isOwn = ({ layer }: { readonly layer: string }): boolean => layer === fleetLayer(name);
      const pools = [...sources].flatMap(([pool, content]) => (partsOf(content).some(isOwn) ? pool : [])).toSorted();
      const content = layerContentOf({
        keys: all.flatMap(({ keys }) => keys.filter(isOwn)),
        tuneds: all.flatMap(({ tuneds }) => tuneds.filter(isOwn)),
      });
      return [name, { uid, stable: { ...content, nodePools: pools.includes(allPools) ? undefined : pools } }];
    }),
  );
  // What stands in a source, though a layer that is not there for it would beat it, has taken that layer over.
  const layers = layersOf(holdings);
  const takeovers = [...sources].flatMap(([pool, present]) => {
    const stands = (one: LayeredKey): boolean =>
      present.keys.some(({ key, layer }) => key === one.key && layer === one.layer);
    const ofKeys = settleKeys(stackOf(layers, pool, (key) => key)).flatMap(({ contender, by }) =>
      by !== undefined && stands(contender) && !stands(by) ? { heir: contender.layer, from: by.layer } : [],
    );
    const ofTuneds = present.tuneds.flatMap(({ layer: heir, tuned }) =>
      tunedStackOf(layers, pool).flatMap((rival) =>
        rival.tuned.name === tuned.name && rival.layer < heir ? { heir, from: rival.layer } : [],
      ),
    );
    return [...ofKeys, ...ofTuneds].map(({ heir, from }) => ({
      heir,
      id: layers.find(({ name }) => name === from)?.id ?? '',
    }));
  });
  return mapValues(holdings, (holding, name) => {
    const replaces = [
      ...new Set(takeovers.flatMap(({ heir, id }) => (heir === fleetLayer(name) ? id : []))),
    ].toSorted();
    return replaces.length > 0 ? { uid, stable: { ...holding.stable, replaces } } : holding;
  });
}

import pickBy from 'lodash/pickBy.js';
import { allPools } from '../api/names.js';
import type { ClusterStatus } from '../api/status.js';
import { isLabelValue } from '../api/syntax.js';
import { losesMost, noNodeIn } from '../plan/loss.js';
import {
  describeLayer,
  flatten,
  flattenTuneds,
  fleetLayer,
  globalLayer,
  keyOfWhole,
  type Layer,
  type LayeredKey,
  layerIdOf,
  partsOf,
  poolLayer,
  poolsNamedBy,
} from '../tuned/layers/stack.js';
import { bareKey } from '../tuned/layers/sysctls.js';
import { digestOfTuned, sharedTuned } from '../tuned/layers/whole.js';
import { holdingsBehind, type ObservedLayers, type SourcesByPool, scopesBehind } from './generate.js';
import { faultIn, type Holdings, inheritedUid, type LayerContent, layersOf } from './ledger.js';
import type { HoldingInput } from './next-holding.js';
import { contentFor, revisionOf, setsNothing } from './revision.js';

/** A layer that a cluster is about to lose, through no rollout or rollback. */
export interface LayerLoss {
  readonly id: string;
  /** For people. */
  readonly what: string;
  /** Why it is held whatever the limit allows, if it is. */
  readonly doubt?: { readonly cause: 'move' | 'restore'; readonly why: string };
}

const restoring = {
  cause: 'restore',
  why: 'the management cluster has no record of it, as in the middle of a restore',
} as const;

/** The hosted cluster's owner can make up layers. */
const maxInherited = 50;

/** The key in a prune record of the loss of a layer. */
export function layerLossId(layerId: string): string {
  return `layer/${layerId}`;
}

export function idOfLayer({ name, nodePools }: Layer): string {
  return layerIdOf(name, nodePools?.[0] ?? '');
}

export function layerOfKept(content: LayerContent): Layer {
  return { ...content, name: content.nodePools ? poolLayer : globalLayer };
}

/** The ids of the layers that a cluster has. */
export function layerIdsOf(
  holdings: Holdings,
  scopes: readonly Layer[],
  sources: SourcesByPool = new Map(),
): Set<string> {
  return new Set([
    ...Object.keys(holdings).map(fleetLayer),
    ...scopes.filter(({ sysctls }) => Object.keys(sysctls).length > 0).map(idOfLayer),
    ...[...sources].flatMap(([pool, content]) => partsOf(content).map(({ layer }) => layerIdOf(layer, pool))),
  ]);
}

/** What a cluster's status shows of layers that are not `known`, as far as a ledger could hold it. */
export function inheritedLayers(
  reported: Pick<ClusterStatus, 'inheritedLayers' | 'inheritedTuneds'>,
  known: ReadonlySet<string>,
): { readonly holdings: Holdings; readonly scopes: readonly Layer[] } {
  const isNew = ({ layer, pool }: { layer: string; pool: string }): boolean =>
    isLabelValue(pool) && !known.has(layerIdOf(layer, pool));
  const keys = (reported.inheritedLayers ?? []).filter(isNew);
  const tuneds = (reported.inheritedTuneds ?? [])
    .flatMap(({ pools, layer, tuned }) => pools.map((pool) => ({ pool, layer, tuned: sharedTuned(tuned) })))
    .filter(isNew);
  const sources = new Map(
    [...keys, ...tuneds].map(({ pool }) => [
      pool,
      { keys: keys.filter((one) => one.pool === pool), tuneds: tuneds.filter((one) => one.pool === pool) },
    ]),
  );
  const isValid = (content: LayerContent | undefined): boolean => faultIn(content) === undefined;
  const holdings = pickBy(
    holdingsBehind(sources, inheritedUid),
    ({ stable }, name) => /^[a-z0-9][-a-z0-9.]{0,252}$/.test(name) && isValid(stable),
  );
  const scopes = scopesBehind(sources).filter((scope) => isValid(scope) && scope.nodePools?.[0] !== allPools);
  return known.size + Object.keys(holdings).length + scopes.length > maxInherited
    ? { holdings: {}, scopes: [] }
    : { holdings, scopes };
}

/** Each declared scope, over the kept one of its id. */
export function scopesInForce(declared: readonly Layer[], kept: readonly Layer[]): readonly Layer[] {
  const merged = new Map(kept.map((scope) => [idOfLayer(scope), scope]));
  for (const scope of declared) {
    const own = new Set(Object.keys(scope.sysctls).map(bareKey));
    const under = pickBy(merged.get(idOfLayer(scope))?.sysctls, (_, key) => !own.has(bareKey(key)));
    merged.set(idOfLayer(scope), { ...scope, sysctls: { ...under, ...scope.sysctls } });
  }
  return [...merged.values()];
}

/** The scopes that a cluster had before the present ones were read. */
export function formerScopes({ sources, keptScopes }: ObservedLayers): readonly Layer[] {
  return scopesInForce(scopesBehind(sources), keptScopes);
}

/** What going from a cluster's layers to these `holdings` and the declared scopes would take from it. `heldFor` gives the cause of an earlier hold. */
export function lossesOf(
  cluster: ObservedLayers,
  holdings: Holdings,
  inputs: readonly HoldingInput[],
  heldFor: (id: string) => string | undefined,
): LayerLoss[] {
  if (cluster.isUntuned) return [];
  const { declaredScopes } = cluster;
  const scopes = declaredScopes ? formerScopes(cluster) : [];
  const before = [...layersOf(cluster.holdings), ...(declaredScopes ? scopes : cluster.scopes)];
  const isLost = (id: string, next: Holdings = holdings): boolean =>
    losesLayer(id, before, [...layersOf(next), ...(declaredScopes ?? cluster.scopes)]);

  const ofTunings = inputs.flatMap((input): LayerLoss | [] => {
    const { name, uid, status } = input.tuning;
    const [held, id] = [cluster.holdings[name], fleetLayer(name)];
    if (held?.stable === undefined) return [];
    const loss = (why: string): LayerLoss => ({
      id,
      what: `${describeLayer(id)}, which ${why}`,
      doubt: held.uid === inheritedUid ? restoring : undefined,
    });
    const { spec, labels, grant, goesNowhere } = input;
    // A wave that changes or removes keys is no loss. One that takes away keys which the revision still sets may be a slip.
    if (status.progress?.phase === 'Progressing' && spec !== undefined && !setsNothing(spec)) {
      const stable = contentFor({ ...spec, replaces: status.progress.replaces }, labels);
      const isUndo = revisionOf(spec).id === status.previous?.id;
      // Grants lapse at each step, and a hold must not.
      const isDue = grant ? goesNowhere || (stable === undefined && !isUndo) : heldFor(id) !== undefined;
      if (isDue && isLost(id, { ...holdings, [name]: { uid, stable } }))
        return loss(stable ? 'now reaches no node' : 'no longer selects the cluster');
    }
    const isRemoval = setsNothing(status.lastGood) || (held.trial && !held.trial.content);
    return !holdings[name]?.stable && !isRemoval && isLost(id) ? loss('no longer selects the cluster') : [];
  });
  const lostScopes = scopes.filter((scope) => isLost(idOfLayer(scope)));
  return [...ofTunings, ...lostScopes.flatMap((scope) => lossOfScope(scope, cluster, heldFor(idOfLayer(scope))))];
}

function losesLayer(id: string, before: readonly Layer[], after: readonly Layer[]): boolean {
  let [had, has] = [0, 0];
  for (const pool of poolsNamedBy(before)) {
    const isOwn = ({ layer }: Pick<LayeredKey, 'layer'>): boolean => layerIdOf(layer, pool) === id;
    const own = new Map(valuesIn(before, pool).flatMap((one) => (isOwn(one) ? [[one.key, one.value]] : [])));
    had += own.size;
    // A key that another layer now sets to the same value has only moved.
    const kept = valuesIn(after, pool).filter((one) => isOwn(one) || own.get(one.key) === one.value);
    has += new Set(kept.map(({ key }) => key)).size;
  }
  return losesMost(had, has);
}

/** A whole Tuned counts as one key. */
function valuesIn(layers: readonly Layer[], pool: string): Pick<LayeredKey, 'key' | 'value' | 'layer'>[] {
  return [
    ...flatten(layers, pool),
    ...flattenTuneds(layers, pool).map(({ layer, tuned }) => ({
      layer,
      key: keyOfWhole(tuned.name),
      value: digestOfTuned(tuned),
    })),
  ];
}

/** A scope has moved if another pool's now has its keys. As with a source, that is a slip if only the old pool has nodes. */
function lossOfScope(scope: Layer, cluster: ObservedLayers, heldFor: string | undefined): LayerLoss | [] {
  const { declaredScopes = [], keptScopes, populatedPools } = cluster;
  const [id, from] = [idOfLayer(scope), scope.nodePools?.[0]];
  const has = (scopes: readonly Layer[], one: Layer): boolean =>
    scopes.some((other) => idOfLayer(other) === idOfLayer(one));
  const name = from === undefined ? describeLayer(scope.name) : `the scope of the pool "${from}"`;
  const keys = Object.keys(scope.sysctls);
  const heirs = declaredScopes.filter(
    ({ nodePools, sysctls }) =>
      from !== undefined && nodePools && !losesMost(keys.length, keys.filter((key) => key in sysctls).length),
  );
  const newcomers = heirs.filter((heir) => heldFor === 'move' || !has(formerScopes(cluster), heir));
  const isPopulated = ({ nodePools = [] }: Layer): boolean => nodePools.some((pool) => populatedPools?.includes(pool));
  if (populatedPools && !isPopulated(scope) && (newcomers.length > 0 || heirs.some(isPopulated))) return [];
  const to = newcomers.find((heir) => !isPopulated(heir))?.nodePools?.[0];
  if (to !== undefined) {
    const why = populatedPools ? noNodeIn(to, populatedPools) : 'the Nodes cannot be seen';
    return { id, what: `${name}, which has moved`, doubt: { cause: 'move', why } };
  }
  // One that is kept, and for no other cause, was read back from the hosted cluster.
  const isInherited = has(keptScopes, scope) && (heldFor ?? 'restore') === 'restore';
  return { id, what: `${name}, which is gone or emptied`, doubt: isInherited ? restoring : undefined };
}

import isEmpty from 'lodash/isEmpty.js';
import pickBy from 'lodash/pickBy.js';
import { allPools } from '../api/names.js';
import { isError } from '../api/problem.js';
import type { ClusterStatus } from '../api/status.js';
import { isLabelValue } from '../api/syntax.js';
import { losesMost, noNodeIn } from '../plan/loss.js';
import {
  describeLayer,
  flatten,
  fleetLayer,
  globalLayer,
  type Layer,
  layerIdOf,
  poolLayer,
  poolsNamedBy,
} from '../tuned/layers/stack.js';
import { bareKey, checkSysctls } from '../tuned/layers/sysctls.js';
import { holdingsBehind, type ObservedLayers, type SourcesByPool, scopesBehind } from './generate.js';
import { type Holdings, type LayerContent, layersOf } from './ledger.js';
import type { HoldingInput } from './next-holding.js';

/** A layer that a cluster is about to lose, through no rollout or rollback. */
export interface LayerLoss {
  readonly id: string;
  /** For people. */
  readonly what: string;
  /** Why it is held whatever the limit allows, if it is. */
  readonly doubt?: { readonly cause: 'move' | 'restore'; readonly why: string };
}

const restoring = { cause: 'restore', why: 'the management cluster may be in the middle of a restore' } as const;

/** The `uid` of a holding that was read back from the hosted cluster. */
const inheritedUid = 'inherited';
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
    ...[...sources].flatMap(([pool, keys]) => keys.map(({ layer }) => layerIdOf(layer, pool))),
  ]);
}

/** What a cluster's status shows of layers that are not `known`, as far as a ledger could hold it. */
export function inheritedLayers(
  reported: ClusterStatus['inheritedLayers'] = [],
  known: ReadonlySet<string>,
): { readonly holdings: Holdings; readonly scopes: readonly Layer[] } {
  const keys = reported.filter(({ layer, pool }) => isLabelValue(pool) && !known.has(layerIdOf(layer, pool)));
  const sources = new Map(keys.map(({ pool }) => [pool, keys.filter((one) => one.pool === pool)]));
  const isValid = (content: LayerContent | undefined): boolean => !checkSysctls(content?.sysctls ?? {}).some(isError);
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
  const { declaredScopes } = cluster;
  const scopes = declaredScopes ? formerScopes(cluster) : [];
  const before = [...layersOf(cluster.holdings), ...(declaredScopes ? scopes : cluster.scopes)];
  const after = [...layersOf(holdings), ...(declaredScopes ?? cluster.scopes)];
  const isLost = (id: string): boolean => {
    const isKept = poolsNamedBy(before).flatMap((pool) => {
      const next = new Map(flatten(after, pool).map((one) => [one.key, one]));
      const own = flatten(before, pool).filter(({ layer }) => layerIdOf(layer, pool) === id);
      // A key that another layer now sets to the same value has only moved.
      return own.map(({ key, value, layer }) => next.get(key)?.layer === layer || next.get(key)?.value === value);
    });
    return losesMost(isKept, Boolean);
  };

  const ofTunings = inputs.flatMap(({ tuning: { name, status }, grant, goesNowhere }): LayerLoss | [] => {
    const [held, id] = [cluster.holdings[name], fleetLayer(name)];
    const doubt = held?.uid === inheritedUid ? restoring : undefined;
    // A wave is no loss, unless it only takes away because of a slip. Grants lapse at each step, and its hold must not.
    const isAstray = grant ? goesNowhere && isLost(id) : status.progress?.phase === 'Progressing' && heldFor(id);
    if (isAstray && !held?.trial) return { id, what: `${describeLayer(id)}, which now reaches no node`, doubt };
    const isRemoval = isEmpty(status.lastGood?.sysctls) || (held?.trial && !held.trial.content);
    const isDeselected = held?.stable && !holdings[name]?.stable && !isRemoval && isLost(id);
    return isDeselected ? { id, what: `${describeLayer(id)}, which no longer selects the cluster`, doubt } : [];
  });
  const lostScopes = scopes.filter((scope) => isLost(idOfLayer(scope)));
  return [...ofTunings, ...lostScopes.flatMap((scope) => lossOfScope(scope, cluster, heldFor(idOfLayer(scope))))];
}

/** A scope has moved if another pool's now has its keys. As with a source, that is a slip if only the old pool has nodes. */
function lossOfScope(scope: Layer, cluster: ObservedLayers, heldFor: string | undefined): LayerLoss | [] {
  const { declaredScopes = [], keptScopes, populatedPools } = cluster;
  const [id, from] = [idOfLayer(scope), scope.nodePools?.[0]];
  const has = (scopes: readonly Layer[], one: Layer): boolean =>
    scopes.some((other) => idOfLayer(other) === idOfLayer(one));
  const what = `${from === undefined ? describeLayer(scope.name) : `the scope of the pool "${from}"`}, which is gone or emptied`;
  const heirs = declaredScopes.filter(
    ({ nodePools, sysctls }) => nodePools && !losesMost(Object.keys(scope.sysctls), (key) => key in sysctls),
  );
  if (from !== undefined && populatedPools !== undefined && heirs.length > 0) {
    if (!populatedPools.includes(from)) return [];
    const to = heirs
      .filter((heir) => heldFor === 'move' || !has(formerScopes(cluster), heir))
      .flatMap(({ nodePools = [] }) => nodePools)
      .find((pool) => !populatedPools.includes(pool));
    if (to !== undefined) return { id, what, doubt: { cause: 'move', why: noNodeIn(to, populatedPools) } };
  }
  // One that is kept, and for no other cause, was read back from the hosted cluster.
  return { id, what, doubt: has(keptScopes, scope) && (heldFor ?? 'restore') === 'restore' ? restoring : undefined };
}

import pickBy from 'lodash/pickBy.js';
import sortBy from 'lodash/sortBy.js';
import { fleetLayer, partsOf } from '../tuned/layers/stack.js';
import { desiredSources, type ObservedLayers, type SourcesByPool } from './generate.js';
import type { Holdings, Ledger } from './ledger.js';
import { formerScopes, idOfLayer, layerIdsOf, scopesInForce } from './losses.js';
import { type HoldingInput, nextHolding } from './next-holding.js';
import { describeOrphan, orphanedTuning, orphansIn, withoutTakenKeys } from './orphans.js';

/** The oldest are forgotten. A cluster that has been away for that long then keeps their keys, and says so. */
const maxRemoved = 200;

/** What one pass over a cluster is to write. `sources` is absent while they cannot be known. */
interface LayersPlan extends Pick<Ledger, 'holdings' | 'keptScopes' | 'removed' | 'problems'> {
  readonly sources?: SourcesByPool;
  /** Whether writing it takes any key or Tuned from the cluster. */
  readonly takesAway: boolean;
}

/** What a FleetTuning that is not among the `inputs` has given stays as it is. */
export function nextHoldings(holdings: Holdings, inputs: readonly HoldingInput[]): Holdings {
  const held = new Map(Object.entries(holdings));
  for (const input of inputs) {
    const holding = nextHolding(held.get(input.tuning.name), input);
    if (holding === undefined) held.delete(input.tuning.name);
    else held.set(input.tuning.name, holding);
  }
  return Object.fromEntries(held);
}

/**
 * The ledger and the sources for the `next` holdings and the declared scopes, but with the layers whose ids are in `kept`
 * as they were. `existing` is every FleetTuning, or absent while they cannot be watched.
 */
export function planLayers(
  cluster: ObservedLayers,
  next: Holdings,
  kept: ReadonlySet<string>,
  existing: readonly { readonly name: string }[] | undefined,
): LayersPlan {
  const { declaredScopes } = cluster;
  const held = {
    ...(!cluster.isUntuned && next),
    ...pickBy(cluster.holdings, (_, name) => kept.has(fleetLayer(name))),
  };
  const sorted = sortBy(Object.entries(withoutTakenKeys(held, existing ? orphansIn(held, existing) : [])), 0);
  const holdings = Object.fromEntries(sorted);
  const keptScopes = declaredScopes
    ? formerScopes(cluster).filter((scope) => kept.has(idOfLayer(scope)))
    : cluster.keptScopes;
  const scopes = declaredScopes ? scopesInForce(declaredScopes, keptScopes) : cluster.scopes;
  const { sources, problems } = desiredSources({ ...cluster, holdings, scopes });

  const had = new Set([...cluster.removed, ...layerIdsOf(cluster.holdings, cluster.keptScopes, cluster.sources)]);
  const has = layerIdsOf(holdings, scopes);
  const removed = [...had].filter((id) => !has.has(id)).slice(-maxRemoved);
  const orphans = existing
    ? sorted.flatMap(([name, holding]) =>
        existing.some((one) => one.name === name) ? [] : describeOrphan(name, holding),
      )
    : cluster.reported.filter(({ reason }) => reason === orphanedTuning);
  return {
    holdings,
    keptScopes:
      keptScopes.length > 0 ? keptScopes.map(({ sysctls, nodePools }) => ({ sysctls, nodePools })) : undefined,
    removed: removed.length > 0 ? removed : undefined,
    problems: [...cluster.scopeProblems, ...problems, ...orphans],
    sources,
    takesAway: sources !== undefined && takesAway(cluster.sources, sources),
  };
}

/** Whether some pool would lose a key or a Tuned, or have one fall back on a weaker layer. */
function takesAway(before: SourcesByPool, after: SourcesByPool): boolean {
  return [...before].some(([pool, content]) => {
    const next = after.get(pool);
    const kept = new Set((next ? partsOf(next) : []).map(({ key, layer }) => `${layer} ${key}`));
    return partsOf(content).some(({ key, layer }) => !kept.has(`${layer} ${key}`));
  });
}

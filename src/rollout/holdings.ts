import sortBy from 'lodash/sortBy.js';
import type { Problem } from '../api/problem.js';
import { desiredSources, type ObservedLayers, type SourcesByPool } from './generate.js';
import { type Holding, type Holdings, inForce } from './ledger.js';
import { type HoldingInput, nextHolding } from './next-holding.js';

const orphanedTuning = 'OrphanedTuning';

/** What one pass over a cluster is to write. `sources` is absent while they cannot be known. */
interface LayersPlan {
  readonly holdings: Holdings;
  readonly sources?: SourcesByPool;
  readonly problems: readonly Problem[];
  /** Whether writing it takes any tuning from the cluster. */
  readonly isLoss: boolean;
}

/**
 * The generator's every decision. What a FleetTuning that is not among the `inputs` has given stays as it is.
 * `existing` is every FleetTuning, or absent while they cannot be watched.
 */
export function planLayers(
  cluster: ObservedLayers,
  inputs: readonly HoldingInput[],
  existing: readonly { readonly name: string }[] | undefined,
): LayersPlan {
  const held = new Map(Object.entries(cluster.holdings));
  for (const input of inputs) {
    const holding = nextHolding(held.get(input.tuning.name), input);
    if (holding === undefined) held.delete(input.tuning.name);
    else held.set(input.tuning.name, holding);
  }
  const sorted = sortBy([...held], 0);
  const holdings = Object.fromEntries(sorted);
  const { sources, problems } = desiredSources({ ...cluster, holdings });
  const orphans = existing
    ? sorted.filter(([name]) => !existing.some((tuning) => tuning.name === name)).flatMap(describeOrphan)
    : cluster.reported.filter(({ reason }) => reason === orphanedTuning);
  const isLoss = sources !== undefined && takesAway(cluster.sources, sources);
  return { holdings, sources, problems: [...cluster.scopeProblems, ...problems, ...orphans], isLoss };
}

function describeOrphan([name, holding]: [string, Holding]): Problem | [] {
  const keys = Object.keys(inForce(holding)?.sysctls ?? {});
  if (keys.length === 0) return [];
  const shown = keys.length > 5 ? `${keys.slice(0, 5).join(', ')} and ${keys.length - 5} more` : keys.join(', ');
  const fix = 'to remove them, create a FleetTuning of that name with no sysctls, and delete it once it is Ready';
  const message = `the FleetTuning ${name} is gone, and its orphaned keys stay in place (${shown}); ${fix}`;
  return { severity: 'warning', reason: orphanedTuning, message };
}

/** Whether some pool would lose a key, or have one fall back on a weaker layer. */
function takesAway(before: SourcesByPool, after: SourcesByPool): boolean {
  return [...before].some(([pool, keys]) => {
    const kept = new Set((after.get(pool) ?? []).map(({ key, layer }) => `${layer} ${key}`));
    return keys.some(({ key, layer }) => !kept.has(`${layer} ${key}`));
  });
}

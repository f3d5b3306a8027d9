import groupBy from 'lodash/groupBy.js';
import sortBy from 'lodash/sortBy.js';
import uniqBy from 'lodash/uniqBy.js';
import type { Problem } from '../../api/problem.js';
import type { Override } from '../../api/profile.js';
import type { PoolStatus } from '../../api/status.js';
import { nodeCount, nodesOfPool } from '../../nodes/counts.js';
import { excerpt, quote } from '../../text/findings.js';
import { AgentProfiles } from '../../tuned/desired/choose.js';
import { overridesIn } from '../../tuned/desired/overrides.js';
import { rulingsOn } from '../../tuned/desired/rulings.js';
import { describeLayer, fleetTuningOf, type Layer, type LayeredKey, stackOf } from '../../tuned/layers/stack.js';
import { builtInPlugins } from '../../tuned/plugins/registry.js';
import type { PoolTuned } from '../../tuned/selection/pool.js';
import type { NodeIdleKeys } from './idle.js';

export type CountedOverride = NonNullable<PoolStatus['overrides']>[number];

export interface NodeOverrides extends NodeIdleKeys {
  /** Of its profile's lines. Nodes that are alike share one list. */
  readonly overrides?: readonly Override[];
}

const maxOverrides = 50;
const maxWarnings = 10;

/** For an agent that reports none. It knows no defaults, and lets a floor replace a higher value too. */
export function overridesUnderEarlierAgent(
  tuneds: readonly PoolTuned[],
  profile: string,
  keys: readonly LayeredKey[],
): Override[] {
  const seen = tuneds.map((tuned) => ({ ...tuned, annotations: {} }));
  const translation = new AgentProfiles(seen, [], { plugins: builtInPlugins, allowsProgramKeys: true }).read(profile);
  const rulings = rulingsOn(
    translation,
    keys.filter(({ isDefault }) => !isDefault),
  );
  return overridesIn(
    rulings.map((ruling) => {
      const { contender, by } = ruling;
      return contender.from === 'layer' && by?.from === 'profile'
        ? { contender: by, fate: 'overridden', by: contender }
        : ruling;
    }),
  );
}

/** A node is given only the strongest key, so it cannot tell what that has beaten. */
export function overridesAmong(layers: readonly Layer[], pool: string): Override[] {
  const keys = layers.length < 2 ? [] : stackOf(layers, pool, (key) => key);
  return overridesIn(rulingsOn({ assignments: [], sources: new Map() }, keys));
}

/** Whatever a node says, only what `keys` beat is counted. */
export function countOverrides(
  nodes: readonly NodeOverrides[],
  amongLayers: readonly Override[],
  keys: readonly LayeredKey[],
): CountedOverride[] {
  const lists = new Map<readonly Override[], number>();
  for (const { overrides } of nodes) if (overrides?.length) lists.set(overrides, (lists.get(overrides) ?? 0) + 1);
  const counts = new Map<string, CountedOverride>();
  for (const [list, count] of lists) {
    for (const one of uniqBy(list.slice(0, maxOverrides).map(tidied), idOf))
      if (one.layer === undefined)
        counts.set(idOf(one), { ...one, nodes: count + (counts.get(idOf(one))?.nodes ?? 0) });
  }
  for (const one of amongLayers) {
    // Where the stronger key is idle it has beaten nothing.
    const reached = nodes.filter(({ idle }) => !idle.some(({ key }) => key === one.by.key));
    if (reached.length > 0) counts.set(idOf(one), { ...one, nodes: reached.length });
  }
  const isOfKeys = ({ by }: Override): boolean => keys.some(({ key, layer }) => key === by.key && layer === by.layer);
  return sortBy([...counts.values()].filter(isOfKeys), 'key', idOf);
}

function idOf({ key, value, layer, tuned, profile, line, by }: Override): string {
  return JSON.stringify([key, value, layer, tuned, profile, line, by.key, by.value, by.layer]);
}

/** A report's texts are whatever the cluster's owner likes. */
function tidied({ key, value, layer, profile, tuned, line, isCancelled, by }: Override): Override {
  const short = (text: string | undefined): string | undefined => text && excerpt(text, 253);
  return {
    key: excerpt(key, 253),
    value: short(value),
    layer,
    profile: short(profile),
    tuned: short(tuned),
    line,
    isCancelled,
    by: { key: by.key, value: short(by.value), layer: by.layer },
  };
}

/** One for each of the first few keys that win. What the nodes say is kept to `detail`, so they cannot make it a new problem. */
export function overrideProblems(pool: string, overrides: readonly CountedOverride[]): Problem[] {
  const winners = Object.values(groupBy(overrides, ({ by }) => `${by.key} ${by.layer}`)).slice(0, maxWarnings);
  return winners.flatMap((beaten) =>
    beaten.slice(0, 1).map(({ by: { key, layer = '' } }): Problem => {
      const yielding = fleetTuningOf(layer) === undefined ? "a FleetTuning's spec.defaults" : 'spec.defaults';
      const fix = `to let that hold, move the key to ${yielding}, or else remove one of the two`;
      return {
        severity: 'warning',
        reason: 'KeyOverridden',
        message: `${key} of ${describeLayer(layer)} overrides another value on ${nodesOfPool(pool)}; ${fix}`,
        detail: beaten.map(describeOverride).join('; '),
      };
    }),
  );
}

function describeOverride({
  key,
  value,
  layer,
  profile = '',
  tuned,
  line,
  isCancelled,
  by,
  nodes,
}: CountedOverride): string {
  const party =
    layer === undefined
      ? `the profile ${quote(profile)} in the Tuned ${tuned}${line ? `, line ${line},` : ''}`
      : describeLayer(layer);
  return `${by.key}=${by.value} ${isCancelled ? 'cancels' : 'overrides'} ${key}=${value} of ${party} on ${nodeCount(nodes)}`;
}

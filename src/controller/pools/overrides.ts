import groupBy from 'lodash/groupBy.js';
import min from 'lodash/min.js';
import sortBy from 'lodash/sortBy.js';
import uniqBy from 'lodash/uniqBy.js';
import type { Problem } from '../../api/problem.js';
import type { Override } from '../../api/profile.js';
import type { PoolStatus } from '../../api/status.js';
import { nodeCount } from '../../nodes/counts.js';
import { overrideHeadline, overrideSides } from '../../nodes/overrides.js';
import { excerpt } from '../../text/findings.js';
import { AgentProfiles } from '../../tuned/desired/choose.js';
import { overridesIn } from '../../tuned/desired/overrides.js';
import { rulingsOn } from '../../tuned/desired/rulings.js';
import { type Layer, type LayeredKey, stackOf } from '../../tuned/layers/stack.js';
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
  const lists = new Map<readonly Override[], string[]>();
  for (const { name, overrides } of nodes)
    if (overrides?.length && lists.get(overrides)?.push(name) === undefined) lists.set(overrides, [name]);
  const counts = new Map<string, CountedOverride>();
  const count = (one: Override, names: readonly string[]): void => {
    const { nodes: before = 0, firstNode } = counts.get(idOf(one)) ?? {};
    counts.set(idOf(one), { ...one, nodes: before + names.length, firstNode: min([firstNode, min(names)]) });
  };
  for (const [list, names] of lists)
    for (const one of uniqBy(list.slice(0, maxOverrides).map(tidied), idOf))
      if (one.layer === undefined) count(one, names);
  for (const one of uniqBy(amongLayers, idOf)) {
    // Where the stronger key is idle it has beaten nothing.
    const reached = nodes.flatMap(({ name, idle }) => (idle.some(({ key }) => key === one.by.key) ? [] : name));
    if (reached.length > 0) count(one, reached);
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
  const winners = Object.entries(groupBy(overrides, (one) => overrideHeadline(pool, one))).slice(0, maxWarnings);
  return winners.map(([message, beaten]) => ({
    severity: 'warning',
    reason: 'KeyOverridden',
    message,
    detail: beaten.map((one) => `${overrideSides(one)}, on ${nodeCount(one.nodes)}`).join('; '),
  }));
}

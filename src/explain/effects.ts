import memoize from 'lodash/memoize.js';
import uniqBy from 'lodash/uniqBy.js';
import { splitArguments } from '../api/kernel-arguments.js';
import { defaultTunedName } from '../api/names.js';
import type { LayeredKey } from '../tuned/layers/stack.js';
import { Budget } from '../tuned/loader/budget.js';
import type { Resolution } from '../tuned/loader/model.js';
import { resolveProfile } from '../tuned/loader/resolve.js';
import { builtInPlugins } from '../tuned/plugins/registry.js';
import { libraryOf, type PoolTuned, profilesOf, type Rule, rulesOf } from '../tuned/selection/pool.js';
import { isPoolWide } from '../tuned/selection/select.js';
import { withLayers } from './layers.js';
import { describeMatch } from './rules.js';

/** A side that is absent was, or will be, unset. */
interface Transition {
  readonly before?: string;
  readonly after?: string;
}

type Difference =
  | ({ readonly kind: 'profile' | 'includes' | 'cmdline' } & Transition)
  | ({ readonly kind: 'setting'; readonly section: string; readonly key: string } & Transition)
  | { readonly kind: 'fault'; readonly message: string }
  /** `may-reboot`: a profile that only the node has builds the kernel arguments, and what it is given changes. */
  | { readonly kind: 'reboot' | 'may-reboot' | 'no-machine-config' };

/** One thing that a change to a pool's Tuneds does to its nodes. With a `match`, only to those that it selects. */
export type Effect = Difference & { readonly pool: string; readonly match?: string };

/** What one kind of node gets. */
interface ResolvedRule {
  readonly rule: Rule;
  readonly resolution: Resolution;
}

/** The keys that lie on top of every profile of the pool. */
interface LayersChange {
  readonly before: readonly LayeredKey[];
  readonly after: readonly LayeredKey[];
}

/** Stock profiles that set kernel arguments, and includes whose very name only the node knows. */
const bootingGap =
  /^the include "(?!-?provider-)| (?:aws|cpu-partitioning|intel-sst|network-latency|realtime|openshift-node-performance-)/;

/** Compares what a pool's nodes get from two sets of Tuneds: first nodes that no `match` selects, then each `match`. */
export function effectsOn(
  pool: string,
  before: readonly PoolTuned[],
  after: readonly PoolTuned[],
  layers: LayersChange = { before: [], after: [] },
): Effect[] {
  const [old, next] = [winningRulesOf(before), winningRulesOf(after)];
  return [...new Set([undefined, ...old.keys(), ...next.keys()])].flatMap((match) => {
    const [from, to] = [old.get(match), next.get(match)];
    // That a pool's own rule starts or stops outranking the platform's shows in the pool-wide lines.
    const isPlatforms = (from ?? to)?.rule.tuned.hostedName === defaultTunedName && !(from && to);
    if (match !== undefined && isPlatforms) return [];
    const differences = compare(from ?? old.get(undefined), to ?? next.get(undefined), match === undefined, layers);
    return differences.map((difference): Effect => ({ pool, match, ...difference }));
  });
}

/** The rules that can win, by their `match` in words. Nothing after the first pool-wide rule can. */
function winningRulesOf(tuneds: readonly PoolTuned[]): Map<string | undefined, ResolvedRule> {
  const library = libraryOf(tuneds.flatMap(profilesOf), [], builtInPlugins);
  const budget = new Budget();
  const resolve = memoize((names: string) => resolveProfile(names, library, budget));
  const rules = rulesOf(tuneds);
  const reachable = rules.slice(0, rules.findIndex(isPoolWide) + 1 || rules.length);
  const keyOf = (rule: Rule): string | undefined => (isPoolWide(rule) ? undefined : describeMatch(rule.match ?? []));
  return new Map(uniqBy(reachable, keyOf).map((rule) => [keyOf(rule), { rule, resolution: resolve(rule.profile) }]));
}

function compare(
  from: ResolvedRule | undefined,
  to: ResolvedRule | undefined,
  poolWide: boolean,
  layers: LayersChange,
): Difference[] {
  const changed = (kind: 'profile' | 'includes' | 'cmdline', read: (side: ResolvedRule) => string): Difference[] => {
    const [before, after] = [from, to].map((side) => (side && read(side)) || undefined);
    return before === after ? [] : [{ kind, before, after }];
  };
  const settings = changedSettings(valuesOf(from?.resolution, layers.before), valuesOf(to?.resolution, layers.after));
  const cmdline = changed('cmdline', ({ resolution }) => argumentsOf(resolution));
  const differences = [
    ...changed('profile', ({ rule }) => rule.profile),
    ...changed('includes', ({ resolution }) => resolution.gaps.join(', ')),
    ...settings,
    ...cmdline,
  ];

  const [fault] = to?.resolution.faults ?? [];
  if (fault !== undefined && (differences.length > 0 || fault.message !== from?.resolution.faults[0]?.message))
    differences.push({ kind: 'fault', message: fault.message });
  if (cmdline.length > 0) differences.push({ kind: poolWide ? 'reboot' : 'no-machine-config' });
  else if (poolWide && unseenArgumentsOf(from?.resolution) !== unseenArgumentsOf(to?.resolution))
    differences.push({ kind: 'may-reboot' });
  return differences;
}

/** As a MachineConfig holds them, for which the spacing between arguments is no change. */
function argumentsOf({ cmdline }: Resolution): string {
  return splitArguments(cmdline?.value ?? '').join(' ');
}

/** All that goes into the kernel arguments of profiles that only the node has. */
function unseenArgumentsOf(resolution: Resolution | undefined): string | undefined {
  const gaps = resolution?.gaps.filter((gap) => bootingGap.test(gap)) ?? [];
  if (resolution === undefined || gaps.length === 0) return undefined;
  const inputs = [...valuesOf(resolution).values()].filter(
    ({ section, isCmdline }) => isCmdline || section === 'variables',
  );
  return JSON.stringify([gaps, inputs]);
}

function changedSettings(old: ReadonlyMap<string, Value>, next: ReadonlyMap<string, Value>): Difference[] {
  return [...new Map([...old, ...next])].flatMap(([id, { section, key, isCmdline }]): Difference | [] => {
    const [before, after] = [old.get(id)?.value, next.get(id)?.value];
    return isCmdline || before === after ? [] : { kind: 'setting', section, key, before, after };
  });
}

interface Value {
  readonly section: string;
  readonly key: string;
  readonly value: string;
  /** It is one part of the kernel arguments, which are compared whole. */
  readonly isCmdline: boolean;
}

function valuesOf(resolution: Resolution | undefined, layers: readonly LayeredKey[] = []): Map<string, Value> {
  const sections = withLayers(resolution?.sections ?? new Map(), layers, '', builtInPlugins);
  const isCmdlineKey = (type: string, key: string): boolean =>
    builtInPlugins.some((plugin) => plugin.type === type && plugin.cmdlineIn !== undefined && plugin.claims?.(key));
  const values = new Map<string, Value>();
  const add = (section: string, key: string, value: string, isCmdline = false): void =>
    void values.set(`${section}\n${key}`, { section, key, value, isCmdline });
  for (const [key, { value }] of resolution?.variables ?? []) add('variables', key, value);
  for (const { name, type, controls, settings } of sections.values()) {
    if (type !== name) add(name, 'type', type);
    for (const [key, { value }] of [...controls, ...settings]) add(name, key, value, isCmdlineKey(type, key));
  }
  return values;
}

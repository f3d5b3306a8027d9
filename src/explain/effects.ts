import differenceBy from 'lodash/differenceBy.js';
import memoize from 'lodash/memoize.js';
import partition from 'lodash/partition.js';
import uniqBy from 'lodash/uniqBy.js';
import { splitArguments } from '../api/kernel-arguments.js';
import { defaultTunedName } from '../api/names.js';
import { AgentProfiles } from '../tuned/desired/choose.js';
import { describeSections } from '../tuned/desired/devices.js';
import { describeOverride, isConditional, overrideOf, rulingsOn, type Traced } from '../tuned/desired/rulings.js';
import { isFatal, type NodeTuned, withSeverities } from '../tuned/desired/skips.js';
import { describeMatch } from '../tuned/desired/statements.js';
import type { Translation } from '../tuned/desired/translate.js';
import { idleUnderNto } from '../tuned/layers/nto.js';
import { isBeaten, type Ruling } from '../tuned/layers/precedence.js';
import { describeLayer, fleetTuningOf, type LayeredKey } from '../tuned/layers/stack.js';
import { Budget } from '../tuned/loader/budget.js';
import type { ProfileFile, Resolution } from '../tuned/loader/model.js';
import { resolveProfile } from '../tuned/loader/resolve.js';
import { addressKey } from '../tuned/plugins/plugin.js';
import { builtInPlugins } from '../tuned/plugins/registry.js';
import { sysctl } from '../tuned/plugins/sysctl.js';
import { libraryOf, profilesOf, type Rule, rulesOf } from '../tuned/selection/pool.js';
import { isPoolWide } from '../tuned/selection/select.js';

/** A side that is absent was, or will be, unset. */
interface Transition {
  readonly before?: string;
  readonly after?: string;
}

/** A key that the nodes will not get. A `conflict` is between two FleetTunings. */
interface Contest {
  readonly kind: 'override' | 'conflict';
  readonly key: string;
  readonly message: string;
}

type Difference =
  | ({ readonly kind: 'profile' | 'includes' | 'cmdline' } & Transition)
  /** `skipped`: the text changes, and our agent does not act on it. */
  | ({ readonly kind: 'setting' | 'skipped'; readonly section: string; readonly key: string } & Transition)
  | { readonly kind: 'fault'; readonly message: string }
  | Contest
  /** `may-reboot`: a profile that only the node has builds the kernel arguments, and what it is given changes. */
  | { readonly kind: 'reboot' | 'may-reboot' | 'no-machine-config' };

/** One thing that a change to a pool's Tuneds does to its nodes. With a `match`, only to those that it selects. */
export type Effect = Difference & { readonly pool: string; readonly match?: string };

/** All that tunes a pool, before a change or after it. */
export interface PoolState {
  readonly tuneds: readonly NodeTuned[];
  /** Weakest first. With those that other layers beat, if they are known. */
  readonly keys?: readonly LayeredKey[];
}

/** What one kind of node gets. */
interface ResolvedRule {
  readonly rule: Rule;
  readonly resolution: Resolution;
  /** As our agent reads it. */
  readonly translation: Translation;
  /** The agent takes nothing of it, and keeps its last good tuning. */
  readonly isRefused: boolean;
}

interface Value {
  readonly section: string;
  readonly key: string;
  readonly value: string;
  readonly isSkipped?: boolean;
  readonly isOfLayer?: boolean;
}

const noProfile: Translation = { assignments: [], sources: new Map(), skips: [], unresolved: new Map() };

/** Stock profiles that set kernel arguments, and includes whose very name only the node knows. */
const bootingGap =
  /^the include "(?!-?provider-)| (?:aws|cpu-partitioning|intel-sst|network-latency|realtime|openshift-node-performance-)/;

/** Compares what a pool's nodes get from two sets of Tuneds: first nodes that no `match` selects, then each `match`. */
export function effectsOn(
  pool: string,
  before: PoolState,
  after: PoolState,
  isNto = false,
  stock: readonly ProfileFile[] = [],
): Effect[] {
  const [old, next] = [winningRulesOf(before.tuneds, stock, isNto), winningRulesOf(after.tuneds, stock, isNto)];
  const onTop = ({ keys = [] }: PoolState): readonly LayeredKey[] => (isNto ? [] : keys);
  return [...new Set([undefined, ...old.keys(), ...next.keys()])].flatMap((match) => {
    const [had, has] = [old.get(match), next.get(match)];
    // That a pool's own rule starts or stops outranking the platform's shows in the pool-wide lines.
    const isPlatforms = (had ?? has)?.rule.tuned.hostedName === defaultTunedName && !(had && has);
    if (match !== undefined && isPlatforms) return [];
    const [from, to] = [had ?? old.get(undefined), has ?? next.get(undefined)];
    const isSkipped = (value: Value): boolean =>
      !isNto && (value.isSkipped === true || (to?.isRefused === true && !value.isOfLayer));
    const settings = changedSettings(valuesOf(from, onTop(before)), valuesOf(to, onTop(after)), isSkipped);
    const contests = (side: PoolState, resolved: ResolvedRule | undefined): Contest[] =>
      isNto ? idleKeysOf(side, pool, resolved) : contestsOn(side, resolved);
    const brought = differenceBy(contests(after, to), contests(before, from), 'message');
    const differences = [...compare(from, to, match === undefined, settings), ...brought];
    return differences.map((difference): Effect => ({ pool, match, ...difference }));
  });
}

/** The rules that can win, by their `match` in words. Nothing after the first pool-wide rule can. */
function winningRulesOf(
  tuneds: readonly NodeTuned[],
  stock: readonly ProfileFile[],
  isNto: boolean,
): Map<string | undefined, ResolvedRule> {
  const library = libraryOf(tuneds.flatMap(profilesOf), stock, builtInPlugins);
  const agent = new AgentProfiles(tuneds, stock, { plugins: builtInPlugins, allowsProgramKeys: false, isNto });
  const [budget, agentBudget] = [new Budget(), new Budget()];
  const read = memoize((names: string) => ({
    resolution: resolveProfile(names, library, budget),
    translation: agent.read(names, agent.resolve(names, agentBudget)),
  }));
  const resolve = (rule: Rule): ResolvedRule => {
    const winner = tuneds.find((tuned) => tuned === rule.tuned);
    const profile = read(rule.profile);
    return { rule, ...profile, isRefused: withSeverities(profile.translation.skips, tuneds, winner).some(isFatal) };
  };
  const rules = rulesOf(tuneds);
  const reachable = rules.slice(0, rules.findIndex(isPoolWide) + 1 || rules.length);
  const keyOf = (rule: Rule): string | undefined => (isPoolWide(rule) ? undefined : describeMatch(rule.match ?? []));
  return new Map(uniqBy(reachable, keyOf).map((rule) => [keyOf(rule), resolve(rule)]));
}

function compare(
  from: ResolvedRule | undefined,
  to: ResolvedRule | undefined,
  poolWide: boolean,
  settings: readonly Difference[],
): Difference[] {
  const changed = (kind: 'profile' | 'includes' | 'cmdline', read: (side: ResolvedRule) => string): Difference[] => {
    const [before, after] = [from, to].map((side) => (side && read(side)) || undefined);
    return before === after ? [] : [{ kind, before, after }];
  };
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
  const inputs = [...resolution.variables, ...(resolution.cmdline?.parts ?? [])].map(([key, { value }]) => [
    key,
    value,
  ]);
  return JSON.stringify([gaps, inputs]);
}

function changedSettings(
  old: ReadonlyMap<string, Value>,
  next: ReadonlyMap<string, Value>,
  isSkipped: (value: Value) => boolean,
): Difference[] {
  return [...new Map([...old, ...next])].flatMap(([id, latest]): Difference | [] => {
    const [before, after] = [old.get(id)?.value, next.get(id)?.value];
    const { section, key } = latest;
    return before === after ? [] : { kind: isSkipped(latest) ? 'skipped' : 'setting', section, key, before, after };
  });
}

/** What holds, by where it is written, so a key that only moves or is respelt is no change. The rest goes by its name. */
function valuesOf(resolved: ResolvedRule | undefined, keys: readonly LayeredKey[]): Map<string, Value> {
  const translation = resolved?.translation ?? noProfile;
  const values = new Map(writtenIn(resolved?.resolution).map((one) => [nameOf(one), one]));
  const faulty = new Set(translation.skips.map(({ section = '', key = '' }) => nameOf({ section, key })));
  for (const { contender, fate, by } of rulingsOn(translation, keys)) {
    const { key } = contender;
    const value: Value =
      contender.from === 'layer'
        ? { section: sysctl.type, key, value: contender.layered.value, isOfLayer: true }
        : {
            section: contender.section,
            key,
            value: contender.setting.value,
            isSkipped:
              contender.idle !== undefined ||
              (contender.value === undefined && (faulty.has(nameOf(contender)) || !translation.unresolved.has(key))),
          };
    if (contender.from === 'profile') values.delete(nameOf(value));
    if (fate === 'holds') values.set(isConditional(contender) ? nameOf(value) : addressKey(contender), value);
    // Only a node can tell whether the stronger one applies.
    else if (by.from === 'profile' && translation.unresolved.has(by.key)) values.set(nameOf(value), value);
  }
  // Another section, or another order, moves devices with no change to a line.
  for (const { section, share } of translation.sources.values()) {
    const yields = { section, key: 'leaves devices to', value: describeSections(share?.after ?? []) };
    if (yields.value !== '') values.set(nameOf(yields), yields);
  }
  return values;
}

/** Two FleetTunings conflict even where a scope beats both. A default that yields, a stock profile or the platform's is no news. */
function contestsOn({ keys = [] }: PoolState, resolved: ResolvedRule | undefined): Contest[] {
  const ofFleet = keys.filter(({ layer }) => fleetTuningOf(layer) !== undefined);
  const conflicts = partition(ofFleet, 'isDefault').flatMap((peers) => rulingsOn(noProfile, peers));
  const overrides = rulingsOn(resolved?.translation ?? noProfile, keys).filter(({ contender: loser, by }) => {
    if (by?.from !== 'layer') return false;
    if (loser.from === 'profile') return (loser.setting.origin.tuned ?? defaultTunedName) !== defaultTunedName;
    return !loser.layered.isDefault && !ofFleet.includes(by.layered);
  });
  return [
    ...conflicts.flatMap((one) => contestOf('conflict', one)),
    ...overrides.flatMap((one) => contestOf('override', one)),
  ];
}

function contestOf(kind: Contest['kind'], ruling: Ruling<Traced>): Contest | [] {
  const { contender, by } = ruling;
  if (by === undefined || !isBeaten(ruling)) return [];
  const { cause, fix } = describeOverride(overrideOf({ contender, by }));
  return { kind, key: contender.key, message: `${cause}; ${fix}` };
}

/** The Node Tuning Operator gets only what the layers settle among themselves, and lets a profile beat that. */
function idleKeysOf(state: PoolState, pool: string, resolved: ResolvedRule | undefined): Contest[] {
  const idle = idleUnderNto(state.tuneds, pool, resolved?.rule.profile ?? '').filter(({ isDefault }) => !isDefault);
  return [
    ...contestsOn(state, undefined),
    ...idle.map(({ key, value, layer, why }): Contest => {
      return { kind: 'override', key, message: `${key}=${value} of ${describeLayer(layer)} is not in effect: ${why}` };
    }),
  ];
}

function nameOf({ section, key }: Pick<Value, 'section' | 'key'>): string {
  return `${section}\n${key}`;
}

/** A setting counts as skipped until the agent is found to act on it. Kernel arguments are compared whole, elsewhere. */
function writtenIn(resolution: Resolution | undefined): Value[] {
  const sections = [...(resolution?.sections.values() ?? [])];
  return [
    ...Array.from(resolution?.variables ?? [], ([key, { value }]) => ({ section: 'variables', key, value })),
    ...sections.flatMap(({ name: section, type, controls, settings }) => [
      ...(type === section ? [] : [{ section, key: 'type', value: type }]),
      ...Array.from(controls, ([key, { value }]) => ({ section, key, value })),
      ...[...settings].flatMap(([key, { value }]) =>
        isCmdlineKey(type, key) ? [] : { section, key, value, isSkipped: true },
      ),
    ]),
  ];
}

function isCmdlineKey(type: string, key: string): boolean {
  return builtInPlugins.some((plugin) => plugin.type === type && plugin.cmdlineIn && plugin.claims?.(key));
}

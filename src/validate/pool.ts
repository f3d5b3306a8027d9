import isEqual from 'lodash/isEqual.js';
import memoize from 'lodash/memoize.js';
import sortBy from 'lodash/sortBy.js';
import { meaningOf } from '../api/content.js';
import type { Finding } from '../api/problem.js';
import { hostedName } from '../source/hosted-name.js';
import { quote } from '../text/findings.js';
import { Budget } from '../tuned/loader/budget.js';
import { isProfileName } from '../tuned/loader/load.js';
import type { Resolution } from '../tuned/loader/model.js';
import { resolveProfile } from '../tuned/loader/resolve.js';
import { builtInPlugins } from '../tuned/plugins/registry.js';
import {
  libraryOf,
  openShiftDefault,
  type PoolTuned,
  profilesOf,
  rulesOf,
  type TunedProfileFile,
} from '../tuned/selection/pool.js';
import { checkForAgent } from './agent.js';
import { Findings } from './findings.js';
import { checkBesideLayers } from './layers.js';
import { finding, type Input, type Surroundings } from './model.js';
import { checkProfileText } from './profile-text.js';
import { checkResolution } from './resolution.js';
import { allIncludes, checkSelection } from './selection.js';

/** Inputs whose Tuneds reach the same nodes. */
export interface InputGroup {
  /** Absent for an input that is checked alone. */
  readonly pool: string | undefined;
  readonly inputs: readonly Input[];
  /** The inputs that get findings from this group. The others get theirs from a wider one. */
  readonly checked: readonly Input[];
}

/** What the controller asks about one group. Plain data, so that it can be sent to another thread. */
export interface Review {
  readonly group: InputGroup;
  readonly isOpenShift: boolean;
  /** A source of the pool cannot be read, and may define profiles that the others name. */
  readonly isPartial: boolean;
}

/** The admins' Tuneds of a group that are shipped: of two with one name, the first by source name and then document order. */
export function tunedsOf(
  { pool, inputs }: Omit<InputGroup, 'checked'>,
  onDuplicate?: (loser: PoolTuned, winner: PoolTuned) => void,
): PoolTuned[] {
  const tuneds = new Map<string, PoolTuned>();
  for (const input of sortBy(inputs, 'name')) {
    if (input.isGenerated) continue;
    for (const { name, spec, lines } of input.manifests) {
      // Without a pool there is no hash, and a stand-in for one keeps the order of names.
      const tuned = { name, spec, lines, source: input.id, hostedName: hostedName(name, pool ?? '') };
      const winner = tuneds.get(tuned.name);
      if (winner === undefined) tuneds.set(tuned.name, tuned);
      else onDuplicate?.(tuned, winner);
    }
  }
  return [...tuneds.values()];
}

/**
 * The findings that the bridge reports for one group, by input. Notes are left out, as is what the
 * bridge learns in other ways: the reader's findings, duplicates, and what the hosted server refuses.
 */
export function review({ group, isOpenShift, isPartial }: Review): Map<string, Finding[]> {
  const findings = new Findings(group.checked, ['DuplicateTuned', ...(isPartial ? ['UnknownProfile'] : [])]);
  checkGroup(group, { defaultTuned: isOpenShift ? openShiftDefault : undefined }, findings);
  return new Map(
    [...findings.byInput()].map(([id, found]) => [id, found.filter(({ severity }) => severity !== 'note')]),
  );
}

/** Checks the profiles and rules of one group, alone and together. */
export function checkGroup(group: InputGroup, surroundings: Surroundings, findings: Findings): void {
  const checked = new Map(group.checked.map((input) => [input.id, input]));
  const add: Findings['add'] = (input, found) => (checked.has(input ?? '') ? findings.add(input, found) : undefined);
  const nameOf = ({ name, source }: PoolTuned): string => {
    const input = group.inputs.find(({ id }) => id === source);
    return `the Tuned ${quote(name)}${input === undefined ? '' : ` in ${input.name}`}`;
  };

  const own = tunedsOf(group, (loser, winner) => {
    const severity = isEqual(meaningOf(loser.spec), meaningOf(winner.spec)) ? 'warning' : 'error';
    const message = `this Tuned is skipped, because ${nameOf(winner)} has its name and comes first; rename or remove one`;
    add(loser.source, finding('DuplicateTuned', loser.lines?.name, message, severity));
  });
  const { defaultTuned, plugins = builtInPlugins } = surroundings;
  const tuneds = defaultTuned ? [...own.filter(({ source }) => source !== defaultTuned.source), defaultTuned] : own;
  const profiles = tuneds.flatMap(profilesOf);
  for (const profile of profiles) {
    if (checked.has(profile.tuned.source ?? ''))
      for (const found of checkProfileText(profile, plugins)) add(profile.tuned.source, found);
  }
  for (const [profile, other] of conflictsAmong(profiles)) {
    const message = `the profile ${quote(profile.name)} has one text in ${nameOf(profile.tuned)} and another in ${nameOf(other.tuned)}, which stops the pool's tuning; rename one, or make them equal`;
    add(profile.tuned.source, finding('ProfileConflict', profile.line, message));
  }
  const context = {
    pool: group.pool,
    defined: new Set(profiles.map(({ name }) => name)),
    isOpenShift: defaultTuned !== undefined,
  };
  for (const tuned of tuneds) {
    const input = tuned === defaultTuned ? undefined : checked.get(tuned.source ?? '');
    if (input !== undefined) for (const found of checkBesideLayers(tuned, input, context)) add(input.id, found);
  }
  checkTogether({ pool: group.pool, tuneds, profiles, checked, add }, surroundings);
  if (surroundings.target === 'agent') checkForAgent(tuneds, group.inputs, surroundings.stock ?? [], findings, plugins);
}

/** Both sides of a conflict are named, since either may be the one that is being edited. */
function conflictsAmong(profiles: readonly TunedProfileFile[]): [TunedProfileFile, TunedProfileFile][] {
  const firsts = new Map<string, TunedProfileFile>();
  const reported = new Set<TunedProfileFile>();
  return profiles.flatMap((profile): [TunedProfileFile, TunedProfileFile][] => {
    const first = firsts.get(profile.name) ?? profile;
    firsts.set(profile.name, first);
    if (first.text === profile.text) return [];
    if (reported.has(first) || first.tuned.source === profile.tuned.source) return [[profile, first]];
    reported.add(first);
    return [
      [first, profile],
      [profile, first],
    ];
  });
}

interface Parts {
  readonly pool: string | undefined;
  readonly tuneds: readonly PoolTuned[];
  readonly profiles: readonly TunedProfileFile[];
  readonly checked: ReadonlyMap<string, Input>;
  readonly add: Findings['add'];
}

/** Faults that other values of the variables could mend. */
const valueFaults = ['InvalidSysctlValue', 'InvalidSetting', 'AssertionFails'];

function checkTogether(
  { pool, tuneds, profiles, checked, add }: Parts,
  { defaultTuned, stock, plugins = builtInPlugins }: Surroundings,
): void {
  const library = libraryOf(profiles, stock, plugins);
  // Each source has its own, so that one which uses it up hides no other's findings.
  const budgetOf = memoize((_source: string | undefined) => new Budget());
  let isCutShort = false;
  const resolutions = new Map<string, Resolution>();
  const used = new Set<string>();
  const resolve = (names: string, source?: string, line?: number, isTemplate = false): void => {
    const budget = budgetOf(source);
    if (resolutions.has(names) || budget.isSpent) return;
    const resolution = resolveProfile(names, library, budget);
    resolutions.set(names, resolution);
    for (const { name } of allIncludes(resolution)) used.add(name);
    isCutShort ||= budget.isSpent;
    const setsVariables = [...resolution.variables.values()].some(({ origin }) => origin.source === source);
    for (const { origin, finding: found } of checkResolution(resolution, library, plugins)) {
      const isValueFault = valueFaults.includes(found.reason);
      // Whoever asks is to blame for using up its own budget, and for what its variables make of a source that is checked elsewhere.
      const isAskers =
        found.reason === 'ProfileTooComplex'
          ? budget.isSpent
          : isValueFault && setsVariables && !checked.has(origin?.source ?? '');
      const place = origin === undefined || (isAskers && origin.source !== source) ? { source, line } : origin;
      const severity = isTemplate && isValueFault ? 'warning' : found.severity;
      add(place.source, { ...found, line: place.line, severity });
    }
  };

  const rules = rulesOf(tuneds);
  for (const rule of rules) if (rule.profile !== '') resolve(rule.profile, rule.tuned.source, rule.lines?.profile);
  for (const [rule, found] of checkSelection(rules, resolutions, defaultTuned)) add(rule.tuned.source, found);

  // A profile that another includes is checked through that one, which may define its variables. One that
  // nothing here includes may be a template for a narrowed source or another file, so its values are only warned of.
  const unused = profiles.filter(({ name }) => !used.has(name) && isProfileName(name));
  const includeLines = unused.map((profile) => profile.ini().sections.get('main')?.entries.get('include'));
  const included = new Set(includeLines.flatMap((entry) => entry?.value.split(/[\s,;]+/) ?? []));
  // An include whose name only the node knows may lead to any profile.
  const isCertain = pool !== undefined && !isCutShort && ![...used].some((name) => name.includes('${'));
  for (const { name, tuned, line } of unused) {
    if (!included.has(name) && !included.has(`-${name}`)) resolve(name, tuned.source, line, true);
    const message = `no rule or include of the pool leads to ${quote(name)}; recommend it, or remove it`;
    if (isCertain) add(tuned.source, finding('UnusedProfile', line, message));
  }
}

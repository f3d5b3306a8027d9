import isEqual from 'lodash/isEqual.js';
import memoize from 'lodash/memoize.js';
import sortBy from 'lodash/sortBy.js';
import { meaningOf } from '../api/meaning.js';
import { quote } from '../text/findings.js';
import { Budget } from '../tuned/loader/budget.js';
import { isProfileName } from '../tuned/loader/load.js';
import type { Include, Resolution } from '../tuned/loader/model.js';
import { resolveProfile } from '../tuned/loader/resolve.js';
import { libraryOf, type PoolTuned, profilesOf, rulesOf, type TunedProfileFile } from '../tuned/selection/pool.js';
import { checkForAgent } from './agent.js';
import type { Findings } from './findings.js';
import { checkBesideLayers } from './layers.js';
import { finding, type Input, poolTunedOf, type Surroundings } from './model.js';
import { checkProfileText } from './profile-text.js';
import { checkResolution } from './resolution.js';
import { checkSelection } from './selection.js';

/** Inputs whose Tuneds reach the same nodes. */
export interface Group {
  /** Absent for an input that is judged alone. */
  readonly pool: string | undefined;
  readonly inputs: readonly Input[];
  /** The inputs that get findings from this group. The others get theirs from a wider one. */
  readonly judged: readonly Input[];
}

/** The admins' Tuneds of a group that are shipped: of two with one name, the first by source name and then document order. */
export function tunedsOf(
  { pool, inputs }: Omit<Group, 'judged'>,
  onDuplicate?: (loser: PoolTuned, winner: PoolTuned) => void,
): PoolTuned[] {
  const tuneds = new Map<string, PoolTuned>();
  for (const input of sortBy(inputs, 'name')) {
    if (input.isGenerated) continue;
    for (const manifest of input.manifests) {
      const tuned = poolTunedOf(manifest, input, pool);
      const winner = tuneds.get(tuned.name);
      if (winner === undefined) tuneds.set(tuned.name, tuned);
      else onDuplicate?.(tuned, winner);
    }
  }
  return [...tuneds.values()];
}

/** Checks the profiles and rules of one group, alone and together. */
export function checkGroup(group: Group, surroundings: Surroundings, findings: Findings): void {
  const judged = new Set(group.judged.map(({ id }) => id));
  const add: Findings['add'] = (input, found) => (judged.has(input ?? '') ? findings.add(input, found) : undefined);
  const nameOf = ({ name, source }: PoolTuned): string => {
    const input = group.inputs.find(({ id }) => id === source);
    return `the Tuned ${quote(name)}${input === undefined ? '' : ` in ${input.name}`}`;
  };

  const own = tunedsOf(group, (loser, winner) => {
    const severity = isEqual(meaningOf(loser.spec), meaningOf(winner.spec)) ? 'warning' : 'error';
    const message = `this Tuned is skipped, because ${nameOf(winner)} has its name and comes first; rename or remove one`;
    add(loser.source, finding('DuplicateTuned', loser.lines?.name, message, severity));
  });
  const { defaultTuned } = surroundings;
  const tuneds = defaultTuned ? [...own.filter(({ source }) => source !== defaultTuned.source), defaultTuned] : own;
  const profiles = tuneds.flatMap(profilesOf);
  for (const profile of profiles) {
    if (judged.has(profile.tuned.source ?? ''))
      for (const found of checkProfileText(profile)) add(profile.tuned.source, found);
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
  const judgedInputs = new Map(group.judged.map((input) => [input.id, input]));
  for (const tuned of tuneds) {
    const input = tuned === defaultTuned ? undefined : judgedInputs.get(tuned.source ?? '');
    if (input !== undefined) for (const found of checkBesideLayers(tuned, input, context)) add(input.id, found);
  }
  checkTogether(group, { tuneds, profiles, judged, add }, surroundings);
  if (surroundings.target === 'agent') checkForAgent(tuneds, group.inputs, surroundings.stock ?? [], findings);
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
  readonly tuneds: readonly PoolTuned[];
  readonly profiles: readonly TunedProfileFile[];
  readonly judged: ReadonlySet<string>;
  readonly add: Findings['add'];
}

/** Faults that other values of the variables could mend. */
const valueFaults = ['InvalidSysctlValue', 'InvalidSetting', 'AssertionFails'];

function checkTogether(
  group: Group,
  { tuneds, profiles, judged, add }: Parts,
  { defaultTuned, stock }: Surroundings,
): void {
  const library = libraryOf(profiles, stock);
  // Each source has its own, so that one which uses it up hides no other's findings.
  const budgetOf = memoize((_source: string | undefined) => new Budget());
  let isCutShort = false;
  const resolutions = new Map<string, Resolution>();
  const used = new Set<string>();
  const resolve = (
    names: string,
    source: string | undefined,
    line: number | undefined,
    isTemplate = false,
  ): Resolution | undefined => {
    const budget = budgetOf(source);
    if (resolutions.has(names) || budget.isSpent) return resolutions.get(names);
    const resolution = resolveProfile(names, library, budget);
    resolutions.set(names, resolution);
    markUsed(resolution.includes, used);
    isCutShort ||= budget.isSpent;
    const setsVariables = [...resolution.variables.values()].some(({ origin }) => origin.source === source);
    for (const { origin, finding: found } of checkResolution(resolution, library)) {
      const isValueFault = valueFaults.includes(found.reason);
      // Whoever asks is to blame for using up its own budget, and for what its variables make of a source that is judged elsewhere.
      const isAskers =
        found.reason === 'ProfileTooComplex'
          ? budget.isSpent
          : isValueFault && setsVariables && !judged.has(origin?.source ?? '');
      const place = origin === undefined || (isAskers && origin.source !== source) ? { source, line } : origin;
      add(place.source, {
        ...found,
        line: place.line,
        severity: isTemplate && isValueFault ? 'warning' : found.severity,
      });
    }
    return resolution;
  };

  const rules = rulesOf(tuneds);
  for (const rule of rules) if (rule.profile !== '') resolve(rule.profile, rule.tuned.source, rule.lines?.profile);
  for (const { rule, finding: found } of checkSelection(rules, {
    defaultTuned,
    resolutionOf: ({ profile }) => resolutions.get(profile),
  })) {
    add(rule.tuned.source, found);
  }

  // A profile that another includes is judged through that one, which may define its variables. One that
  // nothing here includes may be a template for a narrowed source or another file, so its values are only warned of.
  const unused = profiles.filter(({ name }) => !used.has(name) && isProfileName(name));
  const included = new Set(
    unused.flatMap(
      (profile) =>
        profile
          .ini()
          .sections.get('main')
          ?.entries.get('include')
          ?.value.split(/[\s,;]+/) ?? [],
    ),
  );
  // An include whose name only the node knows may lead to any profile.
  const isCertain = group.pool !== undefined && !isCutShort && ![...used].some((name) => name.includes('${'));
  for (const { name, tuned, line } of unused) {
    if (!included.has(name) && !included.has(`-${name}`)) resolve(name, tuned.source, line, true);
    if (isCertain)
      add(
        tuned.source,
        finding(
          'UnusedProfile',
          line,
          `no rule or include of the pool leads to ${quote(name)}; recommend it, or remove it`,
        ),
      );
  }
}

function markUsed(includes: readonly Include[], used: Set<string>): void {
  for (const { name, includes: nested } of includes) {
    used.add(name);
    markUsed(nested, used);
  }
}

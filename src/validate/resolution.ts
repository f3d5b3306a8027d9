import memoize from 'lodash/memoize.js';
import type { Finding } from '../api/problem.js';
import { quote } from '../text/findings.js';
import { rationedTypoFix, type TypoFixer, typoFix } from '../text/nearest.js';
import { Budget } from '../tuned/loader/budget.js';
import { functionNames } from '../tuned/loader/functions.js';
import { isProfileName } from '../tuned/loader/load.js';
import type { Fault, Leftover, Library, Origin, Resolution } from '../tuned/loader/model.js';
import { resolveProfile } from '../tuned/loader/resolve.js';
import { fixForLate, misspeltVariables } from '../tuned/loader/variables.js';
import type { Plugin } from '../tuned/plugins/plugin.js';
import { checkAcrossSections } from './across-sections.js';
import { checkDrops } from './drops.js';
import { checkKernelArguments } from './kernel-arguments.js';
import { isLayersProfile } from './layers.js';
import { type CheckedPool, finding } from './model.js';
import type { RuleName } from './rules.js';
import { checkSelection } from './selection.js';
import { checkSetting } from './settings.js';

/** One more than an input shows. */
const maxExplained = 101;
/** Faults that other values of the variables could mend. */
const valueFaults = ['InvalidSysctlValue', 'InvalidSetting', 'AssertionFails'];

/** What shows only once each profile's includes are followed and its values expanded. */
export function checkResolved(pool: CheckedPool): void {
  const { roots, library, plugins, checked, add } = pool;
  // Each source has its own, so that one which uses it up hides no other's findings.
  const budgetOf = memoize((_source: string | undefined) => new Budget());
  const variableFix = rationedTypoFix();
  const resolutions = new Map<string, Resolution>();
  const resolve = (names: string, source?: string, line?: number, isTemplate = pool.isPartial): void => {
    const budget = budgetOf(source);
    if (resolutions.has(names) || budget.isSpent) return;
    const resolution = resolveProfile(names, library, budget);
    resolutions.set(names, resolution);
    const setsVariables = [...resolution.variables.values()].some(({ origin }) => origin.source === source);
    for (const [origin, found] of findingsIn(resolution, library, plugins, variableFix)) {
      const isValueFault = valueFaults.includes(found.reason);
      // Whoever asks is to blame for using up its own budget, and for what its variables make of a source that is checked elsewhere.
      const isAskers =
        found.reason === 'ProfileTooComplex'
          ? budget.isSpent
          : isValueFault && setsVariables && !checked.has(origin?.source);
      const place = origin === undefined || (isAskers && origin.source !== source) ? { source, line } : origin;
      const severity = isTemplate && isValueFault ? 'warning' : found.severity;
      add(place.source, { ...found, line: place.line, severity });
    }
  };

  for (const { rule } of pool.rivalries)
    if (rule.profile !== '') resolve(rule.profile, rule.tuned.source, rule.lines?.profile);
  checkSelection(resolutions, pool);
  // Not of a template, since whatever includes that may include others before it.
  checkDrops([...resolutions.values()], pool);

  // Whatever includes a template may give its variables other values, so its own are only warned of.
  for (const { name, tuned, line } of roots.templates) resolve(name, tuned.source, line, true);
  checkKernelArguments([...resolutions.values()], pool);
  for (const { name, tuned, line } of pool.names.length > 0 ? roots.unused : []) {
    const message = `no rule or include of the pool leads to ${quote(name)}; recommend it, or remove it`;
    add(tuned.source, finding('UnusedProfile', line, message));
  }
}

/** A fault of the top-level name has no origin, and belongs to whatever asked for it. */
function* findingsIn(
  resolution: Resolution,
  library: Library,
  plugins: readonly Plugin[],
  variableFix: TypoFixer,
): Generator<[Origin | undefined, Finding]> {
  const { faults, leftovers, sections, variables } = resolution;
  for (const fault of faults.slice(0, maxExplained)) {
    const found = faultFinding(fault, library);
    if (found !== undefined) yield [fault.origin, found];
  }
  for (const leftover of leftovers.slice(0, maxExplained)) {
    // A profile that is missing may be the one that defines a variable.
    if (faults.length === 0 || leftover.kind === 'function')
      yield [leftover.culprit ?? leftover.origin, leftoverFinding(leftover, variables, variableFix)];
  }
  for (const [origin, message] of misspeltVariables(resolution))
    yield [origin, finding('MisspeltVariable', undefined, message)];
  for (const { type, settings } of sections.values()) {
    for (const [key, { keyText, text, value, origin, unresolved }] of settings) {
      if (!(keyText ?? text).includes('${') || value.includes('${') || unresolved !== undefined) continue;
      for (const found of checkSetting(type, key, value, plugins)) yield [origin, found];
    }
  }
  yield* checkAcrossSections(resolution, plugins);
}

function faultFinding({ kind, name = '', message, origin }: Fault, library: Library): Finding | undefined {
  if (kind === 'assertion') return finding('AssertionFails', undefined, message);
  if (kind === 'limit') return finding('ProfileTooComplex', undefined, message);
  if (kind === 'invalid-name') return finding('InvalidProfileName', undefined, message);
  // A text that does not parse is reported by itself, and so is a line that was joined to an include.
  if (kind === 'parse' || /\n.*=|\n\[/.test(name)) return undefined;
  if (origin !== undefined && !isProfileName(name) && !name.includes('/'))
    return finding('InvalidInclude', undefined, includeFault(name));
  // This has a rule of its own.
  if (origin?.tuned !== undefined && isLayersProfile(name)) return undefined;

  const cause = `no Tuned here defines the profile ${quote(name)}, and it is not a stock one`;
  const fix = library.fixFor(name, 'correct the name, or define it in this pool');
  // Only a warning, since a node can have profiles of its own.
  return finding('UnknownProfile', undefined, `${cause}; ${fix}`);
}

function includeFault(name: string): string {
  const refusal = 'so TuneD refuses the whole profile';
  if (name === '') return `this include has an empty name, ${refusal}; remove the stray separator, or the line`;
  if (name.includes('${'))
    return `${quote(name)} does not expand, since an include cannot use variables, ${refusal}; write the name itself`;
  const meant = name
    .split(/[^\w.-]+/)
    .filter(Boolean)
    .join(',');
  const cause = /\s/.test(name) ? 'spaces do not separate includes' : 'it is no profile name';
  return `TuneD looks for a profile named ${quote(name)}, since ${cause}, ${refusal}; write ${quote(meant)}`;
}

function leftoverFinding(
  { kind, name, why }: Leftover,
  variables: Resolution['variables'],
  variableFix: TypoFixer,
): Finding {
  const left = (rule: RuleName, cause: string, fix: string): Finding =>
    finding(rule, undefined, `${cause}, so TuneD leaves it in the value as it is; ${fix}`);
  if (why !== undefined)
    return finding('InvalidFunction', undefined, `${why}, so TuneD's ${name} leaves CPUs out; correct it`);
  if (kind === 'arguments')
    return left('InvalidFunction', `the function ${name} cannot use these arguments`, 'correct them');
  if (kind === 'function')
    return left(
      'InvalidFunction',
      `there is no function ${quote(name)}`,
      typoFix(name, functionNames, 'correct its name'),
    );
  const fix = variables.has(name)
    ? (fixForLate(name, variables) ?? 'define it earlier')
    : variableFix(name, () => [...variables.keys()], 'define it in [variables]');
  return left('UndefinedVariable', `the variable ${quote(name)} is not defined here`, fix);
}

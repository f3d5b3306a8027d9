import type { Finding } from '../api/problem.js';
import { quote } from '../text/findings.js';
import { nearest } from '../text/nearest.js';
import { functionNames } from '../tuned/loader/functions.js';
import { isProfileName } from '../tuned/loader/load.js';
import type { Fault, Leftover, Library, Origin, Resolution } from '../tuned/loader/model.js';
import { stockProfiles } from '../tuned/loader/stock.js';
import type { Plugin } from '../tuned/plugins/plugin.js';
import { sysctl } from '../tuned/plugins/sysctl.js';
import { checkSysctlsTogether } from '../tuned/sysctl/cancelling.js';
import { isLayersProfile } from './layers.js';
import { finding } from './model.js';
import { checkSetting } from './settings.js';

interface PlacedFinding {
  /** Absent for a fault of the top-level name, which belongs to whatever asked for it. */
  readonly origin: Origin | undefined;
  readonly finding: Finding;
}

/** Each takes a search for the name that was meant, and this is one more than an input shows. */
const maxExplained = 101;

/** What shows only once a profile's includes are followed and its values expanded. */
export function* checkResolution(
  resolution: Resolution,
  library: Library,
  plugins: readonly Plugin[],
): Generator<PlacedFinding> {
  const { faults, leftovers, sections, variables } = resolution;
  for (const fault of faults.slice(0, maxExplained)) {
    const found = faultFinding(fault, library);
    if (found !== undefined) yield { origin: fault.origin, finding: found };
  }
  // A profile that is missing may be the one that defines a variable.
  const isWhole = faults.length === 0;
  const variableNames = [...variables.keys()];
  for (const leftover of leftovers.slice(0, maxExplained)) {
    if (isWhole || leftover.kind === 'function')
      yield { origin: leftover.origin, finding: leftoverFinding(leftover, variableNames) };
  }
  for (const { type, settings } of sections.values()) {
    for (const [key, { text, value, origin, unresolved }] of settings) {
      if (!text.includes('${') || value.includes('${') || unresolved !== undefined) continue;
      for (const found of checkSetting(type, key, value, plugins)) yield { origin, finding: found };
    }
  }

  // A section with controls may not apply beside the others.
  const plain = [...sections.values()].filter(({ type, controls }) => type === sysctl.type && controls.size === 0);
  const settings = new Map(plain.flatMap((section) => [...section.settings]));
  const pairs = Array.from(settings, ([key, { value }]) => ({ key, value }));
  for (const { key, finding: found } of checkSysctlsTogether(pairs))
    yield { origin: settings.get(key)?.origin, finding: found };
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

  const meant = nearest(name, [...library.custom.keys(), ...library.stock.keys(), ...stockProfiles]);
  const fix = meant === undefined ? 'correct the name, or define it in this pool' : `did you mean "${meant}"?`;
  // Only a warning, since a node can have profiles of its own.
  return finding(
    'UnknownProfile',
    undefined,
    `no Tuned here defines the profile ${quote(name)}, and it is not a stock one; ${fix}`,
  );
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

function leftoverFinding({ kind, name }: Leftover, variables: readonly string[]): Finding {
  const stays = 'so TuneD leaves it in the value as it is';
  if (kind === 'arguments')
    return finding(
      'InvalidFunction',
      undefined,
      `the function ${name} cannot use these arguments, ${stays}; correct them`,
    );
  const meant = nearest(name, kind === 'function' ? functionNames : variables);
  if (kind === 'function') {
    return finding(
      'InvalidFunction',
      undefined,
      `there is no function ${quote(name)}, ${stays}; ${meant ? `did you mean "${meant}"?` : 'correct its name'}`,
    );
  }
  const fix = meant === name ? 'define it earlier' : meant ? `did you mean "${meant}"?` : 'define it in [variables]';
  return finding('UndefinedVariable', undefined, `the variable ${quote(name)} is not defined here, ${stays}; ${fix}`);
}

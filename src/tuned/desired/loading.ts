import { typoFix } from '../../text/nearest.js';
import type { IniEntry } from '../loader/ini.js';
import { isProfileName } from '../loader/load.js';
import type { Fault, Library, Origin, ProfileFile, Resolution, Unread } from '../loader/model.js';
import { isStockProfile, mainKeys, openShiftBases } from '../loader/stock.js';
import { quoteName } from '../loader/text.js';
import { fixForLate, misspeltVariables } from '../loader/variables.js';
import { entryFor, keySkip, mayBringArguments, type Skip } from './skips.js';

const maxStrays = 20;

const supply = "use the agent's image, install the tuned package, or give the agent --profile-dir";

/** What the loader refused, could not read or passed over. */
export function loadingSkips(names: string, resolution: Resolution, library: Library): Skip[] {
  const all = names.split(/\s+/).filter(Boolean);
  // With no valid name at all, the loader has a fault of its own.
  const dropped = all.some(isProfileName) ? all.filter((name) => !isProfileName(name)) : [];
  const cause = 'is skipped: it is no profile name; separate names with spaces alone';
  return [
    ...dropped.map((name) => harmless('include', undefined, `${quoteName(name)} ${cause}`)),
    ...resolution.faults.map((fault) => faultSkip(fault, library)),
    ...resolution.unread.map(unreadSkip),
  ];
}

function harmless(kind: Skip['kind'], origin: Origin | undefined, message: string): Skip {
  return { kind, weight: 'harmless', origin, message };
}

function faultSkip({ kind, name = '', origin, message }: Fault, library: Library): Skip {
  if (kind !== 'not-found') return { kind: 'fault', weight: 'fatal', origin, message };
  if (openShiftBases.includes(name)) return absentBase(name, origin);
  const missing = { kind: 'include', weight: 'fatal', origin } as const;
  if (name === '') return { ...missing, message: 'an include has an empty name; remove the stray separator' };
  const role = origin === undefined ? 'recommended' : 'included';
  const fix = isStockProfile(name) ? supply : library.fixFor(name, 'correct the name, or define it');
  const text = `the ${role} profile ${quoteName(name)} is in no Tuned, and not among the stock profiles; ${fix}`;
  return { ...missing, message: text, entry: origin && entryFor('include', name) };
}

function absentBase(name: string, origin: Origin | undefined): Skip {
  const message = `OpenShift's profile ${quoteName(name)} is not among the stock profiles, and counts as empty; to apply it, supply it with --profile-dir`;
  return harmless('include', origin, message);
}

function unreadSkip({ kind, name, origin, why }: Unread): Skip {
  if (kind === 'namesake' && openShiftBases.includes(name)) return absentBase(name, origin);
  const quoted = quoteName(name);
  const message = {
    stock: `the stock profile ${quoted} is not checked, since its text is not here; give its folder with --profile-dir`,
    namesake: `${quoted} includes its own name, and no stock profile has it; ${supply}`,
    unnamed: `the include ${quoted} is skipped: ${why}; write the profile's name itself`,
    variables: `the variables in ${quoted} are skipped: ${why}; define them in [variables]`,
  }[kind];
  const isNeeded = kind === 'unnamed' && !name.startsWith('-');
  const weight = kind === 'variables' ? 'degrading' : isNeeded ? 'fatal' : 'harmless';
  return { kind: kind === 'stock' ? kind : 'include', weight, origin, message, entry: entryFor('include', name) };
}

/** The keys of `[main]` and `[variables]` that the loader passes over. The usual cause is a header that is missing. */
export function straySkips(file: ProfileFile): Skip[] {
  const move = 'put the header of its section above it';
  return (['main', 'variables'] as const).flatMap((section) =>
    straysIn(file, section).map(({ key, line }) => {
      const rename = `${move}, or name it with only letters, digits and "_"`;
      const fix = section === 'main' ? typoFix(key, mainKeys, `${move}, or remove it`) : rename;
      const message = `${quoteName(key)} is skipped: it means nothing in [${section}]; ${fix}`;
      // Anything else may be a note, such as an author.
      const weight = mayBringArguments(key) || /[./]/.test(key) ? 'degrading' : 'harmless';
      // It is no key of the tuning, so a layer that has the same one does not silence this.
      return { ...keySkip(key, file.originAt(line), message, weight), key: undefined, keys: [key] };
    }),
  );
}

function straysIn(file: ProfileFile, name: 'main' | 'variables'): IniEntry[] {
  const isKnown = (key: string): boolean => (name === 'main' ? mainKeys.includes(key) : /^\w+$/.test(key));
  const { sections } = file.ini();
  // `[DEFAULT]` gives its keys to every section, and they are meant for the others.
  const isShared = ({ key, line }: IniEntry): boolean =>
    [...sections.values()].some((other) => other.name !== name && other.entries.get(key)?.line === line);
  const strays = [...(sections.get(name)?.entries.values() ?? [])].filter(({ key }) => !isKnown(key));
  return strays.slice(0, maxStrays).filter((entry) => !isShared(entry));
}

export function miscalledIn({ leftovers }: Resolution): Set<Origin> {
  return new Set(leftovers.flatMap(({ kind, origin }) => (kind === 'arguments' ? origin : [])));
}

/** A value that uses such a variable has a skip of its own. But an assertion, or an admin's command, is there for what it does. */
export function unevaluatedVariables(resolution: Resolution): Skip[] {
  const miscalled = miscalledIn(resolution);
  return [...resolution.variables].flatMap(([name, { text, unknowable, origin }]): Skip[] => {
    // TuneD cannot check a stock assertion whose arguments a ":" has split either, and nobody here can mend it.
    const hasEffect =
      origin.tuned === undefined
        ? text.includes('${f:assertion') && !miscalled.has(origin)
        : /\$\{f:(?:exec|assertion)/.test(text);
    if (unknowable === undefined || !hasEffect) return [];
    const message = `the variable ${quoteName(name)} is not evaluated: ${unknowable}; correct that, or remove it`;
    return [harmless('setting', origin, message)];
  });
}

/** A function makes a value even of an undefined variable: to `cpulist_invert` it is the empty list. */
export function variableSkips(resolution: Resolution, skips: readonly Skip[]): Skip[] {
  const faultOf = (name: string): string =>
    `is not defined here; ${fixForLate(name, resolution.variables) ?? 'define it earlier, in [variables]'}`;
  const reported = new Set(skips.map(({ origin }) => origin));
  const undefinedOnes = resolution.leftovers
    .filter(({ kind, origin }) => kind === 'variable' && origin.tuned !== undefined && !reported.has(origin))
    .map(({ name, origin }) => harmless('setting', origin, `the variable ${quoteName(name)} ${faultOf(name)}`));
  const misspelt = misspeltVariables(resolution).map(([origin, message]) => harmless('setting', origin, message));
  return [...undefinedOnes, ...misspelt];
}

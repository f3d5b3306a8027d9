import { nearest } from '../../text/nearest.js';
import type { IniEntry } from '../loader/ini.js';
import { isProfileName } from '../loader/load.js';
import type { Fault, Library, Origin, ProfileFile, Resolution, Unread } from '../loader/model.js';
import { isStockProfile, mainKeys, openShiftBases, stockProfiles } from '../loader/stock.js';
import { quoteName } from '../loader/text.js';
import { entryFor, keySkip, mayBringArguments, type Skip } from './skips.js';

/** Each takes a search for the name that was meant. */
const maxSuggestions = 100;
const maxStrays = 20;

/** What kept a profile, or one that it includes, from loading. */
export function loadingSkips(names: string, { faults, unread }: Resolution, library: Library): Skip[] {
  const known = [...library.custom.keys(), ...library.stock.keys(), ...stockProfiles];
  return [
    ...droppedNames(names),
    ...faults.map((fault, index) => faultSkip(fault, index < maxSuggestions ? known : [])),
    ...unread.flatMap(unreadSkips),
  ];
}

/** With no valid name at all, the loader has a fault of its own. */
function droppedNames(names: string): Skip[] {
  const all = names.split(/\s+/).filter(Boolean);
  return (all.some(isProfileName) ? all.filter((name) => !isProfileName(name)) : []).map((name) => ({
    kind: 'include',
    weight: 'harmless',
    message: `${quoteName(name)} is skipped: it is no profile name; separate names with spaces alone`,
  }));
}

function faultSkip({ kind, name = '', origin, message }: Fault, known: readonly string[]): Skip {
  if (kind !== 'not-found') return { kind: 'fault', weight: 'fatal', origin, message };
  if (openShiftBases.includes(name)) return absentBase(name, origin);
  const missing = { kind: 'include', weight: 'fatal', origin } as const;
  if (name === '') return { ...missing, message: 'an include has an empty name; remove the stray separator' };
  const role = origin === undefined ? 'recommended' : 'included';
  return {
    ...missing,
    message: `the ${role} profile ${quoteName(name)} is in no Tuned, and not among the stock profiles; ${fixFor(name, known)}`,
    entry: origin && entryFor('include', name),
  };
}

const supply = "install TuneD's profiles on the node, or give the agent --profile-dir";

function fixFor(name: string, known: readonly string[]): string {
  if (isStockProfile(name)) return supply;
  const meant = nearest(name, known);
  return meant === undefined ? 'correct the name, or define it' : `did you mean "${meant}"?`;
}

function absentBase(name: string, origin: Origin | undefined): Skip {
  const message = `OpenShift's profile ${quoteName(name)} is not among the stock profiles, and counts as empty; to apply it, supply it with --profile-dir`;
  return { kind: 'include', weight: 'harmless', origin, message };
}

function unreadSkips(unread: Unread): Skip[] {
  const { name, origin } = unread;
  const skip = (weight: Skip['weight'], message: string): Skip[] => [
    { kind: 'include', weight, origin, message, entry: entryFor('include', name) },
  ];
  switch (unread.kind) {
    case 'stock': {
      const message = `each node must have the stock profile ${quoteName(name)}, in TuneD's folders or the agent's --profile-dir; give --profile-dir here to check its text`;
      return [{ kind: 'stock', weight: 'harmless', origin, message }];
    }
    case 'namesake':
      if (openShiftBases.includes(name)) return [absentBase(name, origin)];
      return skip('harmless', `${quoteName(name)} includes its own name, and no stock profile has it; ${supply}`);
    case 'unnamed':
      return skip(
        name.startsWith('-') ? 'harmless' : 'fatal',
        `the include ${quoteName(name)} is skipped: ${unread.why}; write the profile's name itself`,
      );
    case 'variables':
      return skip(
        'degrading',
        `the variables in ${quoteName(name)} are skipped: ${unread.why}; define them in [variables]`,
      );
  }
}

/** The keys of `[main]` and `[variables]` that the loader passes over. The usual cause is a header that is missing. */
export function straySkips(file: ProfileFile): Skip[] {
  const skipOf = (section: string, { key, line }: IniEntry, fix: string): Skip => {
    const message = `${quoteName(key)} is skipped: it means nothing in [${section}]; ${fix}`;
    // Anything else may be a note, such as an author.
    const weight = mayBringArguments(key) || /[./]/.test(key) ? 'degrading' : 'harmless';
    // It is no key of the tuning, so a layer that has the same one does not silence this.
    return { ...keySkip(key, file.originAt(line), message, weight), key: undefined };
  };
  const move = 'put the header of its section above it';
  return [
    ...straysIn(file, 'main', (key) => mainKeys.includes(key)).map((entry) => {
      const meant = nearest(entry.key, mainKeys);
      return skipOf('main', entry, meant === undefined ? `${move}, or remove it` : `did you mean "${meant}"?`);
    }),
    ...straysIn(file, 'variables', (key) => /^\w+$/.test(key)).map((entry) =>
      skipOf('variables', entry, `${move}, or name it with only letters, digits and "_"`),
    ),
  ];
}

function straysIn(file: ProfileFile, name: string, isKnown: (key: string) => boolean): IniEntry[] {
  const { sections } = file.ini();
  // `[DEFAULT]` gives its keys to every section, and they are meant for the others.
  const isShared = ({ key, line }: IniEntry): boolean =>
    [...sections.values()].some((other) => other.name !== name && other.entries.get(key)?.line === line);
  const strays = [...(sections.get(name)?.entries.values() ?? [])].filter(({ key }) => !isKnown(key));
  return strays.slice(0, maxStrays).filter((entry) => !isShared(entry));
}

/** A value that uses such a variable has a skip of its own, but a command or an assertion is there for what it does. */
export function unevaluatedVariables({ variables }: Resolution): Skip[] {
  return [...variables].flatMap(([name, { text, unknowable, origin }]): Skip[] => {
    if (unknowable === undefined || !/\$\{f:(?:exec|assertion)/.test(text)) return [];
    const message = `the variable ${quoteName(name)} is not evaluated: ${unknowable}; correct that, or remove it`;
    return [{ kind: 'setting', weight: 'harmless', origin, message }];
  });
}

/** A function makes a value even of an undefined variable: to `cpulist_invert` it is the empty list. */
export function undefinedVariables({ leftovers }: Resolution, skips: readonly Skip[]): Skip[] {
  const reported = new Set(skips.map(({ origin }) => origin));
  return leftovers
    .filter(({ kind, origin }) => kind === 'variable' && origin.tuned !== undefined && !reported.has(origin))
    .map(({ name, origin }) => ({
      kind: 'setting',
      weight: 'harmless',
      origin,
      message: `the variable ${quoteName(name)} is not defined here; define it earlier, in [variables]`,
    }));
}

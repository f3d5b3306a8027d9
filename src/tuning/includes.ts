import { nearest } from '../text/nearest.js';
import type { Fault, Library, Origin, Provenance, Resolution, Unread } from '../tuned/loader/model.js';
import { isStockProfile, openShiftBases, stockProfiles } from '../tuned/loader/stock.js';
import { entryFor } from './accept.js';
import { named, type Skip } from './skip.js';

/** Each takes a search for the name that was meant. */
const maxSuggestions = 100;

/** What kept a profile, or one that it includes, from loading. */
export function loadingSkips({ faults, unread }: Resolution & Provenance, library: Library): Skip[] {
  const known = [...library.custom.keys(), ...library.stock.keys(), ...stockProfiles];
  return [
    ...faults.map((fault, index) => faultSkip(fault, index < maxSuggestions ? known : [])),
    ...unread.flatMap(unreadSkips),
  ];
}

function faultSkip({ kind, name = '', origin, message }: Fault, known: readonly string[]): Skip {
  if (kind !== 'not-found') return { kind: 'fault', weight: 'fatal', origin, message };
  if (openShiftBases.includes(name)) return absentBase(name, origin);
  const missing = { kind: 'include', weight: 'fatal', origin } as const;
  if (name === '') return { ...missing, message: 'an include has an empty name; remove the stray separator' };
  const role = origin === undefined ? 'recommended' : 'included';
  return {
    ...missing,
    message: `the ${role} profile ${named(name)} is in no Tuned, and not among the stock profiles; ${fixFor(name, known)}`,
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
  const message = `OpenShift's profile ${named(name)} is not among the stock profiles, and counts as empty; to apply it, supply it with --profile-dir`;
  return { kind: 'include', weight: 'harmless', origin, message };
}

function unreadSkips(unread: Unread): Skip[] {
  const { name, origin } = unread;
  const skip = (weight: Skip['weight'], message: string): Skip[] => [
    { kind: 'include', weight, origin, message, entry: entryFor('include', name) },
  ];
  switch (unread.kind) {
    case 'stock': {
      if (unread.optional) return [];
      const message = `each node must have the stock profile ${named(name)}, in TuneD's folders or the agent's --profile-dir; give --profile-dir here to check its text`;
      return [{ kind: 'stock', weight: 'harmless', origin, message }];
    }
    case 'namesake':
      if (openShiftBases.includes(name)) return [absentBase(name, origin)];
      return skip('harmless', `${named(name)} includes its own name, and no stock profile has it; ${supply}`);
    case 'unnamed':
      return skip(
        name.startsWith('-') ? 'harmless' : 'fatal',
        `the include ${named(name)} is skipped: ${unread.why}; write the profile's name itself`,
      );
    case 'variables':
      return skip(
        'degrading',
        `the variables in ${named(name)} are skipped: ${unread.why}; define them in [variables]`,
      );
  }
}

import { isSameData } from '../api/stored.js';
import type { Choice, Tuning } from '../tuning/model.js';
import type { State } from './state.js';

export const noTuning: Tuning = { profile: '', assignments: [], modules: [], cmdline: '', remarks: [] };

type Held = Pick<State, 'tuning' | 'pending'>;

/** Which tuning is in force after a choice, and which waits for a reboot. */
export function adopt({ tuning, pending }: Held, choice: Choice): Held {
  if (choice.state === 'unresolved') return { tuning, pending };
  const current = tuning ?? noTuning;
  const { deferral, tuning: wanted } = choice;
  const defers = deferral === 'always' || (deferral === 'update' && wanted.profile === current.profile);
  return defers && !hasSameEffect(current, wanted)
    ? { tuning, pending: wanted }
    : { tuning: wanted, pending: undefined };
}

function hasSameEffect(a: Tuning, b: Tuning): boolean {
  const effectOf = ({ assignments, modules, cmdline }: Tuning): object => ({
    values: Object.fromEntries(assignments.map(({ path, value }) => [path, value ?? null])),
    modules,
    cmdline,
  });
  return isSameData(effectOf(a), effectOf(b));
}

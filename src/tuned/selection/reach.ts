import { Budget } from '../loader/budget.js';
import { load } from '../loader/load.js';
import type { Include } from '../loader/model.js';
import { isStockProfile } from '../loader/stock.js';
import { libraryOf, type TunedProfileFile } from './pool.js';

/** The names of the profiles that these load, or may load on the node. */
export function reachedFrom(starts: readonly string[], files: readonly TunedProfileFile[]): Set<string> {
  const library = libraryOf(files);
  const names = [...library.custom.keys()];
  const reached = new Set<string>();
  const visit = ({ name, state, includes }: Include): void => {
    if (state === 'loaded') reached.add(name);
    else if (state !== 'repeated') for (const one of names.filter(mayLeadTo(name))) roots.add(one);
    includes.forEach(visit);
  };
  const roots = new Set(starts);
  for (const root of roots) if (!reached.has(root)) load(root, library, new Budget()).includes.forEach(visit);
  return reached;
}

/**
 * For an include that only the node can follow. A function may complete a name in any way, and a profile on the host
 * may include a stock one, which a Tuned of the same name replaces.
 */
function mayLeadTo(include: string): (name: string) => boolean {
  const [start = '', call] = include.replace(/^-/, '').split('${');
  return (name) => isStockProfile(name) || (call === undefined ? name === start : name.startsWith(start));
}

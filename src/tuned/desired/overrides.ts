import { defaultTunedName } from '../../api/names.js';
import type { Override } from '../../api/profile.js';
import { isBeaten, type Ruling } from '../layers/precedence.js';
import { authorOf, overrideOf, type Traced } from './rulings.js';

/** What layers take from a party that an admin wrote. To change a stock profile is ordinary tuning, and a default is meant to yield. */
export function overridesIn(rulings: readonly Ruling<Traced>[]): Override[] {
  return rulings.flatMap((ruling) => {
    const { contender, by } = ruling;
    if (!isBeaten(ruling) || by?.from !== 'layer' || contender.value === undefined) return [];
    const { isDefault, layer, tuned = defaultTunedName } = authorOf(contender);
    return isDefault || (layer === undefined && tuned === defaultTunedName) ? [] : overrideOf({ contender, by });
  });
}

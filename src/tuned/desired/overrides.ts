import { defaultTunedName } from '../../api/names.js';
import type { Override } from '../../api/profile.js';
import type { Author } from '../../api/values.js';
import { excerpt } from '../../text/findings.js';
import { isBeaten, type Ruling } from '../layers/precedence.js';
import type { Origin } from '../loader/model.js';
import type { Traced } from './rulings.js';

export function authorOf(one: Traced): Author {
  if (one.from === 'profile') return authorAt(one.setting.origin);
  return { layer: one.layered.layer, isDefault: one.layered.isDefault };
}

export function authorAt({ profile, tuned, source, line }: Origin): Author {
  return { profile, tuned, source: tuned === undefined ? source : undefined, line };
}

/** What layers take from a party that an admin wrote. To change a stock profile is ordinary tuning, and a default is meant to yield. */
export function overridesIn(rulings: readonly Ruling<Traced>[]): Override[] {
  return rulings.flatMap((ruling) => {
    const { contender, by } = ruling;
    if (!isBeaten(ruling) || by?.from !== 'layer' || contender.value === undefined) return [];
    const { isDefault, layer, tuned = defaultTunedName } = authorOf(contender);
    if (isDefault || (layer === undefined && tuned === defaultTunedName)) return [];
    return { ...sideOf(contender), isCancelled: by.id !== contender.id || undefined, by: sideOf(by) };
  });
}

function sideOf(one: Traced): Override['by'] {
  const { layer, profile, tuned, line } = authorOf(one);
  return { key: excerpt(one.key, 253), value: excerpt(one.value ?? '', 100), layer, profile, tuned, line };
}

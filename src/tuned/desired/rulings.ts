import compact from 'lodash/compact.js';
import partition from 'lodash/partition.js';
import sortBy from 'lodash/sortBy.js';
import type { Override } from '../../api/profile.js';
import type { Author } from '../../api/values.js';
import { excerpt } from '../../text/findings.js';
import { addressOfSysctl, type Contender, isStrongest, type Ruling, settle } from '../layers/precedence.js';
import { describeLayer, fleetTuningOf, inOrderOfStrength, type LayeredKey } from '../layers/stack.js';
import type { Origin } from '../loader/model.js';
import { quoteName, unquote } from '../loader/text.js';
import { addressKey } from '../plugins/plugin.js';
import type { AssignmentSource, Translation } from './translate.js';

/** A contender, with where it was written. */
export type Traced<Key extends LayeredKey = LayeredKey> = Contender & { readonly key: string } & (
    | ({ readonly from: 'profile' } & AssignmentSource)
    | { readonly from: 'layer'; readonly layered: Key }
  );

/**
 * Every word on every setting of a node that our agent tunes, and what became of it. `keys` come weakest first.
 * `hugePageKb` is as for `settle`.
 */
export function rulingsOn<Key extends LayeredKey>(
  { assignments, sources }: Pick<Translation, 'assignments' | 'sources'>,
  keys: readonly Key[],
  hugePageKb?: number,
): Ruling<Traced<Key>>[] {
  const own = assignments.flatMap((assignment): Traced<Key> | [] => {
    const { key, backend, id, value } = assignment;
    const source = sources.get(assignment);
    return source ? { from: 'profile', key, backend, id, value, ...source } : [];
  });
  const layered = keys.map((one) => ({
    from: 'layer' as const,
    key: one.key,
    value: unquote(one.value.trim()),
    isDefault: one.isDefault,
    layered: one,
    ...addressOfSysctl(one.key),
  }));
  return settleWithConditions(inOrderOfStrength<Traced<Key>>(own, layered), hugePageKb);
}

export function isConditional(one: Traced): boolean {
  return one.from === 'profile' && one.conditional !== undefined;
}

/** A line that only some nodes get may lose, but it beats nothing, since the other nodes do without it. */
function settleWithConditions<T extends Traced>(weakestFirst: readonly T[], hugePageKb?: number): Ruling<T>[] {
  const [conditional, certain] = partition(weakestFirst, isConditional);
  const rulings = settle(certain, hugePageKb);
  if (conditional.length === 0) return rulings;
  const ranks = new Map(weakestFirst.map((one, rank) => [one, rank]));
  const strongest = new Map(rulings.filter(isStrongest).map(({ contender }) => [addressKey(contender), contender]));
  const others = conditional.flatMap((one) => {
    const pair = sortBy(compact([one, strongest.get(addressKey(one))]), (each) => ranks.get(each));
    return settle(pair).filter(({ contender }) => contender === one);
  });
  return sortBy([...rulings, ...others], ({ contender }) => ranks.get(contender));
}

export function authorOf(one: Traced): Author {
  if (one.from === 'profile') return authorAt(one.setting.origin);
  return { layer: one.layered.layer, isDefault: one.layered.isDefault };
}

export function authorAt({ profile, tuned, source, line }: Origin): Author {
  return { profile, tuned, source: tuned === undefined ? source : undefined, line };
}

/** A ruling against a contender, as the plain data that a node reports. */
export function overrideOf({ contender, by }: { readonly contender: Traced; readonly by: Traced }): Override {
  return { ...sideOf(contender), isCancelled: by.id !== contender.id || undefined, by: sideOf(by) };
}

/** Every command and condition words an override or a conflict with this. A place, such as `at db.yaml:7`, follows its side. */
export function describeOverride(
  loser: Override,
  places: { readonly loser?: string; readonly winner?: string } = {},
): { cause: string; fix: string } {
  const verb = loser.isCancelled ? 'cancels' : 'overrides';
  const words = [describeSide(loser.by), places.winner, verb, describeSide(loser), places.loser];
  return { cause: words.filter(Boolean).join(' '), fix: fixFor(loser) };
}

/** For people: `vm.swappiness=1 of the profile "db"`. */
export function describeContender(one: Traced): string {
  return describeSide(sideOf(one));
}

function sideOf(one: Traced): Override['by'] {
  const { layer, profile, tuned, line } = authorOf(one);
  const value = one.value ?? (one.from === 'profile' ? one.setting.text : '');
  return { key: excerpt(one.key, 253), value: excerpt(value, 100), layer, profile, tuned, line };
}

function describeSide({ key, value, layer, profile = '' }: Override['by']): string {
  const party = layer === undefined ? `the profile ${quoteName(profile)}` : describeLayer(layer);
  return `${key}${value === undefined ? '' : `=${value}`} of ${party}`;
}

function fixFor({ layer, by }: Override): string {
  const [loses, wins] = [layer, by.layer].map((one = '') => fleetTuningOf(one) !== undefined);
  const remove = 'remove one of the two';
  if (layer === undefined)
    return `to let the profile win, move the key to ${wins ? '' : "a FleetTuning's "}spec.defaults, or else ${remove}`;
  if (!loses) return remove;
  return wins
    ? 'make the two agree, remove one, or keep them apart with selectors or nodePools'
    : `if scopes may replace it, move the FleetTuning's key to spec.defaults, or else ${remove}`;
}

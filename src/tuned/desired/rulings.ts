import { excerpt } from '../../text/findings.js';
import { addressOfSysctl, type Contender, type Ruling, settle } from '../layers/precedence.js';
import { describeLayer, inOrderOfStrength, type LayeredKey } from '../layers/stack.js';
import type { Setting } from '../loader/model.js';
import { quoteName, unquote } from '../loader/text.js';
import type { Translation } from './translate.js';

/** A contender, with where it was written. */
export type Traced<Key extends LayeredKey = LayeredKey> = Contender & { readonly key: string } & (
    | { readonly from: 'profile'; readonly section: string; readonly setting: Setting }
    | { readonly from: 'layer'; readonly layered: Key }
  );

/** Every word on every setting of a node that our agent tunes, and what became of it. `keys` come weakest first. */
export function rulingsOn<Key extends LayeredKey>(
  { assignments, sources }: Pick<Translation, 'assignments' | 'sources'>,
  keys: readonly Key[],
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
  return settle(inOrderOfStrength<Traced<Key>>(own, layered));
}

/** For people: `vm.swappiness=1 of the profile "db"`. */
export function describeContender(one: Traced): string {
  const value = one.value ?? (one.from === 'profile' ? one.setting.text : '');
  const party =
    one.from === 'layer' ? describeLayer(one.layered.layer) : `the profile ${quoteName(one.setting.origin.profile)}`;
  return `${excerpt(one.key, 253)}=${excerpt(value, 100)} of ${party}`;
}

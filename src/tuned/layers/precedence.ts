/** Who wins a setting. Everything that writes, checks, previews or explains a value goes by `settle`. */
import groupBy from 'lodash/groupBy.js';
import { type Address, addressKey, kernelFileBackend } from '../plugins/plugin.js';
import { cancels, contestOf } from '../sysctl/cancelling.js';
import { pathOfSysctl } from '../sysctl/conf.js';
import { parseSysctlValue, singleInteger, splitFields } from '../sysctl/parse-value.js';

/**
 * @reference layers Who wins a key
 * These rules add to [the order of strength](../concepts.md#layers). The agent, `validate`, `diff`, `explain` and
 * `status` share them.
 *
 * | When | Then |
 * |---|---|
 * | Two keys undo each other, as `vm.dirty_ratio` and `vm.dirty_bytes` do | The stronger **cancels** the weaker, unless either is 0 |
 * | The kernel has two names for a setting, as `fs.inotify.max_user_watches` and `user.max_inotify_watches` | The same, unless both can hold. A pool of huge pages under `/sys/kernel/mm` is `vm.nr_hugepages` only if its size is the node's default |
 * | One party has both | In a profile or a scope the later line holds, and `sysctls set` puts its key last. In a FleetTuning, the later by name holds |
 * | Keys only bound or reset each other | They hold in any order |
 * | A setting has two spellings, as `dirty_ratio` in `[vm]` and `vm.dirty_ratio` | They count as one key |
 * | The stronger value is a floor, `>N` | A weaker value above it holds. Otherwise the node keeps its own value, raised to `N` if need be |
 * | It is a ceiling, `<N` | Likewise, it never raises a value |
 * | A default meets such a bound | It holds only if no other party gives the key a plain value |
 *
 * Within a profile, TuneD's rule holds: a profile replaces what it includes, even with a floor.
 *
 * An override is the warning `KeyOverridden`, which fails `validate --strict`. A default that yields is no warning, and
 * neither is a change to a stock profile's value. A FleetTuning's `defaults` conflict only with another's `defaults`.
 */

/** One party's word on a setting: a line of a profile, or a key of a layer. */
export interface Contender extends Address {
  /** Absent if it cannot be known here. */
  readonly value?: string;
  /** It can hold only where no other kind of contender gives a plain value. */
  readonly isDefault?: true;
}

/** What became of one contender. `by` is the one that holds in its place. */
export type Ruling<T> = { readonly contender: T } & (
  | { readonly fate: 'holds'; readonly by?: undefined }
  /**
   * `agrees`: the value that holds is its own, or meets its bound. `overridden`: it is neither.
   * `cancelled`: it would hold, but the kernel undoes it when a stronger key of another name is written.
   */
  | { readonly fate: 'agrees' | 'overridden' | 'cancelled'; readonly by: T }
);

export function addressOfSysctl(key: string): Address {
  return { backend: kernelFileBackend, id: pathOfSysctl(key) };
}

/**
 * Rules on contenders that come weakest first, and keeps their order. The strongest at each address holds, except that a
 * bound such as `>N` leaves in force a weaker value that meets it: a floor never lowers, and a ceiling never raises.
 * Settling the stronger part of a list first changes no result, so the generator and the agent can each do a part.
 * `hugePageKb` is the node's default size of a huge page, where that is known.
 */
export function settle<T extends Contender>(weakestFirst: readonly T[], hugePageKb?: number): Ruling<T>[] {
  const groups = Object.entries(groupBy(weakestFirst, addressKey));
  const winners = new Map(groups.map(([address, rivals]) => [address, winnerAmong(rivals)]));
  const cancellers = cancellersAmong(
    weakestFirst.filter((one) => winners.get(addressKey(one)) === one),
    hugePageKb,
  );
  return weakestFirst.map((contender): Ruling<T> => {
    const winner = winners.get(addressKey(contender)) ?? contender;
    const canceller = cancellers.get(winner);
    if (contender === winner)
      return canceller ? { contender, fate: 'cancelled', by: canceller } : { contender, fate: 'holds' };
    const agrees = canceller === undefined && satisfies(winner.value, contender.value);
    return { contender, fate: agrees ? 'agrees' : 'overridden', by: canceller ?? winner };
  });
}

/** Each winner at its own address that the strongest of its rivals undoes, and that rival. */
function cancellersAmong<T extends Contender>(weakestFirst: readonly T[], hugePageKb: number | undefined): Map<T, T> {
  const [strongest, cancellers] = [new Map<string, T>(), new Map<T, T>()];
  for (const one of weakestFirst.toReversed()) {
    const contest = one.id.startsWith('/') ? contestOf(one.id, hugePageKb) : undefined;
    if (contest === undefined) continue;
    const rival = strongest.get(contest);
    if (rival === undefined) strongest.set(contest, one);
    else if (cancels(contest, one.value, rival.value)) cancellers.set(one, rival);
  }
  return cancellers;
}

function winnerAmong<T extends Contender>(rivals: readonly T[]): T {
  const running = rivals.some(oustsDefaults) ? rivals.filter(({ isDefault }) => !isDefault) : rivals;
  return running.reduceRight((stronger, weaker) => (exceeds(weaker.value, stronger.value) ? weaker : stronger));
}

/** A bound does not, since a default may meet it. */
export function oustsDefaults({ value = '', isDefault }: Pick<Contender, 'value' | 'isDefault'>): boolean {
  return !isDefault && parseSysctlValue(value).operator === '';
}

/** Whether a contender is the one that counts at its own address, though the kernel may then undo it. */
export function isStrongest({ fate }: Ruling<unknown>): boolean {
  return fate === 'holds' || fate === 'cancelled';
}

/** Whether the node does not get what a contender asks for. */
export function isBeaten({ fate }: Ruling<unknown>): boolean {
  return fate === 'overridden' || fate === 'cancelled';
}

function satisfies(value: string | undefined, wanted: string | undefined): boolean {
  if (value === undefined || wanted === undefined) return false;
  const [a, b] = [value, wanted].map((one) => splitFields(parseSysctlValue(one).text).map(inDecimal).join(' '));
  return a === b || marginOf(value, wanted) >= 0;
}

/** Only `0x` tells the base for sure: a CPU mask is hexadecimal without it. */
function inDecimal(field: string): string {
  return /^0x[\da-f]{1,16}$/i.test(field) ? BigInt(field).toString() : field;
}

function exceeds(value: string | undefined, bound: string | undefined): boolean {
  return value !== undefined && bound !== undefined && marginOf(value, bound) > 0;
}

/** How far a number, or a bound of the same kind, lies inside a bound. It is negative if it does not, or if `bound` is none. */
function marginOf(value: string, bound: string): bigint {
  const [held, limit] = [parseSysctlValue(value), parseSysctlValue(bound)];
  if (limit.operator === '' || (held.operator !== '' && held.operator !== limit.operator)) return -1n;
  const [a, b] = [singleInteger(held), singleInteger(limit)];
  if (a === undefined || b === undefined) return -1n;
  return limit.operator === '>' ? a - b : b - a;
}

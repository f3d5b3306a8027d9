/** Keys whose writes bear on each other, so that their order matters. */
import { bounds } from './bounds.js';
import { rivalOf } from './cancelling.js';
import { splitInterfaceKey } from './lookup.js';
import { splitFields } from './parse-value.js';

interface Pair {
  readonly key: string;
  readonly value: string;
}

const forwarding = /^net\.ipv4\.(?:ip_forward|conf\.all\.forwarding)$/;
const redirects = 'net.ipv4.conf.all.accept_redirects';
const copiedToInterfaces =
  /^net\.ipv6\.conf\.all\.(?:(?:force_)?forwarding|disable_(?:ipv6|policy)|addr_gen_mode|ignore_routes_with_linkdown)$/;

/** The keys that the kernel overwrites when this one changes, with `*` for each interface. */
export function keysResetBy(key: string): string[] {
  if (forwarding.test(key)) return ['net.ipv4.conf.*.forwarding', redirects];
  return copiedToInterfaces.test(key) ? [key.replace('.all.', '.*.')] : [];
}

/**
 * For a writer that goes through a list once. A key moves only if its value would otherwise be refused or undone.
 * `presentOf` gives what a key holds beforehand, where that is known.
 */
export function inOrderOfWriting<T extends Pair>(
  pairs: readonly T[],
  presentOf: (key: string) => string | undefined = () => undefined,
): T[] {
  const ordered = [...pairs];
  const putAfter = (one: T, other: T): void => {
    const [from, to] = [ordered.indexOf(one), ordered.indexOf(other)];
    if (from < to) ordered.splice(to, 0, ...ordered.splice(from, 1));
  };
  for (const broad of pairs.filter(({ key }) => keysResetBy(key).length > 0))
    for (const narrow of pairs) if (undoes(broad, narrow)) putAfter(narrow, broad);
  for (const { lower, upper } of bounds) {
    const [low, high] = [lower, upper].map((end) => pairs.findLast(({ key }) => key === end.key));
    if (low === undefined || high === undefined) continue;
    if (numberIn(high.value) < numberIn(presentOf(lower.key) ?? lower.value)) putAfter(high, low);
    else if (numberIn(low.value) > numberIn(presentOf(upper.key) ?? upper.value)) putAfter(low, high);
  }
  return ordered;
}

/** Whether a change of `broad` overwrites another setting. */
export function resets(broad: string, key: string): boolean {
  const parts = splitInterfaceKey(key);
  const names = [key, `${parts?.table}.*.${parts?.leaf}`];
  return key !== broad && key !== rivalOf(broad) && keysResetBy(broad).some((one) => names.includes(one));
}

/** What a key becomes when the one that resets it takes this value. */
export function resetValueOf(key: string, broadValue: string): number {
  return key === redirects ? Number(numberIn(broadValue) === 0) : numberIn(broadValue);
}

function undoes(broad: Pair, { key, value }: Pair): boolean {
  return resets(broad.key, key) && numberIn(value) !== resetValueOf(key, broad.value);
}

function numberIn(value: string): number {
  return Number(splitFields(value.replace(/^"?[<>]?|"$/g, ''))[0]);
}

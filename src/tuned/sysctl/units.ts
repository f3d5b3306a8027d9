const sizes = 'bkmgt';

const nanoseconds: ReadonlyMap<string, bigint> = new Map(
  Object.entries({
    'ns nsec': 1n,
    'us usec': 10n ** 3n,
    'ms msec': 10n ** 6n,
    's sec secs second seconds': 10n ** 9n,
    'm min mins minute minutes': 60n * 10n ** 9n,
    'h hour hours': 3600n * 10n ** 9n,
    'd day days': 86_400n * 10n ** 9n,
  }).flatMap(([names, length]) => names.split(' ').map((name): [string, bigint] => [name, length])),
);

/** The kernel's names give away their units. The first match wins. */
const timeUnits: readonly (readonly [RegExp, bigint])[] = [
  [/_ns$/, 1n],
  [/(?:_us|_usecs|busy_poll|busy_read)$/, 10n ** 3n],
  [/_ms$/, 10n ** 6n],
  [/_centisecs$/, 10n ** 7n],
  [/(?:_secs?|_seconds|_time|_intvl|fin_timeout|stat_interval|\.panic)$|conntrack_\w*timeout/, 10n ** 9n],
];

const countsPages = /(?:_mem|shmall|pages(?:_mempolicy|-hard|-soft)?)$/;

/** `amount` × 10^`exponent` × `times` / `per`, if that is a whole number. */
export function wholeNumber(amount: string, exponent: number, times = 1n, per = 1n): string | undefined {
  const [whole = '', fraction = ''] = amount.split('.');
  const shift = exponent - fraction.length;
  const numerator = BigInt(whole + fraction) * times * 10n ** BigInt(Math.max(shift, 0));
  const denominator = per * 10n ** BigInt(Math.max(-shift, 0));
  return numerator % denominator === 0n ? String(numerator / denominator) : undefined;
}

/** An amount such as 16 `M` or 5 `min` in the unit that `key` counts in, where that is known. */
export function inUnitOf(key: string, amount: string, suffix: string): string | undefined {
  const unit = suffix.toLowerCase();
  const tick = timeUnits.find(([names]) => names.test(key))?.[1];
  if (tick !== undefined) {
    const length = nanoseconds.get(unit);
    return length === undefined ? undefined : wholeNumber(amount, 0, length, tick);
  }
  if (countsPages.test(key) || !/^(?:[kmgt]i?b?|b|bytes)$/.test(unit)) return undefined;
  const bytes = 1024n ** BigInt(sizes.indexOf(unit.charAt(0)));
  return wholeNumber(amount, 0, bytes, /_(?:kbytes|kb)$/.test(key) ? 1024n : 1n);
}

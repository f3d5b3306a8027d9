import { type CommonMistake, mistake, valueMistakes } from './mistakes.js';

/** What no sysctl of any type would want, so that it can be said of a key that the catalogue lacks. */
export function untypedMistakes(key: string): CommonMistake[] {
  return [...valueMistakes, exponents, units(key)];
}

/** What can be wrong with a value of `fields` numbers. */
export function integerMistakes(key: string, fields: number): CommonMistake[] {
  return [
    ...valueMistakes,
    mistake(/^(?:true|yes|on|enabled?|y)$/i, '1', 'the kernel takes 1 and 0, not words'),
    mistake(/^(?:false|no|off|disabled?|n)$/i, '0', 'the kernel takes 1 and 0, not words'),
    mistake(/^[[({]([^]*)[\])}]$/, '$1', 'the kernel reads no brackets'),
    ...(fields > 1 ? [separators(fields)] : []),
    digitGroups(fields),
    exponents,
    products,
    units(key),
    mistake(/(?<=\d)\.0*(?![\d.])/g, '', 'the kernel reads no decimal point'),
    mistake(/(?<=\d) ?%/g, '', 'the kernel reads no percent sign'),
    mistake(/(?<!\S)\+(?=\d)/g, '', 'the kernel reads no plus sign'),
    mistake(/(?<![\w.])0+(?=\d+\b)/g, '', 'a leading zero makes a number octal'),
    mistake(/\b[1-9][\dO]*\b|^[Oo]$/g, (digits) => digits.replace(/O/gi, '0'), 'it has a letter in place of a digit'),
    mistake(/(?<=\d)\s+(?:\([^)]*\)|[a-z]{4}.*)$/i, '', 'text follows the number, and only " #" starts a comment'),
  ];
}

function separators(fields: number): CommonMistake {
  return {
    cause: 'the numbers must be separated by spaces',
    correct: (text) => {
      const parts = text.split(/\s*(?:[,:/]|\.\.|(?<=\d\s*)-)\s*|\s+/);
      const fits = parts.length === fields || (parts.length < fields && !/\d,\d{3}\b/.test(text));
      return fits && /[,:/]|\.\.|\d\s*-/.test(text) ? parts.join(' ') : text;
    },
  };
}

function digitGroups(fields: number): CommonMistake {
  const grouped = /(?<![\d,.])\d{1,3}(?:(?:,\d{3})+|(?:\.\d{3}){2,})(?![\d,])|\d+(?:_\d+)+/g;
  return {
    cause: 'the kernel reads no separators between digits',
    correct: (text) =>
      fields === 1 && /^\d{1,3}(?: \d{3})+$/.test(text)
        ? text.replaceAll(' ', '')
        : text.replace(grouped, (number) => number.replace(/\D/g, '')),
  };
}

const exponents = mistake(
  /(?<![\w.])(\d+(?:\.\d+)?)e([+-]?\d{1,2})\b/gi,
  (_, amount, exponent) => wholeNumber(amount, Number(exponent)),
  'the kernel reads no exponents (Helm prints large numbers so, unless they are quoted or piped to int64)',
);

const products = mistake(
  /\b\d+(?:\s*\*\s*\d+)+\b/g,
  (factors) => String(factors.split('*').reduce((a, b) => a * BigInt(b), 1n)),
  'neither TuneD nor the kernel does arithmetic',
);

export const unitsCause = 'the kernel reads no units';

function units(key: string): CommonMistake {
  return mistake(
    /(?<![\w.])(\d+(?:\.\d+)?) ?([a-z]+)\b/gi,
    (_, amount, unit) => inUnitOf(key, amount, unit),
    unitsCause,
  );
}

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
function wholeNumber(amount: string, exponent: number, times = 1n, per = 1n): string | undefined {
  const [whole = '', fraction = ''] = amount.split('.');
  const shift = exponent - fraction.length;
  const numerator = BigInt(whole + fraction) * times * 10n ** BigInt(Math.max(shift, 0));
  const denominator = per * 10n ** BigInt(Math.max(-shift, 0));
  return numerator % denominator === 0n ? String(numerator / denominator) : undefined;
}

/** An amount such as 16 `M` or 5 `min` in the unit that `key` counts in, where that is known. */
function inUnitOf(key: string, amount: string, suffix: string): string | undefined {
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

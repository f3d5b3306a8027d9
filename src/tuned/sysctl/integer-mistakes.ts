import type { IntegersType } from './catalogue/value-type.js';
import { causes, type Mistake, valueMistakes, whole } from './mistakes.js';
import { parseIntegers, parseSysctlValue, splitFields } from './parse-value.js';

/** What no sysctl of any type would want, so that it can be said of a key that the catalogue lacks. */
export function untypedMistakes(key: string): Mistake[] {
  return [...valueMistakes, exponents, units(key)];
}

/** What can be wrong with a value of numbers. Where a correction could mean something else than was written, there is none. */
export function integerMistakes(key: string, type: IntegersType): Mistake[] {
  const { fields } = type;
  const ofOne: Mistake[] = [
    [/(?<=^[<>])=/, '', 'TuneD knows ">" and "<", but not ">=" or "<="'],
    [/(?<=^[<>]\s*)0x[\da-f]+$/i, (hex) => String(BigInt(hex)), 'TuneD compares only decimal numbers'],
    [/^[<>]?\d{1,3}(?: \d{3})+$/, (text) => text.replaceAll(' ', ''), digitGroupsCause],
  ];
  const ofSeveral: Mistake[] = [
    [/^[<>]=?/, '', 'TuneD compares only single numbers, and passes the sign on to the kernel'],
    [whole, (text) => spaced(text, fields), 'the numbers must be separated by spaces'],
  ];
  return [
    ...(fields === 1 ? [] : [semicolons]),
    ...valueMistakes,
    ...switchWords(key, type),
    [/^[[({]([^]*)[\])}]$/, '$1', 'the kernel reads no brackets'],
    ...(fields === 1 ? ofOne : ofSeveral),
    [digitGroups, (number) => number.replace(/\D/g, ''), digitGroupsCause],
    exponents,
    [/\b\d+(?:\s*\*\s*\d+)+\b/g, product, 'neither TuneD nor the kernel does arithmetic'],
    units(key),
    [/(?<=\d)\.(?!000\b)0*(?![\d.])/g, '', 'the kernel reads no decimal point'],
    [/(?<=\d) ?%/g, (sign) => (countsPercent.test(key) ? '' : sign), 'the kernel reads no percent sign'],
    [/(?<![^\s<>])\+(?=\d)/g, '', 'the kernel reads no plus sign'],
    [/(?<![\w.])0+(?=\d+\b)/g, '', 'a leading zero makes a number octal'],
    [/\b[1-9][\dO]*\b|^[Oo]$/g, (digits) => digits.replace(/O/gi, '0'), 'it has a letter in place of a digit'],
    [
      /(?<=\d)\s+(?:\([^)]*\)|[a-z]{4}.*)$/i,
      (rest) => (unitWord.test(rest) ? rest : ''),
      'text follows the number, and only " #" starts a comment',
    ],
    [whole, (text) => firstNumbers(text, fields), `it has too many numbers, and the key takes ${fields}`],
  ];
}

const semicolons: Mistake = [/(?<=\d); ?(?=\d)/g, ' ', 'the numbers must be separated by spaces'];
const countsPercent = /_ratio$|percent|swappiness$|pressure$|proactiveness$/;
/** Text after a number that is part of its meaning. */
const unitWord =
  /^\s+\(?(?:(?:kilo|mega|giga|tera|[kmgt]i?)(?:b(?:ytes?|its?)?)?|bytes?|pages?|thousand|[mb]illion|percent|(?:milli|micro|nano)?sec(?:ond)?s?|min(?:ute)?s?|hours?|days?|weeks?)\b/i;

/** For a key of a few modes, "off" is 0, but "on" may be any. Where the key itself says "disable", only a truth is plain. */
function switchWords(key: string, type: IntegersType): Mistake[] {
  const { max } = type.documented ?? type;
  const [on, off] = /disable|\.no_|_no_/.test(key)
    ? [/^(?:true|yes|y)$/i, /^(?:false|no|n)$/i]
    : [/^(?:true|yes|on|enabled?|y)$/i, /^(?:false|no|off|disabled?|n)$/i];
  const cause = 'the kernel takes 1 and 0, not words';
  const isOnAtOne = max <= 3n && !/overcommit_memory$|randomize_va_space$|accept_ra$/.test(key);
  return [
    [on, (word) => (isOnAtOne ? '1' : word), cause],
    [off, (word) => (max <= 8n && !key.endsWith('overcommit_memory') ? '0' : word), cause],
  ];
}

const digitGroups = /(?<![\d,.])\d{1,3}(?:(?:,\d{3})+|(?:\.\d{3}){2,})(?![\d,])|\d+(?:_\d+)+/g;
const digitGroupsCause = 'the kernel reads no separators between digits';

function spaced(text: string, fields: number): string | undefined {
  const parts = text.split(/\s*(?:[,:/]|\.\.|(?<=\d\s*)-)\s*|\s+/);
  const fits = parts.length === fields || (parts.length < fields && !/\d,\d{3}\b/.test(text));
  return fits && /[,:/]|\.\.|\d\s*-/.test(text) ? parts.join(' ') : undefined;
}

function firstNumbers(text: string, fields: number): string | undefined {
  const { operator, operand } = parseSysctlValue(text);
  const isTooMany = (parseIntegers(operand)?.length ?? 0) > fields;
  return isTooMany ? operator + splitFields(operand).slice(0, fields).join(' ') : undefined;
}

function product(factors: string): string {
  return String(factors.split('*').reduce((a, b) => a * BigInt(b), 1n));
}

const exponents: Mistake = [
  /(?<![\w.])(\d+(?:\.\d+)?)e([+-]?\d{1,2})\b/gi,
  (_, amount, exponent) => wholeNumber(amount, Number(exponent)),
  'the kernel reads no exponents (Helm prints large numbers so, unless they are quoted or piped to int64)',
];

function units(key: string): Mistake {
  return [/(?<![\w.])(\d+(?:\.\d+)?) ?([a-z]+)\b/gi, (_, amount, unit) => inUnitOf(key, amount, unit), causes.units];
}

const keysInSeconds = /(?:_secs?|_seconds|_time|_intvl|fin_timeout|stat_interval|\.panic)$|conntrack_\w*timeout/;

/** Each unit of time in nanoseconds, with how people spell it, and how the name of a key that counts in it ends. */
const timeUnits: readonly { readonly ns: bigint; readonly spelling?: RegExp; readonly keys?: RegExp }[] = [
  { ns: 1n, spelling: /^ns(?:ec)?$/, keys: /_ns$/ },
  { ns: 10n ** 3n, spelling: /^us(?:ec)?$/, keys: /(?:_us|_usecs|busy_poll|busy_read)$/ },
  { ns: 10n ** 6n, spelling: /^ms(?:ec)?$/, keys: /_ms$/ },
  { ns: 10n ** 7n, keys: /_centisecs$/ },
  { ns: 10n ** 9n, spelling: /^s(?:ecs?|econds?)?$/, keys: keysInSeconds },
  { ns: 60n * 10n ** 9n, spelling: /^m(?:ins?|inutes?)?$/ },
  { ns: 3600n * 10n ** 9n, spelling: /^h(?:ours?)?$/ },
  { ns: 86_400n * 10n ** 9n, spelling: /^d(?:ays?)?$/ },
];

/** In a unit that the name does not tell. */
const countsTime = /time|interval|delay|ratelimit|expir|watchdog|ttl$/;
const countsPages = /(?:_mem|shmall|pages(?:_mempolicy|-hard|-soft)?)$/;

/** `amount` × 10^`exponent` × `times` / `per`, if that is a whole number. */
function wholeNumber(amount: string, exponent: number, times = 1n, per = 1n): string | undefined {
  const [integer = '', fraction = ''] = amount.split('.');
  const shift = exponent - fraction.length;
  const numerator = BigInt(integer + fraction) * times * 10n ** BigInt(Math.max(shift, 0));
  const denominator = per * 10n ** BigInt(Math.max(-shift, 0));
  return numerator % denominator === 0n ? String(numerator / denominator) : undefined;
}

/** An amount such as 16 `M` or 5 `min` in the unit that `key` counts in, where that is known. */
function inUnitOf(key: string, amount: string, suffix: string): string | undefined {
  const unit = suffix.toLowerCase();
  const tick = timeUnits.find(({ keys }) => keys?.test(key))?.ns;
  if (tick !== undefined) {
    const length = timeUnits.find(({ spelling }) => spelling?.test(unit))?.ns;
    return length === undefined ? undefined : wholeNumber(amount, 0, length, tick);
  }
  if (countsPages.test(key) || countsTime.test(key) || !/^(?:[kmgt]i?b?|b|bytes)$/.test(unit)) return undefined;
  const bytes = 1024n ** BigInt('bkmgt'.indexOf(unit.charAt(0)));
  return wholeNumber(amount, 0, bytes, /_(?:kbytes|kb)$/.test(key) ? 1024n : 1n);
}

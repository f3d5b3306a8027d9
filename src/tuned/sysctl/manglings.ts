import { foreignCharacters, quoteMarks, type Repair, replacing } from './repair.js';
import { inUnitOf, wholeNumber } from './units.js';

export const severalLines: Repair = replacing(
  /\s*\n[^]*/,
  '',
  'it runs over several lines, because a line indented deeper than its key continues the value',
);

export const inlineComment: Repair = replacing(
  /(?<=\S)\s*(?:;|#|\/\/|\/\*|\s--\s).*/,
  '',
  'only " #" starts a comment after a value, so the rest is part of it',
);

export const strayQuotes: Repair = replacing(
  new RegExp(`\\\\?${quoteMarks.source}`, 'g'),
  '',
  'TuneD removes only one pair of straight double quotes around the whole value',
);

/** What happens to values of any type. */
export const commonManglings: readonly Repair[] = [
  foreignCharacters,
  severalLines,
  replacing(/[;,\\]$/, '', 'it ends with a stray sign'),
  inlineComment,
  strayQuotes,
  replacing(/^=+\s*/, '', 'only the first "=" separates the key from the value'),
  replacing(/\\[tnr]/g, ' ', 'TuneD does not read backslash escapes'),
];

const exponents: Repair = {
  cause: 'the kernel reads no exponents (Helm prints large numbers so, unless they are quoted or piped to int64)',
  apply: (text) =>
    text.replace(
      /(?<![\w.])(\d+(?:\.\d+)?)e([+-]?\d{1,2})\b/gi,
      (all, amount: string, exponent: string) => wholeNumber(amount, Number(exponent)) ?? all,
    ),
};

const products: Repair = {
  cause: 'neither TuneD nor the kernel does arithmetic',
  apply: (text) =>
    text.replace(/\b\d+(?:\s*\*\s*\d+)+\b/g, (all) => String(all.split('*').reduce((a, b) => a * BigInt(b), 1n))),
};

export const unitsCause = 'the kernel reads no units';

function units(key: string): Repair {
  return {
    cause: unitsCause,
    apply: (text) =>
      text.replace(
        /(?<![\w.])(\d+(?:\.\d+)?) ?([a-z]+)\b/gi,
        (all, amount: string, suffix: string) => inUnitOf(key, amount, suffix) ?? all,
      ),
  };
}

/** What no sysctl of any type would want, so that it can be said of a key that the catalogue lacks. */
export function clearManglings(key: string): Repair[] {
  return [...commonManglings, exponents, units(key)];
}

/** What happens to a value of `fields` numbers. */
export function integerManglings(key: string, fields: number): Repair[] {
  return [
    ...commonManglings,
    replacing(/^(?:true|yes|on|enabled?|y)$/i, '1', 'the kernel takes 1 and 0, not words'),
    replacing(/^(?:false|no|off|disabled?|n)$/i, '0', 'the kernel takes 1 and 0, not words'),
    replacing(/^[[({]([^]*)[\])}]$/, '$1', 'the kernel reads no brackets'),
    ...(fields > 1 ? [separators(fields)] : []),
    digitGroups(fields),
    exponents,
    products,
    units(key),
    replacing(/(?<=\d)\.0*(?![\d.])/g, '', 'the kernel reads no decimal point'),
    replacing(/(?<=\d) ?%/g, '', 'the kernel reads no percent sign'),
    replacing(/(?<!\S)\+(?=\d)/g, '', 'the kernel reads no plus sign'),
    replacing(/(?<![\w.])0+(?=\d+\b)/g, '', 'a leading zero makes a number octal'),
    {
      cause: 'it has a letter in place of a digit',
      apply: (text) => text.replace(/\b[1-9][\dO]*\b|^[Oo]$/g, (digits) => digits.replace(/O/gi, '0')),
    },
    replacing(/(?<=\d)\s+(?:\([^)]*\)|[a-z]{4}.*)$/i, '', 'text follows the number, and only " #" starts a comment'),
  ];
}

function separators(fields: number): Repair {
  return {
    cause: 'the numbers must be separated by spaces',
    apply: (text) => {
      const parts = text.split(/\s*(?:[,:/]|\.\.|(?<=\d\s*)-)\s*|\s+/);
      const fits = parts.length === fields || (parts.length < fields && !/\d,\d{3}\b/.test(text));
      return fits && /[,:/]|\.\.|\d\s*-/.test(text) ? parts.join(' ') : text;
    },
  };
}

function digitGroups(fields: number): Repair {
  const grouped = /(?<![\d,.])\d{1,3}(?:(?:,\d{3})+|(?:\.\d{3}){2,})(?![\d,])|\d+(?:_\d+)+/g;
  return {
    cause: 'the kernel reads no separators between digits',
    apply: (text) =>
      fields === 1 && /^\d{1,3}(?: \d{3})+$/.test(text)
        ? text.replaceAll(' ', '')
        : text.replace(grouped, (number) => number.replace(/\D/g, '')),
  };
}

import { codePointOf } from '../../text/findings.js';

/** One way in which people and their tools get a key or a value wrong. `correct` returns sound text unchanged. */
export interface CommonMistake {
  readonly cause: string | ((text: string) => string);
  readonly correct: (text: string) => string;
}

/** Returns `undefined` to leave a match as it is. */
type Replacer = (match: string, ...groups: string[]) => string | undefined;

/** A mistake that a pattern finds. */
export function mistake(pattern: RegExp, meant: string | Replacer, cause: string): CommonMistake {
  if (typeof meant === 'string') return { cause, correct: (text) => text.replace(pattern, meant) };
  const replacer = (match: string, ...groups: string[]): string => meant(match, ...groups) ?? match;
  return { cause, correct: (text) => text.replace(pattern, replacer) };
}

/** Some corrections take quadratic time, and no real key or number is this long. */
const maxLength = 256;

/** Corrects each mistake in turn. `cause` is that of the first one found. */
export function correctMistakes(written: string, mistakes: readonly CommonMistake[]): { text: string; cause?: string } {
  let text = written.slice(0, maxLength);
  let first: string | undefined;
  for (const { cause, correct } of mistakes) {
    const next = correct(text);
    if (next === text) continue;
    first ??= typeof cause === 'string' ? cause : cause(text);
    text = next.trim();
  }
  return { text, cause: first };
}

/** Helm, Jinja, ERB, shell, Make and TuneD placeholders, and what templates print for a missing value. */
const placeholder = /\{\{|\}\}|\{%|<%|\$[{(]|<no value>|<nil>|%!\w\(/;

export function hasPlaceholder(text: string): boolean {
  return placeholder.test(text);
}

export const quoteMarks = /["'`\u00ab\u00bb\u2018-\u201f]/g;

const foreign = /[^\t\n\r -~]/u;
/** Cyrillic and Greek letters, and the Latin ones that they pass for. */
const lookAlikes = '\u0430\u0441\u0435\u0456\u0458\u043a\u043c\u043e\u0440\u0455\u0445\u0443\u03bf\u03bd';
const latin = 'aceijkmopsxyov';

export const foreignCharacters: CommonMistake = {
  cause: (text) => `it has the invisible or look-alike character ${codePointOf(foreign.exec(text)?.[0] ?? '')}`,
  correct: (text) =>
    foreign.test(text)
      ? text
          .normalize('NFKC')
          .replace(/[\p{Pd}\u2212]/gu, '-')
          .replace(/\p{Z}/gu, ' ')
          .replace(/(?![\t\n\r])[\p{C}\p{Default_Ignorable_Code_Point}]/gu, '')
          .replace(/[\u0370-\u04ff]/g, (letter) => latin[lookAlikes.indexOf(letter)] ?? letter)
      : text,
};

export const severalLines: CommonMistake = mistake(
  /\s*\n[^]*/,
  '',
  'it runs over several lines, because a line indented deeper than its key continues the value',
);

export const inlineComment: CommonMistake = mistake(
  /(?<=\S)\s*(?:;|#|\/\/|\/\*|\s--\s).*/,
  '',
  'only " #" starts a comment after a value, so the rest is part of it',
);

export const strayQuotes: CommonMistake = mistake(
  new RegExp(`\\\\?${quoteMarks.source}`, 'g'),
  '',
  'TuneD removes only one pair of straight double quotes around the whole value',
);

/** What can be wrong with a value of any type. */
export const valueMistakes: readonly CommonMistake[] = [
  foreignCharacters,
  severalLines,
  mistake(/[;,\\]$/, '', 'it ends with a stray sign'),
  inlineComment,
  strayQuotes,
  mistake(/^=+\s*/, '', 'only the first "=" separates the key from the value'),
  mistake(/\\[tnr]/g, ' ', 'TuneD does not read backslash escapes'),
];

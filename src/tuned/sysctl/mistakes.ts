import { codePointOf } from '../../text/findings.js';

/** Returns `undefined` to leave a match as it is. */
type Replacer = (match: string, ...groups: string[]) => string | undefined;

/** One way in which people and their tools get a key or a value wrong. It is there if the replacement changes the text. */
export type Mistake = readonly [pattern: RegExp, meant: string | Replacer, cause: string | ((text: string) => string)];

/** For a replacer that needs the whole text. */
export const whole = /[^]+/;

/** Some corrections take quadratic time, and no real key or number is this long. */
export const maxLength = 256;

/** Corrects each mistake in turn. `cause` is that of the first one found. */
export function correctMistakes(written: string, mistakes: readonly Mistake[]): { text: string; cause?: string } {
  let text = written.slice(0, maxLength);
  let first: string | undefined;
  for (const [pattern, meant, cause] of mistakes) {
    if (text.search(pattern) === -1) continue;
    const next =
      typeof meant === 'string'
        ? text.replace(pattern, meant)
        : text.replace(pattern, (match, ...groups: string[]) => meant(match, ...groups) ?? match);
    if (next === text) continue;
    first ??= typeof cause === 'string' ? cause : cause(text);
    text = next.trim();
  }
  return { text, cause: first };
}

/** Helm, Jinja, ERB, shell, Make and TuneD placeholders, and what templates print for a missing value. */
export const placeholder = /\{\{|\}\}|\{%|<%|\$[{(]|<no value>|<nil>|%!\w\(/;
export const quoteMarks = /["'`\u00ab\u00bb\u2018-\u201f]/g;

const foreign = /[^\t\n\r -~]/u;
/** Cyrillic and Greek letters, and the Latin ones that they pass for. */
const lookAlikes = '\u0430\u0441\u0435\u0456\u0458\u043a\u043c\u043e\u0440\u0455\u0445\u0443\u03bf\u03bd';
const latin = 'aceijkmopsxyov';

export const foreignCharacters: Mistake = [
  new RegExp(`^(?=[^]*${foreign.source})[^]+`),
  (text) =>
    text
      .normalize('NFKC')
      .replace(/[\p{Pd}\u2212]/gu, '-')
      .replace(/\p{Z}/gu, ' ')
      .replace(/(?![\t\n\r])[\p{C}\p{Default_Ignorable_Code_Point}]/gu, '')
      .replace(/[\u0370-\u04ff]/g, (letter) => latin[lookAlikes.indexOf(letter)] ?? letter),
  (text) => `it has the invisible or look-alike character ${codePointOf(foreign.exec(text)?.[0] ?? '')}`,
];

export const causes = {
  lines: 'it runs over several lines, because a line indented deeper than its key continues the value',
  comment: 'only " #" starts a comment after a value, so the rest is part of it',
  quotes: 'TuneD removes only one pair of straight double quotes around the whole value',
  units: 'the kernel reads no units',
} as const;

export const severalLines: Mistake = [/\s*\n[^]*/, '', causes.lines];

/** What can be wrong with a value of any type. */
export const valueMistakes: readonly Mistake[] = [
  foreignCharacters,
  severalLines,
  [/[;,\\]$/, '', 'it ends with a stray sign'],
  [/(?<=\S)\s*(?:;|#|\/\/|\/\*|\s--\s).*/, '', causes.comment],
  [new RegExp(`\\\\?${quoteMarks.source}`, 'g'), '', causes.quotes],
  [/^=+\s*/, '', 'only the first "=" separates the key from the value'],
  [/\\[tnr]/g, ' ', 'TuneD does not read backslash escapes'],
];

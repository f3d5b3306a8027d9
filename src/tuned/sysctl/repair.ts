import { codePointOf } from '../../text/findings.js';

/** One way in which text gets mangled, and how to undo it. `apply` returns sound text unchanged. */
export interface Repair {
  readonly cause: string | ((text: string) => string);
  readonly apply: (text: string) => string;
}

export interface Repaired {
  readonly text: string;
  /** Of the first repair that changed anything. */
  readonly cause: string | undefined;
}

/** Some repairs take quadratic time, and no real key or number is this long. */
const maxRepairLength = 256;

export function repair(original: string, repairs: readonly Repair[]): Repaired {
  let text = original.slice(0, maxRepairLength);
  let first: string | undefined;
  for (const { cause, apply } of repairs) {
    const next = apply(text);
    if (next === text) continue;
    first ??= typeof cause === 'string' ? cause : cause(text);
    text = next.trim();
  }
  return { text, cause: first };
}

export function replacing(pattern: RegExp, replacement: string, cause: string): Repair {
  return { cause, apply: (text) => text.replace(pattern, replacement) };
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

export const foreignCharacters: Repair = {
  cause: (text) => `it has the invisible or look-alike character ${codePointOf(foreign.exec(text)?.[0] ?? '')}`,
  apply: (text) =>
    foreign.test(text)
      ? text
          .normalize('NFKC')
          .replace(/[\p{Pd}\u2212]/gu, '-')
          .replace(/\p{Z}/gu, ' ')
          .replace(/(?![\t\n\r])[\p{C}\p{Default_Ignorable_Code_Point}]/gu, '')
          .replace(/[\u0370-\u04ff]/g, (letter) => latin[lookAlikes.indexOf(letter)] ?? letter)
      : text,
};

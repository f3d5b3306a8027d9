import partition from 'lodash/partition.js';

/** What a condition of a Profile says. */
export interface Words {
  /** One error in each, or whatever else the condition is about. */
  readonly lines: readonly string[];
  /** Those that our agent adds to them. */
  readonly warnings: readonly string[];
  /** `lines`, for where there is room for only one. */
  readonly summary: string;
}

const maxLineLength = 2000;
/** Our agent's own limit, and its last line. */
const maxLength = 16_100;
const warningPrefix = 'warning: ';

/** Each line is fit for a terminal. */
export function wordsIn(message: string, limit: number = maxLength): Words {
  const all = cut(message, limit)
    .split('\n')
    .map((line) => cut(line.replace(/[\p{Cc}\p{Cf}\p{Cs}\s]+/gu, ' ').trim(), maxLineLength));
  const [warnings, lines] = partition([...new Set(all.filter(Boolean))], (line) => line.startsWith(warningPrefix));
  return {
    lines,
    warnings: warnings.map((line) => line.slice(warningPrefix.length)),
    summary: cut(lines.join('; '), maxLineLength),
  };
}

export function cut(text: string, length: number): string {
  // A slice would keep the whole text alive, where a copy does not.
  return text.length > length ? Buffer.from(`${text.slice(0, length)}…`).toString() : text;
}

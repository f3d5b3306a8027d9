import partition from 'lodash/partition.js';
import trimEnd from 'lodash/trimEnd.js';

/** What a condition of a Profile says. */
export interface Words {
  /** One error in each, or whatever else the condition is about. */
  readonly lines: readonly string[];
  /** Those that our agent adds to them. */
  readonly warnings: readonly string[];
  /** `lines`, for where there is room for only one. */
  readonly summary: string;
  /** What in `lines` may be a sysctl's key, with dots for slashes. */
  readonly keys: readonly string[];
}

const maxLineLength = 2000;
/** Our agent's own limit, and its last line. */
const maxLength = 16_100;
const warningPrefix = 'warning: ';

/** Each line is fit for a terminal. */
export function wordsIn(message: string, limit: number = maxLength): Words {
  const all = cut(message, limit)
    .split('\n')
    .map((line) => line.replace(/[\p{Cc}\p{Cf}\p{Cs}\s]+/gu, ' ').trim());
  const [warnings, lines] = partition([...new Set(all.filter(Boolean))], (line) => line.startsWith(warningPrefix));
  const dotted = lines.join(' ').replaceAll('/proc/sys/', '').replaceAll('/', '.');
  return {
    lines: lines.map((line) => cut(line, maxLineLength)),
    warnings: warnings.map((line) => cut(line.slice(warningPrefix.length), maxLineLength)),
    summary: cut(lines.join('; '), maxLineLength),
    keys: [...new Set(dotted.split(/[^\w.-]+/).map((word) => trimEnd(word, '.')))].filter((word) => word.includes('.')),
  };
}

export function cut(text: string, length: number): string {
  // A slice would keep the whole text alive, where a copy does not.
  return text.length > length ? Buffer.from(`${text.slice(0, length)}…`).toString() : text;
}

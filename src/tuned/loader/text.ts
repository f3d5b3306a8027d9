import { excerpt, quote } from '../../text/findings.js';
import type { Setting } from './model.js';

/** Python's whitespace, which TuneD trims. Unlike JavaScript's it has U+001C to U+001F and U+0085, and no U+FEFF. */
export const spaces = '\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000';
/** The look-behind tries each run of spaces once, which keeps the time linear. */
const outerSpaces = new RegExp(`^[${spaces}]+|(?<![${spaces}])[${spaces}]+$`, 'g');

export function strip(text: string): string {
  return text.replace(outerSpaces, '');
}

/** A list as `include` and `drop` take it: separated by commas or semicolons, never by spaces. */
export function splitList(text: string): string[] {
  return text.split(/[,;]/).map(strip);
}

/** TuneD removes one enclosing pair of double quotes, and no other kind. */
export function unquote(text: string): string {
  return text.length > 1 && text.startsWith('"') && text.endsWith('"') ? text.slice(1, -1) : text;
}

/** Any other spelling, `yes` included, is false. */
export function isTrue(text: string): boolean {
  return text === 'true' || text === 'True' || text === '1';
}

/** Unlike `quote`, it leaves room for a whole path under /sys. */
export function quoteName(name: string): string {
  return `"${excerpt(name, 250)}"`;
}

/** The first `${…}` that stayed in a value although its text did not escape it and no node will expand it, quoted for a message. */
export function leftoverIn({ text, value, unresolved }: Setting): string | undefined {
  if (unresolved !== undefined) return undefined;
  const calls = value.match(/\$\{[^}]{0,200}\}?/g);
  if (calls === null) return undefined;
  const escaped = new Set(Array.from(text.matchAll(/\\(?=(\$\{[^}]{0,200}\}?))/g), ([, call]) => call));
  const stayed = calls.find((call) => !escaped.has(call));
  return stayed === undefined ? undefined : quote(stayed);
}

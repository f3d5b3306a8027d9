import type { Finding } from '../api/problem.js';
import { error } from './findings.js';
import { isTooLarge, limits, tooLarge } from './limits.js';
import { withUnixLineEnds } from './lines.js';

export type Decoded =
  | { readonly state: 'read'; readonly text: string }
  | { readonly state: 'unreadable'; readonly findings: readonly Finding[] };

type Encoding = 'UTF-8' | 'UTF-16LE' | 'UTF-16BE';

/** The largest file whose text can be within the limit: ASCII as UTF-16, after a byte order mark. */
export const maxFileBytes: number = 2 * limits.maxBytes + 2;

/** A file's text, without its byte order mark. Line ends stay as they are. */
export function decodeWithinLimit(bytes: Uint8Array): Decoded {
  if (bytes.length > maxFileBytes) return refuse(tooLarge());
  const decoded = decodeText(bytes);
  return decoded.state === 'read' && isTooLarge(decoded.text) ? refuse(tooLarge()) : decoded;
}

/** As `decodeWithinLimit`, for a caller that has a limit of its own. */
export function decodeText(bytes: Uint8Array): Decoded {
  if (isUtf32(bytes)) return refuse(error('InvalidEncoding', 1, 'the file is UTF-32 or binary; save it as UTF-8'));
  const encoding = detectEncoding(bytes);
  const text = decode(bytes, encoding);
  if (text === undefined) {
    const line = lastLineOf(validStart(bytes, encoding));
    return refuse(error('InvalidEncoding', line, `this line is not valid ${encoding}; save the file as UTF-8`));
  }
  const nul = text.indexOf('\0');
  if (nul !== -1) {
    const message = 'this line has a NUL byte, so the file is binary or mixes encodings; save it as UTF-8';
    return refuse(error('InvalidEncoding', lastLineOf(text.slice(0, nul)), message));
  }
  return { state: 'read', text };
}

function refuse(finding: Finding): Decoded {
  return { state: 'unreadable', findings: [finding] };
}

function isUtf32([a, b, c, d]: Uint8Array): boolean {
  return (a === 0 && b === 0) || (c === 0 && d === 0);
}

/** A manifest starts with an ASCII character, so without a mark the place of its zero byte tells. */
function detectEncoding([first, second]: Uint8Array): Encoding {
  if ((first === 0xff && second === 0xfe) || second === 0) return 'UTF-16LE';
  if ((first === 0xfe && second === 0xff) || first === 0) return 'UTF-16BE';
  return 'UTF-8';
}

function decode(bytes: Uint8Array, encoding: Encoding, options?: { stream: boolean }): string | undefined {
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes, options);
  } catch {
    return undefined;
  }
}

/** The text before the first bad byte. The decoder does not say where that is, so bisect. */
function validStart(bytes: Uint8Array, encoding: Encoding): string {
  let text = '';
  let good = 0;
  let bad = bytes.length + 1;
  while (bad - good > 1) {
    const middle = (good + bad) >>> 1;
    const start = decode(bytes.subarray(0, middle), encoding, { stream: true });
    if (start === undefined) {
      bad = middle;
    } else {
      good = middle;
      text = start;
    }
  }
  return text;
}

function lastLineOf(text: string): number {
  return withUnixLineEnds(text).split('\n').length;
}

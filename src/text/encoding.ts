import type { Finding } from '../api/problem.js';
import { error } from './findings.js';
import { isTooLarge, limits, tooLarge } from './limits.js';

export type Decoded =
  | { readonly state: 'read'; readonly text: string }
  | { readonly state: 'unreadable'; readonly findings: readonly Finding[] };

/** The largest file whose text can be within the limit: ASCII as UTF-16, after a byte order mark. */
export const maxFileBytes: number = 2 * limits.maxBytes + 2;

/** A file's text, without its byte order mark. The mark picks the decoder, and with none it is UTF-8. */
export function decodeText(bytes: Uint8Array): Decoded {
  const encoding = { fffe: 'UTF-16LE', feff: 'UTF-16BE' }[Buffer.from(bytes.subarray(0, 2)).toString('hex')] ?? 'UTF-8';
  const fix = 'save it as UTF-8, or as UTF-16 with a byte order mark';
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    if (!text.includes('\0')) return { state: 'read', text };
    const cause = 'the file has NUL characters, so it is binary, UTF-32, or UTF-16 without a byte order mark';
    return refuse(error('InvalidEncoding', 1, `${cause}; save it as UTF-8`));
  } catch {
    return refuse(error('InvalidEncoding', 1, `the file is not valid ${encoding}; ${fix}`));
  }
}

/** `decodeText` for a file that may be no larger than a source. */
export function decodeWithinLimit(bytes: Uint8Array): Decoded {
  if (bytes.length > maxFileBytes) return refuse(tooLarge());
  const decoded = decodeText(bytes);
  return decoded.state === 'read' && isTooLarge(decoded.text) ? refuse(tooLarge()) : decoded;
}

function refuse(finding: Finding): Decoded {
  return { state: 'unreadable', findings: [finding] };
}

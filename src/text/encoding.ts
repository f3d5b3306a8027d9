import { error, type Unreadable, unreadable } from './findings.js';
import { isTooLarge, limits, overLimit } from './limits.js';

export type Decoded = { readonly state: 'read'; readonly text: string } | Unreadable;

/** The largest file whose text can be within the limit: ASCII as UTF-16, after a byte order mark. */
export const maxFileBytes: number = 2 * limits.maxBytes + 2;

/** A file's text, without its byte order mark. The mark picks the decoder, and with none it is UTF-8. */
export function decodeText(bytes: Uint8Array): Decoded {
  const encoding = { fffe: 'UTF-16LE', feff: 'UTF-16BE' }[Buffer.from(bytes.subarray(0, 2)).toString('hex')] ?? 'UTF-8';
  const refuse = (message: string): Decoded => unreadable([error('InvalidEncoding', 1, message)]);
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    if (!text.includes('\0')) return { state: 'read', text };
    return refuse(
      'the file has NUL characters, so it is binary, UTF-32, or UTF-16 without a byte order mark; save it as UTF-8',
    );
  } catch {
    return refuse(`the file is not valid ${encoding}; save it as UTF-8, or as UTF-16 with a byte order mark`);
  }
}

/** `decodeText` for a file that may be no larger than a source. */
export function decodeWithinLimit(bytes: Uint8Array): Decoded {
  const decoded = decodeText(bytes);
  const isOver = bytes.length > maxFileBytes || (decoded.state === 'read' && isTooLarge(decoded.text));
  return isOver ? unreadable([overLimit('maxBytes').finding]) : decoded;
}

import { gunzipSync, gzipSync } from 'node:zlib';

/** The encodings of an OperatingSystemConfig's inline file. The empty one is plain text. */
export const inlineEncodings = ['', 'b64', 'gzip', 'gzip+b64'] as const;
export type InlineEncoding = (typeof inlineEncodings)[number];

export interface InlineContent {
  readonly encoding: InlineEncoding;
  /** Under `gzip`, each character stands for one byte. */
  readonly data: string;
}

/** A cause never quotes the data, which may be secret. */
export type DecodedContent =
  { readonly state: 'read'; readonly bytes: Buffer } | { readonly state: 'unreadable'; readonly cause: string };

export const maxUnpackedBytes: number = 8 * 2 ** 20;

export function decodeInline({ encoding, data }: InlineContent, maxBytes: number = maxUnpackedBytes): DecodedContent {
  if (encoding === '') return { state: 'read', bytes: Buffer.from(data) };
  const bytes = encoding === 'gzip' ? Buffer.from(data, 'latin1') : fromBase64(data);
  if (bytes === undefined) return { state: 'unreadable', cause: 'is not valid base64' };
  if (encoding === 'b64') return { state: 'read', bytes };
  try {
    return { state: 'read', bytes: gunzipSync(bytes, { maxOutputLength: maxBytes }) };
  } catch (error) {
    const cause = error instanceof RangeError ? `unpacks to more than ${maxBytes} bytes` : 'is not valid gzip';
    return { state: 'unreadable', cause };
  }
}

export function encodeInline(bytes: Uint8Array, encoding: InlineEncoding): InlineContent {
  const packed = encoding.startsWith('gzip') ? gzipSync(bytes) : Buffer.from(bytes);
  const as = ({ '': 'utf8', b64: 'base64', gzip: 'latin1', 'gzip+b64': 'base64' } as const)[encoding];
  return { encoding, data: packed.toString(as) };
}

/** As strict as Go, which allows line ends and demands padding. Buffer alone skips whatever it does not know. */
export function fromBase64(text: string): Buffer | undefined {
  const joined = text.replace(/[\r\n]/g, '');
  return joined.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(joined) ? Buffer.from(joined, 'base64') : undefined;
}

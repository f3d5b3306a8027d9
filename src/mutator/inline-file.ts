import { isUtf8 } from 'node:buffer';
import { decodeInline, encodeInline, type InlineEncoding, inlineEncodings } from '../api/inline-content.js';
import { inlineSchema } from '../api/os-config.js';
import { ifReadable } from './chain.js';
import type { FileEntry } from './ensurer.js';

export function isInline(file: FileEntry | undefined): file is FileEntry {
  return Boolean(file?.content?.inline);
}

export function textOf(file: FileEntry): string {
  return read(file).bytes.toString();
}

export function oldTextOf(file: FileEntry | undefined): string | undefined {
  return file && ifReadable(() => textOf(file));
}

/** The file with another text, in the encoding that it has. */
export function withText(file: FileEntry, text: string, old: FileEntry | undefined): FileEntry {
  const { bytes, encoding } = read(file);
  if (text === bytes.toString()) return file;
  if (!isUtf8(bytes)) throw new Error('it is not UTF-8, so a change would damage it');
  const inline = { ...file.content.inline, data: encode(text, encoding, old) };
  return { ...file, content: { ...file.content, inline } };
}

export function newFile(path: string, text: string, encoding: InlineEncoding, old: FileEntry | undefined): FileEntry {
  const data = encode(text, encoding, old);
  return { path, permissions: 0o644, content: { inline: encoding === '' ? { data } : { encoding, data } } };
}

/** Another zlib may pack the same text differently, and any difference rolls out to every node. So old bytes are reused. */
function encode(text: string, encoding: InlineEncoding, old: FileEntry | undefined): string {
  const bytes = Buffer.from(text);
  const stored = old && ifReadable(() => read(old));
  return stored?.encoding === encoding && stored.bytes.equals(bytes) ? stored.data : encodeInline(bytes, encoding).data;
}

function read(file: FileEntry): { encoding: InlineEncoding; data: string; bytes: Buffer } {
  const inline = inlineSchema.safeParse(file.content.inline).data;
  if (inline === undefined)
    throw new Error(`its inline content needs data, with no encoding or one of ${inlineEncodings.slice(1).join(', ')}`);
  const decoded = decodeInline(inline);
  if (decoded.state === 'unreadable') throw new Error(`its data ${decoded.cause}`);
  return { encoding: inline.encoding, data: inline.data, bytes: decoded.bytes };
}

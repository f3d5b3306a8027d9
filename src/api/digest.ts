import { createHash } from 'node:crypto';

/** The first `length` hex digits of a text's SHA-256. Names and stored formats hold these, so it must never change. */
export function shortDigest(text: string, length: number): string {
  return createHash('sha256').update(text).digest('hex').slice(0, length);
}

import { expect, it } from 'vitest';
import { decodeWithinLimit } from '../../../src/text/encoding.js';
import { limits } from '../../../src/text/limits.js';

const text = 'a: é\r\nb: 😀\uFFFD\n';

function utf16(content: string): Buffer {
  return Buffer.from(content, 'utf16le');
}

it.each([
  ['UTF-8', Buffer.from(text)],
  ['UTF-8 with a mark', Buffer.from(`\uFEFF${text}`)],
  ['UTF-16LE', utf16(text)],
  ['UTF-16LE with a mark', utf16(`\uFEFF${text}`)],
  ['UTF-16BE', utf16(text).swap16()],
  ['UTF-16BE with a mark', utf16(`\uFEFF${text}`).swap16()],
])('decodes %s', (_, bytes) => {
  expect(decodeWithinLimit(bytes)).toEqual({ state: 'read', text });
});

it('decodes an empty file', () => {
  expect(decodeWithinLimit(new Uint8Array())).toEqual({ state: 'read', text: '' });
});

it.each([
  ['Latin-1', Buffer.from('a: 1\r\nb: é\nc: 3\n', 'latin1'), 2],
  ['UTF-8 cut inside a character', Buffer.from('a\nb\né').subarray(0, -1), 3],
  ['half a surrogate pair', utf16('\uFEFFa\n\uD83Db\n'), 2],
  ['UTF-16 appended to UTF-8', Buffer.concat([Buffer.from('a: 1\n'), utf16('b: 2\n')]), 2],
  ['UTF-32', Buffer.from([0xff, 0xfe, 0, 0, 0x61, 0, 0, 0]), 1],
])('refuses %s, with the line', (_, bytes, line) => {
  expect(decodeWithinLimit(bytes)).toMatchObject({
    state: 'unreadable',
    findings: [{ reason: 'InvalidEncoding', line }],
  });
});

it('applies the size limit to the text, whatever its encoding', () => {
  const full = 'a'.repeat(limits.maxBytes);
  expect(decodeWithinLimit(utf16(`\uFEFF${full}`)).state).toBe('read');
  expect(decodeWithinLimit(Buffer.from(`${full}a`))).toMatchObject({ findings: [{ reason: 'LimitExceeded' }] });
});

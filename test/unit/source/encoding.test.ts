import { expect, it } from 'vitest';
import { decodeText, decodeWithinLimit } from '../../../src/text/encoding.js';
import { limits } from '../../../src/text/limits.js';

const text = 'a: é\r\nb: 😀\uFFFD\n';

function utf16(content: string): Buffer {
  return Buffer.from(content, 'utf16le');
}

it.each([
  ['UTF-8', Buffer.from(text)],
  ['UTF-8 with a mark', Buffer.from(`\uFEFF${text}`)],
  ['UTF-16LE with a mark', utf16(`\uFEFF${text}`)],
  ['UTF-16BE with a mark', utf16(`\uFEFF${text}`).swap16()],
])('decodes %s', (_, bytes) => {
  expect(decodeWithinLimit(bytes)).toEqual({ state: 'read', text });
});

it('decodes an empty file', () => {
  expect(decodeWithinLimit(new Uint8Array())).toEqual({ state: 'read', text: '' });
});

it.each([
  ['Latin-1', Buffer.from('a: 1\r\nb: é\nc: 3\n', 'latin1'), 'not valid UTF-8'],
  ['UTF-8 cut inside a character', Buffer.from('a\nb\né').subarray(0, -1), 'not valid UTF-8'],
  ['half a surrogate pair', utf16('\uFEFFa\n\uD83Db\n'), 'not valid UTF-16LE'],
  ['UTF-16LE without a mark', utf16('a: 1\n'), 'UTF-16 without a byte order mark'],
  ['UTF-16BE without a mark', utf16('a: 1\n').swap16(), 'UTF-16 without a byte order mark'],
  ['UTF-16 without a mark that is not ASCII', utf16(text), 'UTF-16 with a byte order mark'],
  ['UTF-16 appended to UTF-8', Buffer.concat([Buffer.from('a: 1\n'), utf16('b: 2\n')]), 'NUL'],
  ['UTF-32', Buffer.from([0xff, 0xfe, 0, 0, 0x61, 0, 0, 0]), 'UTF-32'],
])('refuses %s, with the cause', (_, bytes, cause) => {
  expect(decodeText(bytes)).toMatchObject({
    state: 'unreadable',
    findings: [{ reason: 'InvalidEncoding', message: expect.stringContaining(cause) }],
  });
});

it('applies the size limit to the text, whatever its encoding', () => {
  const full = 'a'.repeat(limits.maxBytes);
  expect(decodeWithinLimit(utf16(`\uFEFF${full}`)).state).toBe('read');
  expect(decodeWithinLimit(Buffer.from(`${full}a`))).toMatchObject({ findings: [{ reason: 'LimitExceeded' }] });
});

import { expect, test } from 'vitest';
import { LineReader, parseJson } from '../../../src/kube/body.js';
import { ApiError, refusal, withNextStep } from '../../../src/kube/errors.js';

test.each([1, 3, 4096])('lines that arrive %i bytes at a time are put together', (size) => {
  const lines = ['😀é\u2028'.repeat(1000), 'b', 'c'.repeat(3000)];
  const bytes = Buffer.from(`${lines.join('\n')}\n`);
  const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, i) =>
    bytes.subarray(i * size, (i + 1) * size),
  );
  const read: string[] = [];
  const reader = new LineReader(9000, (line) => read.push(line));
  for (const chunk of chunks) reader.push(chunk);
  reader.end();
  expect(read).toEqual(lines);
});

test('a reply that is not JSON is not quoted', () => {
  expect(() => parseJson('sesame')).toThrow(/^the reply is not JSON; is this a Kubernetes API server\?$/);
});

test.each([
  ['3', undefined, 3000],
  [undefined, 4, 4000],
  ['86400', undefined, 30_000],
  ['-1', undefined, 1000],
  ['Wed, 21 Oct 2015 07:28:00 GMT', undefined, 1000],
])('a 429 with Retry-After %s and retryAfterSeconds %s waits %i ms', (retryAfter, retryAfterSeconds, retryAfterMs) => {
  const error = refusal({ details: { retryAfterSeconds } }, { code: 429, retryAfter });
  expect(error).toMatchObject({ kind: 'throttled', retryAfterMs });
});

test('words that a refusal quotes from the object do not change its kind', () => {
  expect(refusal({ message: 'Invalid value: "Too large resource version"' }, { code: 422 }).kind).toBe('invalid');
});

test("a server's message becomes one bounded, printable line", () => {
  const { message } = refusal({ message: `a\n\u001b[2J\u202eb${'c'.repeat(10_000)}` });
  expect(message).toMatch(/^a \[2J bc{1,400}…$/);
});

test("a command's error ends with a next step, where one would help", () => {
  expect(withNextStep(new ApiError('unreachable', 'no answer'))).toMatch(/^no answer; .*--kubeconfig/);
  expect(withNextStep(new ApiError('invalid', 'spec is wrong'))).toBe('spec is wrong');
});

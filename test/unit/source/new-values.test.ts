import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { tunedText } from '../../../hack/lib/tuning.js';
import { readNewValues } from '../../../src/source/new-values.js';
import { readTuning } from '../../../src/source/tuning.js';

const reread = (earlier: string, text: string) => readNewValues({ text: earlier, reading: readTuning(earlier) }, text);

const manifest = (header: string) => `metadata:
  name: one
  annotations:
    note: |
      a=1
spec:
  profile:
  - name: first
    data: ${header}
      [sysctl]
      a=1

        b = 2 3
      # c=4
      d=5 
    # e=6
  - name: second
    unknown: f=7
    data: g=8
  - data: |
      h=9
    data: ${header}
      i=10
`;
const headers = ['|', '|-', '|+', '|2', '|1-', '| # j=11', '>', '!!str |', '!odd |', '&text |'];

it.each(['|', '|-', '|+', '|2'])('takes new values in a block that starts with %s', (header) => {
  const earlier = `${tunedText()}---\n${manifest(header)}`;
  const text = earlier.replace('=4096', '=1').replace('2 3', '"x": [#').replace('=5 ', '=').replace('=10', '= 0 ');
  expect(readTuning(text).state).toBe('read');
  expect(reread(earlier, text)).toEqual(readTuning(text));
});

it.each([
  ['an annotation', 'a=1', 'a=2'],
  ['a comment after the block', 'e=6', 'e=7'],
  ['a text that is no block', 'g=8', 'g=9'],
  ['a block that a later one replaces', 'h=9', 'h=0'],
  ['a key', 'd=5', 'x=5'],
  ['the indentation', '  i=10', 'i=10'],
  ['the number of lines', 'i=10', 'i=10\n      j=11'],
  ['a value that YAML does not allow', 'i=10', 'i=\u0007'],
  ['a value that makes the text too large', 'i=10', `i=${'0'.repeat(512 * 1024)}`],
])('leaves an edit of %s to the parser', (_, from, to) => {
  expect(reread(manifest('|'), manifest('|').replace(from, to))).toBeUndefined();
});

it('leaves a block that an alias repeats to the parser', () => {
  const earlier = `${manifest('&text |')}  - name: copy\n    data: *text\n`;
  expect(reread(earlier, earlier.replace('i=10', 'i=11'))).toBeUndefined();
});

it('never reads a text otherwise than the parser does', () => {
  const fragment = fc.constantFrom(
    ...'1 = [ ] { : " \' # | - & * ! \\ --- é \t \r \n'.split(' '),
    ' ',
    ': ',
    'recommend:',
  );
  const value = fc.string({ unit: fragment, maxLength: 3 });
  const document = fc.constantFrom(...headers).map(manifest);
  const earlier = fc
    .tuple(
      fc.constantFrom('', '\uFEFF', '# k=1\r', '{"metadata": {"name": "json"}}\n---\n'),
      document,
      document,
      fc.boolean(),
    )
    .map(([start, first, second, isEnded]) => `${start}${first}---\n${isEnded ? second : second.trimEnd()}`);
  let taken = 0;
  const property = fc.property(earlier, fc.array(fc.tuple(fc.nat(20), value), { maxLength: 2 }), (before, edits) => {
    let at = 0;
    const values = new Map(edits);
    const text = before.replace(/(?<==).*/g, (old) => values.get(at++) ?? old);
    const reading = reread(before, text);
    if (reading === undefined || text === before) return;
    taken++;
    expect(reading).toEqual(readTuning(text));
  });
  fc.assert(property, { seed: 1729, numRuns: 1500 });
  expect(taken).toBeGreaterThan(50);
});

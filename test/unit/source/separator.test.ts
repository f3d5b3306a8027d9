import { expect, it } from 'vitest';
import { tunedText } from '../../../hack/lib/tuning.js';
import { readTuning } from '../../../src/source/tuning.js';

const net = tunedText();
const vm = tunedText({ name: 'vm' });

it.for(['', '\n', '# the second\n'])('two Tuneds joined by %j in place of "---" are unreadable', (gap) => {
  expect(readTuning(`${net}${gap}${vm}`)).toMatchObject({
    state: 'unreadable',
    names: ['net', 'vm'],
    findings: [{ severity: 'error', message: expect.stringMatching(/"net" and "vm".*put "---" between them/) }],
  });
});

it('a forgotten "---" is placed by its line in the whole text', () => {
  const text = `${tunedText({ name: 'first' })}---\n${net}${vm}`;
  expect(readTuning(text).findings).toMatchObject([{ line: text.split('\n').lastIndexOf('metadata:') + 1 }]);
});

it('two items of a List that lack the dash between them are unreadable', () => {
  const items = `${net}${vm}`.replaceAll(/^(?=.)/gm, '  ').replace(' ', '-');
  expect(readTuning(`apiVersion: v1\nkind: List\nitems:\n${items}`)).toMatchObject({
    state: 'unreadable',
    findings: [{ message: expect.stringMatching(/"net" and "vm".*"- "/) }],
  });
});

it('one Tuned written twice reads as its last copy, with warnings', () => {
  const reading = readTuning(`${net}${tunedText({ priority: 10 })}`);
  expect(reading).toMatchObject({ state: 'read', manifests: [{ spec: { recommend: [{ priority: 10 }] } }] });
  expect(reading.findings).not.toEqual([]);
});

import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { merged } from '../../../src/mutator/declared.js';
import { readKubeletConfig, writeKubeletConfig } from '../../../src/mutator/kubelet-config.js';
import { readUnit, writeUnit } from '../../../src/mutator/unit-file.js';
import { runs } from './rig.js';

describe('a unit file', () => {
  const text =
    '; top\n[Unit]\nAfter = a\nAfter=b\n\n[Service]\n# why\nExecStart=/k \\\n  --a=1 \\\n# --off \\\n  --b=2\n[Unit]\nWants=\\\\';

  it('is read as systemd reads it', () => {
    expect(readUnit(text).map(Object.values)).toEqual([
      ['Unit', 'After', 'a'],
      ['Unit', 'After', 'b'],
      ['Service', 'ExecStart', '/k    --a=1    --b=2'],
      ['Unit', 'Wants', '\\\\'],
    ]);
  });

  it.for(['\n', '\r\n'])('changes only in the words that differ (%j)', (eol) => {
    const before = text.replaceAll('\n', eol);
    const options = readUnit(before).map((option) => ({
      ...option,
      value: option.value.replace('--b=2', '--b=3 --c=4'),
    }));
    options.splice(1, 1, { section: 'Unit', name: 'Before', value: 'c' });
    options.push({ section: 'Install', name: 'WantedBy', value: 'd' });
    const after = `${text.replace('After=b', 'Before=c').replace('--b=2', '--b=3 --c=4')}\n[Install]\nWantedBy=d\n`;
    expect(writeUnit(before, options)).toBe(after.replaceAll('\n', eol));
  });

  it.for(['a\nB=c', 'a\\'])('refuses a value that would run into another line (%j)', (value) => {
    expect(() => writeUnit('', [{ section: 'Unit', name: 'A', value }])).toThrow('"A" cannot be written');
  });

  it('round-trips, takes any options, and keeps its comments', () => {
    const line = fc.constantFrom(
      '[A]',
      '[B]',
      ' x = 1 ',
      'x=',
      'y=1  2',
      'y=1 \\',
      '  3 \\',
      'x=\\\\',
      '\\',
      '',
      ' # c \\',
      '; c',
      'junk',
    );
    const texts = fc
      .tuple(fc.array(line, { maxLength: 14, size: 'max' }), fc.constantFrom('\n', '\r\n'))
      .map(([lines, eol]) => lines.join(eol));
    const option = fc.record({
      section: fc.constantFrom('A', 'B', 'C'),
      name: fc.constantFrom('x', 'y'),
      value: fc.constantFrom('', '1', '1  2', '1 3', '#'),
    });
    const property = fc.property(
      texts,
      fc.array(option, { maxLength: 4 }),
      fc.nat(4),
      fc.nat(3),
      (before, added, start, count) => {
        expect(writeUnit(before, readUnit(before))).toBe(before);
        const wanted = readUnit(before).toSpliced(start, count, ...added);
        const after = writeUnit(before, wanted);
        expect(readUnit(after)).toEqual(wanted);
        if (!before.includes('\\')) expect(after.match(/^; c/gm)).toEqual(before.match(/^; c/gm));
      },
    );
    fc.assert(property, { ...runs, numRuns: 1000 });
  });
});

describe('a KubeletConfiguration', () => {
  it('is read as Go reads YAML', () => {
    expect(readKubeletConfig('a: no\nb: 010\nc: 1:30\nd: 9007199254740993')).toEqual({
      a: false,
      b: 8,
      c: '1:30',
      d: 9_007_199_254_740_993n,
    });
  });

  it.for([
    [
      '# top\nz:   yes # why\nbig: 9007199254740993\na:  1 # one\n\n# end\n',
      { a: 'no', on: ['n'] },
      '# top\nz:   yes # why\nbig: 9007199254740993\na:  "no" # one\n"on": ["n"]\n\n# end\n',
    ],
    [
      'l:\r\n- a # first\r\nm:\r\n    x: 1\r\n    z: 010\r\n',
      { l: ['a', 'b'], m: { x: null, w: 2 } },
      'l:\r\n- a # first\r\n- "b"\r\nm:\r\n    z: 010\r\n    w: 2\r\n',
    ],
    ['{\n  "b": 1.0,\n  "a": []\n}\n', { a: [1], c: true }, '{\n  "b": 1.0,\n  "a": [1],\n  "c": true\n}\n'],
    ['a:\nb: |\n  text\nc: 1', { a: 1, b: 2 }, 'a: 1\nb: 2\nc: 1'],
    ['# empty', { a: 1 }, '# empty\na: 1\n'],
  ] as const)('changes only in the values that differ (%#)', ([before, patch, after]) => {
    expect(writeKubeletConfig(before, merged(readKubeletConfig(before), patch))).toBe(after);
  });

  it('refuses a change that an alias would carry elsewhere', () => {
    expect(() => writeKubeletConfig('a: &x {k: 1}\nb: *x', { a: { k: 2 }, b: { k: 1 } })).toThrow('without anchors');
  });

  it('reads back as what was written, in any style', () => {
    const fields = (value: fc.Arbitrary<unknown>) =>
      fc.dictionary(fc.constantFrom('a', 'b', 'on', 'c/d', '1'), value, { noNullPrototype: true });
    const { json } = fc.letrec((tie) => ({
      json: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom(-1, true, null, '', 'no', '010', 'a: #b', 'two\nlines'),
        fc.array(tie('json'), { maxLength: 3 }),
        fields(tie('json')),
      ),
    }));
    const style = fc.constantFrom<(value: object) => string>(
      (value) => JSON.stringify(value),
      (value) => JSON.stringify(value, null, 2),
      (value) => stringify(value, { version: '1.1', aliasDuplicateObjects: false }),
      (value) =>
        stringify(value, { version: '1.1', aliasDuplicateObjects: false, indentSeq: false, nullStr: '' }).replaceAll(
          '\n',
          '\r\n',
        ),
    );
    const property = fc.property(fields(json), fields(json), style, (before, wanted, print) => {
      const after = writeKubeletConfig(print(before), wanted);
      expect(readKubeletConfig(after)).toEqual(wanted);
      expect(writeKubeletConfig(after, wanted)).toBe(after);
      if (print(before).startsWith('{"')) expect(JSON.parse(after)).toEqual(wanted);
    });
    fc.assert(property, runs);
  });
});

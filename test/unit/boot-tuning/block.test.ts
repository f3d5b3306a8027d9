import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { joinFile, splitFile } from '../../../src/mutator/boot-tuning/block.js';
import { tuned } from '../../support/tuning-files.js';
import { admit, sourceOf } from './rig.js';

const [begin, end] = ['# BEGIN tunebridge', '# END tunebridge'];
const runs = { seed: 1729, numRuns: 100 };
const ownPieces = ['\n', '\r\n', ' ', 'vm.swappiness = 60', '# é', '; x', '-net.*.rp_filter', `${begin}-like`];
const textOf = (pieces: string[]) => fc.array(fc.constantFrom(...pieces), { maxLength: 14 }).map((all) => all.join(''));
const settings = fc.dictionary(
  fc.constantFrom('vm.swappiness', 'net.core.somaxconn', 'net.ipv4.conf.eth0/1.rp_filter'),
  fc.constantFrom('1', '"2"', '>1'),
);
const sourcesWith = (entries: [string, string][]) => [
  sourceOf(tuned(['[sysctl]', ...entries.map((entry) => entry.join('='))].join('\n'))),
];

it("keeps a file's own text byte for byte, through any changes of the tuning", async () => {
  await fc.assert(
    fc.asyncProperty(textOf(ownPieces), fc.array(settings, { maxLength: 3 }), async (own, history) => {
      let text = own;
      for (const values of history) {
        text = (await admit(sourcesWith(Object.entries(values)), { text, old: text })).file;
        expect(text.startsWith(own)).toBe(true);
      }
      expect((await admit([], { text, old: text })).file).toBe(own);
    }),
    runs,
  );
});

it('changes nothing on a second pass, whatever markers the file had, or when keys are reordered', async () => {
  await fc.assert(
    fc.asyncProperty(
      textOf([...ownPieces, `\n${begin}\n`, `\n${end}\n`, `\n${end}`]),
      settings,
      async (text, values) => {
        const { file } = await admit(sourcesWith(Object.entries(values)), { text });
        for (const sources of [sourcesWith(Object.entries(values).toReversed()), 'the cache is empty'])
          expect((await admit(sources, { text: file, old: file })).file).toBe(file);
      },
    ),
    runs,
  );
});

it('moves a block from the middle to the end', async () => {
  const text = `a.a = 1\n${begin}\nold.key = 1\n${end}\nb.b = 2\n`;
  const { file } = await admit(sourcesWith([['vm.swappiness', '1']]), { text });
  expect(file).toBe(`a.a = 1\nb.b = 2\n${begin}\nvm.swappiness = 1\n${end}\n`);
});

it.each([
  ['end', `a.a = 1\n${begin}\nold.key = 1\nb.b = 2\n`],
  ['beginning', `a.a = 1\nold.key = 1\n${end}\nb.b = 2\n`],
  ['end, before a whole block', `a.a = 1\n${begin}\nb.b = 2\n${begin}\nold.key = 1\n${end}\n`],
])('takes only the lines of the former block from one that has lost its %s', async (_, text) => {
  const { file, warnings } = await admit([], { text, old: joinFile('', ['old.key = 1']) });
  expect(file).toBe('a.a = 1\nb.b = 2\n');
  expect(warnings).toEqual([expect.stringContaining('lost a marker')]);
  expect(splitFile(text).own).toContain('b.b = 2\n');
});

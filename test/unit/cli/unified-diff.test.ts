import { applyPatch, parsePatch } from 'diff';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { tunedText } from '../../../hack/lib/tuning.js';
import { unifiedDiff } from '../../../src/cli/diff/unified-diff.js';
import type { PresentTuned } from '../../../src/plan/model.js';
import { applied, onlyChange, present, source, targetNamespace, withMetadata } from '../plan/world.js';

function step(text: string | undefined, held: readonly PresentTuned[] = []) {
  const change = onlyChange({ sources: text === undefined ? [] : [source('a', 'workers', text)], present: held });
  return { diff: unifiedDiff(change, 'cp/hosted', targetNamespace), held: applied(held, [change]) };
}

const manyLines = (value: number) => Array.from({ length: 1500 }, (_, i) => `key${i}=${value}`).join('\n      ');

it.for([
  ['a small edit', tunedText(), tunedText({ value: 1 })],
  ['an edit of every line', tunedText({ value: manyLines(1) }), tunedText({ value: manyLines(2) })],
  ['lines that look like a diff', tunedText({ value: '1\n      --- a\n\n      @@ b' }), tunedText()],
] as const)('the diffs of a create, %s and a delete apply one after another', ([, before, after]) => {
  const created = step(before);
  const updated = step(after, created.held);
  const file = applyPatch(applyPatch('', created.diff) || '', updated.diff) || '';
  expect(parse(file).spec).toEqual(parse(after).spec);
  expect(applyPatch(file, step(undefined, updated.held).diff)).toBe('');
});

it('an edit shows its own lines, and none of our notes', () => {
  const { diff } = step(withMetadata('annotations: {why: b}'), step(tunedText()).held);
  const lines = parsePatch(diff).flatMap(({ hunks }) => hunks.flatMap((hunk) => hunk.lines));
  expect(lines.filter((line) => !line.startsWith(' '))).toEqual(['+  annotations:', '+    why: b']);
});

it("a hosted object's control characters do not reach the terminal", () => {
  const spec = { profile: [{ name: 'p', data: 'a\u001b[2J\nb\u009b2J\u007f\n' }] };
  const { diff } = step(undefined, [present('theirs', { spec })]);
  expect(diff.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
  expect(
    parse(
      diff
        .split('\n')
        .slice(3)
        .map((line) => line.slice(1))
        .join('\n'),
    ).spec,
  ).toEqual(spec);
});

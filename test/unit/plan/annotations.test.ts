import { expect, it } from 'vitest';
import { tunedText } from '../../../hack/lib/tuning.js';
import { deferredAnnotation, notes } from '../../../src/api/names.js';
import type { StringMap } from '../../../src/api/tuned.js';
import type { PresentTuned } from '../../../src/plan/model.js';
import { withoutNotes } from '../../../src/plan/objects.js';
import { applied, planOf, source, withMetadata } from './world.js';

function sync(text: string, held: readonly PresentTuned[] = []) {
  const { changes } = planOf({ sources: [source('a', 'workers', text)], present: held });
  const after = applied(held, changes);
  return { after, writes: changes.length, annotations: after[0]?.annotations ?? {} };
}

function annotated(held: readonly PresentTuned[], annotations: StringMap): PresentTuned[] {
  return held.map((tuned) => ({ ...tuned, annotations }));
}

it("an annotation that we wrote leaves with the manifest's, and another's stays", () => {
  const first = sync(withMetadata('annotations: {one: a, two: b}'));
  const held = annotated(first.after, { ...first.annotations, theirs: 'c' });
  const second = sync(withMetadata('annotations: {two: b}'), held);
  expect(withoutNotes(second.annotations)).toEqual({ two: 'b', theirs: 'c' });
  expect(sync(tunedText(), second.after).annotations).toEqual({ theirs: 'c', [notes.source]: 'a' });
});

it('deferred leaves even if no note says that we wrote it', () => {
  const held = annotated(sync(tunedText()).after, { [deferredAnnotation]: 'always' });
  expect(withoutNotes(sync(tunedText(), held).annotations)).toEqual({});
});

it("a changed value of one of the manifest's annotations is repaired", () => {
  const text = withMetadata('annotations: {one: a}');
  expect(sync(text, annotated(sync(text).after, { one: 'b' })).annotations).toMatchObject({ one: 'a' });
});

it.for<[string, StringMap]>([
  ['missing notes', {}],
  ['stale notes', { [notes.source]: 'other', [notes.annotations]: 'gone', [notes.registration]: 'x/y' }],
  ["another's annotations", { theirs: 'c' }],
])('%s cause no write', ([, annotations]) => {
  expect(sync(tunedText(), annotated(sync(tunedText()).after, annotations)).writes).toBe(0);
});

it('notes that were pasted into a manifest are not copied', () => {
  const pasted = `annotations: {${notes.source}: old, kubectl.kubernetes.io/last-applied-configuration: "{}"}`;
  expect(sync(withMetadata(pasted)).annotations).toEqual({ [notes.source]: 'a' });
});

import * as fc from 'fast-check';
import memoize from 'lodash/memoize.js';
import { tunedText } from '../../../hack/lib/tuning.js';
import { deferredAnnotation, hostedPoolLabel, notes, prunePolicies } from '../../../src/api/names.js';
import { type PresentTuned } from '../../../src/plan/model.js';
import { hostedName } from '../../../src/source/hosted-name.js';
import { type Source, sourceOf } from '../../../src/source/source.js';
import { readTuning } from '../../../src/source/tuning.js';
import { applied, envelope, inputOf, planOf, present, type World, withMetadata } from './world.js';

// Few names, so that sources often compete. "costarring" and "liquid" have the same hash.
export const pool = fc.constantFrom('workers', 'infra', 'gpu', 'costarring', 'liquid');
const sourceName = fc.constantFrom('a', 'b', 'c', 'd');
const tunedName = fc.constantFrom('net', 'vm', 'default');

/** A source as its author means it. */
export interface Draft {
  readonly name: string;
  readonly pool: string;
  readonly tuneds: readonly { readonly name: string; readonly value: number; readonly metadata: string }[];
}

const manifest = fc.record({
  name: tunedName,
  value: fc.integer({ min: 1, max: 2 }),
  metadata: fc.constantFrom('', 'labels: {team: a}', 'annotations: {why: b}'),
});
const draft = fc.record({ name: sourceName, pool, tuneds: fc.array(manifest, { maxLength: 2 }) });
export const drafts: fc.Arbitrary<Draft[]> = fc.uniqueArray(draft, { selector: ({ name }) => name });

const parsed = memoize(readTuning);

function textOf({ tuneds }: Draft): string {
  return tuneds.map((tuned) => withMetadata(tuned.metadata, tunedText(tuned))).join('---\n');
}

function build(name: string, poolName: string | undefined, text: string, key?: string): Source {
  const built = envelope(name, poolName, text, key);
  return sourceOf(built, parsed(built.text ?? ''));
}

export function intact(one: Draft): Source {
  return build(one.name, one.pool, textOf(one));
}

const breaks: Readonly<Record<string, (one: Draft) => Source>> = {
  'bad syntax': (one) => build(one.name, one.pool, `${textOf(one)}oops: [`),
  'a bad document': (one) => build(one.name, one.pool, `${textOf(one)}---\nkind: Tunned\n`),
  'a near miss': (one) => build(one.name, one.pool, `${textOf(one)}---\n${tunedText().replace('recomm', 'recom')}`),
  'a lost annotation': (one) => build(one.name, undefined, textOf(one)),
  'an invalid pool': (one) => build(one.name, 'clusters/', textOf(one)),
  'still being parsed': (one) => sourceOf(envelope(one.name, one.pool, textOf(one)), undefined),
  'a misspelt key': (one) => build(one.name, one.pool, textOf(one), 'tunning'),
  'other text': (one) => build(one.name, one.pool, '{{ .Values.tuning }'),
  'other text and a lost annotation': (one) => build(one.name, undefined, '{{ .Values.tuning }'),
};

export const breakage = fc.constantFrom(...Object.keys(breaks));

export function broken(one: Draft, how: string): Source {
  return (breaks[how] ?? intact)(one);
}

const stray: fc.Arbitrary<PresentTuned> = fc
  .record({
    name: fc.oneof(
      fc.constantFrom('default', 'by-hand'),
      fc.tuple(tunedName, pool).map(([name, poolName]) => hostedName(name, poolName)),
    ),
    labels: fc.dictionary(fc.constantFrom(hostedPoolLabel, 'team', 'helm.sh/chart'), pool),
    annotations: fc.dictionary(fc.constantFrom(notes.source, notes.annotations, deferredAnnotation, 'a'), sourceName),
    terminating: fc.constantFrom(false, false, false, true),
  })
  .map(({ name, ...fields }) => present(name, fields));

/** Any sources, over a cluster that was once synced to others and has since been tampered with. */
export const anyInput: fc.Arbitrary<World> = fc
  .record({
    earlier: drafts,
    strays: fc.array(stray, { maxLength: 6 }),
    now: fc.uniqueArray(
      fc.record({
        draft,
        how: fc.option(breakage, { freq: 2, nil: undefined }),
        misdirected: fc.constantFrom(false, false, false, true),
      }),
      { selector: (one) => one.draft.name },
    ),
    prune: fc.constantFrom('all', ...prunePolicies),
  })
  .map(({ earlier, strays, now, prune }) => {
    const synced = applied([], planOf({ sources: earlier.map(intact) }).changes);
    const sourcesWhere = (misdirected: boolean) =>
      now
        .filter((one) => one.misdirected === misdirected)
        .map((one) => (one.how === undefined ? intact(one.draft) : broken(one.draft, one.how)));
    const byName = new Map([...synced, ...strays].map((tuned) => [tuned.name, tuned]));
    return inputOf({
      prune,
      sources: sourcesWhere(false),
      misdirected: sourcesWhere(true),
      present: [...byName.values()],
    });
  });

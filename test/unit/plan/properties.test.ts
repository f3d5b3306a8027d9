import * as fc from 'fast-check';
import sortBy from 'lodash/sortBy.js';
import { describe, expect, it } from 'vitest';
import { notes } from '../../../src/api/names.js';
import { ClusterView, keyOfPool } from '../../../src/plan/cluster-view.js';
import type { PlanInput, PresentTuned } from '../../../src/plan/model.js';
import { MultiMap } from '../../../src/runtime/multi-map.js';
import { hostedName } from '../../../src/source/hosted-name.js';
import type { Source } from '../../../src/source/source.js';
import { anyInput, breakage, broken, type Draft, drafts, intact, pool } from './arbitraries.js';
import { applied, guarded, planOf, present } from './world.js';

const runs = { seed: 20_240_611, numRuns: 1000 };

function shuffled<T>(items: readonly T[]): fc.Arbitrary<T[]> {
  return fc.shuffledSubarray([...items], { minLength: items.length });
}

function viewOf(input: PlanInput): ClusterView {
  const view = new ClusterView(input.targetNamespace);
  for (const source of input.sources) view.setSource(source.name, { source, misdirected: false });
  const strays = new MultiMap<string, Source>();
  for (const source of input.misdirected)
    if (source.reading.state === 'read') strays.add(keyOfPool(source), source);
    else view.setSource(source.name, { source, misdirected: true });
  view.setStrays(strays, []);
  for (const tuned of input.present) view.setPresent(undefined, tuned);
  return view;
}

describe('planning', () => {
  it('is idempotent', () => {
    const property = fc.property(anyInput, (input) => {
      expect(planOf({ ...input, present: applied(input.present, planOf(input).changes) }).changes).toEqual([]);
    });
    fc.assert(property, runs);
  });

  it('ignores the order of its input', () => {
    const pairs = anyInput.chain((input) =>
      fc.tuple(
        fc.constant(input),
        fc.record({
          sources: shuffled(input.sources),
          misdirected: shuffled(input.misdirected),
          present: shuffled(input.present),
        }),
      ),
    );
    const property = fc.property(pairs, ([input, reordered]) => {
      expect(planOf({ ...input, ...reordered })).toEqual(planOf(input));
    });
    fc.assert(property, runs);
  });

  it('never touches default', () => {
    const property = fc.property(anyInput, (input) => {
      const withDefault = input.present.some(({ name }) => name === 'default') ? [] : [present('default')];
      for (const held of [input.present, [...input.present, ...withDefault]]) {
        expect(planOf({ ...input, present: held }).changes.map(({ name }) => name)).not.toContain('default');
      }
    });
    fc.assert(property, runs);
  });

  it('gives the same, pool by pool, as for the whole cluster', () => {
    const property = fc.property(anyInput, (input) => {
      const view = viewOf(input);
      const parts = view.keys().map((key) => guarded(view.plan(key), input.prune));
      const changes = parts.flatMap((part) => part.changes);
      const problems = parts.flatMap((part) => part.problems);
      expect(guarded(view.planAll(), input.prune)).toEqual(planOf(input));
      expect({ changes: sortBy(changes, 'name'), problems: sortBy(problems, 'tuned') }).toEqual(planOf(input));
    });
    fc.assert(property, runs);
  });

  it('names the pools that have new work once the strays are removed, and none that is in step', () => {
    const property = fc.property(anyInput, (input) => {
      const view = viewOf({ ...input, present: applied(input.present, planOf(input).changes) });
      const inStep = view.keys().filter((key) => view.plan(key).changes.length === 0);
      const touched = view.setStrays(new MultiMap(), view.strayKeys());
      const untouched = view.keys().filter((key) => !touched.includes(key));
      expect(untouched).toEqual(expect.arrayContaining(inStep));
      expect(untouched.flatMap((key) => guarded(view.plan(key), input.prune).changes)).toEqual([]);
    });
    fc.assert(property, runs);
  });

  it('names every pool that has new work once a broken source is mended or removed', () => {
    const property = fc.property(anyInput, drafts, fc.boolean(), (input, [mended], remove) => {
      const name = input.sources.find(({ reading }) => reading.state !== 'read')?.name;
      fc.pre(mended !== undefined && name !== undefined);
      const edit = { ...mended, name };
      const view = viewOf({ ...input, present: applied(input.present, planOf(input).changes) });
      for (const key of view.keys()) view.plan(key);
      const touched = view.setSource(edit.name, remove ? undefined : { source: intact(edit), misdirected: false });
      const untouched = view.keys().filter((key) => !touched.includes(key));
      expect(untouched.flatMap((key) => guarded(view.plan(key), input.prune).changes)).toEqual([]);
    });
    fc.assert(property, runs);
  });
});

describe('after a history of syncs by either bridge', () => {
  /** A step may rename every source, which causes no write and so leaves the notes stale. */
  const histories = fc
    .array(fc.record({ drafts, writer: fc.constantFrom('tunebridge', 'operator'), rename: fc.boolean() }), {
      minLength: 1,
      maxLength: 3,
    })
    .map((steps) => {
      let held: PresentTuned[] = [];
      let last: Draft[] = [];
      for (const step of steps) {
        held = applied(held, planOf({ sources: step.drafts.map(intact), present: held }).changes, step.writer);
        last = step.drafts.map((one) => (step.rename ? { ...one, name: `${one.name}2` } : one));
      }
      return { held, last };
    });

  const namesOf = (one: Draft) => one.tuneds.map(({ name }) => hostedName(name, one.pool));
  const deletedBy = (sources: readonly Source[], held: readonly PresentTuned[]) =>
    planOf({ sources, present: held })
      .changes.filter(({ verb }) => verb === 'delete')
      .map(({ name }) => name);
  const noteOn = (held: readonly PresentTuned[], name: string) =>
    held.find((tuned) => tuned.name === name)?.annotations[notes.source];
  const isMisnoted = ({ name, annotations }: PresentTuned, one: Draft) =>
    annotations[notes.source] === one.name && !name.endsWith(hostedName('', one.pool));
  const hidesNames = (how: string) => how === 'a misspelt key' || how === 'other text';

  it('breaking sources deletes nothing of theirs, whatever becomes of the others', () => {
    const fates = fc.array(fc.oneof(breakage, fc.constantFrom('kept', 'deleted', 'emptied')), {
      minLength: 4,
      maxLength: 4,
    });
    const property = fc.property(histories, fates, ({ held, last }, fate) => {
      const theirs: string[] = [];
      const sources = last.flatMap((one, index) => {
        const how = fate[index] ?? 'kept';
        if (how === 'deleted') return [];
        if (how === 'emptied') return intact({ ...one, tuneds: [] });
        const source = how === 'kept' ? intact(one) : broken(one, how);
        // With no pool to go by, notes are all there is, and these say that two sources have changed places.
        const misled = source.reading.pool === undefined && held.some((tuned) => isMisnoted(tuned, one));
        theirs.push(...namesOf(one).filter((name) => !misled || noteOn(held, name) === undefined));
        return source;
      });
      expect(deletedBy(sources, held).filter((name) => theirs.includes(name))).toEqual([]);
    });
    fc.assert(property, { ...runs, numRuns: 3000 });
  });

  it('an edit that breaks a source and changes its pool deletes nothing', () => {
    const property = fc.property(histories, breakage, pool, ({ held, last: [victim, ...others] }, how, newPool) => {
      fc.pre(victim !== undefined);
      const deleted = deletedBy([broken({ ...victim, pool: newPool }, how), ...others.map(intact)], held);
      // With its pool, its text and its note all pointing elsewhere, an object looks just like one whose source
      // was deleted on purpose while a new and broken one was added.
      const isTraceable = (name: string) => !hidesNames(how) || (noteOn(held, name) ?? victim.name) === victim.name;
      expect(deleted.filter(isTraceable)).toEqual([]);
    });
    fc.assert(property, { ...runs, numRuns: 3000 });
  });

  it('a source that breaks in place does not keep another pool from being pruned', () => {
    const property = fc.property(histories, breakage, ({ held, last: [victim] }, how) => {
      fc.pre(victim !== undefined && victim.tuneds.length > 0);
      const source = broken(victim, how);
      fc.pre(source.reading.pool !== undefined);
      const suffix = hostedName('', victim.pool);
      const elsewhere = held.filter(({ name }) => !name.endsWith(suffix));
      fc.pre(elsewhere.every(({ annotations }) => annotations[notes.source] !== victim.name));
      expect(deletedBy([source], held)).toEqual(elsewhere.map(({ name }) => name).toSorted());
    });
    fc.assert(property, runs);
  });
});

import { expect, test } from 'vitest';
import { historyOf, numberFor, revisionIn } from '../../../src/rollout/history.js';
import { KEY, World } from './world.js';

const outline = ({ status }: World) => historyOf(status).map(({ number, phase, changes }) => [number, phase, changes]);

test('it numbers revisions from 1, with how each ended and what it changed', () => {
  const world = new World(['fragile']).set('10').finish().set('1').finish().set('20').rounds(3).set('10').finish();
  expect(outline(world)).toEqual([
    [1, 'Complete', [`${KEY} (unset) → 10`]],
    [2, 'RolledBack', [`${KEY} 10 → 1`]],
    [3, 'Superseded', [`${KEY} 10 → 20`]],
    [4, 'Complete', [`${KEY} 20 → 10`]],
  ]);
  const history = historyOf(world.status);
  expect(history.map((entry) => revisionIn(entry, world.status)?.sysctls[KEY])).toEqual(['10', '1', '20', '10']);
  expect(history[1]?.outcome).toContain('wave 1 failed');
  expect(history.every(({ startedAt = '', endedAt = '' }) => startedAt !== '' && startedAt <= endedAt)).toBe(true);
  expect(history.map(({ revision }) => numberFor(revision, world.status))).toEqual([4, 5, 5, 4]);
});

test('a change of pace and another try are the same revision', () => {
  const world = new World(['fragile']).set('1').finish();
  world.clusters[0]!.kind = 'sound';
  world.edit({ resumeCount: 1 }).rounds(3).set('1', { soak: '0s' }).finish();
  expect(outline(world)).toEqual([[1, 'Complete', [`${KEY} (unset) → 1`]]]);
});

test('a change of pace after the end leaves the outcome on record', () => {
  const world = new World(['sound']).set('10').finish().set('10', { soak: '1h' }).finish();
  expect(historyOf(world.status).map(({ outcome }) => outcome)).toEqual(['every wave passed']);
});

test('it keeps ten revisions, and the specs of the newest that fit', () => {
  const world = new World([]);
  const bulk = Object.fromEntries(Array.from({ length: 60 }, (_, index) => [`net.key${index}`, 'x'.repeat(1000)]));
  for (let value = 1; value <= 12; value++) world.edit({ sysctls: { ...bulk, [KEY]: `${value}` } }).rounds(3);
  const history = historyOf(world.status);
  expect(history.map(({ number }) => number)).toEqual([3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
  expect(history.filter((entry) => revisionIn(entry, world.status)).map(({ number }) => number)).toEqual([10, 11, 12]);
});

test('a status with none is not written for the sake of one, and its revisions come first', () => {
  const world = new World(['fragile']).set('10').finish().set('20').finish().set('1').finish();
  const { history: _, ...released } = world.status;
  world.status = released;
  expect(world.rounds(3).status).toEqual(released);
  expect(historyOf(world.set('30').finish().status).map(({ number, phase }) => `${number} ${phase}`)).toEqual([
    '1 Complete',
    '2 Complete',
    '3 RolledBack',
    '4 Complete',
  ]);
});

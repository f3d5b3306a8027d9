import { describe, expect, it } from 'vitest';
import { tunedText } from '../../../hack/lib/tuning.js';
import { type GuardFacts, noClash, withoutWaits } from '../../../src/plan/facts.js';
import { guard } from '../../../src/plan/guards.js';
import type { PlanInput } from '../../../src/plan/model.js';
import { plan } from '../../../src/plan/plan.js';
import { envelopeOf, readSource } from '../../../src/source/source.js';
import { generatedSource, generatedTuned } from '../../support/generated.js';
import { inputOf, made, present, source } from './world.js';

/** Each planned change as `verb: the reason for holding it`. */
function outcomes(input: Partial<PlanInput>, facts: Partial<GuardFacts> = {}): string[] {
  const planned = plan(inputOf(input));
  const { allowed, holds } = guard(planned, { ...withoutWaits('all'), unmade: () => planned.changes, ...facts });
  expect(allowed.length + holds.length).toBe(planned.changes.length);
  for (const { problem } of holds) expect(problem.message).not.toBe('');
  return [
    ...allowed.map(({ verb }) => `${verb}: allowed`),
    ...holds.map(({ change, problem }) => `${change.verb}: ${problem.reason}`),
  ].toSorted();
}

const net = made('net', 'workers', 'a');
const everyVerb = {
  sources: [source('a', 'workers'), source('b', 'infra')],
  present: [net, made('stale', 'gpu')],
};
const layersOf = (pool: string) => {
  const { name, labels } = generatedTuned(pool, {});
  return present(name, { labels });
};
const generated = (pool: string) => {
  const { metadata, data } = generatedSource(pool);
  return readSource(envelopeOf({ ...metadata, data }));
};

describe('a delete', () => {
  const objection = { severity: 'warning', reason: 'PruneBlocked', message: 'no' } as const;

  it.for<[string, Partial<GuardFacts>]>([
    ['allowed', {}],
    ['PrunePolicy', { prune: 'none' }],
    ['PruneWaiting', { pruneDelayMs: 2, ageMs: () => 1 }],
    ['PruneWaiting', { adoption: { inherited: new Set([net.uid]), until: 'later' } }],
    ['PruneUnconfirmed', { answers: { confirmation: { covers: () => false } } }],
    ['PruneBlocked', { answers: { confirmation: { covers: () => true, objection } } }],
  ])('comes to %s', ([outcome, facts]) => {
    expect(outcomes({ present: [net] }, facts)).toEqual([`delete: ${outcome}`]);
  });

  it('of default is held whatever else is so', () => {
    expect(outcomes({ present: [present('default')] })).toEqual(['delete: DefaultTuned']);
  });

  it("waits for a create of its own source, and for no other source's", () => {
    const renamed = (name: string) => ({
      sources: [source(name, 'workers', tunedText({ name: 'new' }))],
      present: [net],
    });
    const facts = { sources: () => [source('a', 'workers', '')] };
    expect(outcomes(renamed('a'), facts)).toEqual(['create: allowed', 'delete: PruneWaiting']);
    expect(outcomes(renamed('b'), facts)).toEqual(['create: allowed', 'delete: allowed']);
  });
});

describe('updates are guarded too', () => {
  it.for<[string, Partial<GuardFacts['clash']>, string[]]>([
    ['of our own Tuned', { modes: ['write'] }, ['allowed', 'RegistrationClash', 'allowed']],
    [
      "of the other's",
      { modes: ['write'], isOurs: () => false },
      ['allowed', 'RegistrationClash', 'RegistrationClash'],
    ],
    ['with an observed cluster', { modes: ['observe'] }, Array(3).fill('RegistrationClash')],
    [
      'that is only suspected',
      { otherAuthorOf: () => ({ name: 'cp/green', isOutOfSight: false }) },
      ['allowed', 'RegistrationClash', 'RegistrationClash'],
    ],
  ])('in a clash %s', ([, clash, [create, remove, update]]) => {
    expect(outcomes(everyVerb, { clash: { ...noClash, ...clash } })).toEqual([
      `create: ${create}`,
      `delete: ${remove}`,
      `update: ${update}`,
    ]);
  });

  it("so ALL's layers stay as they are until a pool that leaves them has its own", () => {
    const sources = [generated('ALL'), generated('workers')];
    const facts = { generatedSources: () => sources };
    expect(outcomes({ sources, present: [layersOf('ALL')] }, facts)).toEqual([
      'create: allowed',
      'update: LayersHandover',
    ]);
    expect(outcomes({ sources, present: [layersOf('ALL'), layersOf('workers')] }, facts)).toEqual([
      'update: allowed',
      'update: allowed',
    ]);
  });
});

it('layers go with no delay, unless a scope or a ledger still calls for them', () => {
  const input = { present: [layersOf('workers')] };
  expect(outcomes(input, { pruneDelayMs: 1000 })).toEqual(['delete: allowed']);
  const keysFor = () => [{ key: 'vm.swappiness', value: '1', isOptional: false, layer: 'global' }];
  expect(outcomes(input, { layers: () => ({ keysFor, tunedsFor: () => [], knows: () => true }) })).toEqual([
    'delete: PruneWaiting',
  ]);
});

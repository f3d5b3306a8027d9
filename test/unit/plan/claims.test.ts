import { describe, expect, it } from 'vitest';
import { tunedText } from '../../../hack/lib/tuning.js';
import { hostedPoolLabel } from '../../../src/api/names.js';
import type { PresentTuned } from '../../../src/plan/model.js';
import { type Source, sourceOf } from '../../../src/source/source.js';
import { envelope, made, planOf, present, source, verbsOf } from './world.js';

const garbage = 'oops: [';
const withTypo = `${tunedText()}${garbage}`;

function survivors(sources: readonly Source[], held: readonly PresentTuned[]): PresentTuned[] {
  const { changes } = planOf({ sources, present: held });
  return held.filter(({ name }) => !changes.some((change) => change.name === name));
}

describe('an unreadable source keeps', () => {
  it('its whole pool, whatever the notes say, and no other', () => {
    const own = [made('net', 'workers', 'a'), made('vm', 'workers'), made('moved', 'workers', 'b')];
    const others = [made('net', 'infra', 'b'), made('net', 'gpu'), present('by-hand')];
    expect(survivors([source('a', 'workers', withTypo)], [...own, ...others])).toEqual(own);
  });

  it("an object that only has its pool's label", () => {
    const held = [present('renamed', { labels: { [hostedPoolLabel]: 'workers' } })];
    expect(survivors([source('a', 'workers', garbage)], held)).toEqual(held);
  });

  it('the pool where a note names it, after its annotation has changed', () => {
    const own = [made('net', 'workers', 'a'), made('vm', 'workers')];
    expect(survivors([source('a', 'wrokers', garbage)], [...own, made('net', 'infra')])).toEqual(own);
  });

  it('every object without a note, when nothing shows where it wrote', () => {
    const own = [made('net', 'workers')];
    expect(survivors([source('a', 'wrokers', garbage)], [...own, made('vm', 'infra', 'b')])).toEqual(own);
  });

  it('what its text names, after it was renamed and its annotation has changed', () => {
    const own = [made('net', 'workers', 'old-name')];
    expect(survivors([source('a', 'wrokers', withTypo)], [...own, made('vm', 'infra', 'b')])).toEqual(own);
  });

  it("what its text names, after it has moved to a pool with another source's leftovers", () => {
    const held = [made('net', 'workers'), made('leftover', 'infra')];
    expect(survivors([source('a', 'infra', withTypo)], held)).toEqual(held);
  });

  it('every pool, when it has lost its annotation and no note names it', () => {
    const pooled = [made('net', 'workers', 'old-name'), made('vm', 'infra')];
    expect(survivors([source('a', undefined, garbage)], [...pooled, present('by-hand')])).toEqual(pooled);
  });

  it("no pool that is noted as another's, when it has lost its annotation and a note names it", () => {
    const own = [made('net', 'workers', 'a')];
    expect(survivors([source('a', undefined)], [...own, made('net', 'infra', 'b')])).toEqual(own);
  });

  it('whatever its text may turn out to name, while that is being parsed', () => {
    const held = [made('net', 'workers', 'old-name')];
    expect(survivors([sourceOf(envelope('a', 'infra', withTypo), undefined)], held)).toEqual(held);
  });
});

describe('a name that a later source also declares', () => {
  const sources = [source('a', 'workers', withTypo), source('b', 'workers')];

  it.for([['a'], [undefined]] as const)('is not handed over while the first is unreadable (note: %s)', ([note]) => {
    const plan = planOf({ sources, present: [made('net', 'workers', note)] });
    expect(plan).toMatchObject({ changes: [], problems: [{ reason: 'TunedKept', source: 'cp/b', severity: 'error' }] });
  });

  it("is still updated if it is noted as the later source's", () => {
    const held = made('net', 'workers', 'b');
    expect(verbsOf(planOf({ sources, present: [held] }))).toEqual([`update ${held.name}`]);
  });

  it('is still created if it is missing', () => {
    expect(verbsOf(planOf({ sources }))).toEqual([`create ${made('net', 'workers').name}`]);
  });
});

it('a source narrowed to an unknown cluster creates nothing and keeps what it declares', () => {
  const misdirected = [source('a', 'workers', `${tunedText()}---\n${tunedText({ name: 'new' })}`)];
  const stale = made('vm', 'workers');
  expect(verbsOf(planOf({ misdirected, present: [made('net', 'workers'), stale] }))).toEqual([`delete ${stale.name}`]);
});

import { describe, expect, it } from 'vitest';
import { notes } from '../../../src/api/names.js';
import type { HeldLoss } from '../../../src/api/prune.js';
import { outlineOf } from '../../../src/nodes/content.js';
import { type Answers, type GuardFacts, withoutWaits } from '../../../src/plan/facts.js';
import { guard } from '../../../src/plan/guards.js';
import { settingKeysOf } from '../../../src/plan/loss.js';
import type { PresentTuned } from '../../../src/plan/model.js';
import { plan } from '../../../src/plan/plan.js';
import { poolHash } from '../../../src/source/hosted-name.js';
import type { Source } from '../../../src/source/source.js';
import { applied, inputOf, planOf, present, source } from './world.js';

function tuned(data: string, { name = 'net', priority = 20, label = '', spec = {} } = {}): string {
  const recommend = [{ priority, profile: name, match: label ? [{ label }] : [] }];
  const whole = { profile: [{ name, data }], recommend, ...spec };
  return JSON.stringify({ apiVersion: 'tuned.openshift.io/v1', kind: 'Tuned', metadata: { name }, spec: whole });
}

const sysctls = (keys: string) => `[sysctl]\n${Array.from(keys, (key) => `${key}=1\n`).join('')}`;
const stock = '[main]\nsummary=s\ninclude=openshift-node\n';
const workers = (text: string, name = 'a') => source(name, 'workers', text);

const populated = (...pools: string[]) => new Map(pools.map((pool) => [pool, [{}]]));

function hostedBy(...sources: Source[]): PresentTuned[] {
  const written = applied([], planOf({ sources }).changes);
  return written.map((one) => ({ ...one, outline: outlineOf(one.spec), keys: settingKeysOf(one.spec ?? {}) }));
}

/** Why each change is held, when the limit has no place left and only `workers` has nodes. */
function holds(
  hosted: PresentTuned[],
  sources: Source[],
  { answers, ...facts }: Partial<GuardFacts> = {},
): (string | undefined)[] {
  const base = withoutWaits('all');
  const guarded = guard(plan(inputOf({ sources, present: hosted })), {
    ...base,
    limit: { rule: 'no place is left', stillHolds: (held) => held?.cause === 'limit' },
    isRepair: () => false,
    authorOf: ({ annotations }) => annotations[notes.source],
    sources: (key) => sources.filter(({ reading }) => key === undefined || poolHash(reading.pool ?? '') === key),
    answers: { ...base.answers, pools: populated('workers'), allowance: 'denied', ...answers },
    ...facts,
  });
  return guarded.holds.map(({ loss, question, problem }) => loss?.[1].cause ?? question ?? problem.reason);
}

const stored = (cause: HeldLoss['cause'], approved?: true) => ({ held: () => ({ cause, what: '', approved }) });

describe('the limit', () => {
  it.for<[string, string, string]>([
    ['no document', sysctls('a'), ''],
    ['a comment', sysctls('a'), '# nothing\n'],
    ['no profile', sysctls('a'), tuned('', { spec: { profile: [] } })],
    ['no rule', sysctls('a'), tuned(sysctls('a'), { spec: { recommend: [] } })],
    ['an empty section', sysctls('a'), tuned('[sysctl]\n;a=1\n')],
    ['one key of three', sysctls('abc'), tuned(sysctls('a'))],
    ['only the stock profile', stock + sysctls('a'), tuned(stock)],
    ['no include, where that was all', stock, tuned('[main]\nsummary=s\n')],
    ['no kernel arguments', `${stock}[bootloader]\ncmdline=quiet\n`, tuned(stock)],
    ['the same keys for other nodes', sysctls('a'), tuned(sysctls('a'), { name: 'other', label: 'gpu' })],
    ['another Tuned with other keys', sysctls('a'), tuned(sysctls('b'), { name: 'other' })],
  ])('counts a source that is left with %s', ([, before, after]) => {
    expect(holds(hostedBy(workers(tuned(before))), [workers(after)])).toEqual(['limit']);
  });

  it.for<[string, string, string]>([
    ['mends the name of its only key', sysctls('a'), tuned(sysctls('b'))],
    ['drops half of its keys', sysctls('ab'), tuned(sysctls('a'))],
    ['drops its include', stock + sysctls('a'), tuned(sysctls('a'))],
    ['includes another profile', stock, tuned('[main]\ninclude=other\n')],
    ['renames the Tuned and its profile', sysctls('a'), tuned(sysctls('a'), { name: 'other' })],
    [
      'moves its keys to a profile that it includes',
      sysctls('abc'),
      `${tuned('[main]\ninclude=base\n')}\n---\n${tuned(sysctls('abc'), { name: 'base', spec: { recommend: [] } })}`,
    ],
  ])('does not count an edit that %s', ([, before, after]) => {
    expect(holds(hostedBy(workers(tuned(before))), [workers(after)])).toEqual([]);
  });

  it.for<[string, Partial<GuardFacts>, string[]]>([
    ['asks before it counts', { answers: { allowance: undefined } }, ['allowance']],
    ['lets a counted loss go', { answers: { allowance: 'granted' } }, []],
    ['waits if it cannot count', { answers: { allowance: { failure: 'down' } } }, ['PruneBlocked']],
    ['goes on holding when a place is free', { ...stored('limit'), answers: { allowance: 'granted' } }, ['limit']],
    ['takes an approval', stored('limit', true), []],
    ['comes after a restore', { isInherited: () => true }, ['restore']],
    ['comes after a restore that is only remembered', stored('restore'), ['restore']],
  ])('%s', ([, facts, expected]) => {
    expect(holds(hostedBy(workers(tuned(sysctls('a')))), [], facts)).toEqual(expected);
  });
});

describe('an edit of rules', () => {
  const rule = (profile: string, priority: number, label?: string) => ({
    profile,
    priority,
    match: label === undefined ? undefined : [{ label }],
  });
  const text = (recommend: object[], name = 'net') => tuned(sysctls('a'), { name, spec: { recommend } });
  const own = present('default', { outline: { recommend: [rule('stock', 40)], texts: [] } });
  const labels: Record<string, string>[] = [{ gpu: '' }, { gpu: '', big: '' }, {}];
  const nodes = new Map([['workers', labels]]);
  const [gpu, base] = [rule('gpu', 10, 'gpu'), rule('base', 20)];

  it.for<[string, object[], string, string[], Answers['pools']?]>([
    ['a typo in a label', [gpu], text([rule('gpu', 10, 'gup')]), ['limit']],
    ['a match that no node meets', [base], text([rule('base', 20, 'gup')]), ['limit']],
    ['a match for only other nodes', [rule('gpu', 10, 'big')], text([rule('gpu', 10, 'small')]), ['limit']],
    ['a typo in one rule of two', [gpu, base], text([rule('gpu', 10, 'gup'), base]), ['limit']],
    ['one rule of two removed', [gpu, base], text([base]), ['limit']],
    ["a priority behind the cluster's own", [base], text([rule('base', 200)]), ['limit']],
    ['a rename with such a priority', [base], text([rule('base', 200)], 'other'), ['limit']],
    ['a typo while the Nodes cannot be seen', [gpu], text([rule('gpu', 10, 'gup')]), ['limit'], 'forbidden'],
    ['a priority while the Nodes cannot be seen', [gpu], text([rule('gpu', 11, 'gpu')]), [], 'forbidden'],
    ['a priority that still wins', [base], text([rule('base', 30)]), []],
    ['a narrower match', [gpu], text([rule('gpu', 10, 'big')]), []],
    ['a typo that is mended', [rule('gpu', 10, 'gup'), base], text([gpu, base]), []],
    ['a new profile with a new priority', [base], text([rule('better', 15)]), []],
    ['a typo in a pool with no node', [gpu], text([rule('gpu', 10, 'gup')]), [], new Map()],
  ])('with %s', ([, before, after, expected, pools = nodes]) => {
    const facts = { stock: () => own, answers: { pools } };
    expect(holds(hostedBy(workers(text(before))), [workers(after)], facts)).toEqual(expected);
  });

  it('is the only kind that asks about nodes', () => {
    const asked = (after: string) =>
      holds(hostedBy(workers(text([gpu]))), [workers(after)], { answers: { pools: undefined } });
    expect(asked(text([gpu]).replace('a=1', 'a=2'))).toEqual([]);
    expect(asked(text([rule('gpu', 11, 'gpu')]))).toEqual(['pools']);
  });
});

describe('a move', () => {
  const text = tuned(sysctls('a'));
  const granted = (pools: Answers['pools']) => ({ answers: { pools, allowance: 'granted' as const } });
  const only = populated('workers');

  it.for<[string, string, Answers['pools'], string[]]>([
    ['a', 'gpu', only, ['move']],
    ['a', 'gpu', 'forbidden', ['move']],
    ['a', 'gpu', populated('workers', 'gpu'), []],
    ['renamed', 'wrokers', only, ['move']],
    ['another', 'gpu', only, []],
  ])('by the source %s to %s, with nodes in %o', ([name, pool, pools, expected]) => {
    expect(holds(hostedBy(workers(text)), [source(name, pool, text)], granted(pools))).toEqual(expected);
  });

  it('stays held when its author has been forgotten', () => {
    const facts = { ...granted(only), ...stored('move'), authorOf: () => undefined };
    expect(holds(hostedBy(workers(text)), [source('a', 'gpu', text)], facts)).toEqual(['move']);
  });

  it('back from a slip is no loss, under either name', () => {
    for (const name of ['a', 'renamed'])
      expect(holds(hostedBy(source('a', 'wrokers', text)), [workers(text, name)])).toEqual([]);
  });

  it('is not what a delete is, though a pool of a like name has the same Tuned', () => {
    const [one, two] = [source('one', 'pool-1', text), source('two', 'pool-2', text)];
    expect(holds(hostedBy(one, two), [two])).toEqual(['limit']);
  });

  it('is not guessed from a broken source of another pool', () => {
    const hosted = hostedBy(workers(text), source('b', 'gpu', text));
    expect(holds(hosted, [source('b', 'gpu', '- [')], granted(only))).toEqual(['TunedKept']);
  });
});

it.for<[Answers['copyOf'] | undefined, string[]]>([
  [undefined, ['copyOf']],
  [() => undefined, ['PruneUnconfirmed']],
  [() => 'it is full', ['copy']],
  [() => true, []],
])('a Tuned that we did not write goes only once it is saved (%#)', ([copyOf, expected]) => {
  expect(holds([present('mine')], [], { answers: { copyOf } })).toEqual(expected);
});

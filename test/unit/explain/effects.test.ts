import { describe, expect, it } from 'vitest';
import { effectsOn } from '../../../src/explain/effects.js';
import { specOf } from '../../../src/explain/hosted.js';
import { openShiftDefault } from '../../../src/tuned/selection/pool.js';
import { tuned } from './questions.js';

const pool = (text: string | undefined) => [openShiftDefault, ...(text === undefined ? [] : [tuned({ p: text })])];
const between = (before: string | undefined, after: string | undefined) => effectsOn('w', pool(before), pool(after));
const kinds = (before: string | undefined, after: string | undefined) => between(before, after).map(({ kind }) => kind);

describe('a change to a pool', () => {
  it('has no effect if only its wording changes', () => {
    const after = '# why\n[variables]\n[bootloader]\ncmdline_a=a\ncmdline_b=+  b\n[sysctl]\nx = 1';
    expect(between('[sysctl]\nx=1\n[bootloader]\ncmdline=a   b', after)).toEqual([]);
  });

  it('has no effect in a profile that never wins', () => {
    const loser = (text: string) => tuned({ q: text }, [{ profile: 'q', priority: 30 }], 'u');
    expect(effectsOn('w', [...pool(''), loser('')], [...pool(''), loser('[bootloader]\ncmdline=a')])).toEqual([]);
  });

  it.for([
    ['added', '', '[bootloader]\ncmdline=a'],
    ['added with its Tuned', undefined, '[bootloader]\ncmdline=a'],
    ['reordered', '[bootloader]\ncmdline=a b', '[bootloader]\ncmdline=b a'],
    [
      'changed by a variable',
      '[variables]\nv=1\n[bootloader]\ncmdline=${v}',
      '[variables]\nv=2\n[bootloader]\ncmdline=${v}',
    ],
    ['switched off', '[bootloader]\ncmdline=a', '[bootloader]\nenabled=false\ncmdline=a'],
    ['removed with their Tuned', '[bootloader]\ncmdline=a', undefined],
  ])('reboots it when kernel arguments are %s', ([, before, after]) => {
    expect(kinds(before, after).slice(-2)).toEqual(['cmdline', 'reboot']);
  });

  it('reboots it when another rule starts to win', () => {
    const rival = tuned({ q: '[bootloader]\ncmdline=a' }, [{ profile: 'q', priority: 10 }], 'u');
    expect(effectsOn('w', pool(''), [...pool(''), rival])).toMatchObject([
      { kind: 'profile', before: 'p', after: 'q' },
      { kind: 'cmdline', before: undefined, after: 'a' },
      { kind: 'reboot' },
    ]);
  });

  it('may reboot it when a stock profile builds arguments from what changes', () => {
    const isolating = (cores: string, more = '') =>
      `[main]\ninclude=cpu-partitioning\n[variables]\nisolated_cores=${cores}\n${more}`;
    expect(kinds(isolating('2'), isolating('3'))).toEqual(['setting', 'may-reboot']);
    expect(kinds(isolating('2'), isolating('2', '[sysctl]\na=1'))).toEqual(['setting']);
    expect(kinds(undefined, '[main]\ninclude=openshift-node')).toEqual(['profile']);
  });

  it('says when the profile stops loading', () => {
    expect(kinds('[sysctl]\na=1', '[sysctl]\na=1\nb: 2')).toEqual(['fault']);
  });
});

it('a hosted spec that nests without end is refused', () => {
  let match: unknown[] = [];
  for (let depth = 0; depth < 20_000; depth++) match = [{ label: 'a', match }];
  expect(specOf({ spec: { recommend: [{ match }] } })).toBeUndefined();
});

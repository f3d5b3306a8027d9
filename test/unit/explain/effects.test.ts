import { describe, expect, it } from 'vitest';
import { effectsOn } from '../../../src/explain/effects.js';
import { specOf } from '../../../src/explain/hosted.js';
import type { LayeredKey } from '../../../src/tuned/layers/stack.js';
import { openShiftDefault, type PoolTuned } from '../../../src/tuned/selection/pool.js';
import { tuned } from './questions.js';

const pool = (text: string | undefined) => [openShiftDefault, ...(text === undefined ? [] : [tuned({ p: text })])];
const state = (tuneds: PoolTuned[], keys: LayeredKey[] = []) => ({
  tuneds: tuneds.map((one) => ({ ...one, annotations: {} })),
  keys,
});
const between = (before: string | undefined, after: string | undefined, isNto = false) =>
  effectsOn('w', state(pool(before)), state(pool(after)), isNto);
const kinds = (before: string | undefined, after: string | undefined) => between(before, after).map(({ kind }) => kind);

describe('a change to a pool', () => {
  it('has no effect if only its wording changes', () => {
    const after = '# why\n[variables]\n[bootloader]\ncmdline_a=a\ncmdline_b=+  b\n[sysctl]\nx = 1';
    expect(between('[sysctl]\nx=1\n[bootloader]\ncmdline=a   b', after)).toEqual([]);
  });

  it('has no effect in a profile that never wins', () => {
    const loser = (text: string) => tuned({ q: text }, [{ profile: 'q', priority: 30 }], 'u');
    expect(
      effectsOn('w', state([...pool(''), loser('')]), state([...pool(''), loser('[bootloader]\ncmdline=a')])),
    ).toEqual([]);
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
    expect(effectsOn('w', state(pool('')), state([...pool(''), rival]))).toMatchObject([
      { kind: 'profile', before: 'p', after: 'q' },
      { kind: 'cmdline', before: undefined, after: 'a' },
      { kind: 'reboot' },
    ]);
  });

  it('may reboot it when a stock profile builds arguments from what changes', () => {
    const isolating = (cores: string, more = '') =>
      `[main]\ninclude=cpu-partitioning\n[variables]\nisolated_cores=${cores}\n${more}`;
    expect(kinds(isolating('2'), isolating('3'))).toEqual(['setting', 'may-reboot']);
    expect(kinds(isolating('2'), isolating('2', '[sysctl]\nvm.swappiness=1'))).toEqual(['setting']);
    expect(kinds(undefined, '[main]\ninclude=openshift-node')).toEqual(['profile']);
  });

  it('says when the profile stops loading', () => {
    expect(kinds('[sysctl]\na=1', '[sysctl]\na=1\nb: 2')).toEqual(['fault']);
  });
});

describe('a change that the agent would not act on', () => {
  it.for([
    ['a section that it lacks', '[script]\nscript=old.sh', '[script]\nscript=tune.sh'],
    ['a value that it refuses', '[vm]\ntransparent_hugepages=never', '[vm]\ntransparent_hugepages=nevr'],
    ['a key under the wrong header', '[vm]', '[vm]\nvm.swappiness=1'],
    ['a profile that does not load', '[sysctl]\nvm.swappiness=1', '[main]\ninclude=typo\n[sysctl]\nvm.swappiness=2'],
  ])('is marked for %s, unless TuneD applies it', ([, before, after]) => {
    expect(kinds(before, after)[0]).toBe('skipped');
    expect(between(before, after, true)[0]?.kind).toBe('setting');
  });
});

describe('a layer that arrives', () => {
  const arrives = (profile: string, key: string, value: string, more = {}) => {
    const tuneds = pool(`[sysctl]\n${profile}`);
    return effectsOn(
      'w',
      state(tuneds),
      state(tuneds, [{ key, value, layer: 'global', isOptional: false, ...more }]),
    ).flatMap((one) => (one.kind === 'setting' ? [[one.key, one.before, one.after]] : []));
  };

  it('takes away the key that it cancels', () => {
    expect(arrives('vm.dirty_bytes=8192', 'vm.dirty_ratio', '15')).toEqual([
      ['vm.dirty_bytes', '8192', undefined],
      ['vm.dirty_ratio', undefined, '15'],
    ]);
  });

  it('changes nothing with a floor that is met, or with a default for a key that is set', () => {
    expect(arrives('vm.max_map_count=1048576', 'vm.max_map_count', '>262144')).toEqual([]);
    expect(arrives('vm.swappiness=1', 'vm.swappiness', '10', { isDefault: true })).toEqual([]);
    expect(arrives('vm.max_map_count=9', 'vm.max_map_count', '>10')).toEqual([['vm.max_map_count', '9', '>10']]);
  });
});

it('a hosted spec that nests without end is refused', () => {
  let match: unknown[] = [];
  for (let depth = 0; depth < 20_000; depth++) match = [{ label: 'a', match }];
  expect(specOf({ spec: { recommend: [{ match }] } })).toBeUndefined();
});

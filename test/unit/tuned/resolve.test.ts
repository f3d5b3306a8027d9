import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { rulesOf } from '../../../src/tuned/selection/pool.js';
import { select } from '../../../src/tuned/selection/select.js';
import { resolveTexts, valuesOf } from '../../support/profiles.js';

const seed = 20_240_611;

function expanded(value: string, head = '') {
  const resolution = resolveTexts('p', { p: `${head}[sysctl]\nk=${value}\n` });
  return { ...resolution.sections.get('sysctl')?.settings.get('k'), faults: resolution.faults.map(({ kind }) => kind) };
}

describe('functions', () => {
  it.for([
    ['cpulist_unpack:0-3,^2,8', '0,1,3,8'],
    ['cpulist_unpack:0-3:!1-2', '0,3'],
    ['cpulist_unpack:0x1,00000001,,4', '0,4,32'],
    ['cpulist_unpack:${unset}', ''],
    ['cpulist_pack:5,1,2,3,7,8', '1-3,5,7-8'],
    ['cpulist2hex:0,33', '00000002,00000001'],
    ['cpulist2hex:31', '80000000'],
    ['hex2cpulist:0x0a', '1,3'],
    ['s2kb:7', '4'],
    ['s2kb:-3', '-2'],
    ['kb2s:18446744073709551616', '36893488147419103232'],
    ['regex_search_ternary:aarch64:\\baarch\\d+\\Z:arm:other', 'arm'],
  ])('%s is %s', ([call, value]) => {
    expect(expanded(`\${f:${call}}`)).toMatchObject({ value, unresolved: undefined, faults: [] });
  });
});

describe('what only the node knows', () => {
  it.for([
    '${f:exec:touch:marker}',
    '${f:cpulist2hex:${f:cpulist_invert:0}}',
    '${i:PROFILE_DIR}/x',
    '${f:regex_search_ternary:a:(?=a):b:c}',
  ])('%s stays as written, and is marked', (value) => {
    expect(expanded(value)).toMatchObject({ value, unresolved: expect.any(String), faults: [] });
  });

  it('spreads through variables, and fails no assertion', () => {
    const head = '[variables]\nn=${f:exec:nproc}\nok=${f:assertion:four:${n}:4}\n';
    expect(expanded('${f:kb2s:${n}}', head)).toMatchObject({
      unresolved: expect.stringContaining('command'),
      faults: [],
    });
  });

  it('leaves a variable open when a stock profile or a file may define it', () => {
    for (const head of ['[main]\ninclude=openshift-node\n', '[variables]\ninclude=/etc/tuned/x.conf\n']) {
      const value = '${f:cpulist_pack:${cores}}';
      expect(expanded(value, head)).toMatchObject({ value, unresolved: expect.stringContaining('cores'), faults: [] });
    }
  });

  it('marks a value that a later stock profile may override, and no other', () => {
    const texts = { p: '[main]\ninclude=a,network-latency\n[sysctl]\nown=1\n', a: '[sysctl]\nearly=1\n' };
    const settings = resolveTexts('p', texts).sections.get('sysctl')?.settings;
    expect(settings?.get('early')?.unresolved).toContain('network-latency');
    expect(settings?.get('own')?.unresolved).toBeUndefined();
  });

  it('follows the rest of an include that has a call in it', () => {
    const p = '[main]\ninclude=-provider-${f:exec:cut:-d,:x},a\n';
    const { includes, faults } = resolveTexts('p', { p, a: '' });
    expect(includes[0]?.includes.map(({ state }) => state)).toEqual(['unresolved', 'loaded']);
    expect(faults).toEqual([]);
  });

  it('does not guess whether a rule about pods matches', () => {
    const recommend = [
      { priority: 1, profile: 'a', match: [{ label: 'db', type: 'pod' }] },
      { priority: 2, profile: 'b' },
    ];
    const { results } = select(rulesOf([{ name: 't', hostedName: 't', spec: { recommend } }]), { db: '' });
    expect(results.map(({ outcome }) => outcome)).toEqual(['unresolved', 'wins']);
  });
});

describe('limits', () => {
  it('stop variables that double', () => {
    const doubling = Array.from({ length: 60 }, (_, i) => `v${i + 1}=\${v${i}}\${v${i}}\n`).join('');
    expect(expanded('${v60}', `[variables]\nv0=xx\n${doubling}`).faults).toContain('limit');
  });

  it('stop an endless CPU list', () => {
    expect(expanded('${f:cpulist_unpack:0-99999999999}').faults).toEqual(['limit']);
  });

  it('stop a deep chain of includes', () => {
    const chain = Array.from({ length: 5000 }, (_, i) => [`p${i}`, `[main]\ninclude=p${i + 1}\n`]);
    expect(resolveTexts('p0', Object.fromEntries(chain)).faults).toMatchObject([{ kind: 'limit' }]);
  });

  it('are not needed for an expression that would backtrack for ever', () => {
    expect(expanded(`\${f:regex_search_ternary:${'a'.repeat(200)}!:^(a+)+\\Z:yes:no}`).value).toBe('no');
  });
});

describe('for any profiles', () => {
  const names = ['a', 'b', 'c', 'd'];
  const plain = fc.record({
    include: fc.subarray(names),
    settings: fc.dictionary(fc.constantFrom('x', 'y', 'z'), fc.nat(99), { noNullPrototype: true }),
  });
  const textOf = ({ include, settings }: { include: string[]; settings: Record<string, number> }) =>
    `${include.length > 0 ? `[main]\ninclude=${include.join(',')}\n` : ''}[sysctl]\n${Object.entries(settings)
      .map(([key, value]) => `${key}=${value}\n`)
      .join('')}`;
  const library = fc.tuple(plain, plain, plain, plain).map((all) => ({
    top: all[0].settings,
    texts: Object.fromEntries(all.map((profile, index) => [names[index], textOf(profile)])),
  }));

  it('cycles end, the top profile wins, and every value has the origin that wrote it', () => {
    fc.assert(
      fc.property(library, ({ top, texts }) => {
        const { sections, faults } = resolveTexts('a', texts);
        expect(faults).toEqual([]);
        const settings = sections.get('sysctl')?.settings ?? new Map();
        for (const [key, value] of Object.entries(top)) expect(settings.get(key)?.value).toBe(String(value));
        for (const [key, setting] of settings) {
          const writers = [...setting.overrides, setting];
          for (const { origin, text } of writers) expect(texts[origin.profile]).toContain(`\n${key}=${text}\n`);
          expect(new Set(writers.map(({ origin }) => origin.profile)).size).toBe(writers.length);
        }
      }),
      { seed },
    );
  });

  it('comments, blank lines, line ends and even indentation change nothing', () => {
    fc.assert(
      fc.property(
        library,
        fc.constantFrom('\r\n', ' # why\n', '\n\n', '\n; note\n'),
        fc.constantFrom('', '  ', '\t'),
        ({ texts }, end, indent) => {
          const dressed = Object.entries<string>(texts).map(([name, text]) => [
            name,
            indent + text.replaceAll('\n', end + indent),
          ]);
          expect(valuesOf(resolveTexts('a', Object.fromEntries(dressed)))).toEqual(valuesOf(resolveTexts('a', texts)));
        },
      ),
      { seed },
    );
  });

  it('a CPU list survives packing and masking', () => {
    fc.assert(
      fc.property(fc.uniqueArray(fc.nat(300), { minLength: 1 }), (cpus) => {
        const sorted = cpus.toSorted((a, b) => a - b).join(',');
        expect(expanded(`\${f:cpulist_unpack:\${f:cpulist_pack:${cpus.join(',')}}}`).value).toBe(sorted);
        expect(expanded(`\${f:hex2cpulist:\${f:cpulist2hex:${cpus.join(',')}}}`).value).toBe(sorted);
      }),
      { seed },
    );
  });

  it('arbitrary text never throws', () => {
    const piece = fc.oneof(
      fc.string({ unit: 'binary', maxLength: 4 }),
      fc.constantFrom(
        '\n',
        '\n ',
        '=',
        ':',
        ',',
        '\\',
        '${',
        '}',
        '${f:',
        '${v}',
        '[main]\ninclude=',
        '[variables]\nv=',
        '[bootloader]\ncmdline=',
        '-',
        'p',
        '0x',
        '(',
        '9',
      ),
      fc.constantFrom('cpulist2hex', 'hex2cpulist', 'regex_search_ternary', 'assertion', 's2kb', 'drop=', 'replace=1'),
    );
    fc.assert(
      fc.property(fc.array(piece, { maxLength: 40, size: 'max' }), (pieces) => {
        expect(resolveTexts('p', { p: `[sysctl]\nk=${pieces.join('')}` }).includes).toHaveLength(1);
      }),
      { seed, numRuns: 3000 },
    );
  });
});

import * as fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import type { Match } from '../../../src/api/tuned.js';
import { envelopeOf } from '../../../src/source/source.js';
import { readTuning } from '../../../src/source/tuning.js';
import { rationedTypoFix } from '../../../src/text/nearest.js';
import { rulesOf } from '../../../src/tuned/selection/pool.js';
import { rivalriesOf } from '../../../src/tuned/selection/rivalry.js';
import { ruleNamed } from '../../../src/validate/rules.js';
import { validate } from '../../../src/validate/validate.js';
import { checkConfigMap } from '../../../src/webhook/check.js';
import { findingsIn, source, tuned, verdicts, yamlOf } from '../../support/tuning-files.js';

const times = <T>(count: number, make: (index: number) => T): T[] => Array.from({ length: count }, (_, i) => make(i));

it.for([
  [
    'variables that double',
    [tuned(`[variables]\nv0=xx\n${times(60, (i) => `v${i + 1}=\${v${i}}\${v${i}}`).join('\n')}`)],
  ],
  ['an endless CPU list', [tuned('[variables]\ncores=${f:cpulist_unpack:0-4294967295}')]],
  [
    'a long chain of includes',
    times(100, (i) => tuned(`[main]\ninclude=p${i + 1}`, { name: `p${i}`, rule: i === 0 && {} })),
  ],
] as const)('%s is stopped by a limit', async ([, tuneds]) => {
  expect(verdicts(await findingsIn(yamlOf(source('a', 'workers', ...tuneds))))).toContain('error ProfileTooComplex');
});

it('profiles that include each other, and a backtracking expression, come to an end', async () => {
  const regex = `[variables]\nx=\${f:regex_search_ternary:${'a'.repeat(200)}!:(a+)+$:y:n}`;
  const text = yamlOf(tuned(`[main]\ninclude=b\n${regex}`), tuned('[main]\ninclude=net', { name: 'b', rule: false }));
  expect(await findingsIn(text)).toEqual([]);
});

it('a flood of warnings is cut short, and hides no error', async () => {
  const data = `[sysctl]\n${times(500, (i) => `vm.made_up_${i}=1`).join('\n')}\nvm.swappiness=lots`;
  const found = verdicts(await findingsIn(yamlOf(tuned(data))));
  expect(found).toHaveLength(102);
  expect(found.slice(-2)).toEqual(['warning MoreProblems', 'error InvalidSysctlValue']);
});

it('only the first hundred misspelt names are searched for, each once', () => {
  const known = vi.fn(() => ['profile-0']);
  const fix = rationedTypoFix();
  const fixes = times(2000, (i) => fix(`porfile-${i % 1000}`, known, 'define it'));
  expect(known).toHaveBeenCalledTimes(100);
  expect([fixes[1000], fixes[999]]).toEqual(['did you mean "profile-0"?', 'define it']);
});

it('a condition is read as often under 27 levels and 200 earlier rules as alone', () => {
  const readsBehind = (earlier: number, depth: number): number => {
    const read = vi.fn(() => 'leaf');
    const leaf: Match = Object.defineProperty({}, 'label', { get: read });
    const match = times(depth, (i) => `d${i}`).reduce((inner, label) => [{ label, match: inner }], [leaf]);
    const recommend = times(earlier, (i) => ({ profile: 'a', priority: 1, match: [{ label: `e${i}` }] }));
    const spec = { recommend: [...recommend, { profile: 'b', priority: 2, match }] };
    rivalriesOf(rulesOf([{ name: 'a', hostedName: 'a', spec }]));
    return read.mock.calls.length;
  };
  expect(readsBehind(200, 27)).toBeLessThanOrEqual(readsBehind(0, 0));
});

describe('what many sources share', () => {
  const big = source('big', 'workers', tuned(`[sysfs]\n${times(4000, (i) => `/sys/f${i}=1`).join('\n')}`));
  const sources = (data: string) =>
    times(70, (i) =>
      source(
        `s${i}`,
        'workers',
        tuned(data, { name: `t${i}`, rule: { priority: 1, match: [{ label: 'a', value: `${i}` }] } }),
      ),
    );
  const narrowed = (one: ReturnType<typeof source>) => ({
    ...one,
    metadata: { ...one.metadata, labels: { ...one.metadata.labels, 'tunebridge.dev/cluster': one.metadata.name } },
  });

  it('is not loaded again for a cluster whose own sources have nothing to do with it', async () => {
    const found = await findingsIn(yamlOf(big, ...sources('[sysctl]\nvm.swappiness=1').map(narrowed)));
    expect(found).toEqual([]);
  });

  it('is refused past the limit of work, with one error', async () => {
    expect(verdicts(await findingsIn(yamlOf(big, ...sources('[main]\ninclude=net'))))).toEqual(['error LimitExceeded']);
  });

  it('makes the webhook refuse no source', () => {
    const [envelope, ...others] = [...sources('[main]\ninclude=net'), big].map(({ metadata, data }) =>
      envelopeOf({ ...Object(metadata), data }),
    );
    const request = { configMap: { form: 'source', envelope: envelope! }, settings: { targetNamespace: 'a' } } as const;
    expect(() => checkConfigMap({ ...request, others })).toThrow('past its limit');
  });
});

it('any pool of profiles gives only known rules, on lines of its text, and never throws', () => {
  const name = fc.constantFrom('a', 'b', 'openshift-node', '', 'a b', '-a', '__proto__', 'constructor');
  const piece = fc.oneof(
    name,
    fc.string({ maxLength: 4 }),
    fc.constantFrom('${', '}', '${a}', '${f:', 'cpulist_unpack:', 'exec:', ':', '0-3', '-1', '"', ',', '>', ' ', '\\'),
  );
  const value = fc.array(piece, { maxLength: 5 }).map((pieces) => pieces.join(''));
  const key = fc.oneof(value, fc.constantFrom('include', 'type', 'replace', 'drop', 'cmdline', ' a', 'vm.swappiness'));
  const line = fc.oneof(
    fc.constantFrom('[main]', '[sysctl]', '[variables]', '[bootloader]', '[vm]', '[sysfs]', '[', '[__proto__]'),
    fc.tuple(key, value).map((pair) => pair.join('=')),
    fc.tuple(key, value).map((pair) => pair.join('=')),
  );
  const data = fc.array(line, { maxLength: 8 }).map((lines) => ['[main]', ...lines].join('\n'));
  const match = fc.array(fc.record({ label: name, value: name }, { requiredKeys: [] }), { maxLength: 2 });
  const rule = fc.record({ profile: name, priority: fc.integer({ min: -1, max: 2 }), match }, { requiredKeys: [] });
  const manifest = fc.record({
    metadata: fc.record({ name: fc.constantFrom('one', 'two', 'default') }),
    spec: fc.record({
      profile: fc.array(fc.record({ name, data }), { maxLength: 3 }),
      recommend: fc.array(rule, { maxLength: 3 }),
    }),
  });
  const written = fc.record({ manifest, pools: fc.subarray(['workers', 'infra']) });

  const property = fc.property(fc.array(written, { maxLength: 3 }), (all) => {
    const inputs = all.map(({ pools, manifest: one }, index) => {
      const text = yamlOf(one);
      const reading = readTuning(text);
      const manifests = reading.state === 'read' ? reading.manifests : [];
      return { id: `${index}`, name: `${index}`, namespace: 'cp', pools, manifests, findings: reading.findings, text };
    });
    const found = validate(inputs, { targetNamespace: 'tuning' });
    for (const { id, text } of inputs) {
      for (const one of found.get(id) ?? []) {
        expect(ruleNamed(one.reason)).toBeDefined();
        expect(one.line).toBeLessThanOrEqual(text.split('\n').length);
      }
    }
  });
  fc.assert(property, { seed: 20_240_611, numRuns: 250 });
});

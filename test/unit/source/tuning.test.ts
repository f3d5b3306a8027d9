import { describe, expect, it } from 'vitest';
import type { Manifest } from '../../../src/source/manifest.js';
import { readTuning } from '../../../src/source/tuning.js';

const good = `apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata:
  name: net
spec:
  profile:
  - name: p
    data: |
      [sysctl]
  recommend:
  - priority: 20
    profile: p
`;

function manifestsOf(text: string): readonly Manifest[] {
  const reading = readTuning(text);
  if (reading.state !== 'read') throw new Error(reading.findings[0]?.message);
  return reading.manifests;
}

function findingsOf(text: string): string[] {
  return readTuning(text).findings.map(({ severity, reason, line }) => `${severity} ${reason} ${line}`);
}

function withMetadata(lines: string): string {
  return good.replace('spec:', `${lines}\nspec:`);
}

describe('a readable source', () => {
  it('gives plain manifests with their lines', () => {
    expect(readTuning(`# tuning\n${withMetadata('  namespace: ns')}`)).toStrictEqual({
      state: 'read',
      findings: [],
      manifests: [
        {
          name: 'net',
          namespace: 'ns',
          namespaceLine: 6,
          lines: expect.objectContaining({
            name: 5,
            profiles: [{ item: 9, data: 10, text: 11 }],
            rules: [expect.objectContaining({ item: 13, priority: 13, profile: 14 })],
          }),
          labels: {},
          annotations: {},
          line: 2,
          spec: { profile: [{ name: 'p', data: '[sysctl]\n' }], recommend: [{ priority: 20, profile: 'p' }] },
        },
      ],
    });
  });

  it.each(['', ' \n', '# nothing', '---\n---\n', '\uFEFF'])('has no manifests in %j', (text) => {
    expect(readTuning(text)).toEqual({ state: 'read', manifests: [], findings: [] });
  });

  it('leaves required fields, ranges and names to the server', () => {
    const [manifest] = manifestsOf('metadata: {name: Not_Valid}\nspec: {recommend: [{priority: -1}]}');
    expect(manifest?.spec).toEqual({ recommend: [{ priority: -1 }] });
  });

  it('leaves out null fields, and keeps a null item so that a rule is not widened', () => {
    const [manifest] = manifestsOf(`${good}    operand:\n    match:\n    -\n`);
    expect(manifest?.spec.recommend).toStrictEqual([{ priority: 20, profile: 'p', match: [{}] }]);
  });

  it('drops what a server sets in silence, and finalizers with a warning', () => {
    const text = `${withMetadata('  uid: x\n  managedFields: [{}]\n  finalizers: [f]')}status: {conditions: []}`;
    expect(findingsOf(text)).toEqual(['warning IgnoredField 7']);
  });

  it.each([
    ['1', '1', false],
    ['true', 'true', false],
    ['1.5', '1.5', false],
    ['123456789012345678901234567890', '123456789012345678901234567890', false],
    ['', '', false],
    ['yes', 'true', true],
    ['010', '8', true],
    ['1.10', '1.1', true],
    ['1e6', '1e+06', true],
    ['3.14159265358979', '3.1415927', true],
  ])('turns the label value %j into %j', (written, value, warns) => {
    const text = withMetadata(`  labels:\n    a: ${written}`);
    expect(manifestsOf(text)[0]?.labels).toEqual({ a: value });
    expect(findingsOf(text)).toEqual(warns ? ['warning ValueChanged 6'] : []);
  });

  it.each(['v1 List', 'tuned.openshift.io/v1 TunedList'])('reads the items of a %s, with a warning', (type) => {
    const [apiVersion, kind] = type.split(' ');
    const text = JSON.stringify({ apiVersion, kind, items: ['a', 'b'].map((name) => ({ metadata: { name } })) });
    expect(manifestsOf(text).map(({ name }) => name)).toEqual(['a', 'b']);
    expect(findingsOf(text)).toEqual(['warning ListNotPortable 1']);
  });

  it.each([
    '  colour: blue',
    '    name: rule',
    '    nodeSelector: {}',
    '  recomend: []',
    '__proto__: {}',
    'toString: 1',
  ])('drops the unknown field %j with a warning', (line) => {
    expect(manifestsOf(good + line)).toEqual(manifestsOf(good));
    expect(findingsOf(good + line)).toEqual(['warning UnknownField 13']);
  });

  it('carries labels named like members of Object', () => {
    const [manifest] = manifestsOf(withMetadata('  labels: {__proto__: a, constructor: b}'));
    expect(JSON.stringify(manifest?.labels)).toBe('{"__proto__":"a","constructor":"b"}');
  });
});

describe('an unreadable source', () => {
  it.each([
    ['kind:', 'knd:', 'MisspeltField 2'],
    ['metadata:', 'metdata:', 'MisspeltField 3'],
    ['spec:', 'spce:', 'MisspeltField 5'],
    ['recommend:', 'recomend:', 'MisspeltField 10'],
    ['recommend:', 'Recommend:', 'MisspeltField 10'],
    ['recommend:', 'recommendations:', 'MisspeltField 10'],
    ['priority: 20', 'matches: []', 'MisspeltField 11'],
    ['  recommend:', 'recommend:', 'MisplacedField 10'],
    ['  recommend:\n  - priority: 20\n', '    recommend:\n    - priority: 20\n  ', 'MisplacedField 10'],
    ['  recommend:\n  - priority: 20\n', '      recommend:\n      - priority: 20\n    ', 'MisplacedField 10'],
    ['    profile: p', '  match: []', 'MisplacedField 12'],
    ['    profile: p', '    match:\n    - label: a\n    value: b', 'MisplacedField 14'],
    ['    profile: p', '    debug: true', 'MisplacedField 12'],
    ['kind: Tuned', 'kind: Profile', 'WrongKind 2'],
    ['/v1', '/v2', 'WrongKind 1'],
    ['20', '"20"', 'WrongType 11'],
    ['20', '1.5', 'WrongType 11'],
    ['20', '9007199254740993', 'WrongType 11'],
    ['priority: 20', 'operand: {debug: "true"}', 'WrongType 11'],
    ['priority: 20', 'match: {label: a}', 'WrongType 11'],
    ['priority: 20', 'match: [a]', 'WrongType 11'],
    ['name: net', 'name: [net]', 'WrongType 4'],
    ['name: net', 'name: ""', 'MissingName 3'],
  ])('comes of changing %j to %j', (from, to, finding) => {
    expect(readTuning(good.replace(from, to)).state).toBe('unreadable');
    expect(findingsOf(good.replace(from, to))).toEqual([`error ${finding}`]);
  });

  it('comes of a lost "spec" line', () => {
    expect(findingsOf(good.replace('spec:\n', ''))).toEqual(['error MisplacedField 5', 'error MisplacedField 9']);
  });

  it.each(['just text', '- a', '{}', 'kind: List', 'kind: List\nitms: []', 'kind: List\nitems: [~]'])(
    'comes of %j among good documents',
    (text) => {
      expect(readTuning(`${good}---\n${text}\n---\n${good}`).state).toBe('unreadable');
    },
  );

  it('counts the items of a List as documents', () => {
    const list = `kind: List\nitems:\n${'- metadata: {name: a}\n'.repeat(500)}`;
    expect(manifestsOf(list)).toHaveLength(500);
    expect(findingsOf(`${list}---\n${good}`)).toEqual(['error LimitExceeded 504']);
  });

  it('still lists the names in text that does not parse', () => {
    const text = `${good}\t[\n---\n{"metadata":{"name":"json"}}\nname: &n 'a.b'`;
    expect(readTuning(text)).toMatchObject({ names: ['net', 'p', 'json', 'a.b'] });
  });

  it('shows an error before any number of warnings, and counts the rest', () => {
    const unknown = Array.from({ length: 100 }, (_, i) => `extra${i}: 1\n`).join('');
    const { findings } = readTuning(unknown + good.replace('20', 'high'));
    expect(findings).toHaveLength(21);
    expect(findings[0]?.reason).toBe('WrongType');
    expect(findings[20]?.message).toMatch(/^81 more problems/);
  });

  it('quotes neither long text nor control characters', () => {
    const [finding] = readTuning(`kind: "\\e\\n${'x'.repeat(10_000)}"`).findings;
    expect(finding?.message).toMatch(/^the kind is "<U\+001B><U\+000A>x{58}\.\.\."/);
  });
});

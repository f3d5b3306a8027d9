import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { isError } from '../../../src/api/problem.js';
import { readTuning } from '../../../src/source/tuning.js';
import { decodeWithinLimit } from '../../../src/text/encoding.js';
import { readDocuments } from '../../../src/text/yaml/documents.js';

const runs = { seed: 1729, numRuns: 2000 };

const valid = `apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata: {name: "net", labels: {a: 'b'}}
spec:
  profile:
  - name: net # a comment
    data: |
      [sysctl]
      net.core.somaxconn=4096

  recommend:
  - &rule
    priority: 20
    match: [{label: a, value: 1}]
  - <<: *rule
    operand: {debug: yes}
`;

const fragment = fc.oneof(
  fc.constantFrom(...'[ ] { } , : " \' # | > ? - & * ! % \\ ~ --- ... <<: &a *a !!int a 1e40'.split(' ')),
  fc.constantFrom('\n', '\n  ', ' ', ': ', '- ', '\t', '\r', '\uFEFF', '\uD800', ''),
);

function expectSoundReading(text: string): void {
  const { state, findings } = readTuning(text);
  expect(findings.some(isError)).toBe(state === 'unreadable');
  for (const { line, message } of findings) {
    expect(line).toBeGreaterThanOrEqual(1);
    expect(line).toBeLessThanOrEqual(text.split(/\r\n?|\n/).length);
    expect(message).toMatch(/^\P{C}{1,700}$/u);
    // These words come only from an exception that nothing expected.
    expect(message).not.toContain('cannot be parsed');
  }
}

it('answers arbitrary text with manifests or an error', () => {
  const text = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: fragment, maxLength: 40 }), fc.json());
  fc.assert(fc.property(text, expectSoundReading), runs);
});

it('answers a damaged manifest with manifests or an error', () => {
  const edits = fc.array(fc.tuple(fc.nat(valid.length), fc.nat(8), fragment), { minLength: 1, maxLength: 4 });
  const damaged = edits.map((list) =>
    list.reduce((text, [at, cut, insert]) => text.slice(0, at) + insert + text.slice(at + cut), valid),
  );
  fc.assert(fc.property(damaged, expectSoundReading), runs);
});

it('reads back any data written as JSON or YAML', () => {
  const key = fc.string({ unit: fc.constantFrom(...'a [ " # :'.split(' ')) });
  const text = fc.string({ unit: fc.constantFrom('a', 'a b', '\na', '"', "'", '[', ': a', '#', 'é', '\\') });
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 3 }, text, fc.integer(), fc.boolean(), tie('list'), tie('mapping')),
    list: fc.array(tie('value'), { maxLength: 4 }),
    mapping: fc.dictionary(key, tie('value'), { maxKeys: 4 }),
  }));
  const property = fc.property(value, (v) => {
    const yaml = (['block', 'flow'] as const).map((collectionStyle) => stringify({ v }, { collectionStyle }));
    for (const written of [JSON.stringify({ v }), JSON.stringify({ v }, null, '\t'), ...yaml]) {
      const result = readDocuments(written);
      expect(result.state === 'read' ? result.documents[0]?.value : result.findings).toEqual({ v });
    }
  });
  fc.assert(property, { ...runs, numRuns: 500 });
});

it('answers arbitrary bytes with text or an error', () => {
  const property = fc.property(fc.uint8Array(), (bytes) => {
    const decoded = decodeWithinLimit(bytes);
    return decoded.state === 'read' || decoded.findings.some(isError);
  });
  fc.assert(property, runs);
});

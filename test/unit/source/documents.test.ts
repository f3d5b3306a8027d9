import { describe, expect, it } from 'vitest';
import type { Finding } from '../../../src/api/problem.js';
import { type Document, readDocuments, readSecretYaml } from '../../../src/text/yaml/documents.js';
import { lineAt, textLineAt } from '../../../src/text/yaml/paths.js';

function documentsOf(text: string): readonly Document[] {
  const result = readDocuments(text);
  if (result.state !== 'read') throw new Error(result.findings[0]?.message);
  return result.documents;
}

function valuesOf(text: string): unknown[] {
  return documentsOf(text).map(({ value }) => value);
}

function faultOf(text: string): Finding | undefined {
  const result = readDocuments(text);
  return result.state === 'unreadable' ? result.findings[0] : undefined;
}

describe('scalars', () => {
  it.each<[string, unknown]>([
    ['[y, Yes, ON, n, NO, off, oN]', [true, true, true, false, false, false, 'oN']],
    ['[010, 0o17, 0x1F, -0x1, 0b11, 1_000, +1, 08]', [8, 15, 31, -1, 3, 1000, 1, 8]],
    ['[1e3, 1., .5, .5_0, -.inf]', [1000, 1, 0.5, 0.5, -Infinity]],
    ['[~, null, NULL, nULL]', [null, null, null, 'nULL']],
    ['[2001-01-01, 1:20, 1e999, _1, ._5, 0o8]', ['2001-01-01', '1:20', '1e999', '_1', '._5', '0o8']],
    ['[18446744073709551615, 0x1FFFFFFFFFFFFFFFF]', [18446744073709551615n, '0x1FFFFFFFFFFFFFFFF']],
    ['[!!str 1, !!int "1", !!float 1, !x 1, !!binary aGk=, !!null ""]', ['1', 1, 1, '1', 'hi', null]],
    [String.raw`["it\'s", "\\'"]`, ["it's", "\\'"]],
  ])('reads %s as Kubernetes does', (text, value) => {
    expect(valuesOf(`v: ${text}`)).toEqual([{ v: value }]);
  });
});

describe('structure', () => {
  it.each<[string, string, unknown[]]>([
    ['separators and empty documents', '---\na: 1\n--- # c\n# d\n---\n~\n---\nb: 2\n...\n---', [{ a: 1 }, { b: 2 }]],
    ['JSON objects back to back', '{"a":"}"}{"b":2}\n\t{\n\t"c":"\u007F"}', [{ a: '}' }, { b: 2 }, { c: '\u007F' }]],
    ['JSON between separators', '{"a":1}\n---\n{"b":2}\n', [{ a: 1 }, { b: 2 }]],
    ['a flow mapping that is not JSON', '{a: yes, "b": [1,],}', [{ a: true, b: [1] }]],
    ['CRLF and byte order marks', '\uFEFFa: |\r\n  x\r\n---\r\n\uFEFFb: 1\r\n', [{ a: 'x\n' }, { b: 1 }]],
    ['a block with no final line end', 'a: |\n  x', [{ a: 'x\n' }]],
    ['brackets continued without indentation', 'a:\n  b: [\n  1,\n2]\n  c: 3', [{ a: { b: [1, 2], c: 3 } }]],
    ['quotes continued without indentation', 'a:\n  b: "x\ny"\n  c: 3', [{ a: { b: 'x y', c: 3 } }]],
    ['a comment right after a quote', 'a: "x"#c', [{ a: 'x' }]],
    ['the first of several merges', '<<: [{a: 1}, {a: 2, b: 2}]', [{ a: 1, b: 2 }]],
    ['a merge over the keys above it only', 'a: 0\n<<: {a: 1, b: 1}\nb: 2', [{ a: 1, b: 2 }]],
    ['a quoted merge key as a plain key', '"<<": {a: 1}', [{ '<<': { a: 1 } }]],
  ])('reads %s', (_, text, values) => {
    expect(valuesOf(text)).toEqual(values);
  });

  it('warns of a repeated key, but not of one that overrides a merge', () => {
    expect(readDocuments('<<: {a: 0}\na: 1\nb: 1\nb: 2').findings).toMatchObject([{ reason: 'DuplicateKey', line: 4 }]);
  });

  it('keeps __proto__ as an ordinary key', () => {
    const [value] = valuesOf('__proto__: {polluted: 1}');
    expect(Object.getPrototypeOf(value)).toBe(Object.prototype);
    expect(JSON.stringify(value)).toBe('{"__proto__":{"polluted":1}}');
  });
});

describe('lines', () => {
  const text = 'a: 1\n---\n# c\nb:\n\n  # d\n  - x\n  - text: |\n      one\n    folded: >\n      two\n';

  it('counts from the start of the whole text, and falls back on the nearest ancestor', () => {
    const paths = [[], ['b', 0], ['b', 1, 'folded'], ['b', 1, 'none', 3]];
    expect(paths.map((path) => lineAt(documentsOf(text)[1]!.root, ...path))).toEqual([4, 7, 10, 8]);
  });

  it('gives a text line for literal blocks only', () => {
    const paths = [['text'], ['folded'], ['text', 'x']].map((path) => ['b', 1, ...path]);
    expect(paths.map((path) => textLineAt(documentsOf(text)[1]?.root, ...path))).toEqual([9, undefined, undefined]);
  });

  it('knows the lines of JSON', () => {
    expect(lineAt(documentsOf('{}\n{\n"a": [\n1]}')[1]!.root, 'a', 0)).toBe(4);
  });
});

describe('syntax errors', () => {
  it.each([
    ['a:\n  b: |\n    x\n\tc: 1', 4, 'tab'],
    ['a: 1\n---\nb: [x\nc:\n  d: |\n    [e]\n', 3, '"[" on this line is never closed'],
    ['a: "x\nb: 1\nc: "y"\n', 1, 'quote on this line is never closed'],
    ["a: 1\nb: 'x\n", 2, 'quote on this line is never closed'],
    ['a:\n    b: "1"\n  c: 2', 3, 'indentation'],
    ['a: 1\nb\nc: 2', 2, '"key: value"'],
    ['a: {{ .Values.a }}', 1, 'template'],
    ['{\n"a": “b: c”\n}', 2, 'curly quotes'],
    ['a:\n– b: 1\n  c: 2', 2, 'long dash'],
    ['a: 1\n<<<<<<< HEAD\nb: 1', 2, 'merge conflict'],
    ['a: &x 1\n---\nb: *x', 3, 'no anchor'],
    ['a: 1\n--- b: 2', 2, 'separator'],
    ['a: 1\n...\nb: 2', 3, '"---"'],
    ['{}\n{}\n{"a":1,}', 3, 'not valid JSON'],
    ['%YAML 1.1\n---\na: 1', 1, 'directives'],
    ['a: 1\nb: \u001B[0m', 2, 'U+001B'],
    ['{"a":"\\ud83d"}', 1, 'surrogate'],
    ['a: !!int x', 1, 'tag'],
    ['<<: 1', 1, 'mappings'],
  ])('places and explains %j', (text, line, words) => {
    expect(faultOf(text)).toMatchObject({ severity: 'error', line, message: expect.stringContaining(words) });
  });

  it.each(['  a: 1\nb: 2', '{a: 1}\n{b: 2}'])('refuses %j, whose end Kubernetes would drop in silence', (text) => {
    expect(faultOf(text)?.reason).toBe('InvalidSyntax');
  });
});

describe('limits', () => {
  const laughs = Array.from({ length: 30 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}, *a${i}]`).join('\n');
  const chain = Array.from({ length: 70 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}]`).join('\n');

  it.each([
    ['size in bytes', `a: ${'é'.repeat(262_144)}`, '512 KiB'],
    ['YAML documents', 'a: 1\n---\n'.repeat(501), '500 documents'],
    ['JSON documents', '{}'.repeat(501), '500 documents'],
    ['one level too many', `${'- '.repeat(65)}a`, '64 levels'],
    ['open brackets', '['.repeat(500_000), '64 levels'],
    ['open JSON', '{"a":'.repeat(100_000), '64 levels'],
    ['nested dashes', '- '.repeat(250_000), '64 levels'],
    ['nesting through aliases', `a0: &a0 x\n${chain}`, '64 levels'],
    ['aliases of aliases', `a0: &a0 x\n${laughs}`, '100000 values'],
    ['aliases of long text', `- &a ${'x'.repeat(100_000)}\n${'- *a\n'.repeat(11)}`, '1024 KiB'],
    ['aliases spread over documents', `- &a ${'x'.repeat(999)}\n${'- *a\n'.repeat(9)}---\n`.repeat(200), '1024 KiB'],
    ['an alias inside its anchor', 'a: &a [*a]', 'without limit'],
  ])('names the limit for %s', (_, text, words) => {
    expect(faultOf(text)).toMatchObject({ reason: 'LimitExceeded', message: expect.stringContaining(words) });
  });

  it.each([
    ['size', `a: ${'x'.repeat(512 * 1024 - 3)}`],
    ['documents', 'a: 1\n---\n# empty\n---\n'.repeat(500)],
    ['block nesting', `${'- '.repeat(64)}a`],
    ['JSON nesting', `${'{"a":'.repeat(64)}1${'}'.repeat(64)}`],
    ['size, in comment lines', `a:\n${' #\n'.repeat(170_000)}b: 1`],
  ])('reads text at the limit of %s', (_, text) => {
    expect(faultOf(text)).toBeUndefined();
  });
});

describe('the text of a Secret', () => {
  it.each([
    ['a: 1\nb: *hunter2', 'aliases'],
    ['a: 1\nb: &hunter2 [*hunter2]', 'expand too far'],
    ['hunter2: 1\nhunter2: 2', 'twice'],
    ['{}\n{"hunter2": 1}', 'second document'],
  ])('is refused for %j with the line and the cause, and is not quoted', (text, cause) => {
    const reading = readSecretYaml(text, { uniqueKeys: true });
    expect(reading).toEqual({ state: 'invalid', line: 2, cause: expect.stringContaining(cause) });
    expect(JSON.stringify(reading)).not.toContain('hunter2');
  });

  it('may be larger than a source, and may repeat a key where that is allowed', () => {
    const text = `a: ${'x'.repeat(600_000)}\na: 0644`;
    expect(readSecretYaml(text, { uniqueKeys: false })).toEqual({ state: 'read', value: { a: 0o644 } });
  });
});

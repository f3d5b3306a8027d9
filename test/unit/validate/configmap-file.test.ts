import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { sourceConfigMap, tunedText } from '../../../hack/lib/tuning.js';
import { joinFiles } from '../../../src/validate/files/join.js';
import { readFile } from '../../../src/validate/files/read-file.js';

const workers = sourceConfigMap({ namespace: 'cp' });
const infra = sourceConfigMap({ namespace: 'cp', pool: 'infra' });
const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' } };

const configMapsIn = (text: string) =>
  joinFiles([readFile({ name: 'f', bytes: Buffer.from(text), isIncidental: false })], { namespace: 'fallback' });

it.for([
  ['documents', [workers, secret, infra].map((one) => stringify(one)).join('---\n')],
  ['a List', stringify({ apiVersion: 'v1', kind: 'List', items: [workers, secret, infra] })],
  ['JSON', [workers, secret, infra].map((one) => JSON.stringify(one)).join('\n')],
] as const)('ConfigMaps are found among other kinds in %s', ([, text]) => {
  expect(configMapsIn(text)).toMatchObject([
    { role: 'source', configMap: { namespace: 'cp', name: 'tuned-workers', data: { tuning: tunedText() } } },
    { role: 'source', configMap: { name: 'tuned-infra' } },
  ]);
});

it('an unlabelled ConfigMap takes the default namespace and is no source', () => {
  expect(configMapsIn('kind: ConfigMap\nmetadata: {name: a}\ndata: {tuning: ""}')).toMatchObject([
    { role: 'admin', configMap: { namespace: 'fallback' } },
  ]);
});

describe('a line of the tuning text', () => {
  it('maps to its line in the file', () => {
    const text = `# header\n${stringify(secret)}---\n${stringify(workers)}`;
    const [filed] = configMapsIn(text);
    const lines = text.split('\n');
    expect(lines[(filed?.fileLineOf(11) ?? 0) - 1]?.trim()).toBe('recommend:');
    expect(filed?.fileLineOf(undefined)).toBe(lines.indexOf('---') + 2);
  });

  it('maps to its key when the text is one quoted string', () => {
    const text = JSON.stringify(workers, undefined, 2);
    const keyLine = text.split('\n').findIndex((line) => line.includes('"tuning"')) + 1;
    expect(configMapsIn(text)[0]?.fileLineOf(11)).toBe(keyLine);
  });
});

it.for([
  ['an unquoted label', stringify(workers).replace('"true"', 'true'), 'quote a number or a boolean'],
  ['a text without its "|"', stringify(workers).replace('tuning: |', 'tuning:'), 'put "|" after'],
  ['a ConfigMap without a name', 'kind: ConfigMap\nmetadata: {}\ndata: {tuning: ""}', 'metadata.name'],
  [
    'a misspelt kind beside a good one',
    `${stringify(workers)}---\n${stringify({ ...infra, kind: 'Configmap' })}`,
    'write "ConfigMap"',
  ],
  ['an impossible namespace', stringify(sourceConfigMap({ namespace: 'My CP' })), 'cannot be a namespace'],
  ['a non-breaking space after a key', stringify(workers).replace(': ', ':\u00a0'), 'use a plain space'],
  ['JSON below a comment', `// exported\n${JSON.stringify(workers, undefined, 2)}`, 'JSON has no comments'],
  ['JSON in a code fence', ['```json', JSON.stringify(workers, undefined, 2), '```'].join('\n'), 'code fence'],
  ['an empty file', '', 'this is empty'],
  ['something that is no object', '- a', 'not a Kubernetes object'],
  ['two ConfigMaps with no "---"', stringify(workers) + stringify(infra), 'put "---" between'],
] as const)('%s is refused with its fix', ([, text, fix]) => {
  expect(configMapsIn(text).at(-1)?.findings).toMatchObject([{ message: expect.stringContaining(fix) }]);
});

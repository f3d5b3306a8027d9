import { parsePatch } from 'diff';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { type Pair, sourceConfigMap, tunebridge, tunedText } from '../../support/index.js';
import { convergedPair, createAsOperator, fileWith, hostedName, net } from './scenery.js';

function edit(pair: Pair, text = tunedText({ value: 1 })): string {
  return stringify(sourceConfigMap({ namespace: pair.namespace, text }));
}

function changedLines(diff: string): string[] {
  const lines = parsePatch(diff).flatMap(({ hunks }) => hunks.flatMap((hunk) => hunk.lines));
  return lines.filter((line) => !line.startsWith(' ')).map((line) => line.replace(/ +/, ''));
}

const oneEdit = ['-net.core.somaxconn=4096', '+net.core.somaxconn=1'];

describe.concurrent('diff', () => {
  test('prints nothing and exits 0 when the cluster means what its sources do', async () => {
    const pair = await convergedPair();
    expect(await pair.diff()).toEqual({ code: 0, stdout: '', stderr: '' });
  });

  test('prints each change as a unified diff, or as data, and exits 1', async () => {
    const pair = await convergedPair();
    await pair.putSource({ text: tunedText({ value: 1 }) });
    await pair.putSource({ pool: 'infra', text: tunedText({ name: 'added' }) });
    await createAsOperator(pair, 'gone', 'stale');
    const path = (name: string) => `${pair.namespace}/hosted/${name}`;

    const [text, data] = await Promise.all([pair.diff(), pair.diff('-o', 'json')]);
    expect([text.code, data.code]).toEqual([1, 1]);
    expect(parsePatch(text.stdout)).toMatchObject([
      { oldFileName: '/dev/null', newFileName: `wanted/${path(hostedName('added', 'infra'))}` },
      { oldFileName: `live/${path(net)}`, newFileName: `wanted/${path(net)}` },
      { oldFileName: `live/${path(hostedName('stale', 'gone'))}`, newFileName: '/dev/null' },
    ]);
    const { changes } = JSON.parse(data.stdout).clusters[0];
    expect(changes).toMatchObject([{ verb: 'create' }, { verb: 'update', tuned: net }, { verb: 'delete' }]);
    expect(changedLines(changes[1].diff)).toEqual(oneEdit);
    expect(changes.map((change: { diff: string }) => change.diff).join('')).toBe(text.stdout.replace(/^#.*\n/gm, ''));
  });

  test('is coloured only on a terminal, and not with NO_COLOR', async () => {
    const pair = await convergedPair();
    await pair.putSource({ text: tunedText({ value: 1 }) });
    const terminal = { NODE_OPTIONS: '--import=data:text/javascript,process.stdout.isTTY=true' };
    const outcomes = await Promise.all(
      [terminal, { ...terminal, NO_COLOR: '1' }, {}].map((env) => tunebridge(['diff', ...pair.flags()], { env })),
    );
    expect(outcomes.map(({ stdout }) => stdout.includes('somaxconn=1'))).not.toContain(false);
    expect(outcomes.map(({ stdout }) => stdout.includes('\u001b['))).toEqual([true, false, false]);
  });
});

describe.concurrent('diff -f', () => {
  test.for<[string, (text: string) => Uint8Array]>([
    ['UTF-8', (text) => Buffer.from(text)],
    ['CRLF and a BOM', (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`)],
    ['UTF-16LE', (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le')],
    ['UTF-16BE', (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
  ])('previews an edit that is saved with %s', async ([, encode]) => {
    const pair = await convergedPair();
    const { code, stdout } = await pair.diff('-f', fileWith(encode(edit(pair))));
    expect(code).toBe(1);
    expect(changedLines(stdout)).toEqual(oneEdit);
    expect(await pair.values()).toEqual({ [net]: '4096' });
  });

  test('joins files, standard input and the sources that they leave alone', async () => {
    const pair = await convergedPair();
    await pair.putSource({ pool: 'untouched' });
    await createAsOperator(pair, 'untouched');
    const added = fileWith(JSON.stringify(sourceConfigMap({ namespace: pair.namespace, pool: 'infra' })));
    const args = ['diff', ...pair.flags(), '-f', added, '-f', '-', '-o', 'json'];
    const { stdout } = await tunebridge(args, { input: edit(pair) });
    const verbs = JSON.parse(stdout).clusters[0].changes.map((change: { verb: string }) => change.verb);
    expect(verbs.toSorted()).toEqual(['create', 'update']);
  });

  test("places a problem by the file's own line, and shows no delete", async () => {
    const pair = await convergedPair();
    const text = edit(pair, tunedText().replace('recommend', 'recomend'));
    const file = fileWith(text);
    const line = text.split('\n').findIndex((one) => one.includes('recomend')) + 1;
    const { code, stdout, stderr } = await pair.diff('-f', file);
    expect([code, stdout]).toEqual([1, '']);
    expect(stderr).toMatch(new RegExp(`error: ${file}, line ${line}: .*"recommend"`));
  });

  test('shows that removing the label would prune, and says why', async () => {
    const pair = await convergedPair();
    const { stdout, stderr } = await pair.diff('-f', fileWith(edit(pair).replace('"true"', '"false"')));
    expect(parsePatch(stdout)).toMatchObject([{ newFileName: '/dev/null' }]);
    expect(stderr).toContain('is not a source');
  });

  test('names the limit of each file that is past one', async () => {
    const pair = await convergedPair();
    const texts = [`#${'x'.repeat(2 ** 21)}`, 'a: 1\n---\n'.repeat(501), `a: ${'['.repeat(65)}${']'.repeat(65)}`];
    const { code, stdout, stderr } = await pair.diff(...texts.flatMap((text) => ['-f', fileWith(text)]));
    expect([code, stdout]).toEqual([1, '']);
    expect(stderr).toMatch(/512 KiB.*\n.*500 documents.*\n.*64 levels/);
  });

  test('refuses a ConfigMap of another namespace', async () => {
    const pair = await convergedPair();
    const { code, stderr } = await pair.diff('-f', fileWith(stringify(sourceConfigMap({ namespace: 'other' }))));
    expect(code).toBe(2);
    expect(stderr).toContain('pass -n other');
  });
});

import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { tempFolder } from '../../../hack/lib/owned.js';
import { KubeconfigError } from '../../../src/kube/endpoint.js';
import { loadAccess, loadRotatingEndpoint } from '../../../src/kube/kubeconfig.js';
import { parseKubeconfig } from '../../../src/kube/kubeconfig-text.js';

const secret = 'sesame-0123456789';

function text(name: string, user: object = { token: name }, cluster: object = {}): string {
  return stringify({
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name, namespace: `ns-${name}` } }],
    clusters: [{ name, cluster: { server: `https://${name}.invalid`, ...cluster } }],
    users: [{ name, user }],
  });
}

function save(content: string | Buffer, file = join(tempFolder(), 'config')): string {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
  return file;
}

async function chosen(...args: Parameters<typeof loadAccess>) {
  const { endpoint, namespace } = await loadAccess(...args);
  return [endpoint.server.host, namespace, (await endpoint.credentials(false)).headers.authorization];
}

const access = (name: string) => [`${name}.invalid`, `ns-${name}`, `Bearer ${name}`];

test('--kubeconfig comes before KUBECONFIG, and that before the home folder', async () => {
  const HOME = tempFolder();
  save(text('home'), join(HOME, '.kube', 'config'));
  const KUBECONFIG = save(text('env'));
  expect(await chosen({ kubeconfig: save(text('flag')) }, { HOME, KUBECONFIG })).toEqual(access('flag'));
  expect(await chosen({ kubeconfig: '', context: '' }, { HOME, KUBECONFIG })).toEqual(access('env'));
  expect(await chosen({}, { HOME })).toEqual(access('home'));
});

test('the files of KUBECONFIG are merged, the first wins, and --context picks from any', async () => {
  const files = [save(''), save(text('a')), '', join(tempFolder(), 'absent'), save(text('b'))];
  const KUBECONFIG = [...files, save(text('a', { token: 'late' }))].join(delimiter);
  expect(await chosen({}, { KUBECONFIG })).toEqual(access('a'));
  expect(await chosen({ context: 'b' }, { KUBECONFIG })).toEqual(access('b'));
  await expect(loadAccess({ context: 'c' }, { KUBECONFIG })).rejects.toThrow('no complete context named "c"');
});

test('--context with no kubeconfig is an error', async () => {
  await expect(loadAccess({ context: 'a' }, { HOME: tempFolder() })).rejects.toThrow('context "a"');
});

test('a relative path starts at the file that holds it', async () => {
  const user = { tokenFile: 'sub/token', 'client-certificate': 'cert', 'client-key': './key' };
  const file = save(text('b', user, { 'certificate-authority': 'ca' }));
  for (const name of ['sub/token', 'cert', 'key', 'ca']) save(name, join(dirname(file), name));
  const { endpoint } = await loadAccess({ context: 'b' }, { KUBECONFIG: [save(text('a')), file].join(delimiter) });
  expect(await endpoint.credentials(false)).toEqual({
    address: expect.objectContaining({ server: endpoint.server }),
    headers: { authorization: 'Bearer sub/token' },
    ca: 'ca',
    cert: 'cert',
    key: 'key',
  });
});

test.each(['utf8', 'utf16le'] as const)('a file in %s with a BOM and CRLF is read', async (encoding) => {
  const kubeconfig = save(Buffer.from(`\ufeff${text('a').replaceAll('\n', '\r\n')}`, encoding));
  expect(await chosen({ kubeconfig }, {})).toEqual(access('a'));
});

test('a kubeconfig and its token file may be UTF-16 of either byte order', async () => {
  const tokenFile = save(Buffer.from('\ufeffa\r\n', 'utf16le'));
  const kubeconfig = save(Buffer.from(`\ufeff${text('a', { tokenFile })}`, 'utf16le').swap16());
  expect(await chosen({ kubeconfig }, {})).toEqual(access('a'));
});

test('an incomplete entry gives way to a later one of its name', async () => {
  const files = [save(text('a', { token: 'a' }, { server: '' })), save(text('a', { token: 'late' }))];
  expect(await chosen({}, { KUBECONFIG: files.join(delimiter) })).toEqual(access('a'));
});

test("an auth-provider's token is used, beside the user's own certificate", async () => {
  const provider = { name: 'gcp', config: { 'access-token': 'issued', expiry: '2999-01-01T00:00:00Z' } };
  const kubeconfig = save(text('a', { 'auth-provider': provider, 'client-certificate-data': btoa('cert') }));
  const { endpoint } = await loadAccess({ kubeconfig }, {});
  expect(await endpoint.credentials(false)).toMatchObject({
    headers: { authorization: 'Bearer issued' },
    cert: 'cert',
  });
}, 60_000);

test('parsing opens no file that the text names', () => {
  const file = save(secret);
  const { users } = parseKubeconfig(text('a', { 'token-file': file }));
  expect(users).toEqual([{ name: 'a', user: { 'token-file': file } }]);
});

test('the last good reading stands while a rotating file is half written', async () => {
  const file = save(text('a'));
  const endpoint = await loadRotatingEndpoint(file);
  save('clusters: [', file);
  expect((await endpoint.credentials(true)).headers.authorization).toBe('Bearer a');
});

async function expectDiscreet(attempt: Promise<unknown>, words: string): Promise<void> {
  const error = await attempt.catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(KubeconfigError);
  expect(String(error)).toContain(words);
  expect(inspect(error)).not.toContain(secret);
}

describe('an error names the place and holds no credential', () => {
  test.each([
    ['broken YAML', `users:\n- user:\n    token: ${secret}: [\n`, 'not valid YAML (line 3)'],
    ['a tab', `users:\n\t- token: ${secret}\n`, '(line 2): this line is indented with a tab'],
    ['a non-breaking space', `kind:\u00a0${secret}\nusers: []\n`, '(line 1): a non-breaking or wide space'],
    ['an unknown alias', `token: *${secret}`, 'not valid YAML'],
    ['bytes that are no text', Buffer.from(`a: b\ntoken: ${secret}\xe9\n`, 'latin1'), 'not valid UTF-8'],
    ['a bare token', secret, 'not a kubeconfig'],
    ['a wrong type', text('a', { token: [secret] }), 'users.0.user.token'],
    ['a token of two lines', text('a', { token: `${secret}\nmore` }), 'HTTP cannot carry'],
    ['a password in the server', text('a', {}, { server: `https://me:${secret}@a.invalid` }), '"server"'],
    ['a bad proxy', text('a', {}, { 'proxy-url': `ftp://me:${secret}@a.invalid` }), '"proxy-url"'],
    ['a token in place of its path', text('a', { tokenFile: secret }), '"tokenFile"'],
    [
      'a key in place of its path',
      text('a', { 'client-certificate-data': 'AAAA', 'client-key': secret }),
      '"client-key"',
    ],
    ['groups to impersonate, and no user', text('a', { token: secret, 'as-groups': ['a'] }), 'need "as"'],
  ])('for %s', (_, content, words) => expectDiscreet(chosen({ kubeconfig: save(content) }, {}), words));

  const whole = text('a', { token: secret });
  test.each([
    ['YAML', whole],
    ['JSON', JSON.stringify({ users: [{ user: { token: secret } }] })],
  ])('for %s in place of the path of a kubeconfig', async (_, content) => {
    await expectDiscreet(chosen({}, { KUBECONFIG: content }), 'KUBECONFIG');
    await expectDiscreet(chosen({ kubeconfig: content }, {}), 'path');
  });
});

test.each([
  ['https://api.example.com', '', true],
  ['http://api.example.com', '', false],
  ['https://localhost:6443', '', false],
  ['https://api.example.com', '*', false],
  ['https://api.example.com', 'other.org, Example.com', false],
  ['https://example.com', '.example.com', true],
  ['https://api.example.com', '*.example.com', false],
  ['https://notexample.com', 'example.com', true],
  ['https://api.example.com', 'example.com:443', false],
  ['https://api.example.com:6443', 'example.com:443', true],
  ['https://10.96.0.1', '10.96.0.0/12', false],
  ['https://10.112.0.1', '10.96.0.0/12,10.0.0.0/99,::/0', true],
  ['https://[fd00::1]:6443', '[fd00:0::1]:6443', false],
  ['https://[fd00::1]', 'fd00::/8', false],
])('for %s and no_proxy "%s", whether HTTPS_PROXY is used is %s', async (server, exempt, isUsed) => {
  const env = { HTTPS_PROXY: 'proxy.invalid:3128', no_proxy: exempt };
  const { endpoint } = await loadAccess({ kubeconfig: save(text('a', {}, { server })) }, env);
  expect(endpoint.proxy?.href).toBe(isUsed ? 'http://proxy.invalid:3128/' : undefined);
});

test.each([
  [{ server: 'http://a.invalid' }, undefined],
  [{ server: 'http://127.0.0.1', 'proxy-url': 'http://a.invalid' }, undefined],
  [{ server: 'http://127.0.0.1' }, 'Bearer a'],
  [{ server: 'a.invalid:6443' }, 'Bearer a'],
])('no token crosses a network in the clear: %j', async (cluster, authorization) => {
  expect((await chosen({ kubeconfig: save(text('a', undefined, cluster)) }, {}))[2]).toBe(authorization);
});

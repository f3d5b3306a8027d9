import { describe, expect, test } from 'vitest';
import { createAuthority } from '../../../hack/lib/certificates.js';
import { fakeServer, forward, PROTOCOLS, page, send } from '../../support/fake-server.js';
import { eventually, management, needProgram, startProcess, uniqueNamespace } from '../../support/index.js';
import { clientFor, configMap, configMaps, failureOf, inform } from '../../support/kube-client.js';
import { startProxy } from '../../support/proxies.js';

async function expectWorks(kubeconfigFile: string): Promise<void> {
  const namespace = await uniqueNamespace(management);
  const client = await clientFor(kubeconfigFile);
  const maps = configMaps(namespace);
  const cache = inform(client, maps);
  await cache.holds();
  const created = (await client.create(maps, configMap(namespace, 'a')))!;
  await cache.holds('a');
  expect((await failureOf(client.delete(maps, { ...created, uid: 'another' }))).kind).toBe('conflict');
}

async function refusalWith(options: Parameters<typeof management.kubeconfigFile>[0]) {
  return failureOf((await clientFor(management.kubeconfigFile(options))).page(configMaps(), 1));
}

test('kubectl proxy carries requests and watches', async () => {
  const args = ['proxy', '--port=0', `--kubeconfig=${management.kubeconfigFile()}`];
  const proxy = startProcess(await needProgram('kubectl'), args);
  const address = await eventually(() => /127\.0\.0\.1:\d+/.exec(proxy.stdout)?.[0] ?? false);
  await expectWorks(management.kubeconfigFile({ server: `http://${address}`, user: {} }));
});

describe.each(['http', 'socks5'] as const)('a proxy-url of %s', (scheme) => {
  test.each(PROTOCOLS)('carries %s, and resolves the name itself', async (protocol) => {
    const target = protocol === 'HTTP/2' ? management : await fakeServer(protocol, (call) => forward(call, management));
    const proxy = await startProxy(scheme, target.port, 'me:p@ss word');
    const cluster = { 'proxy-url': proxy.urlWith('me:p%40ss%20word') };

    await expectWorks(management.kubeconfigFile({ server: target.url.replace('127.0.0.1', 'localhost'), cluster }));
    expect(new Set(proxy.asked)).toEqual(new Set([`localhost:${target.port}`]));
  });

  test('that refuses the login is an error without the password', async () => {
    const proxy = await startProxy(scheme, management.port, 'me:right');
    const error = await refusalWith({ cluster: { 'proxy-url': proxy.urlWith('me:hunter2') } });
    expect(error.kind).toBe('unreachable');
    expect(error.message).toMatch(/407|Authentication failed/);
    expect(error.message).not.toContain('hunter2');
  });
});

test('tls-server-name is sent and checked in place of the host, which may be an IPv6 address', async () => {
  const names: unknown[] = [];
  const server = await fakeServer('HTTP/2', (call) => {
    names.push(Reflect.get(call.request.socket, 'servername'));
    send(call, 200, page(1));
  });
  const proxy = await startProxy('http', server.port, 'me:pass');
  const host = `[::1]:${server.port}`;
  const options = { server: `https://${host}`, cluster: { 'proxy-url': proxy.urlWith('me:pass') } };
  expect((await refusalWith(options)).message).toContain('does not match');

  const cluster = { ...options.cluster, 'tls-server-name': 'localhost' };
  await (await clientFor(management.kubeconfigFile({ ...options, cluster }))).page(configMaps(), 1);
  expect(names).toEqual(['localhost']);
  expect(server.calls[0]?.request.headers[':authority']).toBe(host);
});

test('a tls-server-name that the certificate lacks is refused', async () => {
  expect((await refusalWith({ cluster: { 'tls-server-name': 'other.invalid' } })).message).toContain('does not match');
});

test('a server from another authority is refused, unless checks are off', async () => {
  const other = Buffer.from((await createAuthority()).cert).toString('base64');
  for (const ca of [other, undefined]) {
    const error = await refusalWith({ cluster: { 'certificate-authority-data': ca } });
    expect(error).toMatchObject({ kind: 'unreachable', message: expect.stringContaining('certificate') });
  }
  const cluster = { 'certificate-authority-data': undefined, 'insecure-skip-tls-verify': true };
  await expectWorks(management.kubeconfigFile({ cluster }));
});

test('a client certificate is the identity, and a broken key is named', async () => {
  const { user } = await management.clientCertificate();
  await expectWorks(management.kubeconfigFile({ user }));
  expect(await refusalWith({ user: { ...user, 'client-key-data': 'bm90IGEga2V5' } })).toMatchObject({
    kind: 'unauthorised',
    message: expect.stringContaining('certificate or key cannot be used'),
  });
});

test('"as" impersonates', async () => {
  const error = await refusalWith({ token: management.tokens.tunebridge, user: { as: 'nobody' } });
  expect(error).toMatchObject({ kind: 'forbidden', message: expect.stringContaining('"nobody"') });
});

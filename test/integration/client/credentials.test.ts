import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { FakeClock } from '../../support/fake-clock.js';
import { event, fakeServer, forward, page, send } from '../../support/fake-server.js';
import { eventually, hosted, management, tempFolder, uniqueNamespace } from '../../support/index.js';
import { clientFor, configMap, configMaps, failureOf, inform } from '../../support/kube-client.js';

const { admin: oldToken, tunebridge: newToken } = management.tokens;
const aMinuteMs = 61_000;

function fileWith(content: string): string {
  const file = join(tempFolder(), 'file');
  writeFileSync(file, content, { mode: 0o700 });
  return file;
}

describe.each(['HTTP/2', 'HTTP/1.1'] as const)('over %s', (protocol) => {
  test.each(['token file', 'kubeconfig'])('a 401 moves requests and watches to a rotated %s', async (rotated) => {
    const namespace = await uniqueNamespace(management);
    // A real server goes on accepting a revoked token for ten seconds.
    let accepted = oldToken;
    const gateway = await fakeServer(protocol, (call) =>
      call.request.headers.authorization === `Bearer ${accepted}` ? forward(call, management) : send(call, 401, {}),
    );
    const textWith = (token: string) =>
      rotated === 'kubeconfig' ? management.kubeconfig({ server: gateway.url, token }) : `${token}\n`;
    const file = fileWith(textWith(oldToken));
    const kubeconfig = rotated === 'kubeconfig' ? file : gateway.kubeconfigFile({ user: { tokenFile: file } });
    const client = await clientFor(kubeconfig, { clock: new FakeClock() });
    const cache = inform(client, configMaps(namespace));
    await cache.holds();

    writeFileSync(file, textWith(newToken));
    accepted = newToken;
    expect((await failureOf(client.page(configMaps(namespace), 1))).kind).toBe('unauthorised');
    await client.create(configMaps(namespace), configMap(namespace, 'a'));
    await cache.holds('a');
    await eventually(() => gateway.watches().at(-1)?.request.headers.authorization === `Bearer ${newToken}`);
  });
});

test('a token file is read again each minute, and the last token stands while it is empty or gone', async () => {
  const server = await fakeServer('HTTP/2', (call) => send(call, 200, page(1)));
  const tokenFile = fileWith('first');
  const clock = new FakeClock({ ticks: true });
  const client = await clientFor(server.kubeconfigFile({ user: { tokenFile } }), { clock });
  const changes = [() => {}, () => writeFileSync(tokenFile, ''), () => rmSync(tokenFile)];
  for (const change of [...changes, () => writeFileSync(tokenFile, 'second')]) {
    change();
    clock.skip(aMinuteMs);
    await client.page(configMaps(), 1);
  }
  const sent = server.calls.map(({ request }) => request.headers.authorization);
  expect(sent).toEqual(['Bearer first', 'Bearer first', 'Bearer first', 'Bearer second']);
  expect(server.accepted()).toBe(1);
});

test('a rotated client certificate moves the watch, with no failure', async () => {
  const namespace = await uniqueNamespace(management);
  const textFor = async (name: string) =>
    management.kubeconfig({ user: (await management.clientCertificate(name)).user });
  const file = fileWith(await textFor('first'));
  const clock = new FakeClock({ ticks: true });
  const client = await clientFor(file, { clock });
  const cache = inform(client, configMaps(namespace));
  await cache.holds();

  writeFileSync(file, await textFor('second'));
  clock.skip(aMinuteMs);
  await client.page(configMaps(namespace), 1);
  await eventually(async () => (await management.audit({ namespace, user: 'second', verbs: ['watch'] })).length > 0);
  expect(cache.errors()).toEqual([]);
});

test('a rotated kubeconfig that names another server is followed there', async () => {
  const namespace = await uniqueNamespace(management, hosted);
  await hosted.admin.create(configMap(namespace, 'there'));
  const file = fileWith(management.kubeconfig());
  const clock = new FakeClock({ ticks: true });
  const client = await clientFor(file, { clock });
  const cache = inform(client, configMaps(namespace));
  await cache.holds();

  writeFileSync(file, hosted.kubeconfig());
  clock.skip(aMinuteMs);
  await client.get(configMaps(namespace), 'there');
  await cache.holds('there');
  expect(client.server).toBe(hosted.url);
});

test.each([newToken, 'a<"quoted">/token'].map((token, index) => ({ token, index })))(
  'token $index is removed from what a gateway says, in a reply and in an event',
  async ({ token }) => {
    const server = await fakeServer('HTTP/2', (call) => {
      const status = { code: 403, message: `no entry for ${call.request.headers.authorization}` };
      if (call.isWatch) call.response.end(event('ERROR', status));
      else if (call.query.has('limit')) send(call, 200, page(1));
      else send(call, 403, status);
    });
    const client = await clientFor(server.kubeconfigFile({ token }));
    const cache = inform(client, configMaps());
    await eventually(() => cache.errors().length > 0);
    const errors = [await failureOf(client.get(configMaps(), 'a')), ...cache.errors().slice(0, 1)];
    expect(errors.map(({ message }) => message)).toEqual(Array(2).fill('no entry for Bearer [redacted]'));
  },
);

describe('an exec plugin', () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const print = (status: object) => `console.log(${JSON.stringify(JSON.stringify({ apiVersion, status }))})`;

  /** The plugin is named relative to the kubeconfig, and notes each of its runs. */
  function plugin(script: string, exec: object = {}, cluster: Record<string, unknown> = {}) {
    const log = join(tempFolder(), 'runs');
    const program = fileWith(`#!/usr/bin/env node
      const run = { pid: process.pid, args: process.argv.slice(2), info: process.env.KUBERNETES_EXEC_INFO };
      require('node:fs').appendFileSync(process.env.LOG, JSON.stringify(run) + '\\n');
      ${script}`);
    const file = fileWith('');
    const command = relative(dirname(file), program);
    const user = { exec: { apiVersion, command, env: [{ name: 'LOG', value: log }], ...exec } };
    writeFileSync(file, management.kubeconfig({ user, cluster }));
    const lines = () => (existsSync(log) ? readFileSync(log, 'utf8').split('\n').slice(0, -1) : []);
    return { file, runs: () => lines().map((line) => JSON.parse(line)) };
  }

  test('runs once, with its arguments and what kubectl would tell it', async () => {
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { shoot: 'a' } }];
    const exec = { args: ['a b', '$HOME'], provideClusterInfo: true };
    const { file, runs } = plugin(print({ token: newToken }), exec, { extensions });
    const clock = new FakeClock({ ticks: true });
    const client = await clientFor(file, { clock });
    await Promise.all([client.page(configMaps(), 1), client.page(configMaps(), 1)]);
    clock.skip(aMinuteMs);
    await client.page(configMaps(), 1);

    expect(runs().map(({ args }) => args)).toEqual([['a b', '$HOME']]);
    expect(JSON.parse(runs()[0].info)).toMatchObject({
      apiVersion,
      kind: 'ExecCredential',
      spec: { interactive: false, cluster: { server: management.url, config: { shoot: 'a' } } },
    });
  });

  test('may give a client certificate', async () => {
    const { cert, key } = await management.clientCertificate();
    const { file } = plugin(print({ clientCertificateData: cert, clientKeyData: key }));
    await (await clientFor(file)).page(configMaps(), 1);
  });

  test.each([
    ['has expired', { token: newToken, expirationTimestamp: '2020-01-01T00:00:00Z' }],
    ['was refused', { token: 'wrong', expirationTimestamp: '2999-01-01T00:00:00Z' }],
  ])('runs again when its token %s', async (_, status) => {
    const { file, runs } = plugin(print(status));
    const client = await clientFor(file);
    await client.page(configMaps(), 1).catch(() => {});
    await client.page(configMaps(), 1).catch(() => {});
    expect(runs()).toHaveLength(2);
  });

  test.each([
    ['fails', `console.error('${newToken}'); process.exitCode = 3`, {}, 'exit code 3'],
    ['prints no JSON', `console.log('${newToken}')`, {}, 'not an ExecCredential'],
    ['prints no credential', print({ other: newToken }), {}, 'not an ExecCredential'],
    ['is missing', '', { command: './absent', args: [newToken], installHint: 'install it' }, 'install it'],
  ])('that %s gives an error with no credential', async (_, script, exec, words) => {
    const error = await failureOf((await clientFor(plugin(script, exec).file)).page(configMaps(), 1));
    expect(error).toMatchObject({ kind: 'unauthorised', message: expect.stringContaining(words) });
    expect(inspect(error)).not.toContain(newToken);
  });

  test.each(['close', 'its deadline'])('that hangs is ended by %s', async (end) => {
    const { file, runs } = plugin('setTimeout(() => {}, 60_000)');
    const clock = new FakeClock();
    const client = await clientFor(file, { clock });
    const failure = failureOf(client.page(configMaps(), 1));
    const { pid } = await eventually(() => runs()[0] ?? false, { timeoutMs: 10_000 });

    if (end === 'close') client.close();
    else await clock.advance(120_000);
    expect((await failure).kind).toBe(end === 'close' ? 'cancelled' : 'unreachable');
    await eventually(() => expect(() => process.kill(pid, 0)).toThrow('ESRCH'));
    expect(clock.pendingMs).toEqual([]);
  });
});

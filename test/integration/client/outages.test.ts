import { Http2ServerRequest } from 'node:http2';
import { createServer } from 'node:net';
import { beforeAll, describe, expect, test } from 'vitest';
import { FakeClock } from '../../support/fake-clock.js';
import { fakeServer, forward, listen, PROTOCOLS, page, send } from '../../support/fake-server.js';
import {
  type ApiServer,
  defer,
  eventually,
  management,
  ownServer,
  relayTo,
  uniqueNamespace,
} from '../../support/index.js';
import { clientFor, configMap, configMaps, failureOf, inform, openWatch } from '../../support/kube-client.js';

const pingIntervalMs = 20_000;
const pingTimeoutMs = 10_000;

describe('a real server', () => {
  let server: ApiServer;
  beforeAll(async () => {
    server = await ownServer();
  });

  test.each(['HTTP/2', 'HTTP/1.1'])('that freezes is found by a ping over %s', async (protocol) => {
    const namespace = await uniqueNamespace(server);
    const file =
      protocol === 'HTTP/2'
        ? server.kubeconfigFile()
        : (await fakeServer('HTTP/1.1', (call) => forward(call, server))).kubeconfigFile({
            token: server.tokens.tunebridge,
          });
    const clock = new FakeClock();
    const cache = inform(await clientFor(file, { clock }), configMaps(namespace));
    await cache.holds();
    await clock.advance(pingIntervalMs);
    await eventually(() => expect(clock.pendingMs[0], 'the next ping, after an answer').toBe(pingIntervalMs));

    await server.freeze();
    defer(() => server.thaw());
    await eventually(() => isSilent(server));
    await clock.advance(pingIntervalMs + pingTimeoutMs);
    await eventually(() => cache.errors().length > 0);
    expect(cache.errors()[0]).toMatchObject({ kind: 'unreachable', message: 'no answer to a ping within 10s' });

    server.thaw();
    await server.admin.create(configMap(namespace, 'a'));
    await cache.holds('a');
  });

  test('that is killed and restarted is caught up with, and calls an earlier version expired', async () => {
    const namespace = await uniqueNamespace(server);
    const { metadata } = await server.admin.get('Namespace', namespace);
    await server.admin.create(configMap(namespace, 'a'));
    const client = await clientFor(server.kubeconfigFile());
    const cache = inform(client, configMaps(namespace));
    await cache.holds('a');

    await server.kill();
    await eventually(() => cache.informer.health.phase === 'failed');
    expect(cache.names()).toEqual(['a']);
    await server.start();
    await server.admin.create(configMap(namespace, 'b'));
    await cache.holds('a', 'b');

    const { events, ended } = await openWatch(client, configMaps(namespace), metadata.resourceVersion);
    await ended;
    expect(events).toMatchObject([{ type: 'ERROR' }]);
    expect(client.refusalIn(events[0].object).kind).toBe('expired');
  });
});

function isSilent(server: ApiServer): Promise<boolean> {
  return server.admin.request('GET', '/version', { timeoutMs: 200 }).then(
    () => false,
    () => true,
  );
}

test.each(['no proxy', 'http', 'socks5'])('a listener that never speaks is given up on (%s)', async (scheme) => {
  const silent = await listen(createServer((socket) => socket.resume()));
  const address = `127.0.0.1:${silent.port}`;
  const cluster = { 'proxy-url': scheme === 'no proxy' ? undefined : `${scheme}://${address}` };
  const clock = new FakeClock();
  const client = await clientFor(management.kubeconfigFile({ server: `https://${address}`, cluster }), { clock });
  const failure = failureOf(client.page(configMaps(), 1));

  await eventually(() => silent.accepted() === 1);
  await clock.advance(10_000);
  expect(await failure).toMatchObject({ kind: 'unreachable', message: 'no connection within 10s' });
  expect(clock.pendingMs).toEqual([]);
});

test('a missed deadline checks the connection, and a dead one is replaced', async () => {
  const relay = await relayTo(management);
  const clock = new FakeClock();
  const timings = { pingIntervalMs: 3_600_000 };
  const client = await clientFor(management.kubeconfigFile({ server: relay.url }), { clock, timings });
  await client.page(configMaps(), 1);

  relay.freeze();
  const failure = failureOf(client.page(configMaps(), 1));
  await clock.advance(15_000 + pingTimeoutMs);
  expect((await failure).kind).toBe('unreachable');
  await client.page(configMaps(), 1);
  await eventually(() => expect([relay.accepted, relay.open]).toEqual([3, 1]));
});

describe.each(PROTOCOLS)('over %s', (protocol) => {
  test.each(['no reply', 'half a reply'])('a request that gets %s meets its deadline', async (kind) => {
    const server = await fakeServer(protocol, ({ response }) => kind === 'no reply' || response.write('{'));
    const clock = new FakeClock();
    const client = await clientFor(server.kubeconfigFile(), { clock });
    const failure = failureOf(client.page(configMaps(), 1));

    await eventually(() => server.calls.length === 1);
    await clock.advance(15_000);
    expect(await failure).toMatchObject({ kind: 'unreachable', message: 'no answer within 15s' });
    client.close();
    await clock.advance();
    expect(clock.pendingMs).toEqual([]);
  });

  test('a signal cancels its own request and no other', async () => {
    const server = await fakeServer(protocol, (call) => call.isWatch && call.response.write(''));
    const client = await clientFor(server.kubeconfigFile());
    const watch = await openWatch(client, configMaps());
    const stop = new AbortController();
    const failure = failureOf(client.page(configMaps(), 1, undefined, stop.signal));

    await eventually(() => server.lists().length === 1);
    stop.abort();
    expect((await failure).kind).toBe('cancelled');
    server.watches()[0]?.response.end();
    expect(await watch.ended).toBeUndefined();
  });
});

test('a watch that outlives its timeout is given up on', async () => {
  const server = await fakeServer('HTTP/2', ({ response }) => response.write(''));
  const clock = new FakeClock();
  const client = await clientFor(server.kubeconfigFile(), { clock, timings: { pingIntervalMs: 3_600_000 } });
  const watch = await openWatch(client, configMaps());
  await clock.advance(615_000);
  expect((await watch.ended)?.kind).toBe('unreachable');
});

test('a kept HTTP/1.1 socket that closes as it is used repeats a read, and never a write', async () => {
  const used = new Set<unknown>();
  const server = await fakeServer('HTTP/1.1', (call) => {
    if (used.has(call.request.socket)) return void call.request.socket.destroy();
    used.add(call.request.socket);
    send(call, 200, page(1));
  });
  const client = await clientFor(server.kubeconfigFile());
  await client.page(configMaps(), 1);
  await client.page(configMaps(), 1);

  expect((await failureOf(client.create(configMaps(), {}))).kind).toBe('unreachable');
  expect(server.calls.map(({ request }) => request.method)).toEqual(['GET', 'GET', 'GET', 'POST']);
});

test('an HTTP/2 stream that is refused every time is not repeated without end', async () => {
  const refusedStream = 7;
  const server = await fakeServer(
    'HTTP/2',
    ({ request }) => request instanceof Http2ServerRequest && request.stream.close(refusedStream),
  );
  const client = await clientFor(server.kubeconfigFile());
  expect((await failureOf(client.page(configMaps(), 1))).kind).toBe('unreachable');
  expect(server.calls.length).toBeLessThan(10);
});

import { describe, expect, test } from 'vitest';
import { Informer } from '../../../src/kube/informer.js';
import { FakeClock } from '../../support/fake-clock.js';
import { type Call, event, fakeServer, item, PROTOCOLS, page, send } from '../../support/fake-server.js';
import { eventually, management, relayTo, uniqueNamespace } from '../../support/index.js';
import { clientFor, configMap, configMaps, failureOf, inform, openWatch } from '../../support/kube-client.js';

describe.concurrent('against a real server', () => {
  test('a watch that ends in good order resumes from its bookmark, with no list', async () => {
    const [namespace, elsewhere] = await Promise.all([uniqueNamespace(management), uniqueNamespace(management)]);
    const client = await clientFor(management.kubeconfigFile(), { timings: { watchTimeoutMs: 2001 } });
    const cache = inform(client, configMaps(namespace));
    await cache.holds();
    // The watch does not cover this object, so only a bookmark can carry its version.
    const { metadata } = await management.admin.create(configMap(elsewhere, 'unseen'));

    const resumed = async () =>
      (await management.audit({ namespace, verbs: ['watch'] })).some(
        ({ requestURI }) => Number(/resourceVersion=(\d+)/.exec(requestURI)?.[1]) >= Number(metadata.resourceVersion),
      );
    await eventually(resumed, { timeoutMs: 90_000 });
    await management.admin.create(configMap(namespace, 'a'));
    await cache.holds('a');
    expect(await management.audit({ namespace, verbs: ['list'] })).toHaveLength(1);
    expect(cache.phases()).toEqual(['current']);
  });

  test('what changed while the connection was down is caught up', async () => {
    const [namespace, relay] = await Promise.all([uniqueNamespace(management), relayTo(management)]);
    await management.admin.create(configMap(namespace, 'old'));
    const cache = inform(await clientFor(management.kubeconfigFile({ server: relay.url })), configMaps(namespace));
    await cache.holds('old');

    relay.refuse();
    await eventually(() => cache.informer.health.phase === 'failed');
    await management.admin.delete('ConfigMap', `${namespace}/old`);
    await management.admin.create(configMap(namespace, 'new'));
    expect(cache.names()).toEqual(['old']);
    await relay.resume();
    await cache.holds('new');
  });
});

describe.each(PROTOCOLS)('over %s', (protocol) => {
  const added = event('ADDED', item('a', 1));

  test.each<[string, (call: Call, cut: () => void) => unknown, string | undefined]>([
    ['ends is a clean end', ({ response }) => response.end(), undefined],
    ['resets is a failure', ({ response }) => response.destroy(new Error('reset')), 'unreachable'],
    ['drops with its connection is a failure', (_, cut) => cut(), 'unreachable'],
    ['ends in the middle of an event is a failure', ({ response }) => response.end('{"type":'), 'unreachable'],
    ['fills with something else is a failure', ({ response }) => response.write('<html>\n'), 'server'],
  ])('a watch that the server %s', async (_, finish, kind) => {
    const server = await fakeServer(protocol, ({ response }) => response.write(added));
    const watch = await openWatch(await clientFor(server.kubeconfigFile()), configMaps());
    await eventually(() => watch.events.length === 1);
    for (const call of server.calls) finish(call, server.cut);
    expect((await watch.ended)?.kind).toBe(kind);
  });

  test.each(['onOpen', 'onEvent'])('a watch ends when its %s throws', async (handler) => {
    const server = await fakeServer(protocol, ({ response }) => response.write(added));
    const client = await clientFor(server.kubeconfigFile());
    const handlers = { onOpen() {}, onEvent() {}, [handler]: () => expect.unreachable('broken handler') };
    const error = await failureOf(client.watch(configMaps(), '1', handlers, new AbortController().signal));
    expect(error.message).toContain('broken handler');
  });
});

test.each<[string, (call: Call) => unknown]>([
  ['410 as a status', (call) => send(call, 410, { code: 410 })],
  ['410 as an event', ({ response }) => response.end(event('ERROR', { code: 410 }))],
  ['a version from the future', (call) => send(call, 504, { message: 'Timeout: Too large resource version: 1' })],
])('%s leads to a new list, and is no failure', async (_, refuse) => {
  const server = await fakeServer('HTTP/2', (call) => {
    const first = server.lists().length === 1;
    if (!call.isWatch) send(call, 200, first ? page(1, [item('old', 1)]) : page(2, [item('new', 2)]));
    else if (first) refuse(call);
    else call.response.write('');
  });
  const cache = inform(await clientFor(server.kubeconfigFile()), configMaps());
  await cache.holds('new');
  expect(cache.errors()).toEqual([]);
});

test.each(['run', 'fill'])('%s waits as long as a 429 asks, and does not fail', async (method) => {
  const server = await fakeServer('HTTP/2', (call) => {
    if (server.calls.length === 1) send(call, 429, {}, { 'retry-after': '7' });
    else if (call.isWatch) call.response.write('');
    else send(call, 200, page(1));
  });
  const clock = new FakeClock();
  const options = { client: await clientFor(server.kubeconfigFile()), collection: configMaps(), clock };
  const informer = method === 'run' ? inform(options.client, configMaps(), options).informer : new Informer(options);
  const filling = method === 'fill' ? informer.fill() : undefined;

  await eventually(() => expect(clock.pendingMs).toEqual([7000]));
  expect([informer.health.phase, server.calls.length]).toEqual(['filling', 1]);
  await clock.advance(7000);
  await filling;
  await eventually(() => informer.health.phase === 'current');
});

test('watches that are closed in a burst resume at once, each from the last event', async () => {
  const server = await fakeServer('HTTP/2', (call) => {
    const version = Number(call.query.get('resourceVersion'));
    if (!call.isWatch) send(call, 200, page(1));
    else if (version < 6) call.response.end(event('MODIFIED', item('a', version + 1)));
    else call.response.write('');
  });
  inform(await clientFor(server.kubeconfigFile()), configMaps(), { clock: new FakeClock() });

  await eventually(() => server.watches().length === 6, { timeoutMs: 10_000 });
  expect(server.watches().map(({ query }) => Number(query.get('resourceVersion')))).toEqual([1, 2, 3, 4, 5, 6]);
  expect(server.lists()).toHaveLength(1);
});

test('watches that end at once with no news are backed off', async () => {
  const server = await fakeServer('HTTP/2', (call) => (call.isWatch ? call.response.end() : send(call, 200, page(1))));
  const clock = new FakeClock();
  inform(await clientFor(server.kubeconfigFile()), configMaps(), { clock });

  await eventually(() => clock.pendingMs.length === 1);
  expect(server.watches()).toHaveLength(2);
});

test('a list whose later page is throttled goes on from that page', async () => {
  const server = await fakeServer('HTTP/2', (call) => {
    if (call.isWatch) call.response.write('');
    else if (!call.query.has('continue')) send(call, 200, page(2, [item('a', 1)], 'rest'));
    else if (server.calls.length === 2) send(call, 429, {}, { 'retry-after': '0.1' });
    else send(call, 200, page(2, [item('b', 2)]));
  });
  await inform(await clientFor(server.kubeconfigFile()), configMaps()).holds('a', 'b');
  expect(server.lists().map(({ query }) => query.get('continue'))).toEqual([null, 'rest', 'rest']);
});

test('a connection that is lost dials again only in its turn, once for all its watches', async () => {
  const server = await fakeServer('HTTP/2', (call) =>
    call.isWatch ? call.response.write('') : send(call, 200, page(1)),
  );
  const turns: [string, () => Promise<void>][] = [];
  const client = await clientFor(server.kubeconfigFile(), { inTurn: (...turn) => void turns.push(turn) });
  await Promise.all([inform(client, configMaps('a')).holds(), inform(client, configMaps('b')).holds()]);
  server.cut();
  await eventually(() => turns.length > 0);
  expect(server.accepted()).toBe(1);
  await turns[0]?.[1]();
  await eventually(() => server.watches().length === 4);
  expect([turns.map(([kind]) => kind), server.accepted()]).toEqual([['connection'], 2]);
});

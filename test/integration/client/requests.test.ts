import { describe, expect, test } from 'vitest';
import { list } from '../../../src/kube/list.js';
import { fakeServer, forward } from '../../support/fake-server.js';
import { eventually, management, relayTo, uniqueNamespace } from '../../support/index.js';
import { clientFor, configMap, configMaps, failureOf, inform, openWatch } from '../../support/kube-client.js';

async function direct() {
  const relay = await relayTo(management);
  return { server: relay.url, accepted: () => relay.accepted };
}

async function gateway(protocol: 'HTTP/1.1' | 'plain HTTP', prefix: string) {
  const { url, accepted } = await fakeServer(protocol, (call) => forward(call, management, prefix));
  return { server: `${url}${prefix}/`, accepted };
}

describe.each([
  ['HTTP/2', direct],
  ['HTTP/1.1 under a path prefix', () => gateway('HTTP/1.1', '/k8s/clusters/c-1')],
  ['plain HTTP', () => gateway('plain HTTP', '')],
])('over %s', (_, route) => {
  async function setUp(mayWrite?: () => boolean) {
    const [namespace, { server, accepted }] = await Promise.all([uniqueNamespace(management), route()]);
    const client = await clientFor(management.kubeconfigFile({ server }), { mayWrite });
    return { namespace, client, accepted, maps: configMaps(namespace) };
  }

  test('requests and refusals share one kept connection, and refusals are classified', async () => {
    const { namespace, client, maps, accepted } = await setUp();
    const first = (await client.create(maps, configMap(namespace, 'a', '1')))!;
    const metadata = { name: 'a', resourceVersion: first.resourceVersion };
    await client.replace(maps, { ...configMap(namespace, 'a', '2'), metadata });

    expect((await failureOf(client.replace(maps, { metadata }))).kind).toBe('conflict');
    expect((await failureOf(client.create(maps, configMap(namespace, 'a')))).kind).toBe('conflict');
    expect((await failureOf(client.create(maps, configMap(namespace, 'Not_Valid')))).kind).toBe('invalid');
    expect(await failureOf(client.create(configMaps('absent'), configMap('absent', 'a')))).toMatchObject({
      kind: 'not-found',
      missing: 'namespaces',
    });
    expect((await client.get(maps, 'a'))?.value).toBe('2');
    expect(accepted()).toBe(1);
  });

  test('a delete spares an object that is not the version that was seen', async () => {
    const { namespace, client, maps } = await setUp();
    const seen = (await client.create(maps, configMap(namespace, 'a')))!;

    expect((await failureOf(client.delete(maps, { ...seen, uid: 'another' }))).kind).toBe('conflict');
    expect((await failureOf(client.delete(maps, { ...seen, resourceVersion: '1' }))).kind).toBe('conflict');
    await client.delete(maps, seen);
    expect(await management.admin.list('ConfigMap', namespace)).toEqual([]);
  });

  test('odd characters survive a write, a list and a watch', async () => {
    const { namespace, client, maps } = await setUp();
    const controls = String.fromCharCode(...Array.from({ length: 33 }, (_unused, index) => 0x7f + index));
    // Long enough for characters to be split between chunks.
    const value = `${controls}\u2028\u2029\ufeff\uffff😀\r\n`.repeat(2000);
    const cache = inform(client, maps);
    await cache.holds();

    await client.create(maps, configMap(namespace, 'a', value));
    await cache.holds('a');
    expect((await management.admin.get('ConfigMap', `${namespace}/a`)).data.value).toBe(value);
    expect(cache.informer.store.get(`${namespace}/a`)?.value).toBe(value);
    expect((await list(client, maps)).items[0]?.value).toBe(value);
  });

  test('mayWrite stops writes and not reads', async () => {
    const { namespace, client, maps } = await setUp(() => false);
    expect((await failureOf(client.create(maps, configMap(namespace, 'a')))).kind).toBe('cancelled');
    expect((await list(client, maps)).items).toEqual([]);
  });

  test('close cancels watches, requests under way and later requests', async () => {
    const { client, maps } = await setUp();
    const watch = await openWatch(client, maps);
    const underWay = failureOf(client.page(maps, 1));
    client.close();

    expect((await watch.ended)?.kind).toBe('cancelled');
    expect((await underWay).kind).toBe('cancelled');
    expect((await failureOf(client.page(maps, 1))).kind).toBe('cancelled');
  });
});

test('many watches and requests at once share one HTTP/2 connection, which close releases', async () => {
  const [namespace, relay] = await Promise.all([uniqueNamespace(management), relayTo(management)]);
  const client = await clientFor(management.kubeconfigFile({ server: relay.url }));
  const maps = configMaps(namespace);
  const caches = Array.from({ length: 10 }, () => inform(client, maps));
  await Promise.all(caches.map((cache) => cache.holds()));
  const names = Array.from({ length: 30 }, (_, index) => `m${10 + index}`);
  await Promise.all(names.map((name) => client.create(maps, configMap(namespace, name))));

  await Promise.all(caches.map((cache) => cache.holds(...names)));
  expect(relay.accepted).toBe(1);
  client.close();
  await eventually(() => relay.open === 0);
});

test('a body that the server refuses before it has read it all is invalid', async () => {
  const client = await clientFor(management.kubeconfigFile());
  const huge = configMap('default', 'huge', 'x'.repeat(8 * 2 ** 20));
  expect((await failureOf(client.create(configMaps(), huge))).kind).toBe('invalid');
  await client.page(configMaps(), 1);
});

test('mayWrite is asked again when HTTP/1.1 has had to dial for the write', async () => {
  const namespace = await uniqueNamespace(management);
  const { server } = await gateway('HTTP/1.1', '');
  let asked = 0;
  const client = await clientFor(management.kubeconfigFile({ server }), { mayWrite: () => ++asked === 1 });
  await openWatch(client, configMaps(namespace));

  expect((await failureOf(client.create(configMaps(namespace), configMap(namespace, 'a')))).kind).toBe('cancelled');
  expect(await management.admin.list('ConfigMap', namespace)).toEqual([]);
});

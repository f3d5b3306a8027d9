import { describe, expect, test } from 'vitest';
import { list } from '../../../src/kube/list.js';
import { TokenBucket } from '../../../src/runtime/token-bucket.js';
import { FakeClock } from '../../support/fake-clock.js';
import { event, fakeServer, item, page, send } from '../../support/fake-server.js';
import { eventually, management, uniqueNamespace } from '../../support/index.js';
import { clientFor, configMap, configMaps, failureOf, inform, openWatch } from '../../support/kube-client.js';

const mebibytes = (count: number): string => 'x'.repeat(count * 2 ** 20);

// These tests cut their own sockets: Node's HTTP/2 server can miss a close that comes during a long write.
describe.each(['HTTP/2', 'HTTP/1.1'] as const)('over %s', (protocol) => {
  test('a reply past the limit is dropped, and the list goes on with smaller pages', async () => {
    const server = await fakeServer(protocol, (call) => {
      if (call.query.get('limit') === '20') send(call, 200, page(1, [item('a', 1)]));
      else call.response.write(mebibytes(17));
    });
    const client = await clientFor(server.kubeconfigFile());
    expect(await failureOf(client.get(configMaps(), 'a'))).toMatchObject({
      kind: 'too-large',
      message: 'a reply is larger than the limit of 16 MiB',
    });
    expect((await list(client, configMaps())).items).toHaveLength(1);
    server.cut();
  });

  test('the limit of a watch is on each event, and not on their sum', async () => {
    const server = await fakeServer(protocol, ({ response }) => {
      response.write(event('ADDED', item('a', 1, mebibytes(6))).repeat(3) + mebibytes(17));
    });
    const watch = await openWatch(await clientFor(server.kubeconfigFile()), configMaps());
    expect((await watch.ended)?.kind).toBe('too-large');
    expect(watch.events.length).toBe(3);
    server.cut();
  });
});

test('a collection past its capacity fails, in the watch and in the list, until it shrinks', async () => {
  const namespace = await uniqueNamespace(management);
  const client = await clientFor(management.kubeconfigFile());
  const cache = inform(client, configMaps(namespace), { capacity: { maxBytes: 2, bytesOf: () => 1 } });
  await cache.holds();
  for (const name of ['a', 'b', 'c', 'd', 'e']) await management.admin.create(configMap(namespace, name));

  await eventually(() => cache.errors().length >= 2);
  expect(new Set(cache.errors().map(({ kind }) => kind))).toEqual(new Set(['too-large']));
  expect(cache.names()).toEqual(['a', 'b', 'c']);
  for (const name of ['a', 'b', 'c', 'd']) await management.admin.delete('ConfigMap', `${namespace}/${name}`);
  await cache.holds('e');
  await management.admin.create(configMap(namespace, 'f'));
  await cache.holds('e', 'f');
});

function metered(clock: FakeClock) {
  const meter = {
    budget: new TokenBucket({ perSecond: 1, burst: 1 }, clock),
    floods: 0,
    onFlood: () => meter.floods++,
  };
  return meter;
}

test('a watch that has spent its budget rests, loses nothing, and holds up no request', async () => {
  const namespace = await uniqueNamespace(management);
  const clock = new FakeClock();
  const meter = metered(clock);
  const client = await clientFor(management.kubeconfigFile());
  const cache = inform(client, configMaps(namespace), { clock, meter });
  await cache.holds();
  await client.create(configMaps(namespace), configMap(namespace, 'a'));
  await eventually(() => meter.floods === 1);

  // More than the connection's flow-control window.
  const large = ['b', 'c', 'd'];
  for (const name of large) await client.create(configMaps(namespace), configMap(namespace, name, mebibytes(0.75)));
  expect((await list(client, configMaps(namespace))).items.length).toBe(4);
  expect(cache.names()).toEqual(['a']);
  await eventually(async () => {
    await clock.advance(60_000);
    expect(cache.names()).toEqual(['a', ...large]);
  });
  expect(cache.errors()).toEqual([]);
});

test('ending the watch does not cancel its debt', async () => {
  const server = await fakeServer('HTTP/1.1', (call) => {
    const events = Array.from({ length: 100 }, (_, index) => event('MODIFIED', item('a', index + 2)));
    if (call.isWatch) call.response.end(`${events.join('')}not JSON\n`);
    else send(call, 200, page(1));
  });
  const clock = new FakeClock();
  const cache = inform(await clientFor(server.kubeconfigFile()), configMaps(), { clock, meter: metered(clock) });

  await eventually(async () => {
    if (cache.errors().length === 0) await clock.advance(1000);
    return cache.errors().length > 0;
  });
  expect(clock.pendingMs[0]).toBeGreaterThan(15_000);
  expect(server.lists()).toHaveLength(1);
});

import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { list } from '../../../src/kube/list.js';
import { FakeClock } from '../../support/fake-clock.js';
import { type Call, event, fakeServer, forward, item, page, send } from '../../support/fake-server.js';
import { eventually, management, uniqueNamespace } from '../../support/index.js';
import { clientFor, configMap, configMaps, failureOf, openWatch } from '../../support/kube-client.js';

const kibibytes = (count: number): string => 'x'.repeat(count * 1024);
const noPings = { pingIntervalMs: 3_600_000 };

async function callAt(calls: readonly Call[], index: number): Promise<Call> {
  await eventually(() => calls.length > index);
  return calls[index]!;
}

test.each([
  [{}, 'gzip'],
  [{ 'disable-compression': true }, undefined],
])('with %j a real server sends a large list as %s', async (cluster, encoding) => {
  const namespace = await uniqueNamespace(management);
  await management.admin.create(configMap(namespace, 'a', kibibytes(200)));
  const gateway = await fakeServer('HTTP/2', (call) => forward(call, management));
  const { items } = await list(await clientFor(gateway.kubeconfigFile({ cluster })), configMaps(namespace));
  expect(items[0]?.value).toBe(kibibytes(200));
  expect(gateway.calls[0]?.response.getHeader('content-encoding')).toBe(encoding);
});

test.each([
  ['inflates past the limit', gzipSync(kibibytes(17 * 1024)), 'too-large'],
  ['is damaged', gzipSync('{}').subarray(0, 12), 'server'],
])('gzip that %s is refused', async (_, body, kind) => {
  const server = await fakeServer('HTTP/2', ({ response }) => response.end(body));
  expect((await failureOf((await clientFor(server.kubeconfigFile())).get(configMaps(), 'a'))).kind).toBe(kind);
});

/** Starts a list whose first page comes as the test says. Smaller pages come at once. */
async function slowList() {
  const server = await fakeServer('HTTP/2', (call) => call.query.get('limit') === '500' || send(call, 200, page(2)));
  const clock = new FakeClock();
  const client = await clientFor(server.kubeconfigFile(), { clock, timings: noPings });
  const listed = list(client, configMaps());
  listed.catch(() => {});
  const { response } = await callAt(server.calls, 0);
  const dripFor = async (seconds: number, bytes: number): Promise<void> => {
    for (let second = 0; second < seconds; second += 10) {
      await new Promise((written) => response.write(' '.repeat(bytes), written));
      // Its answer comes behind those bytes.
      await client.page(configMaps(), 1);
      await clock.advance(10_000);
    }
  };
  return { listed, response, dripFor };
}

test('a page that keeps coming may take minutes', async () => {
  const { listed, response, dripFor } = await slowList();
  await dripFor(120, 200 * 1024);
  response.end(JSON.stringify(page(1)));
  expect((await listed).resourceVersion).toBe('1');
});

test('a trickle is given up on after a minute', async () => {
  const { listed, dripFor } = await slowList();
  await dripFor(60, 1);
  expect((await failureOf(listed)).message).toBe('no whole answer within 60s');
});

test('a slow page that the server runs out of time for is asked for in smaller ones', async () => {
  const { listed, response, dripFor } = await slowList();
  await dripFor(60, 200 * 1024);
  response.destroy(new Error('timeout'));
  expect((await listed).resourceVersion).toBe('2');
});

test('large uploads take turns, and have time for their size, while a small one passes', async () => {
  const server = await fakeServer('HTTP/1.1', ({ request }) => request.resume());
  const clock = new FakeClock();
  const client = await clientFor(server.kubeconfigFile(), { clock, timings: noPings });
  const sizes = [1500, 1500, 1500, 1500, 1];
  const writes = sizes.map((size) => client.create(configMaps(), configMap('default', 'a', kibibytes(size))));
  await eventually(() => server.calls.length === 4);
  await clock.advance(45_000);
  expect(server.calls).toHaveLength(4);

  for (const call of server.calls) send(call, 200, item('a', 1));
  send(await callAt(server.calls, 4), 200, item('a', 1));
  await Promise.all(writes);
});

test('a ping and a request may wait behind a link that is busy', async () => {
  const server = await fakeServer('HTTP/1.1', (call) => call.isWatch && call.response.write(''));
  const clock = new FakeClock();
  const client = await clientFor(server.kubeconfigFile(), { clock });
  const watch = await openWatch(client, configMaps());
  const waiting = client.get(configMaps(), 'a');
  const call = await callAt(server.calls, 1);
  for (let count = 1; count <= 10; count++) {
    server.watches()[0]?.response.write(event('MODIFIED', item('a', count, kibibytes(100))));
    await eventually(() => watch.events.length === count);
    await clock.advance(5000);
  }
  send(call, 200, item('a', 1));
  expect(await waiting).toMatchObject({ name: 'a' });
});

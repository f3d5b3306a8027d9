import { constants, Http2ServerRequest } from 'node:http2';
import { describe, expect, test } from 'vitest';
import { FakeClock } from '../../support/fake-clock.js';
import { type Call, fakeServer, forward, type Protocol } from '../../support/fake-server.js';
import { eventually, management, relayTo, uniqueNamespace } from '../../support/index.js';
import { clientFor, configMap, configMaps, inform } from '../../support/kube-client.js';

const pass = (call: Call): void => forward(call, management);

/** An informer that reaches a real server through a relay and a gateway. Time moves only when the test says so. */
async function behindGateway(protocol: Protocol, answer = pass) {
  const namespace = await uniqueNamespace(management);
  const gateway = await fakeServer(protocol, answer);
  const relay = await relayTo(gateway);
  const clock = new FakeClock();
  const client = await clientFor(management.kubeconfigFile({ server: relay.url }), { clock });
  const cache = inform(client, configMaps(namespace), { clock });
  const names: string[] = [];
  const followsEdit = async (): Promise<void> => {
    names.push(`edit-${names.length}`);
    await management.admin.create(configMap(namespace, `edit-${names.length - 1}`));
    await cache.holds(...names);
  };
  return {
    gateway,
    relay,
    clock,
    client,
    cache,
    followsEdit,
    watched: (count: number) => eventually(() => gateway.watches().length >= count),
    expectNoFlap: () => expect([cache.phases(), gateway.lists().length]).toEqual([['current'], 1]),
  };
}

type Scene = Awaited<ReturnType<typeof behindGateway>>;
type Cutter = (scene: Scene, watch: Call) => unknown;

function streamOf({ request }: Call) {
  if (request instanceof Http2ServerRequest) return request.stream;
  throw new Error('this is not HTTP/2');
}

const anyCuts: Record<string, Cutter> = {
  FIN: ({ relay }) => relay.cut(),
  RST: ({ relay }) => relay.reset(),
  'half an event': (_, { response }) => response.end('{"type":'),
};
const http2Cuts: Record<string, Cutter> = {
  RST_STREAM: (_, watch) => streamOf(watch).destroy(new Error('idle')),
  'GOAWAY with an error': (_, watch) => streamOf(watch).session?.destroy(undefined, constants.NGHTTP2_INTERNAL_ERROR),
};

describe.each(['HTTP/2', 'HTTP/1.1'] as const)('over %s', (protocol) => {
  const cuts = Object.entries(protocol === 'HTTP/2' ? { ...anyCuts, ...http2Cuts } : anyCuts);

  test.for(cuts)('an idle watch resumes after %s, each time', async ([, cut]) => {
    const scene = await behindGateway(protocol);
    await scene.cache.holds();
    for (let round = 1; round <= 2; round++) {
      await scene.clock.advance(1000);
      cut(scene, scene.gateway.watches().at(-1)!);
      await scene.watched(round + 1);
      await scene.followsEdit();
    }
    scene.expectNoFlap();
  });

  test('a connection that is dropped in silence is replaced', async () => {
    const scene = await behindGateway(protocol);
    await scene.cache.holds();
    await scene.client.get(configMaps(), 'absent').catch(() => {});
    const { accepted } = scene.relay;
    scene.relay.freeze();
    await scene.clock.advance(25_000);
    await eventually(() => scene.relay.accepted > accepted && scene.relay.open === accepted);
    await scene.clock.advance(5000);
    await scene.followsEdit();
    scene.expectNoFlap();
  });

  test('a server that is gone in silence shows after 30 s', async () => {
    const { cache, relay, clock } = await behindGateway(protocol);
    await cache.holds();
    await relay.hang();
    await clock.advance(30_000);
    await eventually(() => cache.errors()[0]?.kind === 'unreachable');
  });

  test('a gateway may keep the head of an idle watch back, and then answer 504', async () => {
    let isIdle = true;
    const scene = await behindGateway(protocol, (call) => (call.isWatch && isIdle) || pass(call));
    await scene.watched(1);
    await scene.clock.advance(2000);
    await scene.cache.holds();
    await scene.clock.advance(16_000);
    isIdle = false;
    scene.gateway.watches()[0]?.response.writeHead(504).end('<html>');
    await scene.followsEdit();
    scene.expectNoFlap();
  });

  test('a gateway that has lost its server shows at once', async () => {
    let isDown = false;
    const scene = await behindGateway(protocol, (call) => (isDown ? call.response.writeHead(503).end() : pass(call)));
    await scene.cache.holds();
    isDown = true;
    scene.relay.cut();
    await eventually(() => scene.cache.errors()[0]?.code === 503);
  });
});

test('a watch that a gateway never lets through is a failure', async () => {
  const { cache, clock } = await behindGateway('HTTP/2', (call) =>
    call.isWatch ? void call.response.writeHead(502).end() : pass(call),
  );
  await eventually(async () => {
    // Only a back-off is shorter than the wait for a head.
    const [nextMs = Infinity] = clock.pendingMs;
    if (nextMs < 2000) await clock.advance(nextMs);
    return cache.errors().length > 0;
  });
  expect(cache.phases()).not.toContain('current');
});

test('edits still arrive through a gateway that keeps each watch back until it answers 504', async () => {
  const namespace = await uniqueNamespace(management);
  const gateway = await fakeServer('HTTP/2', (call) => call.isWatch || pass(call));
  const clock = new FakeClock();
  const client = await clientFor(gateway.kubeconfigFile(), { clock, timings: { pingIntervalMs: 3_600_000 } });
  const cache = inform(client, configMaps(namespace), { clock });
  await eventually(() => gateway.watches().length === 1);
  await clock.advance(2000);
  await cache.holds();
  await management.admin.create(configMap(namespace, 'edit'));
  await clock.advance(120_000);
  gateway.watches()[0]?.response.writeHead(504).end();
  await cache.holds('edit');
  expect(cache.phases()).toEqual(['current']);
});

test('over HTTP/1.1, where no ping crosses its socket, a silent watch is renewed', async () => {
  const namespace = await uniqueNamespace(management);
  const gateway = await fakeServer('HTTP/1.1', (call) => (call.isWatch ? call.response.write('') : pass(call)));
  const clock = new FakeClock();
  const client = await clientFor(gateway.kubeconfigFile(), { clock, timings: { pingIntervalMs: 3_600_000 } });
  const cache = inform(client, configMaps(namespace), { clock });
  await cache.holds();
  await clock.advance(75_000);
  await eventually(() => gateway.watches().length === 2);
  expect([cache.phases(), gateway.lists().length]).toEqual([['current'], 1]);
});

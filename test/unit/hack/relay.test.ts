import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, test } from 'vitest';
import { eventually } from '../../../hack/lib/eventually.js';
import { LOOPBACK, onFreePort } from '../../../hack/lib/ports.js';
import { startRelay } from '../../../hack/lib/relay.js';
import { defer } from '../../support/scope.js';

async function dial(port: number) {
  const socket = connect(port, LOOPBACK);
  defer(() => socket.destroy());
  await once(socket, 'connect');
  let received = '';
  socket.on('data', (chunk) => (received += chunk.toString())).on('error', () => {});
  const echo = (text: string) => {
    socket.write(text);
    return eventually(() => received.endsWith(text));
  };
  return { socket, echo, received: () => received };
}

async function echoBehindRelay() {
  const server = createServer((socket) => socket.on('error', () => {}).pipe(socket));
  const port = await onFreePort((free) => once(server.listen(free, LOOPBACK), 'listening').then(() => free));
  defer(() => server.close());
  const relay = await startRelay({ port });
  defer(() => relay.stop());
  const client = await dial(relay.port);
  await client.echo('a');
  return { relay, client, port };
}

test('a cut closes connections, and new ones work and are counted', async () => {
  const { relay, client } = await echoBehindRelay();
  relay.cut();
  await eventually(() => client.socket.destroyed);
  await (await dial(relay.port)).echo('b');
  expect([relay.accepted, relay.open]).toEqual([2, 1]);
});

test('connections are refused until it resumes on the same port', async () => {
  const { relay } = await echoBehindRelay();
  relay.refuse();
  await expect(dial(relay.port)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  await relay.resume();
  await (await dial(relay.port)).echo('b');
});

test('a hang silences old and new connections, and loses nothing', async () => {
  const { relay, client, port } = await echoBehindRelay();
  await relay.hang();
  const late = await dial(relay.port);
  client.socket.write('b');
  late.socket.write('c');
  // An echo that was sent later shows that theirs had time to arrive.
  await (await dial(port)).echo('direct');
  expect([client.received(), late.received()]).toEqual(['a', '']);

  await relay.resume();
  await eventually(() => expect([client.received(), late.received()]).toEqual(['ab', 'c']));
});

test('a freeze silences only old connections, and still sees their clients leave', async () => {
  const { relay, client } = await echoBehindRelay();
  relay.freeze();
  client.socket.write('b');
  await (await dial(relay.port)).echo('c');
  expect(client.received()).toBe('a');
  client.socket.destroy();
  await eventually(() => relay.open === 1);
});

test('a port that was lost to another listener is replaced', async () => {
  const { port: taken } = await echoBehindRelay();
  let attempts = 0;
  await onFreePort(async (free) => {
    const server = createServer().listen(++attempts === 1 ? taken : free, LOOPBACK);
    await once(server, 'listening');
    server.close();
  });
  expect(attempts).toBe(2);
});

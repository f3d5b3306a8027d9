import { expect, it } from 'vitest';
import { NodeWatch } from '../../../src/controller/hosted/node-watch.js';
import type { KubeClient } from '../../../src/kube/client.js';
import { ApiError } from '../../../src/kube/errors.js';
import type { Collection } from '../../../src/kube/resource.js';
import type { WatchHandlers } from '../../../src/kube/watch.js';
import { FakeClock } from '../../support/fake-clock.js';

function node(name: string, version: number, labels = {}) {
  return { metadata: { name, uid: name, resourceVersion: String(version), labels } };
}

/** A watch of a server whose list of Nodes is `list`, and which has no Profile. */
async function watching(list: () => unknown[]) {
  const clock = new FakeClock();
  const streams = new Map<string, WatchHandlers>();
  const seen = { lists: 0, changes: 0, pauses: 0 };
  const client: KubeClient = Object.assign(Object.create(null), {
    page: async ({ resource }: Collection<unknown>) => {
      seen.lists++;
      return { items: resource.plural === 'nodes' ? list() : [], resourceVersion: '1' };
    },
    watch: ({ resource }: Collection<unknown>, _: string, handlers: WatchHandlers) => {
      streams.set(resource.plural, handlers);
      handlers.onOpen({ pause: () => seen.pauses++, resume: () => {} });
      return new Promise(() => {});
    },
  });
  const watch = new NodeWatch({
    client,
    clock,
    targetNamespace: 't',
    onChange: () => seen.changes++,
    onHealth: () => {},
  });
  await clock.advance();
  const send = (object: unknown) => streams.get('nodes')?.onEvent({ type: 'MODIFIED', object }, 100);
  return { clock, watch, streams, seen, send };
}

it('watches Profiles only once there is a Node, and makes nothing of a heartbeat', async () => {
  const { clock, streams, seen, send } = await watching(() => []);
  expect([...streams.keys()]).toEqual(['nodes']);
  send(node('a', 2));
  send(node('a', 3));
  await clock.advance();
  expect([...streams.keys()]).toEqual(['nodes', 'profiles']);
  expect(seen.changes).toBe(1);
});

it('asks again about once a minute when it is refused', async () => {
  const { clock, watch, seen } = await watching(() => {
    throw new ApiError('forbidden', 'no');
  });
  await clock.advance(600_000);
  expect(watch.problem?.message).toContain('may not list');
  expect(seen.lists).toBeGreaterThan(10);
  expect(seen.lists).toBeLessThan(26);
});

it('holds no more Nodes than its limit, and then claims none', async () => {
  const labels = { long: 'x'.repeat(2 ** 20) };
  const { watch } = await watching(() => Array.from({ length: 17 }, (_, n) => node(`n${n}`, 1, labels)));
  expect(watch.problem?.message).toContain('more than the controller can hold');
  expect([watch.seesNodes, watch.nodes()]).toEqual([false, []]);
});

it('rests the stream in a flood, and claims nothing until it has passed', async () => {
  const { clock, watch, seen, send } = await watching(() => [node('a', 1)]);
  for (let version = 2; seen.pauses === 0 && version < 30_000; version++) send(node('a', version));
  expect(watch.problem?.message).toContain('times a second');
  expect(watch.seesNodes).toBe(false);
  await clock.advance(60_000);
  expect(watch.seesAll).toBe(true);
});

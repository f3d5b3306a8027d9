import { EventEmitter } from 'node:events';
import { expect, it } from 'vitest';
import { configMapOf, configMapsIn, type PodConfigMap } from '../../../src/gate/configmap.js';
import { Gate } from '../../../src/gate/gate.js';
import type { NodeObjects } from '../../../src/gate/node-objects.js';
import { PodEvents } from '../../../src/gate/pod-events.js';
import { ApiError } from '../../../src/kube/errors.js';
import { debounceMs } from '../../../src/nodes/status.js';
import { createLogger } from '../../../src/runtime/logger.js';
import { FakeClock } from '../../support/fake-clock.js';
import { operated, pod, reported, running, tuned } from './objects.js';

const db = tuned('db', { priority: 10 });
const started = pod('db', [running('db', 'c://1')]);

/** For what a real server cannot show at will: a watch that lags, and the passing of time. */
function rig(cached: NodeObjects | 'filling' | 'failed', fresh?: NodeObjects, refusal?: ApiError, gated = started) {
  const clock = new FakeClock();
  const written: string[][] = [];
  const documents: unknown[] = [];
  const said: string[] = [];
  let stored: PodConfigMap | undefined;
  const write = async (_: unknown, object: any): Promise<undefined> => {
    if (refusal) throw refusal;
    documents.push(JSON.parse(object.data['gate.json']));
    written.push(JSON.parse(object.data['gate.json']).blocking.map(({ reason }: any) => reason));
    store(object);
  };
  const store = (object: any): void => {
    const metadata = { ...object.metadata, uid: 'u', resourceVersion: '1' };
    stored = configMapsIn('ns').resource.decode({ ...object, metadata });
  };
  const changes = new EventEmitter();
  const caches = {
    seesPods: true,
    on: changes.on.bind(changes),
    resync: () => void changes.emit('change', 'key'),
    podsByKey: { get: () => new Set([gated]) },
    configMapsByKey: { get: () => new Set(stored ? [stored] : []) },
    objectsOf: () => cached,
    fetchObjectsOf: async () => fresh ?? (typeof cached === 'string' ? { tuneds: [] } : cached),
    configMaps: { written() {}, deleted() {} },
  };
  const client = { get: async () => undefined, create: write, replace: write, delete: async () => {} };
  const events = { record: ({ message }: { message: string }) => void said.push(message) };
  const gate = new Gate({ client, clock, caches, events, logger: createLogger('silent'), nodePoolLabel: 'pool' });
  gate.start();
  return { gate, clock, written, documents, said, store };
}

it('does not clear a container on the word of a cache that lags', async () => {
  const { clock, written } = rig(reported([db]), {
    ...reported([db]),
    tuneds: [tuned('db', { priority: 10, value: 2 })],
  });
  await clock.advance();
  expect(written).toEqual([['OlderContent']]);
});

it('writes nothing while it cannot see the node, and says so once a watch fails', async () => {
  const [filling, failed] = [rig('filling'), rig('failed')];
  await failed.clock.advance();
  expect([...filling.written, ...failed.written, ...filling.said]).toEqual([]);
  expect(failed.said).toEqual([expect.stringContaining('NodeUnseen')]);
});

it("opens once the Node Tuning Operator's report has settled, and writes nothing when it leads anew", async () => {
  const { gate, clock, written } = rig(operated([db]));
  await clock.advance(debounceMs);
  expect(written).toEqual([['Settling'], []]);
  gate.stop();
  gate.start();
  await clock.advance(2 * debounceMs);
  expect(written).toHaveLength(2);
});

it("keeps a later release's fields, at any depth, and does not write because of them", async () => {
  const { gate, clock, documents, store } = rig(operated([db]));
  const blocking = [{ tuned: 'db', reason: 'Settling', message: 'in other words', since: 5 }];
  const later = { version: 1 as const, container: 'db', tuneds: [], blocking, later: { a: [1] } };
  store(configMapOf(started, later));
  await clock.advance(debounceMs);
  expect(documents).toMatchObject([
    { containerId: 'c://1', later: { a: [1] }, blocking: [{ reason: 'Settling', since: 5 }] },
    { containerId: 'c://1', later: { a: [1] }, blocking: [] },
  ]);
  gate.stop();
  gate.start();
  await clock.advance(2 * debounceMs);
  expect(documents).toHaveLength(2);
});

it('gives up in a namespace that is being terminated', async () => {
  const refusal = new ApiError(
    'forbidden',
    'unable to create new content in namespace ns because it is being terminated',
  );
  const { clock, said } = rig(reported([db]), undefined, refusal);
  await clock.advance();
  expect([...clock.pendingMs, ...said]).toEqual([]);
});

it('says why a pod that is annotated closed waits on a tuned node', async () => {
  const held = pod('db', [running('db', 'c://1')], { annotations: { 'tunebridge.dev/gate': 'closed' } });
  const { clock, written, said } = rig(reported([db]), undefined, undefined, held);
  await clock.advance();
  expect(written).toEqual([[]]);
  expect(said).toEqual([expect.stringContaining('tunebridge.dev/gate=closed')]);
});

it('bounds the Events of a run, however its node flaps', () => {
  let count = 0;
  const events = new PodEvents({ record: () => count++ });
  for (let round = 0; round < 50; round++) events.waiting(started, [{ reason: `R${round >> 1}`, message: '' }]);
  expect(count).toBe(10);
});

it('neither counts nor tells a container that has gone on, under a new leader either', async () => {
  const { gate, clock, written, said, store } = rig(reported([db], { degraded: 'True/TunedError' }));
  store(configMapOf(started, { version: 1, container: 'db', containerId: 'c://1', tuneds: [], blocking: [] }));
  await clock.advance();
  gate.stop();
  gate.start();
  await clock.advance();
  expect([written, said, gate.summary()]).toEqual([[['TunedError']], [], { podCount: 1, holds: [] }]);
});

it('goes on timing a pod whose wait has timed out and is to be restarted', async () => {
  const failed = pod('db', [{ name: 'db', containerID: 'c://1', state: { terminated: { exitCode: 1 } } }]);
  const { gate, clock } = rig({ ...reported([db]), profile: undefined }, undefined, undefined, failed);
  await clock.advance();
  await clock.advance(5000);
  expect(gate.summary().holds).toEqual([{ reason: 'NoProfile', heldMs: 5000 }]);
  gate.stop();
  expect(gate.summary()).toEqual({ podCount: 0, holds: [] });
});

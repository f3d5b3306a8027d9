import { expect, it } from 'vitest';
import { configMapsIn, type Stored } from '../../../src/gate/configmap.js';
import type { Facts } from '../../../src/gate/facts.js';
import { Gate } from '../../../src/gate/gate.js';
import { Notices } from '../../../src/gate/notices.js';
import { ApiError } from '../../../src/kube/errors.js';
import { settleMs } from '../../../src/nodes/settle.js';
import { createLogger } from '../../../src/runtime/logger.js';
import { FakeClock } from '../../support/fake-clock.js';
import { operated, pod, reported, running, tuned } from './objects.js';

const db = tuned('db', { priority: 10 });
const started = pod('db', [running('db', 'c://1')]);

/** For what a real server cannot show at will: a watch that lags, and the passing of time. */
function rig(cached: Facts | 'filling' | 'failed', fresh?: Facts, refusal?: ApiError, gated = started) {
  const clock = new FakeClock();
  const written: string[][] = [];
  const said: string[] = [];
  let stored: Stored | undefined;
  const write = async (_: unknown, object: any): Promise<undefined> => {
    if (refusal) throw refusal;
    written.push(JSON.parse(object.data['gate.json']).blocking.map(({ reason }: any) => reason));
    const metadata = { ...object.metadata, uid: 'u', resourceVersion: '1' };
    stored = configMapsIn('ns').resource.decode({ ...object, metadata });
  };
  const caches = {
    seesPods: true,
    follow: (wake: (key: string) => void) => wake('key'),
    podOf: () => gated,
    storedFor: () => (stored ? [stored] : []),
    factsOf: () => cached,
    freshFactsOf: async () => fresh ?? (typeof cached === 'string' ? { tuneds: [] } : cached),
    configMaps: { written() {}, deleted() {} },
  };
  const client = { get: async () => undefined, create: write, replace: write, delete: async () => {} };
  const events = { record: ({ message }: { message: string }) => void said.push(message) };
  const gate = new Gate({ client, clock, caches, events, logger: createLogger('silent'), nodePoolLabel: 'pool' });
  gate.start();
  return { gate, clock, written, said };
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
  await clock.advance(settleMs);
  expect(written).toEqual([['Settling'], []]);
  gate.stop();
  gate.start();
  await clock.advance(2 * settleMs);
  expect(written).toHaveLength(2);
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

it('bounds the Events of a run, and has none for a container that has gone on', () => {
  let count = 0;
  const notices = new Notices({ record: () => count++ });
  for (let round = 0; round < 50; round++) notices.waits(started, [{ reason: `R${round >> 1}`, message: '' }]);
  expect(count).toBe(10);
  notices.saw({ version: 1, container: 'db', containerId: 'c://2', tuneds: [], blocking: [] });
  notices.waits(pod('db', [running('db', 'c://2')]), [{ reason: 'Late', message: '' }]);
  expect(count).toBe(10);
});

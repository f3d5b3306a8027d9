import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { KubeClient } from '../../../src/kube/client.js';
import { Informer } from '../../../src/kube/informer.js';
import { BackgroundTimers } from '../../../src/runtime/background-timers.js';
import { type Clock, systemClock } from '../../../src/runtime/clock.js';
import { KeyedQueue } from '../../../src/runtime/keyed-queue.js';

const KEYS = Array.from({ length: 1000 }, (_, index) => `${index}`);

test.for<[string, (clock: Clock, work: () => void) => void]>([
  [
    'keys in a queue',
    (clock, work) => {
      const reconcile = async () => (work(), {});
      const queue = new KeyedQueue({ clock, concurrency: 8, reconcile, onError: () => expect.unreachable() });
      for (const key of KEYS) queue.add(key);
    },
  ],
  [
    'background timers',
    (clock, work) => {
      const background = new BackgroundTimers(clock);
      for (const _ of KEYS) background.after(0, work);
    },
  ],
  [
    'objects of a list',
    (clock, work) => {
      const page = async () => ({ items: KEYS, resourceVersion: '1' });
      const decode = (name: any) => ({ namespace: '', name, uid: name, resourceVersion: '1' });
      const collection = { resource: { apiVersion: 'v1', plural: 'nodes', decode } };
      const client = Object.assign(Object.create(KubeClient.prototype), { page });
      void new Informer({ client, clock, collection, onChange: work }).fill();
    },
  ],
])('a thousand %s that take a millisecond each leave room for other work', async ([, begin]) => {
  let done = 0;
  begin({ ...systemClock, elapsedMs: () => done }, () => done++);
  let mostInOneTurn = 0;
  for (let before = 0; done < KEYS.length; before = done) {
    await setImmediate();
    mostInOneTurn = Math.max(mostInOneTurn, done - before);
  }
  expect(mostInOneTurn).toBeLessThan(100);
});

import { expect, test } from 'vitest';
import type { Versioned } from '../../../src/kube/resource.js';
import { Store } from '../../../src/kube/store.js';

const at = (name: string, version: number, uid = name): Versioned => {
  return { namespace: '', name, uid, resourceVersion: `${version}` };
};
const label = (item?: Versioned): string => (item ? `${item.name}${item.resourceVersion}` : '-');

function storeWith(version: number, ...items: Versioned[]) {
  const changes: string[] = [];
  const store = new Store<Versioned>((before, after) => changes.push(`${label(before)} ${label(after)}`));
  store.listed(items, `${version}`);
  changes.length = 0;
  const hear = (item: Versioned, gone = false) =>
    store.watched(item.name, item.resourceVersion, () => (gone ? undefined : item));
  return { store, changes, hear };
}

test('a list reports only what differs', () => {
  const { store, changes } = storeWith(4, at('a', 1), at('b', 2), at('c', 3), at('d', 4));
  store.listed([at('a', 1), at('b', 5), at('d', 4, 'another'), at('e', 6)], '6');
  expect(changes).toEqual(['b2 b5', 'd4 d4', '- e6', 'c3 -']);
});

test('a list from a restored server wins, though it is older', () => {
  const { store, changes, hear } = storeWith(90, at('a', 90));
  store.listed([at('a', 5)], '5');
  hear(at('a', 6));
  expect(changes).toEqual(['a90 a5', 'a5 a6']);
});

test('a watch that lags behind our writes takes nothing back, and versions compare as numbers', () => {
  const { store, changes, hear } = storeWith(8, at('a', 8));
  store.written(at('a', 10));
  hear(at('a', 9));
  store.watched('a', '10', () => expect.unreachable('the echo was decoded'));
  expect([changes, store.resourceVersion]).toEqual([['a8 a10'], '10']);
});

test('a reply that lags behind the watch does not bring back a deleted object', () => {
  const { store, hear } = storeWith(1);
  hear(at('a', 2));
  hear(at('a', 3), true);
  store.written(at('a', 2));
  expect(store.get('a')).toBeUndefined();
});

test('the echo of a write does not bring back what we have since deleted', () => {
  const { store, changes, hear } = storeWith(1);
  const written = at('a', 2);
  store.written(written);
  store.deleted(written);
  hear(at('a', 2));
  hear(at('a', 3), true);
  hear(at('a', 4, 'another'));
  expect(changes).toEqual(['- a2', 'a2 -', '- a4']);
});

test('an object with finalizers comes back after its delete, whichever news is first', () => {
  const seen = at('a', 1);
  const [replyFirst, watchFirst] = [storeWith(1, seen), storeWith(1, seen)];
  replyFirst.store.deleted(seen);
  replyFirst.hear(at('a', 2));
  watchFirst.hear(at('a', 2));
  watchFirst.store.deleted(seen);
  expect([replyFirst.store.get('a'), watchFirst.store.get('a')]).toEqual([at('a', 2), at('a', 2)]);
});

import { expect, test } from 'vitest';
import { list } from '../../../src/kube/list.js';
import { fakeServer, item, page, send } from '../../support/fake-server.js';
import { eventually, management, uniqueNamespace } from '../../support/index.js';
import { clientFor, configMap, configMaps, failureOf, inform } from '../../support/kube-client.js';

test('a list of more than one page is whole', async () => {
  const namespace = await uniqueNamespace(management);
  const names = Array.from({ length: 510 }, (_, index) => `m${1000 + index}`);
  for (let start = 0; start < names.length; start += 30) {
    await Promise.all(
      names.slice(start, start + 30).map((name) => management.admin.create(configMap(namespace, name))),
    );
  }
  const { items } = await list(await clientFor(management.kubeconfigFile()), configMaps(namespace));

  expect(items.map(({ name }) => name)).toEqual(names);
  await eventually(async () => expect(await management.audit({ namespace, verbs: ['list'] })).toHaveLength(2));
});

test('selectors and metadata-only reach the server, in lists and in watches', async () => {
  const namespace = await uniqueNamespace(management);
  const create = (name: string, pick: string) =>
    management.admin.create(configMap(namespace, name, 'text', { labels: { pick } }));
  await Promise.all([create('a', 'yes'), create('b', 'no'), create('c', 'yes')]);
  const cache = inform(await clientFor(management.kubeconfigFile()), {
    namespace,
    resource: { ...configMaps(namespace).resource, metadataOnly: true },
    labelSelector: 'pick in (yes)',
    fieldSelector: 'metadata.name!=c',
  });
  await cache.holds('a');
  await create('d', 'no');
  await create('e', 'yes');

  await cache.holds('a', 'e');
  expect([...cache.informer.store.values()].map(({ value }) => value)).toEqual([undefined, undefined]);
});

test.each([
  [410, { message: 'The provided continue parameter is too old' }, 'expired'],
  [500, {}, 'server'],
  [200, { kind: 'Status' }, 'server'],
  [200, { metadata: { resourceVersion: '5' } }, 'server'],
])('a later page answered %i %j gives no part of the list', async (code, body, kind) => {
  let broken = true;
  const server = await fakeServer('HTTP/2', (call) => {
    if (call.isWatch) call.response.write('');
    else if (!call.query.has('continue')) send(call, 200, page(5, [item('a', 1)], 'more'));
    else if (broken) send(call, code, body);
    else send(call, 200, page(5, [item('b', 2)]));
  });
  const client = await clientFor(server.kubeconfigFile());
  expect((await failureOf(list(client, configMaps()))).kind).toBe(kind);

  const cache = inform(client, configMaps());
  await eventually(() => cache.errors().length > 0);
  expect(cache.names()).toEqual([]);
  expect(cache.phases()).not.toContain('current');
  broken = false;
  await cache.holds('a', 'b');
});

import { expect, test } from 'vitest';
import { FakeClock } from '../../support/fake-clock.js';
import { eventually, ownServer, relayTo } from '../../support/index.js';
import { clientFor, configMap, configMaps, inform } from '../../support/kube-client.js';

test('GOAWAY fails no request, and a watch moves to the new connection with no list', async () => {
  const server = await ownServer({ flags: ['--goaway-chance=0.02'] });
  const relay = await relayTo(server);
  const clock = new FakeClock();
  const client = await clientFor(server.kubeconfigFile({ server: relay.url }), { clock });
  const cache = inform(client, configMaps());
  await cache.holds();
  const audited = async (verb: string) =>
    (await server.audit({ user: 'tunebridge', resource: 'configmaps', verbs: [verb] })).length;
  await eventually(async () => (await audited('watch')) > 0);
  const before = { phases: cache.phases(), lists: await audited('list') };

  const secrets = { ...configMaps(), resource: { ...configMaps().resource, plural: 'secrets' } };
  const keepAsking = async () => {
    while (relay.accepted < 6) await client.page(secrets, 1);
  };
  await Promise.all(Array.from({ length: 4 }, keepAsking));

  // Once a server has sent GOAWAY it cannot be pinged, so its watches must not stay.
  const letTimePass = async () => {
    await clock.advance(9000);
    await client.page(secrets, 1);
  };
  for (let pings = 0; pings < 4; pings++) await letTimePass();
  await client.create(configMaps(), configMap('default', 'a'));
  await cache.holds('a');
  expect({ phases: cache.phases(), lists: await audited('list') }).toEqual(before);
  // Any request may have brought another GOAWAY.
  await eventually(async () => relay.open <= 1 || letTimePass().then(() => false));
});

import { pino } from 'pino';
import { expect, test } from 'vitest';
import { InformerGroup } from '../../../src/kube/informer-group.js';
import { systemClock } from '../../../src/runtime/clock.js';
import { defer, eventually, management, relayTo } from '../../support/index.js';
import { clientFor, configMaps } from '../../support/kube-client.js';

const absent = { resource: { ...configMaps().resource, apiVersion: 'absent.example/v1', plural: 'things' } };

async function groupFor(server = management.url) {
  const messages: string[] = [];
  const logger = pino({}, { write: (line) => void messages.push(JSON.parse(line).msg) });
  const group = new InformerGroup(await clientFor(management.kubeconfigFile({ server })), systemClock, logger);
  return { group, messages };
}

test('a missing CRD stops a single pass only if it is required', async () => {
  const { group } = await groupFor();
  group.add({ collection: configMaps() });
  group.add({ collection: absent, optional: true });
  await group.fill();
  expect([group.isFilled, group.isHealthy]).toEqual([true, true]);

  group.add({ collection: absent });
  await expect(group.fill()).rejects.toThrow(`cannot list things at ${management.url}`);
});

test('an outage is logged when it starts and when it ends', async () => {
  const relay = await relayTo(management);
  const { group, messages } = await groupFor(relay.url);
  const stop = new AbortController();
  defer(() => stop.abort());
  group.add({ collection: configMaps() });
  group.start(stop.signal);
  await group.filled(stop.signal);

  let failures = 0;
  group.on('health', () => failures++);
  relay.refuse();
  await eventually(() => failures >= 3);
  expect([group.isFilled, group.isHealthy]).toEqual([true, false]);
  await relay.resume();
  await eventually(() => group.isHealthy);
  expect(messages).toEqual([expect.stringContaining('cannot watch configmaps'), `watching configmaps at ${relay.url}`]);
});

import type { ServerResponse } from 'node:http';
import { describe, expect, it } from 'vitest';
import { holds, logged, NET, newFleet, until } from '../../support/fleet.js';
import { defer, hosted, relayTo } from '../../support/index.js';
import { type Behaviour, pour, unrulyServer } from '../../support/unruly-server.js';

const throttle = (response: ServerResponse) => response.writeHead(429, { 'retry-after': '1' }).end();
const megabyte = ' '.repeat(2 ** 20);

function flood(response: ServerResponse): void {
  let version = 1;
  pour(response, () => {
    const metadata = { name: 'default', uid: 'uid', resourceVersion: String(++version) };
    return `${JSON.stringify({ type: 'MODIFIED', object: { metadata } })}\n`;
  });
}

describe.concurrent('a healthy cluster', () => {
  it('is synced before any of 40 hung ones has been given up on', async () => {
    const fleet = await newFleet();
    const relay = await relayTo(hosted);
    await relay.hang();
    const names = Array.from({ length: 40 }, (_, index) => `hung-${index}`);
    const kubeconfig = hosted.kubeconfig({ server: relay.url });
    await Promise.all(names.map((name) => fleet.register(name, { kubeconfig })));
    // It comes last in every list.
    const target = await fleet.register('working');
    await fleet.edit(1);
    const controller = fleet.run();

    for (const name of names) await fleet.reaches(name, 'Unknown', 'Unreachable');
    await holds(target, { [NET]: '1' });
    const first = controller.logs().find(({ verb, reason }) => verb === 'create' || reason === 'Unreachable');
    expect(first).toMatchObject({ cluster: fleet.key('working'), verb: 'create' });
    await until(() => relay.open <= names.length);
    expect(await controller.stop()).toBe(0);
  });

  it.for<[string, Behaviour, 'Unknown' | 'Degraded', string]>([
    ['throttles lists', { list: throttle }, 'Unknown', 'Throttled'],
    ['throttles writes', { write: throttle }, 'Degraded', 'Throttled'],
    ['sends an endless list', { list: (response) => pour(response, () => megabyte) }, 'Unknown', 'ReplyTooLarge'],
    ['sends an endless event', { watch: (response) => pour(response, () => megabyte) }, 'Unknown', 'ReplyTooLarge'],
    ['sends events without end', { watch: flood }, 'Degraded', 'EventFlood'],
  ])('follows edits beside one that %s, which is reported', async ([, behaviour, state, reason]) => {
    const fleet = await newFleet();
    const server = await unrulyServer(behaviour);
    await fleet.register('unruly', { kubeconfig: hosted.kubeconfig({ server, token: 'none' }) });
    const target = await fleet.register('working');
    await fleet.edit(1);
    fleet.run();
    await fleet.reaches('unruly', state, reason);
    await fleet.edit(2);
    await holds(target, { [NET]: '2' });
    await fleet.reaches('working', 'Synced');
  });

  it('follows edits beside one whose owner keeps undoing our writes, which are slowed down', async () => {
    const fleet = await newFleet();
    const [contested, target] = await Promise.all([fleet.register('contested'), fleet.register('working')]);
    const watch = await hosted.admin.watch('Tuned', contested.namespace, {
      onEvent: ({ type }) => {
        if (type === 'ADDED') hosted.admin.delete('Tuned', `${contested.namespace}/${NET}`).catch(() => {});
      },
    });
    defer(() => watch.stop());
    await fleet.edit(1);
    await logged(fleet.run(), 'so they are slowed down');
    await fleet.reaches('contested', 'Degraded', 'Contested');
    await fleet.settle(target);
  });
});

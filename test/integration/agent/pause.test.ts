import { expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { parseValues } from '../../../src/api/values.js';
import { FREQUENT_CHECKS, newNode, started } from '../../support/agent.js';
import { eventually, management, newPair, tunedText, withNodes } from '../../support/index.js';

test('a paused node keeps a value that was set by hand, shows it, holds nothing up, and catches up when resumed', async () => {
  const KEY = 'net.core.somaxconn';
  const pair = await newPair(management, withNodes);
  const node = await newNode(new ScratchHost({ [KEY]: 128 }), { namespace: pair.namespace });
  const pause = (value: string | null) =>
    withNodes.admin.mergePatch('Node', node.name, { metadata: { annotations: { 'tunebridge.dev/paused': value } } });
  const publishes = (expected: object) =>
    eventually(async () => {
      const { annotations } = (await node.profile()).metadata;
      expect(parseValues(annotations?.['tunebridge.dev/values'])).toMatchObject(expected);
    });
  const shows = (expected: object) =>
    eventually(async () => {
      const stored = await management.admin.get('ConfigMap', `${pair.namespace}/tunebridge-status-hosted`);
      expect(JSON.parse(stored.data['status.json'])).toMatchObject(expected);
    });
  const edit = (value: string) => pair.putSource({ pool: node.pool, text: tunedText({ value }) });

  await edit('1000');
  pair.run();
  const first = await started(node.start());
  await publishes({
    settings: [{ key: KEY, state: 'held', live: '1000', original: '128', since: expect.any(String) }],
  });

  // An agent that was down when its Node was paused must hear of that before it repairs anything.
  await first.stop();
  await pause('true');
  node.host.write(KEY, 77);
  await started(node.start(...FREQUENT_CHECKS));
  await edit('2000\n      [bootloader]\n      cmdline=quiet');
  await publishes({ paused: true, settings: [{ state: 'differs', wanted: '2000', live: '77', original: '128' }] });
  const resume = `kubectl annotate node ${node.name} tunebridge.dev/paused-`;
  await shows({
    state: 'Synced',
    pools: [{ nodes: { paused: 1, behind: 0, pausedNodes: [{ name: node.name, resume }] } }],
  });
  const offered = async () => (await node.node()).metadata.annotations?.['tuned.openshift.io/bootcmdline'];
  expect([node.host.read(KEY), await offered()]).toEqual(['77', '']);

  await pause(null);
  await shows({ pools: [{ nodes: { current: 1 } }] });
  expect([node.host.read(KEY), await offered()]).toEqual(['2000', 'quiet']);
});

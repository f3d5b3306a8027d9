import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { MAIN } from '../../../hack/lib/tunebridge.js';
import { FREQUENT_CHECKS, needPrivateKernel, newNode, started } from '../../support/agent.js';
import {
  eventually,
  management,
  newPair,
  startProcess,
  tunebridge,
  tunedText,
  withNodes,
} from '../../support/index.js';

test('an edit of a ConfigMap reaches a real /proc/sys, and comes back as status and a MachineConfig', async () => {
  const kernel = await needPrivateKernel();
  const pair = await newPair(management, withNodes);
  const { namespace } = pair;
  const node = await newNode(kernel.host, { namespace });
  const { pool } = node;
  const original = await kernel.sysctl('net.core.somaxconn');
  const holds = (value: string) =>
    eventually(async () => expect(await kernel.sysctl('net.core.somaxconn')).toBe(value));
  const shows = (nodes: object) =>
    eventually(async () => {
      const stored = await management.admin.get('ConfigMap', `${namespace}/tunebridge-status-hosted`);
      expect(JSON.parse(stored.data['status.json']).pools).toMatchObject([{ name: pool, nodes }]);
    });
  const status = () =>
    tunebridge(['status', '--kubeconfig', management.kubeconfigFile(), '-n', namespace, '--cluster', 'hosted']);
  const machineConfig = () => management.admin.get('ConfigMap', `${namespace}/nto-mc-${pool}`);

  await pair.putSource({ pool, text: tunedText({ value: 1234 }) });
  pair.run('--machine-configs');
  await shows({ silent: 1 });
  const startAgent = () =>
    started(startProcess(...kernel.inside(process.execPath, MAIN, ...node.args(...FREQUENT_CHECKS))));
  const agent = await startAgent();
  await holds('1234');
  await shows({ current: 1 });

  const withArguments = (value: string) =>
    tunedText({ value: `${value}\n      [bootloader]\n      cmdline=hugepages=50 dyndbg="file a.c +p"` });
  await pair.putSource({ pool, text: withArguments('2345') });
  await holds('2345');
  const written = await eventually(machineConfig);
  expect(parse(written.data.config).spec.kernelArguments).toEqual(['hugepages=50', 'dyndbg="file a.c +p"']);
  await shows({ awaitingReboot: 1 });
  kernel.host.write('/proc/cmdline', 'ro hugepages=50 dyndbg="file a.c +p"');
  await shows({ current: 1 });
  expect(await status()).toMatchObject({ code: 0, stdout: expect.stringContaining(pool) });

  await pair.putSource({ pool, text: withArguments('2345\n      net.core.nothing=1') });
  await shows({ degraded: 1 });
  expect(await status()).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('net.core.nothing: it cannot be set'),
  });

  await agent.stop();
  await pair.deleteSource(`tuned-${pool}`);
  await eventually(async () =>
    expect((await status()).stdout).toMatch(/Syncing[^]*may still have tuning that was removed/),
  );
  await startAgent();
  await holds(original);
  await eventually(async () => expect((await status()).stdout).toContain('Synced'));
  expect((await machineConfig()).metadata.resourceVersion).toBe(written.metadata.resourceVersion);
});

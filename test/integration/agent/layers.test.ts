import { expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { newNode, started } from '../../support/agent.js';
import { generatedTuned } from '../../support/generated.js';
import { eventually } from '../../support/index.js';

test("the agent takes its pool's layers, else ALL's, and restores no shared key between the two", async () => {
  const node = await newNode(new ScratchHost({ 'vm.a': 7, 'vm.b': 8, 'vm.c': 9 }));
  const global = { 'vm.b': '2', '-vm.absent': '1' };
  const [all, own] = [generatedTuned('ALL', global), generatedTuned(node.pool, global, { 'vm.c': '3', 'vm.d': '1' })];
  const put = ({ name, labels, spec }: typeof all) =>
    node.server.admin.apply({
      apiVersion: 'tuned.openshift.io/v1',
      kind: 'Tuned',
      metadata: { namespace: node.namespace, name, labels },
      spec,
    });
  const reportsOn = (...names: string[]) =>
    eventually(async () => {
      const report = JSON.parse((await node.profile()).metadata.annotations?.['tunebridge.dev/report'] ?? '');
      expect(Object.keys(report.tuneds)).toEqual(names);
      return report;
    });
  await node.tune('[sysctl]\nvm.a=1', { priority: 50 });
  await node.tune('[sysctl]\nvm.a=5', { name: 'stray', pool: 'ALL' });
  await put(all);
  const agent = await started(node.start());
  expect(await reportsOn('main', all.name)).toEqual({
    version: 1,
    features: expect.anything(),
    tuneds: expect.anything(),
    idle: ['vm.absent'],
  });
  await node.reports('Degraded=False/AsExpected', 'the profile "main" is applied, under the layers');
  expect((await node.node()).metadata.annotations?.['tuned.openshift.io/bootcmdline-deps']).toBe('main:1');

  await put(own);
  await node.untune(all.name);
  expect(await reportsOn('main', own.name)).toMatchObject({ onlyLayersFail: true });
  await node.reports("the pool's scope: vm.d");
  expect(['vm.a', 'vm.b', 'vm.c'].map((key) => node.host.read(key))).toEqual(['1', '2', '3']);

  await put(all);
  await node.untune(own.name);
  await reportsOn('main', all.name);
  await agent.stop();
  expect(agent.stderr.split('\n').filter((line) => line.includes('restored a key'))).toEqual([
    expect.stringContaining('vm.c'),
  ]);
});

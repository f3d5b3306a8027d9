import { expect, test } from 'vitest';
import { NoPrivateKernel } from '../../../hack/lib/private-kernel.js';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { mountSmallDisk } from '../../../hack/lib/small-disk.js';
import { MAIN } from '../../../hack/lib/tunebridge.js';
import { FREQUENT_CHECKS, newNode, started } from '../../support/agent.js';
import { startProcess } from '../../support/index.js';
import { defer } from '../../support/scope.js';
import { orSkip } from '../../support/skip.js';

test('on a full disk the agent repairs drift, takes on no new key, and loses no original', async () => {
  const host = new ScratchHost({ 'net.core.somaxconn': 128, 'vm.swappiness': 60 });
  const disk = await orSkip(mountSmallDisk(host), NoPrivateKernel, 'needs a private namespace');
  defer(() => disk.stop());
  const node = await newNode(host);
  const start = (...flags: string[]) => startProcess(...disk.inside(process.execPath, MAIN, ...node.args(...flags)));
  await node.tune('[sysctl]\nnet.core.somaxconn=4096');
  const agent = await started(start(...FREQUENT_CHECKS));
  await node.reports('Applied=True/AsExpected Degraded=False');

  disk.fill();
  await node.tune('[sysctl]\nnet.core.somaxconn=4096\nvm.swappiness=10');
  await node.reports('Applied=False/Failed Degraded=True', 'no space left on device');
  host.write('net.core.somaxconn', 1);
  await node.holds('net.core.somaxconn', 4096);
  expect(host.read('vm.swappiness')).toBe('60');

  disk.free();
  await node.holds('vm.swappiness', 10);
  await agent.kill();
  expect(await start('--revert').exited).toBe(0);
  expect([host.read('net.core.somaxconn'), host.read('vm.swappiness')]).toEqual(['128', '60']);
  expect(disk.files()).toEqual([]);
});

test('on a full disk a reboot brings the tuning back, and deleting the last Tuned restores the value', async () => {
  const host = new ScratchHost({ 'vm.swappiness': 60 });
  const disk = await orSkip(mountSmallDisk(host), NoPrivateKernel, 'needs a private namespace');
  defer(() => disk.stop());
  const node = await newNode(host);
  const start = () => started(startProcess(...disk.inside(process.execPath, MAIN, ...node.args())));
  await node.tune('[sysctl]\nvm.swappiness=10');
  const first = await start();
  await node.reports('Applied=True/AsExpected Degraded=False');
  await first.kill();

  disk.fill();
  host.reboot({ 'vm.swappiness': 50 });
  const second = await start();
  await node.reports('Applied=True/AsExpected Degraded=True', 'no space left on device');
  expect(host.read('vm.swappiness')).toBe('10');
  await second.kill();

  await start();
  await node.untune();
  await node.reports('no rule matches');
  expect(host.read('vm.swappiness')).toBe('50');
});

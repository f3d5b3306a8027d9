import { expect, it } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { nextBootOf } from '../../../src/agent/boot/next-boot.js';
import { HostRoot } from '../../../src/host/root.js';
import { addressOfSysctl } from '../../../src/tuned/layers/precedence.js';
import { startAgent, sysctls } from './rig.js';

const gib = 2 ** 20;
const poolOf = (node: number | string) =>
  `/sys/devices/system/node/node${node}/hugepages/hugepages-1048576kB/nr_hugepages`;
const pids = '/sys/fs/cgroup/kubepods.slice/pids.max';

const hostOf = (totalGib: number) =>
  new ScratchHost({
    '/proc/meminfo': `MemTotal: ${totalGib * gib} kB\nMemAvailable: ${(totalGib - 2) * gib} kB\nCommitted_AS: ${5 * gib} kB\nHugepagesize: 2048 kB`,
    '/proc/loadavg': '0.10 0.20 0.30 2/900 4242',
    '/sys/fs/cgroup/kubepods.slice/pids.current': 500,
    [pids]: 'max',
    [poolOf(0)]: 0,
    [poolOf(1)]: 0,
    'fs.file-nr': '5000\t0\t800000',
    'fs.file-max': 800_000,
    'kernel.pid_max': 4_194_304,
    'kernel.threads-max': 60_000,
    'net.netfilter.nf_conntrack_count': 70_000,
    'net.netfilter.nf_conntrack_max': 262_144,
    'user.max_net_namespaces': 30_000,
    'vm.min_free_kbytes': 67_584,
    'vm.nr_hugepages': 0,
    'vm.overcommit_memory': 1,
    'vm.overcommit_ratio': 50,
  });

it.for([
  ['fs.file-max', '1000'],
  ['fs.file-max', '<0x400'],
  ['kernel.pid_max', '1000'],
  ['kernel.threads-max', '500'],
  ['net.netfilter.nf_conntrack_max', '65536'],
  ['user.max_net_namespaces', '0'],
  ['vm.min_free_kbytes', '67108864'],
  ['vm.min_free_kbytes', '>4194304'],
  ['vm.nr_hugepages', '4000'],
  ['vm.overcommit_memory', '2'],
  [pids, '100'],
  [poolOf(0), '7'],
] as const)('does not write %s=%s on a node that it would starve', async ([key, value]) => {
  const { tune, writes } = await startAgent(hostOf(8));
  const { errors } = await tune(`[${key.startsWith('/') ? 'sysfs' : 'sysctl'}]\n${key}=${value}`);
  expect([errors, writes()]).toEqual([[expect.stringMatching(/is not written: .*this node/)], []]);
});

it("writes the same values on a node that can bear them, and judges a scope's too", async () => {
  const layers = { 'vm.min_free_kbytes': '67108864', 'vm.nr_hugepages': '4000', 'vm.overcommit_memory': '2' };
  const [large, small] = [await startAgent(hostOf(1024)), await startAgent(hostOf(8))];
  expect([(await large.tune(undefined, { layers })).errors, large.writes().length]).toEqual([[], 3]);
  expect([(await small.tune(undefined, { layers })).errors.length, small.writes()]).toEqual([3, []]);
});

it('counts the pools that a glob reaches together', async () => {
  const host = hostOf(8);
  const { errors } = await (await startAgent(host)).tune(`[sysfs]\n${poolOf('*')}=3`);
  expect([errors.length, host.read(poolOf(0)), host.read(poolOf(1))]).toEqual([1, '3', '0']);
});

it('keeps the last good value, and never doubts one that holds or a change for the better', async () => {
  const host = hostOf(8);
  const { tune } = await startAgent(host);
  await tune(sysctls('fs.file-max=10000'));
  expect([(await tune(sysctls('fs.file-max=100'))).errors.length, host.read('fs.file-max')]).toEqual([1, '10000']);
  host.write('fs.file-nr', '9990\t0\t10000');
  expect((await tune(sysctls('fs.file-max=10000'))).errors).toEqual([]);
  expect([(await tune(sysctls('fs.file-max=11000'))).errors, host.read('fs.file-max')]).toEqual([[], '11000']);
});

it('leaves out of the next boot a deferred value that would starve the node', () => {
  const assignments = Object.entries({ 'vm.min_free_kbytes': '67108864', 'vm.nr_hugepages': '3200' }).map(
    ([key, value]) => ({ key, value, ...addressOfSysctl(key) }),
  );
  const context = { root: new HostRoot(hostOf(8).root), allowsProgramKeys: false };
  expect(nextBootOf({ assignments, inForce: [], records: {} }, context).writes).toMatchObject([
    { path: '/proc/sys/vm/nr_hugepages', value: '3200' },
  ]);
});

it("writes no line for modprobe's own words", async () => {
  const host = hostOf(8);
  const { errors } = await (await startAgent(host)).tune('[modules]\nblacklist=nouveau\nkvm=nx_huge_pages=off');
  expect(errors).toEqual([expect.stringContaining('blocks nothing')]);
  expect(host.read('/etc/modprobe.d/tuned.conf')).not.toContain('blacklist');
});

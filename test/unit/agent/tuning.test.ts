import { mkdirSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { mustRun } from '../../../hack/lib/child.js';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { KernelFileBackend } from '../../../src/agent/backends/kernel-file.js';
import { HostRoot } from '../../../src/host/root.js';
import { startAgent, sysctls } from './rig.js';

describe('writing', () => {
  test('an edit writes only the key that changed, and a removed key gets its original back', async () => {
    const host = new ScratchHost({ 'vm.a': 7, 'vm.b': 8 });
    const { tune, writes } = await startAgent(host);
    await tune(sysctls('vm.a=1', 'vm.b=2'));
    expect(writes()).toEqual(['vm.a=1', 'vm.b=2']);
    await tune(sysctls('vm.a=1', 'vm.b=3'));
    expect(writes()).toEqual(['vm.b=3']);
    await tune(sysctls('vm.a=1'));
    expect([host.read('vm.a'), host.read('vm.b')]).toEqual(['1', '8']);
    expect(await tune(undefined)).toMatchObject({ profile: '', diagnostics: [], cmdline: '' });
    expect(host.read('vm.a')).toBe('7');
  });

  test('a floor that is met is never written, not even when it is removed', async () => {
    const host = new ScratchHost({ 'kernel.pid_max': 4194304 });
    const { tune, writes } = await startAgent(host);
    expect((await tune(sysctls('kernel.pid_max=>131072'))).diagnostics).toEqual([]);
    host.write('kernel.pid_max', 200000);
    await tune(undefined);
    expect(writes()).toEqual([]);
  });

  test.for([
    ['>8192', '>1024', '1024'],
    ['65536', '>4096', '4096'],
    ['65536', '>64', '128'],
    ['1', '<30', '30'],
  ])('an edit from %s to %s gives %s in one write, as on a new node', async ([before, after, value]) => {
    const host = new ScratchHost({ 'vm.a': 128 });
    const { tune, writes } = await startAgent(host);
    await tune(sysctls(`vm.a=${before}`));
    writes();
    for (const _ of [1, 2]) expect((await tune(sysctls(`vm.a=${after}`))).diagnostics).toEqual([]);
    expect(writes()).toEqual([`vm.a=${value}`]);
  });

  test('a list of flags is restored by writing the one that differs, since its file takes no more', async () => {
    const path = '/sys/kernel/debug/sched/features';
    const host = new ScratchHost({ [path]: 'PLACE_LAG HRTICK TTWU_QUEUE ' });
    await new KernelFileBackend({ root: new HostRoot(host.root) }).write(path, 'PLACE_LAG NO_HRTICK TTWU_QUEUE ');
    expect(host.read(path)).toBe('NO_HRTICK');
  });

  test.for([
    ['/sys/block/sdb/queue/nr_requests', 'skipped'],
    ['/sys/class/infiniband/mlx5_0/tc/1/traffic_class', 'skipped'],
    ['/sys/devices/system/cpu/intel_pstate/max_perf_pct', 'skipped'],
    ['/sys/devices/system/cpu/cpu9/cpufreq/scaling_governor', 'skipped'],
    ['/sys/block/sda/queue/nr_request', 'failed'],
    ['/sys/block/sda/queu/nr_requests', 'failed'],
    ['/sys/kernel/mm/ksm/run', 'failed'],
  ])('%s, which the node lacks, is %s', async ([path, state]) => {
    const host = new ScratchHost({ '/sys/block/sda/queue/nr_requests': 64, '/sys/devices/system/cpu/cpu0/online': 1 });
    const { settings, errors } = await (await startAgent(host)).tune(`[sysfs]\n${path}=1`);
    expect([settings, errors.length]).toMatchObject([[{ state }], state === 'failed' ? 1 : 0]);
  });

  test("a volume that takes over another's name has its own original, and no other writer", async () => {
    const [disk, text] = [
      '/sys/devices/virtual/block/dm-3',
      '[sysfs]\n/sys/devices/virtual/block/*/queue/read_ahead_kb=4096',
    ];
    const host = new ScratchHost({ [`${disk}/diskseq`]: 7, [`${disk}/queue/read_ahead_kb`]: 128 });
    const { tune, writes } = await startAgent(host);
    await tune(text);
    host.write(`${disk}/diskseq`, 8);
    host.write(`${disk}/queue/read_ahead_kb`, 2048);
    expect((await tune(text)).diagnostics).toEqual([]);
    await tune(undefined);
    expect(writes().map((one) => one.split('=')[1])).toEqual(['4096', '4096', '2048']);
  });

  test('a floor over an unreadable value is an error', async () => {
    const { tune } = await startAgent(new ScratchHost({ 'kernel.pid_max': 'junk' }));
    expect((await tune(sysctls('kernel.pid_max=>131072'))).errors).toEqual([expect.stringContaining('kernel.pid_max')]);
  });

  test('a missing key is reported, not created, and applied once it appears', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    const { tune } = await startAgent(host);
    const text = sysctls('vm.missing=1', 'vm.a=1');
    expect((await tune(text)).errors).toEqual([expect.stringMatching(/^vm.missing: .*no such key/)]);
    expect([host.read('vm.a'), host.read('vm.missing')]).toEqual(['1', undefined]);
    host.write('vm.missing', 0);
    expect((await tune(text)).errors).toEqual([]);
    expect(host.read('vm.missing')).toBe('1');
  });

  test('removing dirty_bytes writes the ratio back, and never a 0', async () => {
    const host = new ScratchHost({ 'vm.dirty_ratio': 20, 'vm.dirty_bytes': 0 });
    const { tune, writes } = await startAgent(host);
    await tune(sysctls('vm.dirty_bytes=65536'));
    host.write('vm.dirty_ratio', 0);
    await tune(sysctls('vm.dirty_bytes=65536'));
    await tune(undefined);
    expect(writes()).toEqual(['vm.dirty_bytes=65536', 'vm.dirty_ratio=20']);
  });

  test('a ratio that follows dirty_bytes is restored to the first ratio, not to the 0 between', async () => {
    const host = new ScratchHost({ 'vm.dirty_ratio': 20, 'vm.dirty_bytes': 0 });
    const { tune } = await startAgent(host);
    await tune(sysctls('vm.dirty_bytes=65536'));
    host.write('vm.dirty_ratio', 0);
    await tune(sysctls('vm.dirty_ratio=30'));
    await tune(undefined);
    expect(host.read('vm.dirty_ratio')).toBe('20');
  });

  test('of two keys that cancel each other only the later is enforced', async () => {
    const { tune, writes } = await startAgent(new ScratchHost({ 'vm.dirty_ratio': 20, 'vm.dirty_bytes': 0 }));
    const { warnings } = await tune(sysctls('vm.dirty_ratio=40', 'vm.dirty_bytes=65536'));
    expect(writes()).toEqual(['vm.dirty_bytes=65536']);
    expect(warnings).toEqual([expect.stringMatching(/^vm.dirty_ratio: it is skipped/)]);
  });

  test('a sysfs glob reaches each match, through links, and a later key outranks it', async () => {
    const file = (disk: string) => `/sys/devices/${disk}/scheduler`;
    const host = new ScratchHost({
      [file('sda')]: '[none] kyber',
      [file('sdb')]: 'none [bfq] kyber',
      [file('vda')]: '[none]',
    });
    mkdirSync(host.path('/sys/block'));
    for (const disk of ['sda', 'sdb', 'vda']) symlinkSync(`../devices/${disk}`, host.path(`/sys/block/${disk}`));
    const { tune } = await startAgent(host);
    await tune(`[sysfs]\n/sys/block/sd[a-z]/sched*=kyber\n${file('sdb')}=none`);
    expect(['sda', 'sdb', 'vda'].map((disk) => host.read(file(disk)))).toEqual(['kyber', 'none', '[none]']);
    await tune(undefined);
    expect(['sda', 'sdb'].map((disk) => host.read(file(disk)))).toEqual(['none', 'bfq']);
  });

  test('a value that comes to need exec is neither written nor restored', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    const { tune } = await startAgent(host);
    await tune(sysctls('vm.a=1'));
    expect((await tune(sysctls('vm.a=${f:exec:echo:2}'))).errors).toEqual([expect.stringContaining('vm.a')]);
    expect(host.read('vm.a')).toBe('1');
    await tune(undefined);
    expect(host.read('vm.a')).toBe('7');
  });
});

describe('confinement', () => {
  test('no key, link or glob leads outside the two trees', async () => {
    const outside = new ScratchHost({ '/target': 'untouched' });
    const host = new ScratchHost({ '/etc/target': 'untouched', 'vm.a': 0, '/sys/kernel/a': 0 });
    symlinkSync('/etc/target', host.path('vm.absolute'));
    symlinkSync('../../../etc/target', host.path('vm.relative'));
    symlinkSync(outside.path('/target'), host.path('vm.foreign'));
    symlinkSync('../../etc', host.path('/sys/kernel/etc'));
    symlinkSync('loop', host.path('vm.loop'));
    await mustRun('mkfifo', [host.path('vm.pipe')]);
    const keys = ['vm.absolute', 'vm.relative', 'vm.foreign', 'vm.loop', 'vm.pipe', 'vm', '//.//.etc.target'];
    const paths = ['/sys/../etc/target', '/sys/kernel/etc/target', '/sys/kernel/*/target', '/etc/target'];
    const { tune, writes } = await startAgent(host);
    const { errors } = await tune(
      [sysctls(...keys.map((key) => `${key}=x`)), '[sysfs]', ...paths.map((path) => `${path}=x`)].join('\n'),
    );
    expect(errors).toHaveLength(keys.length + paths.length);
    expect(writes()).toEqual([]);
    expect([host.read('/etc/target'), outside.read('/target')]).toEqual(['untouched', 'untouched']);
  });

  test('a glob cannot hide a key that names a program', async () => {
    const host = new ScratchHost({ '/sys/kernel/uevent_helper': '' });
    const text = '[sysfs]\n/sys/kernel/uevent_*=/tmp/x';
    expect((await (await startAgent(host)).tune(text)).errors).toEqual([
      expect.stringContaining('--allow-program-keys'),
    ]);
    expect(host.read('/sys/kernel/uevent_helper')).toBe('');
    await (await startAgent(host, { allowsProgramKeys: true })).tune(text);
    expect(host.read('/sys/kernel/uevent_helper')).toBe('/tmp/x');
  });
});

describe('other writers', () => {
  test('drift is repaired, with a warning that names the likely writer and fades', async () => {
    const key = 'net.netfilter.nf_conntrack_max';
    const host = new ScratchHost({ [key]: 1 });
    const { tune, clock } = await startAgent(host);
    await tune(sysctls(`${key}=5`));
    host.write(key, 9);
    expect(await tune(sysctls(`${key}=5`))).toMatchObject({
      errors: [],
      warnings: [expect.stringMatching(/wanted "5", found "9", probably written by kube-proxy/)],
    });
    expect(host.read(key)).toBe('5');
    await clock.advance(3_600_000);
    expect((await tune(sysctls(`${key}=5`))).warnings).toEqual([]);
  });

  test('a writer of ever new values changes the warning only a few times, even across restarts', async () => {
    const host = new ScratchHost({ 'vm.a': 1 });
    const warnings = new Set<string>();
    for (let value = 100; value < 110; value++) {
      host.write('vm.a', value);
      for (const warning of (await (await startAgent(host)).tune(sysctls('vm.a=5'))).warnings) warnings.add(warning);
    }
    expect([warnings.size, host.read('vm.a')]).toEqual([6, '5']);
  });

  test("a host file that disagrees is named; equal values, vendors' defaults and our own block are not", async () => {
    const host = new ScratchHost({
      ...Object.fromEntries(['a', 'b', 'c', 'd'].map((key) => [`vm.${key}`, 0])),
      'net.ipv4.ip_forward': 1,
      '/etc/sysctl.d/50-x.conf': '# mine\nvm/a = 9\nvm.b=1\nnet.ipv4.ip_forward=0',
      '/usr/lib/sysctl.d/50-vendor.conf': 'vm.c=9',
      '/etc/sysctl.d/99-k8s-general.conf': '# BEGIN tunebridge\nvm.d = 9\n# END tunebridge',
    });
    const { warnings } = await (await startAgent(host)).tune(sysctls('vm.a=1', 'vm.b=1', 'vm.c=1', 'vm.d=1'));
    expect(warnings).toEqual([
      expect.stringMatching(/^vm.a: wanted "1", found "9", in \/etc\/sysctl.d\/50-x.conf, line 2/),
    ]);
    expect([host.read('vm.a'), host.read('net.ipv4.ip_forward')]).toEqual(['1', '1']);
  });
});

describe('deferral', () => {
  const deferred = (mode: string, profile = 'p') => ({ profile, annotations: { 'tuned.openshift.io/deferred': mode } });

  test('"always" holds a change over a restart, until a reboot', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    const first = await startAgent(host);
    await first.tune(sysctls('vm.a=1'));
    expect((await first.tune(sysctls('vm.a=1'), deferred('always'))).awaitsReboot).toBeUndefined();
    await first.tune(sysctls('vm.a=2'), deferred('always', 'q'));
    const held = await (await startAgent(host)).tune(sysctls('vm.a=2'), deferred('always', 'q'));
    expect([host.read('vm.a'), held.awaitsReboot, held.cmdline]).toEqual([
      '1',
      expect.stringContaining('deferred'),
      undefined,
    ]);

    host.reboot({ 'vm.a': 7 });
    const after = await (await startAgent(host)).tune(sysctls('vm.a=2'), deferred('always', 'q'));
    expect([host.read('vm.a'), after.awaitsReboot]).toEqual(['2', undefined]);
  });

  test('"update" applies a switch and holds an edit, and removing it applies that', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    const { tune } = await startAgent(host);
    await tune(sysctls('vm.a=1'), deferred('update'));
    await tune(sysctls('vm.a=2'), deferred('update'));
    expect(host.read('vm.a')).toBe('1');
    await tune(sysctls('vm.a=2'), deferred('anything else'));
    expect(host.read('vm.a')).toBe('2');
  });

  test('kernel arguments await a reboot until /proc/cmdline has them', async () => {
    const host = new ScratchHost();
    const { tune } = await startAgent(host);
    const text = '[bootloader]\ncmdline_a=quiet dyndbg="file a.c +p" hugepages=5';
    expect(await tune(text)).toMatchObject({
      cmdline: 'quiet dyndbg="file a.c +p" hugepages=5',
      awaitsReboot: expect.stringMatching(/arguments dyndbg=file a.c \+p hugepages=5$/),
    });
    host.reboot({ '/proc/cmdline': 'ro hugepages=5 "dyndbg=file a.c +p" quiet' });
    expect((await tune(text)).awaitsReboot).toBeUndefined();
  });
});

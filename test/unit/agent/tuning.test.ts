import { existsSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { mustRun } from '../../../hack/lib/child.js';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { revert } from '../../../src/agent/revert.js';
import { startTuner } from './rig.js';

const sysctls = (...lines: string[]) => ['[sysctl]', ...lines].join('\n');

describe('writing', () => {
  test('an edit writes only the key that changed, and a removed key gets its original back', async () => {
    const host = new ScratchHost({ 'vm.a': 7, 'vm.b': 8 });
    const { tune, writes } = await startTuner(host);
    await tune(sysctls('vm.a=1', 'vm.b=2'));
    expect(writes()).toEqual(['vm.a=1', 'vm.b=2']);
    await tune(sysctls('vm.a=1', 'vm.b=3'));
    expect(writes()).toEqual(['vm.b=3']);
    await tune(sysctls('vm.a=1'));
    expect([host.read('vm.a'), host.read('vm.b')]).toEqual(['1', '8']);
    expect(await tune(undefined)).toMatchObject({ profile: '', remarks: [], cmdline: '' });
    expect(host.read('vm.a')).toBe('7');
  });

  test('a floor that is met is never written, not even when it is removed', async () => {
    const host = new ScratchHost({ 'kernel.pid_max': 4194304 });
    const { tune, writes } = await startTuner(host);
    expect((await tune(sysctls('kernel.pid_max=>131072'))).remarks).toEqual([]);
    host.write('kernel.pid_max', 200000);
    await tune(undefined);
    expect(writes()).toEqual([]);
  });

  test('a floor over an unreadable value is an error', async () => {
    const { tune } = await startTuner(new ScratchHost({ 'kernel.pid_max': 'junk' }));
    expect((await tune(sysctls('kernel.pid_max=>131072'))).errors).toEqual([expect.stringContaining('kernel.pid_max')]);
  });

  test('a missing key is reported, not created, and applied once it appears', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    const { tune } = await startTuner(host);
    const text = sysctls('vm.missing=1', 'vm.a=1');
    expect((await tune(text)).errors).toEqual([expect.stringMatching(/^vm.missing: .*no such key/)]);
    expect([host.read('vm.a'), host.read('vm.missing')]).toEqual(['1', undefined]);
    host.write('vm.missing', 0);
    expect((await tune(text)).errors).toEqual([]);
    expect(host.read('vm.missing')).toBe('1');
  });

  test('removing dirty_bytes writes the ratio back, and never a 0', async () => {
    const host = new ScratchHost({ 'vm.dirty_ratio': 20, 'vm.dirty_bytes': 0 });
    const { tune, writes } = await startTuner(host);
    await tune(sysctls('vm.dirty_bytes=65536'));
    host.write('vm.dirty_ratio', 0);
    await tune(sysctls('vm.dirty_bytes=65536'));
    await tune(undefined);
    expect(writes()).toEqual(['vm.dirty_bytes=65536', 'vm.dirty_ratio=20']);
  });

  test('a ratio that follows dirty_bytes is restored to the first ratio, not to the 0 between', async () => {
    const host = new ScratchHost({ 'vm.dirty_ratio': 20, 'vm.dirty_bytes': 0 });
    const { tune } = await startTuner(host);
    await tune(sysctls('vm.dirty_bytes=65536'));
    host.write('vm.dirty_ratio', 0);
    await tune(sysctls('vm.dirty_ratio=30'));
    await tune(undefined);
    expect(host.read('vm.dirty_ratio')).toBe('20');
  });

  test('of two keys that cancel each other only the later is enforced', async () => {
    const { tune, writes } = await startTuner(new ScratchHost({ 'vm.dirty_ratio': 20, 'vm.dirty_bytes': 0 }));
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
    const { tune } = await startTuner(host);
    await tune(`[sysfs]\n/sys/block/sd[a-z]/sched*=kyber\n${file('sdb')}=none`);
    expect(['sda', 'sdb', 'vda'].map((disk) => host.read(file(disk)))).toEqual(['kyber', 'none', '[none]']);
    await tune(undefined);
    expect(['sda', 'sdb'].map((disk) => host.read(file(disk)))).toEqual(['none', 'bfq']);
  });

  test('a value that comes to need exec is neither written nor restored', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    const { tune } = await startTuner(host);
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
    const { tune, writes } = await startTuner(host);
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
    expect((await (await startTuner(host)).tune(text)).errors).toEqual([
      expect.stringContaining('--allow-program-keys'),
    ]);
    expect(host.read('/sys/kernel/uevent_helper')).toBe('');
    await (await startTuner(host, { allowsProgramKeys: true })).tune(text);
    expect(host.read('/sys/kernel/uevent_helper')).toBe('/tmp/x');
  });
});

describe('other writers', () => {
  test('drift is repaired, with a warning that names the likely writer and fades', async () => {
    const key = 'net.netfilter.nf_conntrack_max';
    const host = new ScratchHost({ [key]: 1 });
    const { tune, clock } = await startTuner(host);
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

  test("a host file that disagrees is named; equal values, vendors' defaults and our own block are not", async () => {
    const host = new ScratchHost({
      ...Object.fromEntries(['a', 'b', 'c', 'd'].map((key) => [`vm.${key}`, 0])),
      'net.ipv4.ip_forward': 1,
      '/etc/sysctl.d/50-x.conf': '# mine\nvm/a = 9\nvm.b=1\nnet.ipv4.ip_forward=0',
      '/usr/lib/sysctl.d/50-vendor.conf': 'vm.c=9',
      '/etc/sysctl.d/99-k8s-general.conf': '# BEGIN tunebridge\nvm.d = 9\n# END tunebridge',
    });
    const { warnings } = await (await startTuner(host)).tune(sysctls('vm.a=1', 'vm.b=1', 'vm.c=1', 'vm.d=1'));
    expect(warnings).toEqual([
      expect.stringMatching(/^vm.a: wanted "1", found "9", in \/etc\/sysctl.d\/50-x.conf, line 2/),
    ]);
    expect([host.read('vm.a'), host.read('net.ipv4.ip_forward')]).toEqual(['1', '1']);
  });
});

describe('memory', () => {
  test('a restart writes nothing, and keeps the originals', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    await (await startTuner(host)).tune(sysctls('vm.a=1'));
    const { tune, writes } = await startTuner(host);
    await tune(sysctls('vm.a=1'));
    expect(writes()).toEqual([]);
    await tune(undefined);
    expect(host.read('vm.a')).toBe('7');
  });

  test('after a reboot the last good tuning is applied unasked, over new originals', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    await (await startTuner(host)).tune(sysctls('vm.a=1'));
    host.reboot({ 'vm.a': 8 });
    const { tune, offline } = await startTuner(host);
    await offline();
    expect(host.read('vm.a')).toBe('1');
    await tune(undefined);
    expect(host.read('vm.a')).toBe('8');
  });

  test.each(['[main]\ninclude=bsae\n[sysctl]\nvm.a=2', 'vm.a: 2'])(
    'the last good tuning is enforced in place of %j',
    async (text) => {
      const host = new ScratchHost({ 'vm.a': 7 });
      await (await startTuner(host)).tune(sysctls('vm.a=1'));
      host.write('vm.a', 5);
      expect(await (await startTuner(host)).tune(text, { profile: 'q' })).toMatchObject({
        profile: 'p',
        failed: 'q',
        cmdline: undefined,
      });
      expect(host.read('vm.a')).toBe('1');
    },
  );

  test('while the state cannot be saved, no new key is written and the old ones are enforced', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    const { tune } = await startTuner(host);
    const text = sysctls('vm.a=1', 'vm.late=1');
    await tune(text);
    host.write('/var/lib/tunebridge/.state.json.tunebridge-draft/blocker', '');
    host.write('vm.a', 5);
    host.write('vm.late', 0);
    expect((await tune(text)).errors).toContainEqual(
      expect.stringContaining('cannot save /var/lib/tunebridge/state.json'),
    );
    expect([host.read('vm.a'), host.read('vm.late')]).toEqual(['1', '0']);
    expect(await tune(sysctls('vm.a=2'))).toMatchObject({ failed: 'p' });
    host.remove('/var/lib/tunebridge/.state.json.tunebridge-draft');
    expect((await tune(text)).errors).toEqual([]);
  });

  test.each([
    ['{"version": 2}', 'a newer agent'],
    ['{"version": 1, "fi', 'JSON'],
  ])('the state file %s stops the agent, and is left as it is', async (text, cause) => {
    const host = new ScratchHost({ '/var/lib/tunebridge/state.json': text });
    await expect(startTuner(host)).rejects.toThrow(cause);
    expect(host.read('/var/lib/tunebridge/state.json')).toBe(text);
  });

  test('a revert restores everything and leaves nothing', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    await (await startTuner(host)).tune(`${sysctls('vm.a=1')}\n[modules]\nkvm=nested=1`);
    const { context, memory } = await startTuner(host);
    expect((await revert(context, memory)).remarks).toEqual([]);
    expect(host.read('vm.a')).toBe('7');
    expect([readdirSync(host.path('/var/lib')), readdirSync(host.path('/etc/modprobe.d'))]).toEqual([[], []]);
  });

  test('a revert that cannot restore a key says so, and keeps its original', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    await (await startTuner(host)).tune(sysctls('vm.a=1'));
    host.write('vm.a', 'two\nlines');
    const { context, memory } = await startTuner(host);
    expect((await revert(context, memory)).remarks).toMatchObject([{ key: 'vm.a' }]);
    expect((await startTuner(host)).memory.state.files['/proc/sys/vm/a']?.original).toBe('7');
  });

  test('a dry run tells wanted from actual, and changes nothing', async () => {
    const host = new ScratchHost({ 'vm.a': 7, 'vm.b': 2 });
    const { tune } = await startTuner(host, { dryRun: true });
    const { differences, cmdline } = await tune(`${sysctls('vm.a=1', 'vm.b=2')}\n[modules]\nkvm=+r nested=1`);
    expect(differences).toEqual([
      expect.stringContaining('modprobe.d'),
      expect.stringContaining('kvm'),
      'vm.a: wanted "1", found "7"',
    ]);
    expect([host.read('vm.a'), cmdline, existsSync(host.path('/var')), existsSync(host.path('/etc'))]).toEqual([
      '7',
      undefined,
      false,
      false,
    ]);
  });
});

describe('deferral', () => {
  const deferred = (mode: string, profile = 'p') => ({ profile, annotations: { 'tuned.openshift.io/deferred': mode } });

  test('"always" holds a change over a restart, until a reboot', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    const first = await startTuner(host);
    await first.tune(sysctls('vm.a=1'));
    expect((await first.tune(sysctls('vm.a=1'), deferred('always'))).awaitsReboot).toBeUndefined();
    await first.tune(sysctls('vm.a=2'), deferred('always', 'q'));
    const held = await (await startTuner(host)).tune(sysctls('vm.a=2'), deferred('always', 'q'));
    expect([host.read('vm.a'), held.awaitsReboot, held.cmdline]).toEqual([
      '1',
      expect.stringContaining('deferred'),
      undefined,
    ]);

    host.reboot({ 'vm.a': 7 });
    const after = await (await startTuner(host)).tune(sysctls('vm.a=2'), deferred('always', 'q'));
    expect([host.read('vm.a'), after.awaitsReboot]).toEqual(['2', undefined]);
  });

  test('"update" applies a switch and holds an edit, and removing it applies that', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    const { tune } = await startTuner(host);
    await tune(sysctls('vm.a=1'), deferred('update'));
    await tune(sysctls('vm.a=2'), deferred('update'));
    expect(host.read('vm.a')).toBe('1');
    await tune(sysctls('vm.a=2'), deferred('anything else'));
    expect(host.read('vm.a')).toBe('2');
  });

  test('kernel arguments await a reboot until /proc/cmdline has them', async () => {
    const host = new ScratchHost();
    const { tune } = await startTuner(host);
    const text = '[bootloader]\ncmdline_a=quiet dyndbg="file a.c +p" hugepages=5';
    expect(await tune(text)).toMatchObject({
      cmdline: 'quiet dyndbg="file a.c +p" hugepages=5',
      awaitsReboot: expect.stringMatching(/arguments dyndbg=file a.c \+p hugepages=5$/),
    });
    host.reboot({ '/proc/cmdline': 'ro hugepages=5 "dyndbg=file a.c +p" quiet' });
    expect((await tune(text)).awaitsReboot).toBeUndefined();
  });
});

describe('modules', () => {
  const file = '/etc/modprobe.d/tuned.conf';
  /** Records each call, in place of running it. */
  const recorder = (host: ScratchHost) => ({ hostExec: ['sh', '-c', 'echo "$@" >> "$0"', host.path('/calls')] });

  test('options are written, repaired, and replaced by what the file held before', async () => {
    const host = new ScratchHost({ [file]: '# from the package' });
    const { tune } = await startTuner(host);
    await tune('[modules]\nkvm=nested=1\nloop=');
    host.write(file, 'edited');
    await tune('[modules]\nkvm=nested=1\nloop=');
    expect(host.read(file)?.split('\n').slice(1)).toEqual(['options kvm nested=1']);
    await tune('[modules]\nkvm=nested=${f:exec:true}');
    expect(host.read(file)).toContain('options kvm nested=1');
    host.reboot();
    await tune(undefined);
    expect(host.read(file)).toBe('# from the package');
  });

  test('+r reloads a module once for each change of its options, and a reload that failed is not forgotten', async () => {
    const host = new ScratchHost({ '/sys/module/kvm_intel/refcnt': 0 });
    const failing = await startTuner(host);
    expect((await failing.tune('[modules]\nkvm-intel=+r nested=1')).errors).toEqual([
      expect.stringContaining('kvm-intel'),
    ]);
    const { tune } = await startTuner(host, recorder(host));
    await tune('[modules]\nkvm-intel=+r nested=1');
    await tune('[modules]\nkvm-intel=+r nested=1');
    expect(host.read('/calls')).toBe('modprobe --remove -- kvm-intel\nmodprobe -- kvm-intel');
  });

  test('+r reloads a module whose options were written before it was added', async () => {
    const host = new ScratchHost({ '/sys/module/kvm/refcnt': 0 });
    const { tune } = await startTuner(host, recorder(host));
    await tune('[modules]\nkvm=nested=1');
    expect(host.read('/calls')).toBeUndefined();
    await tune('[modules]\nkvm=+r nested=1');
    expect(host.read('/calls')).toBe('modprobe --remove -- kvm\nmodprobe -- kvm');
  });

  test('an options file that is masked by a link is reported, and what it leads to is left alone', async () => {
    const host = new ScratchHost({ '/dev/null': '', '/etc/modprobe.d/other.conf': '' });
    symlinkSync('/dev/null', host.path(file));
    const { tune } = await startTuner(host);
    const { errors } = await tune('[modules]\nkvm=nested=1');
    expect([host.read('/dev/null'), errors]).toEqual(['', [expect.stringContaining('it is a link to /dev/null')]]);
    expect((await tune('[modules]\nloop=')).errors).toEqual([]);
  });

  test('an index of modules that cannot be read does not hold back the keys', async () => {
    const host = new ScratchHost({ 'vm.a': 7, 'kernel.osrelease': '6.1', '/lib/modules/6.1/modules.dep/odd': '' });
    const { errors } = await (await startTuner(host)).tune(`${sysctls('vm.a=1')}\n[modules]\nkvm=nested=1`);
    expect([host.read('vm.a'), errors]).toEqual(['1', [expect.stringMatching(/^\[modules\]: /)]]);
  });

  test('a module that the kernel lacks is an error, and the others apply', async () => {
    const host = new ScratchHost({
      'kernel.osrelease': '6.1',
      '/lib/modules/6.1/modules.dep': 'kernel/net/br_netfilter.ko.xz: kernel/bridge.ko.xz',
    });
    const { errors } = await (await startTuner(host, recorder(host))).tune(
      '[modules]\nbr_netfilter=+r\nbr_netfliter=+r a=1',
    );
    expect(errors).toEqual([expect.stringMatching(/^br_netfliter: .*no such module/)]);
    expect([host.read('/calls'), host.read(file)]).toEqual(['modprobe -- br_netfilter', undefined]);
  });
});

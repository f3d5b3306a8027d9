import { symlinkSync } from 'node:fs';
import { machine } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readHostFacts } from '../../../src/host/facts.js';
import { HostRoot } from '../../../src/host/root.js';
import { nodeStock } from '../../../src/host/stock.js';
import { folderWith } from '../../support/tuning-files.js';

const rootWith = (files: Record<string, string>) => new HostRoot(folderWith(files));
const cpu = 'sys/devices/system/cpu';
const kernel = {
  'proc/sys/kernel/ostype': 'Linux\n',
  'proc/sys/kernel/hostname': 'w1\n',
  'proc/sys/kernel/osrelease': '6.1.0\n',
  'proc/sys/kernel/version': '#1 SMP\n',
};

describe("a host's facts", () => {
  it('are absent where its files are', async () => {
    expect(await readHostFacts(rootWith({ 'proc/cpuinfo/x': '' }))).toEqual({
      cmdline: '',
      variableFile: expect.any(Function),
    });
  });

  it('come from its files', async () => {
    const root = rootWith({
      ...kernel,
      'proc/sys/kernel/arch': 'riscv64\n',
      'proc/cmdline': 'ro quiet\n',
      'proc/cpuinfo': 'flags\t: fpu\n',
      [`${cpu}/online`]: '0,2,10\n',
      [`${cpu}/present`]: '0-10\n',
      [`${cpu}/cpu0/topology/physical_package_id`]: '0\n',
      [`${cpu}/cpu1/online`]: '0\n',
      [`${cpu}/cpu2/topology/physical_package_id`]: '1\n',
      [`${cpu}/cpu10/topology/physical_package_id`]: '1\n',
    });
    expect(await readHostFacts(root)).toEqual({
      onlineCpus: '0,2,10',
      presentCpus: '0-10',
      sockets: { 0: [0], 1: [2, 10] },
      cpuinfo: 'flags\t: fpu\n',
      uname: 'Linux w1 6.1.0 #1 SMP riscv64',
      isVirtual: false,
      cmdline: 'ro quiet',
      variableFile: expect.any(Function),
    });
  });

  it.for([
    [['package_01_die_00'], { 1: ['package_01_die_00'] }],
    [['package_01_die_00', 'uncore00', 'uncore01'], { 1: ['uncore00', 'uncore01'] }],
  ] as const)('have the uncores %j by package', async ([names, uncores]) => {
    const files = Object.fromEntries(names.map((name) => [`${cpu}/intel_uncore_frequency/${name}/package_id`, '1']));
    expect((await readHostFacts(rootWith(files))).uncores).toEqual(uncores);
  });

  it('take the machine from the process on an older kernel', async () => {
    expect((await readHostFacts(rootWith(kernel))).uname).toBe(`Linux w1 6.1.0 #1 SMP ${machine()}`);
  });

  it('keep what is known of the processors while the same ones are online', async () => {
    const root = rootWith({ [`${cpu}/online`]: '0-1', 'proc/cpuinfo': 'new' });
    const earlier = { cpuinfo: 'old', cmdline: '', variableFile: () => undefined };
    expect((await readHostFacts(root, { ...earlier, onlineCpus: '0-1' })).cpuinfo).toBe('old');
    expect((await readHostFacts(root, { ...earlier, onlineCpus: '0' })).cpuinfo).toBe('new');
  });

  it.for([
    [{ 'proc/cpuinfo': 'flags\t: fpu hypervisor\n' }, true],
    [{ 'sys/hypervisor/type': 'xen' }, true],
    [{ 'sys/class/dmi/id/sys_vendor': 'Amazon EC2', 'sys/class/dmi/id/product_name': 'm7g.large' }, true],
    [{ 'sys/class/dmi/id/sys_vendor': 'Amazon EC2', 'sys/class/dmi/id/product_name': 'm7g.metal' }, false],
    [{ 'proc/cpuinfo': 'Features\t: fp asimd\n' }, undefined],
  ] as const)('tell from %j that being virtual is %s', async ([files, isVirtual]) => {
    expect((await readHostFacts(rootWith(files))).isVirtual).toBe(isVirtual);
  });

  it('hold no text from outside /etc/tuned', async () => {
    const root = rootWith({ 'etc/tuned/p/v.conf': 'a=1', 'etc/tuned/big': 'x'.repeat(70_000), 'etc/secret': 'b=2' });
    symlinkSync('/etc/secret', join(root.folder, 'etc/tuned/out'));
    symlinkSync('..', join(root.folder, 'etc/tuned/up'));
    symlinkSync('p/v.conf', join(root.folder, 'etc/tuned/in'));
    const { variableFile } = await readHostFacts(root);
    const names = ['p/v.conf', 'in', 'big', 'out', 'up/secret', 'none'];
    expect(names.map((name) => variableFile(`/etc/tuned/${name}`))).toEqual([
      'a=1',
      'a=1',
      null,
      null,
      null,
      undefined,
    ]);
  });
});

describe("a host's stock profiles", () => {
  const sourcesOf = (root: HostRoot, folders: string[] = []) => {
    const stock = nodeStock(root, folders);
    return stock.names().flatMap((name) => stock.named(name).map((file) => file.originAt(1).source));
  };
  const paths = ['/etc/tuned/profiles', '/etc/tuned', '/usr/lib/tuned/profiles', '/usr/lib/tuned'].map(
    (folder) => `${folder}/p/tuned.conf`,
  );
  const files = Object.fromEntries([...paths, '/etc/tuned/tuned-main.conf'].map((path) => [path, '']));

  it('are none without TuneD', () => {
    expect(sourcesOf(rootWith({}))).toEqual([]);
  });

  it("come from both layouts, the admin's first", () => {
    expect(sourcesOf(rootWith(files))).toEqual(paths);
  });

  it('follow a link as the node would', () => {
    const root = rootWith({ 'etc/tuned/x': '', 'opt/p/tuned.conf': '[vm]' });
    symlinkSync('/opt/p', join(root.folder, 'etc/tuned/p'));
    const [profile] = nodeStock(root, []).named('p');
    expect(profile?.ini().sections.has('vm')).toBe(true);
  });

  it('give way to --profile-dir, which must hold some', () => {
    const folder = folderWith({ 'q/tuned.conf': '' });
    expect(sourcesOf(rootWith(files), [folder])).toEqual([join(folder, 'q/tuned.conf')]);
    expect(() => sourcesOf(rootWith(files), [join(folder, 'q')])).toThrow('holds no profile');
  });
});

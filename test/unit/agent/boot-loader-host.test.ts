import { describe, expect, it } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { blsFiles, cmdline, ENTRY, entryWith, GRUB, grubFiles, nodeWith } from './boot-loader-rig.js';
import { startAgent } from './rig.js';

const DISK = '/sys/devices/pci0/0:1/host0/block/sda/sda2';

/** It has 16 GiB, and its root is XFS on LVM. */
async function nodeBootedWith(own = '') {
  const node = await nodeWith({
    [ENTRY]: entryWith(`ro ${own}`),
    '/proc/cmdline': `ro ${own}`,
    '/proc/meminfo': 'MemTotal: 16777216 kB\nMemAvailable: 1000000 kB\nHugepagesize: 2048 kB\nHugetlb: 0 kB',
    'fs.file-max': '1000000',
    'fs.file-nr': '2000 0 1000000',
    '/proc/1/mountinfo': [
      '1 0 253:0 / / rw shared:1 - xfs /dev/mapper/root rw',
      '2 1 259:1 / /data rw - ext4 /dev/nvme0n1 rw',
      '3 1 0:50 / /var/lib/kubelet/pods/a/volumes/b rw - ceph mon:/ rw',
      '4 1 0:51 / /proc/sys/fs/binfmt_misc rw - binfmt_misc binfmt_misc rw',
    ].join('\n'),
    [`${DISK}/dev`]: '8:2',
    '/sys/class/block/nvme0n1/dev': '259:1',
    '/sys/module/overlay/refcnt': '9',
    '/sys/module/br_netfilter/refcnt': '0',
    '/sys/module/libahci/holders/ahci': '',
  });
  const { host } = node;
  host.link('/sys/dev/block/253:0', '/sys/devices/virtual/block/dm-0');
  host.link('/sys/devices/virtual/block/dm-0/slaves/sda2', DISK);
  host.link('/sys/devices/pci0/0:1/driver/module', '/sys/module/ahci');
  /** Boots with what the entry has. */
  const boot = () => node.reboot(/^options (.*)/m.exec(host.read(ENTRY)!)![1]!);
  /** Leaves what an agent that did not judge them would. */
  const plant = (args: string) => host.write(ENTRY, entryWith(`ro ${own} tunebridge.begin ${args} tunebridge.end`));
  return { ...node, boot, plant };
}

describe('arguments that the node would not survive', () => {
  it.for([
    ['default_hugepagesz=1G hugepagesz=1G hugepages=16', '16.0 GiB'],
    ['hugepages=10000000', 'starve'],
    ['hugepages=10256M', 'starve'],
    ['hugepagesz=1G hugepages=0:4,1:4 hugepagesz=2M hugepages=4000', '"hugepages=4000" is refused'],
    ['mem=4G hugepages=2048', '4.0 GiB'],
    ['hugepagesz=2M hugepages=4000', 'starve', 'hugepagesz=1G hugepages=8'],
    ['default_hugepagesz=1G', `the host's "hugepages=512"`, 'hugepages=512'],
    ['mem=64M', 'less than 1 GiB'],
    ['mem=512', 'less than 1 GiB'],
    ['mem=7.5G', 'less than 1 GiB'],
    ['sysctl.fs.file-max=100', 'cannot open files'],
    ['sysctl.vm.min_free_kbytes=67108864', 'starve'],
    ['sysctl.vm.nr_hugepages=8192', 'starve'],
    ['pci=off', 'every disk'],
    ['module_blacklist=nouveau,xfs', 'xfs, / cannot be mounted'],
    ['module_blacklist=nvme', '/data cannot be mounted'],
    ['modprobe.blacklist=ahci', '/ cannot be mounted'],
    ['module_blacklist=libahci', '/ cannot be mounted'],
    ['module_blacklist=overlay', 'containers'],
  ])('refuses %s', async ([args = '', words = '', own]) => {
    const { tune, contents, before } = await nodeBootedWith(own);
    expect((await tune(cmdline(args))).errors).toEqual([expect.stringContaining(words)]);
    expect(contents()).toEqual(before);
  });

  it.for(['isolcpus={{cpus}}', 'nohz_full=$CPUS', 'isolcpus=<no value>', 'nosmt {{ extra }}', 'kvm.a={{b}}'])(
    'refuses the template in %s',
    async (args) => {
      const { tune, contents, before } = await nodeWith(grubFiles);
      expect((await tune(cmdline(args))).errors).toEqual([expect.stringContaining("a template's text")]);
      expect(contents()).toEqual(before);
    },
  );

  it.for([
    'default_hugepagesz=1G hugepagesz=1G hugepages=12',
    'mem=8G hugepages=1024 sysctl.vm.nr_hugepages=3000 sysctl.fs.file-max=30000 pci=realloc=off',
    'module_blacklist=nouveau,ceph,binfmt_misc,br_netfilter',
  ])('takes %s', async (args) => {
    const { tune, isAsked } = await nodeBootedWith();
    expect([(await tune(cmdline(args))).diagnostics, isAsked()]).toEqual([[], true]);
  });

  it('keeps those that the node has booted with, through other edits', async () => {
    const { host, tune, plant, boot } = await nodeBootedWith();
    const args = 'hugepagesz=1G hugepages=15 pci=off module_blacklist=xfs sysctl.fs.file-max=100';
    plant(args);
    boot();
    expect(await tune(cmdline(args))).toMatchObject({ diagnostics: [], awaitsReboot: undefined });
    expect((await tune(cmdline(`${args} nosmt`))).diagnostics).toEqual([]);
    expect(host.read(ENTRY)).toContain(`${args} nosmt`);
  });

  it('withdraws the request for a reboot while those that are written are refused', async () => {
    const { host, tune, isAsked } = await nodeBootedWith();
    await tune(cmdline('module_blacklist=btrfs'));
    host.write('/proc/1/mountinfo', '1 0 0:30 / / rw - btrfs /dev/sda2 rw');
    expect((await tune(cmdline('module_blacklist=btrfs'))).awaitsReboot).not.toContain('reboot pending');
    expect(isAsked()).toBe(false);
    host.remove('/proc/1/mountinfo');
    await tune(cmdline('module_blacklist=btrfs'));
    expect(isAsked()).toBe(true);
  });
});

describe("the host's own arguments", () => {
  it.for([
    ['isolcpus=2-3 nohz_full=2-3', 'isolcpus=2-7 nohz_full=2-7'],
    ['default_hugepagesz=1G hugepagesz=1G hugepages=4', 'hugepagesz=1G hugepages=8'],
    ['hugepagesz=1G hugepages=2', 'hugepages=512'],
    ['default_hugepagesz=1G', 'default_hugepagesz=1G hugepages=4'],
    ['intel_pstate=disable', 'intel_pstate=passive'],
    ['module_blacklist=nouveau', 'module_blacklist=irdma'],
  ])('%s stand in the way of %s, until they are removed', async ([own = '', args = '']) => {
    const { host, tune, contents, before, isAsked } = await nodeBootedWith(own);
    expect(await tune(cmdline(args))).toMatchObject({
      errors: [expect.stringContaining(`the host's "${own}"`)],
      withheld: ['[bootloader]'],
    });
    expect(contents()).toEqual(before);
    host.write(ENTRY, entryWith('ro'));
    expect([(await tune(cmdline(args))).errors, isAsked()]).toEqual([[], true]);
  });

  it.for([
    ['isolcpus=2,3 hugepagesz=1G hugepages=2', 'isolcpus=2-3 hugepagesz=1G hugepages=2 hugepagesz=2M hugepages=8'],
    ['default_hugepagesz=1G', 'hugepages=4'],
    ['module_blacklist=nouveau irqaffinity=0-3', 'module_blacklist=irdma,nouveau irqaffinity=0'],
    ['transparent_hugepage=never transparent_hugepage=always', 'transparent_hugepage=never'],
  ])('%s leave room for %s', async ([own = '', args = '']) => {
    const { tune, boot, isAsked } = await nodeBootedWith(own);
    expect([(await tune(cmdline(args))).diagnostics, isAsked()]).toEqual([[], true]);
    boot();
    expect(await tune(cmdline(args))).toMatchObject({ diagnostics: [], awaitsReboot: undefined });
  });

  it.for([
    ['isolcpus=2-3', 'isolcpus=2-7', 'errors'],
    ['module_blacklist=nouveau', 'module_blacklist=irdma', 'warnings'],
  ] as const)('%s are named after a boot with %s', async ([own, args, severity]) => {
    const { host, tune, plant, boot, isAsked } = await nodeBootedWith(own);
    plant(args);
    boot();
    expect((await tune(cmdline(args)))[severity]).toEqual([expect.stringContaining(own)]);
    expect([host.read(ENTRY), isAsked()]).toEqual([expect.stringContaining(args), false]);
  });

  it.for([
    [{ [GRUB]: '\tlinux /vmlinuz ro -- 3' }, '"--"'],
    [{ [GRUB]: '\tlinux /vmlinuz ro isolcpus=1' }, '"isolcpus=1"'],
    [{ [ENTRY]: entryWith('$kernelopts'), '/boot/grub2/grubenv': 'kernelopts=ro isolcpus=1' }, '"isolcpus=1"'],
    [{ [ENTRY]: entryWith('$kernelopts'), '/boot/grub2/grub.cfg': ' set kernelopts="isolcpus=1"' }, '"isolcpus=1"'],
    [{ [GRUB]: 'set tuned_params="nosmt isolcpus=1"\n\tlinux /vmlinuz ro $tuned_params' }, '"isolcpus=1"'],
    [{ [GRUB]: '\tlinux /vmlinuz ro ${extra}', '/boot/grub/grubenv': 'extra=isolcpus=1' }, '"isolcpus=1"'],
    [
      {
        [ENTRY]: entryWith('ro'),
        '/boot/loader/entries/3f-5.9.conf': entryWith('ro isolcpus=1', '5.9'),
        '/boot/grub2/grubenv': 'saved_entry=3f-5.9',
      },
      '"isolcpus=1"',
    ],
  ] as const)('are found in %j', async ([files, own]) => {
    const { tune, contents, before } = await nodeWith(files);
    expect((await tune(cmdline('isolcpus=2'))).errors).toEqual([expect.stringContaining(`the host's ${own}`)]);
    expect(contents()).toEqual(before);
  });

  it.for([grubFiles, blsFiles])('are not our earlier ones: %$', async (files) => {
    const { tune, reboot } = await nodeWith(files);
    await tune(cmdline('isolcpus=1'));
    reboot('isolcpus=1');
    expect((await tune(cmdline('isolcpus=2'))).errors).toEqual([]);
  });

  it('are not those that a lost drop-in has left in grub.cfg', async () => {
    const menu = '\tlinux /v ro isolcpus=1\nsubmenu "W" --id tunebridge-previous {\n\tlinux /v ro\n}';
    const { tune } = await nodeWith({ [GRUB]: menu });
    expect((await tune(cmdline('isolcpus=2'))).errors).toEqual([]);
  });
});

it.for([
  ['hugepages=4 hugepagesz=1G', 'hugepagesz=1G hugepages=4', true],
  ['console=a console=b', 'console=b console=a', true],
  ['nosmt psi=1', 'psi=1 nosmt', false],
] as const)('a new order needs a reboot if it has a new meaning: %s', async ([first, second, isNeeded]) => {
  const { tune, boot, isAsked } = await nodeBootedWith();
  await tune(cmdline(first));
  boot();
  await tune(cmdline(first));
  expect([(await tune(cmdline(second))).awaitsReboot !== undefined, isAsked()]).toEqual([isNeeded, isNeeded]);
});

describe('the boot loader in use', () => {
  const GRUB2 = '/boot/grub2/grub.cfg';
  const ON_ESP = '/boot/efi/loader/entries/a.conf';
  const LOADER_INFO = '/sys/firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f';
  const menu = grubFiles[GRUB];

  it.for([
    [{ ...grubFiles, ...blsFiles, [LOADER_INFO]: `\x06\0\0\0${'systemd-boot 257'.split('').join('\0')}` }, ENTRY],
    [{ ...grubFiles, ...blsFiles, '/proc/cmdline': 'initrd=\\a\\initrd ro' }, ENTRY],
    [{ ...blsFiles, [GRUB2]: `insmod blscfg\nblscfg\n${menu}` }, ENTRY],
    [{ ...blsFiles, [GRUB2]: menu, '/boot/efi/EFI/redhat/grub.cfg': 'blscfg' }, ENTRY],
    [{ ...grubFiles, [ON_ESP]: entryWith('ro'), '/proc/cmdline': 'BOOT_IMAGE=/vmlinuz ro' }, GRUB],
  ] as const)('is the only one written: %$', async ([files, config]) => {
    const { host, tune } = await nodeWith(files);
    expect((await tune(cmdline('nosmt'))).errors).toEqual([]);
    expect([GRUB, ENTRY, ON_ESP].filter((path) => host.read(path)?.includes('nosmt'))).toEqual([config]);
  });

  it('may be either after kexec, which leaves no sign of it, so both are written', async () => {
    const { host, tune } = await nodeWith({ ...grubFiles, [ON_ESP]: entryWith('ro') });
    expect((await tune(cmdline('nosmt'))).errors).toEqual([]);
    expect([GRUB, ON_ESP].filter((path) => host.read(path)?.includes('nosmt'))).toEqual([GRUB, ON_ESP]);
  });

  it('is not entries that GRUB does not read, though ours are taken out of those', async () => {
    const { host, tune, contents, before } = await nodeWith({ ...blsFiles, [GRUB2]: menu });
    expect((await tune(cmdline('nosmt'))).errors).toEqual([expect.stringContaining('boots from neither')]);
    expect(contents()).toEqual(before);
    host.write(ENTRY, entryWith('ro quiet tunebridge.begin nosmt tunebridge.end'));
    await tune(undefined);
    expect(contents()).toEqual(before);
  });
});

it("warns where somebody else writes the arguments, and the host's take their place", async () => {
  const host = new ScratchHost({ '/proc/cmdline': 'ro isolcpus=2-3 console=tty0 isolcpus=2-7 console=ttyS0' });
  const { warnings } = await (await startAgent(host)).tune('[bootloader]\ncmdline=isolcpus=2-7 console=tty0');
  expect(warnings).toEqual([expect.stringContaining('not take isolcpus=2-7, since it has booted with isolcpus=2-3')]);
});

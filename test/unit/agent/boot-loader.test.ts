import { describe, expect, it } from 'vitest';
import { refusalOfArgument } from '../../../src/tuned/plugins/bootloader.js';
import {
  blsFiles,
  cmdline,
  ENTRY,
  entryWith,
  FALLBACK,
  GRUB,
  grubFiles,
  nodeWith,
  SENTINEL,
} from './boot-loader-rig.js';

describe.for([
  ['GRUB', grubFiles, GRUB],
  ['BLS', blsFiles, ENTRY],
] as const)('with %s', ([, files, config]) => {
  it('awaits a reboot until the kernel has the arguments, and until it has lost them', async () => {
    const { host, tune, isAsked, reboot, contents, before, writes } = await nodeWith(files);
    const profile = cmdline('quiet nosmt');
    expect(await tune(profile)).toMatchObject({ awaitsReboot: 'reboot pending: the running kernel lacks nosmt' });
    expect([host.read(config), isAsked()]).toEqual([expect.stringContaining(' quiet nosmt'), true]);
    reboot('quiet nosmt');
    writes();
    expect(await tune(profile)).toMatchObject({ awaitsReboot: undefined, diagnostics: [] });
    expect([writes(), isAsked()]).toEqual([[], false]);

    expect((await tune(undefined)).awaitsReboot).toBe('reboot pending: the running kernel still has nosmt');
    expect(isAsked()).toBe(true);
    reboot('');
    expect((await tune(undefined)).awaitsReboot).toBeUndefined();
    expect(contents()).toEqual(before);
  });

  it('repairs what somebody else has undone', async () => {
    const { host, tune } = await nodeWith(files);
    await tune(cmdline('nosmt'));
    for (const [path, text] of Object.entries(files)) host.write(path, text);
    await tune(cmdline('nosmt'));
    expect(host.read(config)).toContain('nosmt');
  });

  it('leaves them without the flag, and takes them out on a revert', async () => {
    const { host, tune, start, contents, before } = await nodeWith(files);
    await tune(cmdline('nosmt'));
    const agent = await start(false);
    expect((await agent.tune(undefined)).warnings).toEqual([expect.stringContaining('the boot loader keeps')]);
    expect(host.read(config)).toContain('nosmt');
    expect((await agent.revert()).diagnostics).toEqual([]);
    expect(contents()).toEqual(before);
  });

  it('takes them out though the state file was lost', async () => {
    const { host, tune, start, reboot, contents, before } = await nodeWith(files);
    await tune(cmdline('nosmt'));
    host.remove('/var/lib/tunebridge');
    reboot('nosmt');
    const agent = await start();
    expect((await agent.tune(undefined)).awaitsReboot).toContain('still has nosmt');
    reboot('');
    await agent.tune(undefined);
    expect(contents()).toEqual(before);
  });

  it('asks for a reboot to lose an argument that the kernel had before it was written', async () => {
    const { tune, reboot, isAsked } = await nodeWith(files);
    reboot('nosmt');
    await tune(cmdline('nosmt'));
    expect(isAsked()).toBe(false);
    expect([(await tune(undefined)).awaitsReboot, isAsked()]).toEqual([
      expect.stringContaining('still has nosmt'),
      true,
    ]);
  });

  it.for([undefined, '[main]', '[bootloader]\nenabled=false', cmdline('a=1')])(
    'leaves them, and offers none, while their section is skipped and the profile is %j',
    async (profile) => {
      const { tune, start, reboot, contents } = await nodeWith(files);
      await tune(cmdline('nosmt'));
      reboot('nosmt');
      const before = contents();
      expect((await (await start(true, ['bootloader'])).tune(profile)).cmdline).toBeUndefined();
      expect(contents()).toEqual(before);
    },
  );

  it('keeps them, with no state file, until it knows the tuning', async () => {
    const { host, tune, start, reboot, contents } = await nodeWith(files);
    await tune(cmdline('nosmt'));
    host.remove('/var/lib/tunebridge');
    reboot('nosmt');
    const [before, agent] = [contents(), await start()];
    await agent.offline();
    expect((await agent.tune('[main]\ninclude=misspelt')).isResolved).toBe(false);
    await (await start()).offline();
    expect(contents()).toEqual(before);
  });
});

describe('the request for a reboot', () => {
  it('is made once, whether the arguments never arrive or change with each boot', async () => {
    const { start, isAsked, reboot } = await nodeWith(blsFiles);
    const asks: boolean[] = [];
    for (const args of ['a=1', 'a=1', 'a=2', 'a=1', 'a=2']) {
      await (await start()).tune(cmdline(args));
      asks.push(isAsked());
      reboot('');
    }
    expect(asks).toEqual([true, false, true, false, false]);
  });

  it('is not made when somebody boots the previous entry', async () => {
    const { tune, isAsked, reboot } = await nodeWith(blsFiles);
    for (const running of ['nosmt', '']) {
      await tune(cmdline('nosmt'));
      await tune(cmdline('nosmt'));
      reboot(running);
    }
    expect((await tune(cmdline('nosmt'))).awaitsReboot).toContain('no other reboot is asked for');
    expect(isAsked()).toBe(false);
  });

  it('is made to lose an argument that only another entry has from the host', async () => {
    const other = { '/boot/loader/entries/3f-5.9.conf': entryWith('ro nomodeset', '5.9'), 'kernel.osrelease': '6.1' };
    const { tune, isAsked, reboot } = await nodeWith({ ...blsFiles, ...other });
    await tune(cmdline('nomodeset'));
    reboot('nomodeset');
    await tune(undefined);
    expect(isAsked()).toBe(true);
  });

  it('ends with the boot, though the kernel has the argument built in', async () => {
    const { tune, reboot } = await nodeWith(blsFiles);
    reboot('nosmt');
    await tune(cmdline('nosmt'));
    await tune(undefined);
    reboot('nosmt');
    expect((await tune(undefined)).awaitsReboot).toBeUndefined();
  });

  it('is made for a new order of arguments that repeat', async () => {
    const { tune, isAsked, reboot } = await nodeWith(blsFiles);
    reboot('hugepagesz=1G hugepages=4 hugepagesz=2M hugepages=8');
    await tune(cmdline('hugepagesz=1G hugepages=8 hugepagesz=2M hugepages=4'));
    expect(isAsked()).toBe(true);
  });

  it.for([
    [{}, false],
    [{ [SENTINEL]: 'theirs' }, true],
    [{ [`${SENTINEL}.pkgs`]: 'libc6' }, true],
  ] as const)("is withdrawn with the change, unless it is also somebody else's: %j", async ([files, stays]) => {
    const { tune, isAsked } = await nodeWith({ ...blsFiles, ...files });
    await tune(cmdline('nosmt'));
    await tune(undefined);
    expect(isAsked()).toBe(stays);
  });

  it('is not made for a deferred change, which the next boot brings', async () => {
    const { host, tune, isAsked, reboot } = await nodeWith(blsFiles);
    const deferred = () => tune(cmdline('nosmt'), { annotations: { 'tuned.openshift.io/deferred': 'always' } });
    await deferred();
    expect([host.read(ENTRY), isAsked()]).toEqual([expect.stringContaining('nosmt'), false]);
    reboot('nosmt');
    expect([(await deferred()).awaitsReboot, isAsked()]).toEqual([undefined, false]);
  });
});

describe('nothing changes', () => {
  it.for([
    ['[bootloader]\ncmdlin=nosmt', 'cmdlin'],
    ['[bootlader]\ncmdline=nosmt', 'bootlader'],
    [cmdline('isolcpus=${cores}'), 'unknown'],
    [cmdline('nosmt init=/bin/sh'), '"init=/bin/sh" is refused'],
    [cmdline('memmap=4G$12G'), 'boot loaders differ'],
    [cmdline(`isolcpus=${'1,'.repeat(1020)}`), 'cuts them at 2048'],
    [cmdline(`isolcpus=${'1,'.repeat(1005)}`), 'cuts them at 2048'],
  ])('for the fault %$', async ([profile, words]) => {
    const { tune, reboot, contents } = await nodeWith(blsFiles);
    await tune(cmdline('nosmt'));
    reboot('nosmt');
    const before = contents();
    expect((await tune(profile)).errors.join()).toContain(words);
    expect(contents()).toEqual(before);
  });

  it.for([
    [{}, 'errors', 'neither GRUB'],
    [{ ...blsFiles, '/run/ostree-booted': '' }, 'errors', 'that may be edited'],
    [{ ...blsFiles, '/etc/machine-config-daemon/currentconfig': '' }, 'warnings', 'MachineConfig daemon'],
  ] as const)('on the host %$, which says why', async ([files, severity, words]) => {
    const { tune, contents, before } = await nodeWith(files);
    expect((await tune('[main]')).diagnostics).toEqual([]);
    expect((await tune(cmdline('nosmt')))[severity]).toEqual([expect.stringContaining(words)]);
    expect(contents()).toEqual(before);
  });

  it.for(['pause', 'dry run', 'skip_grub_config'])('under a %s', async (restraint) => {
    const { tune, contents, before } = await nodeWith(grubFiles, restraint === 'dry run');
    const profile = `${cmdline('nosmt')}\nskip_grub_config=${restraint === 'skip_grub_config'}`;
    expect((await tune(profile, { paused: restraint === 'pause' })).errors).toEqual([]);
    expect(contents()).toEqual(before);
  });

  it('while the generator fails, which is then left in peace for a while', async () => {
    const { tune, programs, contents, before, clock, isAsked } = await nodeWith(grubFiles);
    programs.fault = 'no space';
    await tune(cmdline('nosmt'));
    expect(await tune(cmdline('nosmt'))).toMatchObject({
      errors: [expect.stringContaining('no space')],
      awaitsReboot: 'the running kernel lacks nosmt, and the boot loader is not up to date',
    });
    expect([programs.runs, contents()]).toEqual([1, before]);
    programs.fault = undefined;
    await clock.advance(300_000);
    expect([(await tune(cmdline('nosmt'))).errors, isAsked()]).toEqual([[], true]);
  });
});

it('keeps text as text for the shell and for GRUB', async () => {
  const { host, tune } = await nodeWith(grubFiles);
  expect((await tune(cmdline('a=$(b);c d="e f" memmap=4G$12G g'))).errors).toEqual([]);
  expect(host.read(GRUB)).toBe("linux\t/vmlinuz ro quiet 'a=$(b);c' 'd=e f' 'memmap=4G$12G' g");
});

it.for([
  ['10_linux', []],
  ['10_linux_zfs', [expect.stringContaining('no entry without them could be kept')]],
] as const)('needs a way back, where the kernels of the menu come from %s', async ([source, errors]) => {
  const parts = ['10_linux', '10_linux_zfs'].map((script) => {
    const mark = (word: string) => `### ${word} /etc/grub.d/${script} ###\n`;
    return `${mark('BEGIN')}${script === source ? `${grubFiles[GRUB]}\n` : ''}${mark('END')}`;
  });
  const { tune, isAsked } = await nodeWith({ [GRUB]: parts.join('\n') });
  expect([(await tune(cmdline('nosmt'))).errors, isAsked()]).toEqual([errors, errors.length === 0]);
});

it('asks for no reboot if a later drop-in overrides ours', async () => {
  const { tune, isAsked } = await nodeWith({
    ...grubFiles,
    '/etc/default/grub.d/zzz.cfg': 'GRUB_CMDLINE_LINUX_DEFAULT=',
  });
  expect([(await tune(cmdline('nosmt'))).errors, isAsked()]).toEqual([
    [expect.stringContaining('left them out')],
    false,
  ]);
});

it("keeps a BLS entry without them, and finds them in a new kernel's", async () => {
  const rescue = '/boot/loader/entries/3f-0-rescue.conf';
  const { host, tune } = await nodeWith({ ...blsFiles, [ENTRY]: entryWith('ro -- 3'), [rescue]: entryWith('ro') });
  await tune(cmdline('nosmt'));
  expect(host.read(ENTRY)).toBe(entryWith('ro tunebridge.begin nosmt tunebridge.end -- 3'));
  expect(host.read(FALLBACK)).toMatch(/^title Without.*\nlinux \/vmlinuz-6.1\noptions ro -- 3\n/);
  expect(host.read(rescue)).toBe(entryWith('ro'));

  const added = '/boot/loader/entries/3f-6.2.conf';
  host.write(added, entryWith(`${host.read('/etc/kernel/cmdline')} theirs`, '6.2'));
  expect(host.read(added)).toContain('nosmt');
  await tune(undefined);
  expect(host.read(added)).toBe(entryWith('ro quiet theirs', '6.2'));
});

it.for([
  ['options ro\noptions thp=on|\ninitrd /i', '# Ours\nro\nthp=on|\n# End'],
  ['options ro|\r\ninitrd /i\r', 'ro|\r'],
  ['options ro| -- a\noptions b', 'ro| -- a\nb'],
])("puts them after all of the host's, at the bar in %j and %j", async ([entry = '', template = '']) => {
  const filesWith = (ours: string) => [entry, template].map((text) => text.replace('|', ours));
  const [hostsEntry = '', hostsTemplate = ''] = filesWith('');
  const { host, tune, contents, before } = await nodeWith({
    [ENTRY]: hostsEntry,
    '/etc/kernel/cmdline': hostsTemplate,
  });
  await tune(cmdline('thp=off'));
  expect([host.read(ENTRY), host.read('/etc/kernel/cmdline')]).toEqual(
    filesWith(' tunebridge.begin thp=off tunebridge.end').map((text) => text.trim()),
  );
  await tune(undefined);
  expect(contents()).toEqual(before);
});

it.for([
  [
    'always',
    'root=/dev/sdb rootflags=x noinitrd single 1 -- -b rd.luks=0 cgroup_disable=memory tunebridge.end a=\\b "a',
  ],
  ['by default', 'init=/x "init=/x" rdinit=/x systemd.run=x systemd.debug-shell rd.systemd.unit=x LD_PRELOAD=/x'],
  ['by default', 'sysctl.kernel.core_pattern=|/x sysctl/kernel/modprobe=/x drbd.usermode-helper=/x'],
  ['never', 'nosmt isolcpus=domain,1-3 systemd.cpu_affinity=0 rd.driver.blacklist=nouveau init_on_alloc=0 acpi_osi=!'],
])('%s refuses %s', ([when, args]) => {
  for (const argument of args!.split(' ')) {
    const refused = [false, true].map((allows) => refusalOfArgument(argument, allows) !== undefined);
    expect(refused, argument).toEqual([when !== 'never', when === 'always']);
  }
});

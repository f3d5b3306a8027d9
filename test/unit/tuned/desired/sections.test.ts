import { describe, expect, it } from 'vitest';
import { blankHost, diagnosticsOf, nodeTuned, tuningOf, twoSockets, writesOf } from '../../../support/node-tuning.js';

const thp = '/sys/kernel/mm/transparent_hugepage';

describe('a key leads to its file', () => {
  it.for([
    ['sysctl', 'net.ipv4.conf.eth0/100.rp_filter=2', '/proc/sys/net/ipv4/conf/eth0.100/rp_filter=2'],
    ['sysctl', 'net.ipv4.tcp_rmem="1 2 3"', '/proc/sys/net/ipv4/tcp_rmem=1 2 3'],
    ['sysctl', 'net.core.somaxconn=>2048', '/proc/sys/net/core/somaxconn=>2048'],
    ['sysctl', 'net.ipv4.ip_local_reserved_ports=', '/proc/sys/net/ipv4/ip_local_reserved_ports='],
    ['sysctl', 'vendor.not_in_any_catalogue=1', '/proc/sys/vendor/not_in_any_catalogue=1'],
    ['sysctl', 'kernel.core_pattern=/cores/\\${name}', '/proc/sys/kernel/core_pattern=/cores/${name}'],
    ['sysfs', '//sys/block/x/../sd*/./queue/scheduler=none', '/sys/block/sd*/queue/scheduler=none'],
    ['vm', 'transparent_hugepages=never', `${thp}/enabled=never`],
    ['vm', 'transparent_hugepage="madvise"', `${thp}/enabled=madvise`],
    ['vm', 'transparent_hugepage.defrag=defer+madvise', `${thp}/defrag=defer+madvise`],
    ['vm', 'dirty_bytes=8192', '/proc/sys/vm/dirty_bytes=8192'],
    ['vm', 'dirty_bytes=40%', '/proc/sys/vm/dirty_ratio=40'],
    ['vm', 'dirty_background_bytes=0%', '/proc/sys/vm/dirty_background_ratio=0'],
    ['vm', 'dirty_background_ratio=100', '/proc/sys/vm/dirty_background_ratio=100'],
  ])('[%s] %s', ([section, line, write]) => {
    const tuning = tuningOf(`[${section}]\n${line}`);
    expect([writesOf(tuning), tuning.diagnostics]).toEqual([[write], []]);
  });
});

describe('a key that leads nowhere is an error, with no assignment', () => {
  it.for([
    ['sysctl', 'net.//.//.etc.passwd'],
    ['sysctl', '../../etc/passwd'],
    ['sysctl', 'net..core'],
    ['sysctl', 'net./.core'],
    ['sysctl', '.vm.swappiness'],
    ['sysctl', 'vm/swappiness'],
    ['sysctl', 'net.ipv4.conf.*.rp_filter'],
    ['sysctl', 'net.ipv4.neigh.default.retrans_time'],
    ['sysctl', 'net.ipv6.neigh.eth0.base_reachable_time'],
    ['sysfs', '/sys/../etc/passwd'],
    ['sysfs', '/system/x'],
    ['sysfs', '/sys/'],
    ['sysfs', 'sys/x'],
    ['sysfs', '/sys/${device}/x'],
    ['vm', 'transparent_hugepagse'],
    ['modules', '../evil'],
    ['modules', '-r'],
    ['bootloader', 'initrd_add_dir'],
    ['sysctl', 'script_pre'],
  ])('[%s] %s', ([section, key = '']) => {
    expect(tuningOf(`[${section}]\n${key}=1`)).toMatchObject({
      assignments: [],
      cmdline: '',
      diagnostics: [{ severity: 'error', key, message: expect.stringContaining(key) }],
    });
  });
});

describe('a value that cannot be written leaves its key alone', () => {
  it.for([
    ['[sysctl]\nvm.swappiness=${f:strip:${f:exec:echo:1}}', 'never runs exec'],
    ['[sysctl]\nvm.swappiness=${f:lscpu_check:L3 cache:1:2}', "do not give lscpu's line"],
    ['[sysctl]\nvm.swappiness=${f:cpulist_invert:${f:nothing:1}}', 'no function "nothing"'],
    ['[sysctl]\nvm.swappiness=${f:cpulist_invert:${f:kb2s:x}}', 'cannot use its arguments'],
    ['[sysctl]\nvm.swappiness=${g:x}', 'correct the call'],
    ['[sysctl]\nvm.swappiness=${level}', '"${level}" does not expand'],
    ['[sysctl]\nvm.swappiness=1\n  vm.dirty_ratio=2', 'several lines'],
    ['[sysctl]\nkernel.core_pattern="|/bin/x"', '--allow-program-keys'],
    ['[sysctl]\nkernel.modprobe=/bin/x', '--allow-program-keys'],
    ['[sysfs]\n/sys/x/../kernel/uevent_helper=/bin/x', '--allow-program-keys'],
    ['[vm]\ntransparent_hugepages=off', 'always, madvise, never'],
    ['[vm]\ndirty_bytes=101%', '0 to 100'],
    ['[vm]\ndirty_bytes=1G', 'number of bytes'],
  ])('%j', ([text = '', words = '']) => {
    const { assignments, diagnostics } = tuningOf(text);
    expect(assignments).toMatchObject([{ key: expect.any(String), backend: 'kernel-file', id: expect.any(String) }]);
    expect(assignments[0]).not.toHaveProperty('value');
    expect(diagnostics).toEqual([
      { severity: 'error', key: assignments[0]?.key, message: expect.stringContaining(words) },
    ]);
  });

  it('and the other keys are written', () => {
    const tuning = tuningOf('[variables]\nx=${f:exec:id}\n[sysctl]\na.b=${x}\na.c=1');
    expect(writesOf(tuning)).toEqual(['/proc/sys/a/b', '/proc/sys/a/c=1']);
  });
});

it('writes a program only with the flag, and several lines never', () => {
  const tuning = tuningOf('[sysctl]\nkernel.modprobe=/bin/x\na.b=1\n 2', { allowsProgramKeys: true });
  expect(writesOf(tuning)).toEqual(['/proc/sys/kernel/modprobe=/bin/x', '/proc/sys/a/b']);
});

it('leaves huge pages to the boot line', () => {
  const host = { ...twoSockets, cmdline: 'ro transparent_hugepage=never' };
  const tuning = tuningOf('[vm]\ntransparent_hugepages=always\ntransparent_hugepage.defrag=never', { host });
  expect(writesOf(tuning)).toEqual([`${thp}/defrag=never`]);
  expect(tuning.diagnostics).toMatchObject([{ severity: 'warning', key: 'transparent_hugepages' }]);
});

it('follows type, priority and enabled', () => {
  const tuning = tuningOf(
    '[late]\ntype=sysctl\npriority=5\na.b=1\n[sysctl]\na.b=2\n[early]\ntype=sysctl\npriority=-1\na.b=3\n[cpu]\nenabled=false\nx=1',
  );
  expect([writesOf(tuning), tuning.diagnostics]).toEqual([
    ['/proc/sys/a/b=3', '/proc/sys/a/b=2', '/proc/sys/a/b=1'],
    [],
  ]);
});

it('names a device filter, and applies the section whole', () => {
  const tuning = tuningOf('[sysctl]\ndevices=eth0\na.b=1\n[sysfs]\ndevices=*');
  expect(writesOf(tuning)).toEqual(['/proc/sys/a/b=1']);
  expect(tuning.diagnostics).toMatchObject([{ severity: 'warning', key: 'devices' }]);
});

describe('[modules]', () => {
  it('reads options and +r, and takes a dash for an underscore', () => {
    const text =
      '[modules]\nnf-conntrack=a=1\nkvm=+r, x=1 y=2\ntun=+r\n[more]\ntype=modules\nnf_conntrack="hashsize=8"';
    expect(tuningOf(text).assignments).toEqual([
      { key: 'nf-conntrack', backend: 'modules', id: 'nf_conntrack', value: 'a=1' },
      { key: 'kvm', backend: 'modules', id: 'kvm', value: 'x=1 y=2', reload: true },
      { key: 'tun', backend: 'modules', id: 'tun', value: '', reload: true },
      { key: 'nf_conntrack', backend: 'modules', id: 'nf_conntrack', value: 'hashsize=8' },
    ]);
  });

  it.for(['kvm=a=1\n  install kvm /bin/x', 'kvm=a=1 \\', 'drbd=+r usermode-helper="/bin/x"', 'kvm=a=${f:exec:id}'])(
    'leaves out %j',
    (line) => {
      expect(tuningOf(`[modules]\n${line}`)).toEqual(
        expect.objectContaining({
          assignments: [{ key: line.split('=')[0], backend: 'modules', id: line.split('=')[0] }],
          diagnostics: [expect.objectContaining({ severity: 'error' })],
        }),
      );
    },
  );
});

describe('[bootloader]', () => {
  it('folds the arguments of the sections that match the node', () => {
    const text =
      '[bootloader]\ncmdline=a b\ncmdline_x=-a\ncmdline_y=+isolcpus=${f:cpulist_invert:0-4}\n[arm]\ntype=bootloader\nuname_regex=aarch64\ncmdline=c';
    expect(tuningOf(text)).toMatchObject({ cmdline: 'b isolcpus=5,6', diagnostics: [] });
  });

  it.for(['${f:exec:id}', '${cores}', 'a\n  b'])('has no arguments at all if one is %j', (value) => {
    const { cmdline, diagnostics } = tuningOf(`[bootloader]\ncmdline=quiet\ncmdline_x=${value}`);
    expect(cmdline).toBeUndefined();
    expect(diagnostics).toMatchObject([{ severity: 'error', key: 'cmdline_x' }]);
  });

  it('has none if it cannot tell whether the section applies', () => {
    const tuning = tuningOf('[bootloader]\nuname_regex=x86\ncmdline=quiet', { host: blankHost });
    expect([tuning.cmdline, diagnosticsOf(tuning)]).toEqual([undefined, [expect.stringContaining('uname')]]);
  });
});

describe("a stock profile's value", () => {
  const stock = {
    base: '[variables]\ncores=1\nmask=${f:cpulist2hex:${cores}}\n[sysfs]\n/sys/m=${mask}\n/sys/n=${f:exec:id}',
  };

  it('is an error only where a variable of the admin spoils it', () => {
    const tuneds = [nodeTuned({ p: '[main]\ninclude=base\n[variables]\ncores=${f:lscpu_check:L3 cache:1:2}' })];
    expect(diagnosticsOf(tuningOf(tuneds, { stock }))).toEqual([
      expect.stringMatching(/^error: Tuned own, profile p, line 4: "\/sys\/m" is not written/),
      expect.stringMatching(/^warning: \/stock\/base\/tuned.conf, line 6: "\/sys\/n" is not written/),
    ]);
  });
});

describe("a module's name", () => {
  it.for(['[variables]\nkvm=kvm-intel\n[modules]\n${kvm}=nested=1', '[modules]\nkvm_${f:strip: intel}=nested=1'])(
    'is expanded, as in %j',
    (text) => {
      const tuning = tuningOf(text);
      expect([writesOf(tuning), diagnosticsOf(tuning)]).toEqual([['kvm_intel=nested=1'], []]);
    },
  );

  it.for([
    ['[modules]\n${kvm}=nested=1', 'does not expand; define it in [variables]'],
    ['[modules]\n${f:exec:name}=nested=1', 'exec'],
    ['[variables]\nkvm=a b\n[modules]\n${kvm}=nested=1', '"a b" is no module name'],
  ])('that is not known or not one writes nothing: %j', ([text = '', cause = '']) => {
    const tuning = tuningOf(text);
    expect([writesOf(tuning), diagnosticsOf(tuning)]).toEqual([[], [expect.stringContaining(cause)]]);
  });
});

import { describe, expect, it } from 'vitest';
import { findingsIn, folderWith, source, tuned, verdicts, yamlOf } from '../../support/tuning-files.js';

const profile = (keys: string, before = ''): string =>
  yamlOf(tuned(`[main]\ninclude=openshift-node\n${before}[bootloader]\n${keys}`));
const warning = (rule: string, text: string) => ({ severity: 'warning', rule, message: expect.stringContaining(text) });

it.for([
  ['hugepages=10256M', '"hugepages=5128"'],
  ['hugepagesz=1G hugepages=16G', '"hugepages=16"'],
  ['hugepages=1G', '"hugepagesz=1G"'],
  ['hugepages=1,024', '"hugepages=1024"'],
  ['hugepages=many', 'write a count'],
  ['hugepages=16 hugepagesz=1G', '"hugepagesz=1G hugepages=16"'],
  ['hugepagesz=2048 hugepages=4', '"hugepagesz=2M"'],
  ['default_hugepagesz=1', '"default_hugepagesz=1G"'],
  ['hugepagesz=4M', 'x86 has 2M and 1G'],
  ['hugepagesz=1G,hugepages=4', '"hugepagesz=1G hugepages=4"'],
  ['hugepagesize=1G', '"hugepagesz=1G"'],
  ['hugepages = 16', '"hugepages=16"'],
  ['hugepages:16', '"hugepages=16"'],
  ['transparent_hugepages=never', '"transparent_hugepage=never"'],
  ['transparent_hugepage=off', '"transparent_hugepage=never"'],
  ["transparent_hugepage='never'", '"transparent_hugepage=never"'],
  ['isolcpus=2-5, 8', '"isolcpus=2-5,8"'],
  ['isolcpus=2 3', '"isolcpus=2,3"'],
  ['isolcpus=2-5,managed_irq', '"isolcpus=managed_irq,2-5"'],
  ['isolcpus=managed-irq,2-5', '"isolcpus=managed_irq,2-5"'],
  ['isolcpus=domain,managed_irq', 'write CPUs'],
  ['isolcpus=2–5', '"isolcpus=2-5"'],
  ['isolcpus=', 'has no value'],
  ['nohz_full=5-2', '"nohz_full=2-5"'],
  ['rcu_nocbs=2..5', '"rcu_nocbs=2-5"'],
  ['rcu_nocbs=0-7,^3', '${f:cpulist_pack:0-7,^3}'],
  ['irqaffinity=ff', '${f:cpulist_pack:0xff}'],
  ['irqaffinity=00000003', '${f:cpulist_pack:0x00000003}'],
  ['nohz=full', 'one of on, off'],
  ['intel_iommu=1', '"intel_iommu=on"'],
  ['iommu=passthrough', 'one of pt'],
  ['intel_pstate=disabled', '"intel_pstate=disable"'],
  ['numa_balancing=0', '"numa_balancing=disable"'],
  ['mitigations=none', '"mitigations=off"'],
  ['selinux=off', '"selinux=0"'],
  ['processor.max_cstate=C1', '"processor.max_cstate=1"'],
  ['nosmt=false', 'as if it were on'],
  ['nosmt,quiet', '"nosmt quiet"'],
  ['crashkernel=512', '"crashkernel=512M"'],
  ['crashkernel=4096', '"crashkernel=4096M"'],
  ['crashkernel=524288', 'counts bytes there; write'],
  ['hugetlb_cma=8192', '"hugetlb_cma=8192M"'],
  ['mem=16', '"mem=16G"'],
  ['swiotlb=1G,force', '"swiotlb=524288,force"'],
  ['spectre_v2=disable', '"spectre_v2=off"'],
  ['spec_store_bypass_disable=0', '"spec_store_bypass_disable=off"'],
  ['l1tf=1', 'or a mode'],
  ['nf_conntrack.hashsize=abc', 'nf_conntrack_buckets'],
  ['mem=1.5G', '"mem=1536M"'],
  ['module_blacklist=snd-hda-intel', '"module_blacklist=snd_hda_intel"'],
  ['elevator=noop', '[disk]'],
  ['vm.swappiness=10', '"sysctl.vm.swappiness=10"'],
  ['sysctl.vm.swapiness=10', '"vm.swappiness"'],
  ['nosmt -quiet', 'a cmdline key of its own'],
  ['dyndbg="file a.c', 'never closed'],
  ['"nosmt quiet"\ncmdline_b=psi=1', 'remove the quotes'],
  ...[
    '{{ .Values.cpus }}',
    '{{cpus}}',
    '<cpus>',
    '<no value>',
    '$CPUS',
    '$(CPUS)',
    '${CPUS:-2}',
    '{cpus}',
    '%CPUS%',
    '__CPUS__',
    'CHANGEME',
  ].map((text) => [`isolcpus=${text}`, `"${text}" looks like a template`]),
  ['ours={{ x }}', 'template'],
])('%s is misread', async ([cmdline = '', fix = '']) => {
  expect(await findingsIn(profile(`cmdline_a=${cmdline}`))).toMatchObject([
    { ...warning('MisreadKernelArgument', fix), text: expect.stringMatching(/^cmdline_a=/) },
  ]);
});

it.for([
  ['module_blacklist=a', 'module_blacklist=b', 'later'],
  ['module-blacklist=a', 'module_blacklist=b', 'later'],
  ['vfio-pci.ids=10de:1', 'vfio_pci.ids=10de:2', 'later'],
  ['kvm.nx_huge_pages=on', 'kvm.nx_huge_pages=off', 'later'],
  ['transparent_hugepage=never', 'transparent_hugepage=always', 'later'],
  ['intel_iommu=on,sm_on', 'intel_iommu=off', 'later'],
  ['rcu_nocbs=2-3', 'rcu_nocbs=4-5', 'later'],
  ['crashkernel=1G', 'crashkernel=2G', 'later'],
  ['isolcpus=2-3', 'isolcpus=domain,4-5', 'earlier'],
  ['isolcpus=nohz,domain,2-3', 'nohz_full=4-5', 'earlier'],
  ['default_hugepagesz=1G', 'default_hugepagesz=2M', 'earlier'],
  ['spectre_v2=off', 'spectre_v2=on', 'later'],
  ['tsx=on', 'tsx=off', 'later'],
  ['mds=full,nosmt', 'mds=off', 'later'],
  ['hugepages=4', 'hugepages=8', 'earlier'],
  ['intel_pstate=disable', 'intel_pstate=passive', 'earlier'],
  ['intel_pstate=active', 'intel_pstate=disable', 'later'],
])('of %s and %s, the %s holds', async ([a, b, which]) => {
  const [holder, loser] = which === 'later' ? [b, a] : [a, b];
  expect(await findingsIn(profile(`cmdline_a=${a}\ncmdline_b=+${b}`))).toMatchObject([
    { ...warning('RepeatedKernelArgument', `"${holder}" holds`), text: expect.stringContaining(loser ?? '') },
  ]);
});

it.for([
  ['hugepagesz=1G hugepages=4 hugepagesz=1024M hugepages=8', '"hugepages=4" holds'],
  ['hugepagesz=1G hugepagesz=2M hugepagesz=1G hugepages=8', 'named twice'],
  ['default_hugepagesz=1G default_hugepagesz=1G hugepages=8', 'named twice'],
  ['module_blacklist=a module_blacklist=b', '"module_blacklist=a,b"'],
])('%s loses an argument', async ([cmdline, text = '']) => {
  expect(await findingsIn(profile(`cmdline=${cmdline}`))).toMatchObject([warning('RepeatedKernelArgument', text)]);
});

it.for([
  'console=tty0 console=ttyS0,115200n8 modprobe.blacklist=a modprobe.blacklist=b 3',
  'default_hugepagesz=1G hugepagesz=1G hugepages=4 hugepagesz=2M hugepages=0:512,1:512',
  'hugepages=4 default_hugepagesz=1GB hugepagesz=2048kB hugepages=8',
  'isolcpus=domain,2-3 isolcpus=managed_irq,2-7 nohz_full=2,3 nohz_full=2-3 rcu_nocbs rcu_nocbs=all irqaffinity=0-N:2/4',
  'tsc=reliable tsc=nowatchdog intel_pstate=passive intel_pstate=no_hwp skew_tick=1 skew_tick=1 nosmt=force',
  'intel_iommu=on,sm_on amd_iommu=on iommu=pt mitigations=auto,nosmt nmi_watchdog=0 mce=off audit=0 nohz=on',
  'crashkernel=1G,high crashkernel=0,low crashkernel=1G-4G:192M,4G-:256M memmap=4G$0x100000000 memmap=1G!4G',
  'dyndbg="file a.c +p" acpi_osi="!Windows 2015" net.ifnames=0 nvme_core.io_timeout=4294967295 -- hugepages=x',
  'swiotlb=65536,force log_buf_len=262144 crashkernel=268435456 kpti=0 spectre_v2=eibrs,lfence nf_conntrack.hashsize=131072',
  '"nosmt psi=1"',
  'cgroup_enable=memory cgroup_enable=cpuset nospectre_v1 nospectre_v2 retbleed=force retbleed=unret mds=full mds=full,nosmt',
  'hugepages=0 hugepagesz=2M hugepages=8 hugepagesz=1G hugepages=512 mem=64G pci=realloc=off module_blacklist=nouveau',
  'isolcpus=${f:cpulist_invert:0-1} hugepagesz=${f:exec:cat:/etc/size} hugepages=4 ${f:virt_check: a=1 b:}',
  'hugepages=1G quiet\ncmdline_b=-hugepages=1G quiet\ncmdline_c=hugepages=4',
])('%j is fine', async (cmdline) => {
  expect(await findingsIn(profile(`cmdline=${cmdline}`))).toEqual([]);
});

describe('a long command line', () => {
  const isolating = (cpus: string) =>
    findingsIn(profile('cmdline=isolcpus=${c} nohz_full=${c} rcu_nocbs=${c}', `[variables]\nc=${cpus}\n`));

  it('is measured once it is expanded', async () => {
    const [found, ...others] = await isolating('${f:cpulist_unpack:2-383}');
    expect([found, others]).toMatchObject([warning('CommandLineTooLong', '"2-383"'), []]);
    expect(found?.message).toMatch(/4294 bytes.* 2048 /);
    expect(await isolating('2-383')).toEqual([]);
  });

  it.for([
    [1600, []],
    [2047, ['note CommandLineTooLong']],
    [2048, ['warning CommandLineTooLong']],
    [100_000, ['warning CommandLineTooLong']],
  ] as const)('of %i bytes gives %j', async ([length, expected]) => {
    expect(verdicts(await findingsIn(profile(`cmdline=${'x'.repeat(length)}`)))).toEqual(expected);
  });
});

describe('a removal', () => {
  it.for([
    ['cmdline_a=-quiet', "node's own arguments"],
    ['cmdline_a=-quiet\ncmdline_b=quiet', 'move this key after'],
    ['cmdline_a=psi=1\ncmdline_b=-psi', '"psi=1"'],
    ['cmdline_a=a b\ncmdline_b=-a -b', 'one "-"'],
    ['cmdline_a=isolcpus=${c}\ncmdline_b=-isolcpus=2', '"isolcpus=${c}"'],
  ])('in %j removes nothing', async ([keys = '', fix = '']) => {
    expect(await findingsIn(profile(keys, '[variables]\nc=2\n'))).toMatchObject([warning('NothingRemoved', fix)]);
  });

  it('is fine if any profile that includes it has the argument, or one that is not at hand may', async () => {
    const shared = tuned('[bootloader]\ncmdline_z=-quiet', { name: 'shared', rule: { priority: 30 } });
    const base = tuned('[bootloader]\ncmdline=quiet', { name: 'base', rule: false });
    const both = tuned('[main]\ninclude=base,shared', { rule: { match: [{ label: 'a' }] } });
    expect(await findingsIn(yamlOf(source('a', 'workers', shared, base, both)))).toEqual([]);
    const generated = tuned('[main]\ninclude=openshift-node-performance-a\n[bootloader]\ncmdline_z=-quiet');
    expect(await findingsIn(yamlOf(generated))).toEqual([]);
    const stock = tuned('[main]\ninclude=realtime\n[bootloader]\ncmdline_z=-intel_pstate=disable quiet');
    expect(await findingsIn(yamlOf(stock))).toMatchObject([warning('NothingRemoved', '"quiet"')]);
  });
});

it("a stock profile's argument is faulted at the input's line that spoils it", async () => {
  const profileDirs = [folderWith({ 'site/tuned.conf': '[bootloader]\ncmdline=psi=1 selinux=no isolcpus=${cores}' })];
  const text = yamlOf(tuned('[main]\ninclude=site\n[variables]\ncores=2:5\n[bootloader]\ncmdline_a=psi=0'));
  expect(await findingsIn(text, { profileDirs })).toMatchObject([
    { rule: 'MisreadKernelArgument', text: 'cores=2:5' },
    { rule: 'RepeatedKernelArgument', text: 'cmdline_a=psi=0' },
  ]);
});

it.for([
  ['root=/dev/sdb', 'stop the node from booting'],
  ['systemd.run=/bin/x', 'run a program as root'],
  ['hugepages=10000000', '19531 GiB'],
  ['default_hugepagesz=1G hugepages=10256', '10256 GiB'],
  ['hugepagesz=1G hugepages=0:1000,1:1000', '2000 GiB'],
  ['mem=64M', 'less than 1 GiB'],
  ['pci=noaer,off', 'every disk'],
  ['module_blacklist=br_netfilter,overlay', 'without the module br_netfilter'],
])('warns of %s, which the agent gives to no boot loader', async ([argument, harm]) => {
  expect(await findingsIn(profile(`cmdline=${argument}`))).toMatchObject([warning('HarmfulValue', harm!)]);
});

it.for(['cgroup_no_v2=all', 'idle=mwait', 'tsc=stable', 'intel_iommu=sm_of', 'nothreadirqs', 'softlockup'])(
  'suggests nothing that turns %s round',
  async (argument) => {
    const messages = (await findingsIn(profile(`cmdline=${argument}`))).map(({ message }) => message);
    expect(messages.join()).not.toContain('did you mean');
  },
);

it.for(['GRUB_CMDLINE_LINUX=nosmt', 'isolcpus=2-3', 'kernel_args=nosmt'])(
  'the key in %s does nothing',
  async (line) => {
    expect(await findingsIn(profile(line))).toMatchObject([warning('UnknownSetting', 'starts with "cmdline"')]);
  },
);

it("TuneD's own other keys are known", async () => {
  expect(await findingsIn(profile('grub2_cfg_file=/boot/grub.cfg\ninitrd_remove_dir=true'))).toEqual([]);
});

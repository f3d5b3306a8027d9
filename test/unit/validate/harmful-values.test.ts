import { describe, expect, it } from 'vitest';
import { obstacleTo } from '../../../src/mutator/boot-tuning/lines.js';
import { checkSysctl } from '../../../src/tuned/sysctl/check.js';
import { fleetTuning, scopeConfigMap } from '../../support/generated.js';
import { findingsAt, findingsIn, folderWith, tuned, yamlOf } from '../../support/tuning-files.js';

const pool = '/sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages';
const hugePages = '/sys/kernel/mm/transparent_hugepage/enabled';
const cpus = '/sys/devices/system/cpu';
const [ports, reserved] = ['net.ipv4.ip_local_port_range', 'net.ipv4.ip_local_reserved_ports'];

async function said(...objects: unknown[]): Promise<string[]> {
  const findings = await findingsIn(yamlOf(...objects));
  return findings.map(({ severity, rule, message }) => `${severity} ${rule}: ${message}`);
}

/** Without the notes that are true of a key whatever its value. */
async function ofValues(...objects: unknown[]): Promise<string[]> {
  return (await said(...objects)).filter(
    (one) => !/^\w+ (?:NotInheritedByPods|SysctlNeedsModule|Kubernetes)/.test(one),
  );
}

const mapOf = (lines: string) => Object.fromEntries(lines.split('\n').map((line) => line.split('=')));

describe.for<[string, (lines: string) => unknown]>([
  ['a Tuned', (lines) => tuned(`[sysctl]\n${lines}`)],
  ['a scope', (lines) => scopeConfigMap(mapOf(lines))],
  ['a FleetTuning', (lines) => fleetTuning({ sysctls: mapOf(lines) })],
])('in %s', ([, objectOf]) => {
  it.for<[string, RegExp]>([
    ['net.ipv4.ip_forward=0', /^warning HarmfulValue.*pods lose their network/],
    ['net.ipv4.ip_forward="0x0"', /^warning HarmfulValue/],
    ['net.ipv4.conf.all.forwarding=<0', /^warning HarmfulValue.*pods lose their network/],
    ['net.ipv4.conf.eth0/100.forwarding=0', /^warning HarmfulValue/],
    ['net.ipv6.conf.all.forwarding=0', /^warning HarmfulValue.*IPv6/],
    ['net.bridge.bridge-nf-call-iptables=0', /^warning HarmfulValue.*Services/],
    ['fs.file-max=1000', /^warning HarmfulValue.*cannot open files/],
    ['user.max_inotify_watches=10', /^warning HarmfulValue.*kubelet/],
    ['kernel.pid_max=<1000', /^warning HarmfulValue.*processes/],
    ['kernel.threads-max=100', /^warning HarmfulValue.*threads/],
    ['user.max_net_namespaces=0', /^warning HarmfulValue.*pods cannot start/],
    ['vm.min_free_kbytes=>67108864', /^warning HarmfulValue.*64 GiB/],
    ['net.nf_conntrack_max=100', /^warning HarmfulValue.*connections/],
    ['net.core.somaxconn=0', /^warning HarmfulValue/],
    ['net.core.somaxconn=16', /^note HarmfulValue/],
    ['net.ipv4.conf.eth0.arp_ignore=8', /^warning HarmfulValue.*ARP/],
    ['kernel.sem=250 32 32 128', /^warning HarmfulValue.*semaphores.*second number/],
    ['net.ipv6.ip6frag_high_thresh=1000\nnet.ipv6.ip6frag_low_thresh=500', /^warning HarmfulValue.*fragments/],
    ['net.ipv4.conf.all.rp_filter=>1\nnet.ipv4.conf.a.rp_filter=0', /^warning VoidSetting/],
    ['net.ipv6.conf.all.forwarding=1\nnet.ipv6.conf.lo.accept_ra=0', /^warning VoidSetting/],
    ['kernel.sem=250 32000 32 1', /^warning HarmfulValue.*semaphore sets.*last number/],
    ...['disable_policy', 'disable_xfrm', 'drop_gratuitous_arp', 'drop_unicast_in_l2_multicast'].map(
      (leaf): [string, RegExp] => [`net.ipv4.conf.all.${leaf}=1\nnet.ipv4.conf.a.${leaf}=0`, /^warning VoidSetting/],
    ),
    ['net.ipv4.tcp_mem=1 2 3', /^warning HarmfulValue.*last number/],
    [`${ports}=40000 40010`, /^warning HarmfulValue.*only 11 /],
    [`${reserved}=1024-65535`, /^warning HarmfulValue.*only 0 /],
    [`${ports}=1024 65535`, /^note PortRangeOverlap.*NodePort/],
    [`${ports}=1024 65535\n${reserved}=30000-32000,31000-32766`, /^note PortRangeOverlap/],
    [`${ports}=500 29999`, /^warning PortRangeOverlap.*root/],
    ['net.ipv4.ip_unprivileged_port_start=40000', /^warning PortRangeOverlap/],
    ['kernel.msgmni=65536', /^warning AboveKernelCeiling.*32768.*ipcmni_extend/],
    ['kernel.shmmni=32769', /^warning AboveKernelCeiling/],
    ['kernel.sem=250 256000 32 65536', /^warning AboveKernelCeiling/],
    ['net.ipv4.ipfrag_high_thresh=262144', /^warning AboveKernelCeiling.*below the default .*lower \S+low_thresh too/],
    ['net.ipv4.ipfrag_low_thresh=8000000\nnet.ipv4.ipfrag_high_thresh=5000000', /^warning Above.*refuses one of them/],
    ['kernel.sched_rt_runtime_us=2000000', /^warning AboveKernelCeiling.*raise kernel.sched_rt_period_us too/],
    ['kernel.sched_rt_period_us=100000\nkernel.sched_rt_runtime_us=>200000', /^warning AboveKernelCeiling/],
    ['net.ipv6.conf.eth0.mtu=1000', /^warning .*1280/],
    ['vm.nr_hugepages=512', /^warning KubeletRestartNeeded.*huge pages only when it starts.*restart/],
    ['net.ipv4.conf.all.rp_filter=1\nnet.ipv4.conf.ens6.rp_filter=0', /^warning VoidSetting.*larger/],
    ['net.ipv4.conf.default.send_redirects=0\nnet.ipv4.conf.all.send_redirects=1', /^warning VoidSetting/],
    ['net.ipv4.conf.all.accept_source_route=0\nnet.ipv4.conf.a.accept_source_route=1', /^warning VoidSetting.*smaller/],
    ['net.ipv4.tcp_tw_reuse=1\nnet.ipv4.tcp_timestamps=0', /^warning VoidSetting/],
    ['net.ipv6.conf.all.forwarding=1', /^warning VoidSetting.*router advertisements.*accept_ra=2/],
    ['net.ipv6.conf.a.forwarding=1\nnet.ipv6.conf.b.accept_ra=2', /^warning VoidSetting/],
    ['net.ipv6.conf.all.forwarding=1\nnet.ipv6.conf.all.accept_ra=2', /^note VoidSetting.*do not pass.*uplink/],
    ['net.ipv6.conf.all.forwarding=1\nnet.ipv6.conf.default.accept_ra=2', /^note VoidSetting.*do not pass/],
    [
      'net.ipv6.conf.all.forwarding=1\nnet.ipv6.conf.a.accept_ra=1\nnet.ipv6.conf.b.accept_ra=0',
      /\.a\.accept_ra" has no effect/,
    ],
  ])('finds %j', async ([lines, finding]) => {
    expect(await ofValues(objectOf(lines))).toEqual([expect.stringMatching(finding)]);
  });

  it.for([
    'net.ipv4.ip_forward=1\nnet.ipv4.conf.lo.forwarding=0\nuser.max_user_namespaces=0',
    'fs.file-max=>1000\nvm.min_free_kbytes=<67108864\nnet.nf_conntrack_max=0\nvm.nr_hugepages=0',
    `${ports}=1024 65535\n${reserved}=8080,31000-32767,30000-30999`,
    `${ports}=500 29999\nnet.ipv4.ip_unprivileged_port_start=0`,
    'net.ipv4.ipfrag_high_thresh=262144\nnet.ipv4.ipfrag_low_thresh=196608',
    'net.ipv4.ipfrag_high_thresh=>262144\nkernel.sched_rt_runtime_us=<2000000',
    'kernel.sched_rt_period_us=100000\nkernel.sched_rt_runtime_us=-1',
    'kernel.sched_rt_runtime_us=1000000\nnet.ipv6.conf.eth0.mtu=1280',
    'kernel.msgmni=32768\nkernel.sem=32000 1024000000 500 32000',
    'net.ipv4.conf.all.rp_filter=<1\nnet.ipv4.conf.ens6.rp_filter=0',
    'net.ipv4.conf.all.rp_filter=0\nnet.ipv4.conf.ens6.rp_filter=1',
    'net.ipv6.conf.all.forwarding=1\nnet.ipv6.conf.ens6.accept_ra=2',
    'net.ipv6.conf.all.forwarding=1\nnet.ipv6.conf.all.accept_ra=0',
    'net.ipv6.conf.all.forwarding=1\nnet.ipv6.conf.ens6.accept_ra=0',
    'net.ipv6.conf.all.forwarding=1\nnet.ipv6.conf.lo.forwarding=0\nnet.ipv6.conf.a.accept_ra=2\nnet.ipv6.conf.lo.accept_ra=1',
  ])('passes %j', async (lines) => {
    expect(await ofValues(objectOf(lines))).toEqual([]);
  });

  it('lists in one note the keys that pods do not inherit', async () => {
    const keys = ['net.core.somaxconn', 'net.ipv4.tcp_fin_timeout', 'net.ipv4.tcp_keepalive_time'];
    expect(await said(objectOf(keys.map((key) => `${key}=600`).join('\n')))).toEqual([
      expect.stringMatching(`^note NotInheritedByPods.*: ${keys.join(', ')}$`),
    ]);
  });
});

it.for<[Record<string, string>, RegExp]>([
  [{ '-net.ipv4.conf.*.forwarding': '0' }, /^warning HarmfulValue/],
  [{ 'net.ipv4.conf.all.rp_filter': '1', '-net.ipv4.conf.lxc*.rp_filter': '0' }, /^warning VoidSetting/],
  [{ 'net.*.conf.all.forwarding': '0' }, /^warning HarmfulValue/],
  [{ 'net.ipv6.conf.def*.disable_ipv6': '1' }, /^warning HarmfulValue/],
  [{ 'net.ipv4.neigh.*.gc_thresh3': '1' }, /^warning HarmfulValue/],
  [{ 'net.ipv4.conf.*.rp_filter': '1', 'net.ipv4.conf.eth0.rp_filter': '0' }, /^warning VoidSetting.*eth0/],
  [{ 'net.ipv4.conf.*.rp_filter': '2', '-net.ipv4.conf.lxc*.rp_filter': '0' }, /^warning VoidSetting.*lxc/],
  [{ 'net.ipv4.conf.all.rp_filter': '1', 'net.ipv4.conf.*.rp_filter': '0' }, /^warning VoidSetting/],
  [{ 'net.ipv4.conf.*.rp_filtr': '1' }, /^warning UnknownSysctl.*did you mean "net.ipv4.conf.\*.rp_filter"/],
  [{ 'vm.nr_huge*': '512' }, /^warning KubeletRestartNeeded/],
  [{ 'kernel.[ms][sh][gm]mni': '65536' }, /^warning AboveKernelCeiling/],
  [{ 'vm.dirty_*_ratio': '5', 'vm.dirty_background_bytes': '100000' }, /^warning CancellingSysctls/],
])('finds %j behind a glob', async ([sysctls, finding]) => {
  const file = Object.entries(sysctls).map(([key, value]) => `${key} = ${value}\n`);
  const ofFile = await findingsAt([folderWith({ '90-site.conf': file.join('') })]);
  expect(await ofValues(scopeConfigMap(sysctls))).toEqual([expect.stringMatching(finding)]);
  expect(ofFile.map(({ severity, rule, message }) => `${severity} ${rule}: ${message}`)).toContainEqual(
    expect.stringMatching(finding),
  );
});

it.for<Record<string, string>>([
  { 'net.ipv4.conf.*.rp_filter': '2', '-net.ipv4.conf.lxc*.rp_filter': '0', '-net.ipv4.conf.all.rp_filter': '' },
  { 'net.ipv4.conf.*.rp_filter': '2', 'net.ipv4.conf.lxc*.rp_filter': '0', 'net.ipv4.conf.all.rp_filter': '0' },
  { 'net.ipv6.conf.*.disable_ipv6': '1', '-net.ipv6.conf.all.*': '', '-net.ipv6.conf.default.disable_ipv6': '' },
  { 'net.ipv4.neigh.*.gc_thresh3': '8192' },
  { 'net.ipv6.conf.eth0.forwarding': '1', 'net.ipv6.conf.eth*.accept_ra': '2' },
])('passes %j, by the keys that its globs reach', async (sysctls) => {
  expect(await ofValues(scopeConfigMap(sysctls))).toEqual([]);
});

it.for([
  ['[^l]*', 'did you mean "net.ipv4.conf.[!l]*.rp_filter"?'],
  ['eth[[:digit:]]', 'did you mean "net.ipv4.conf.eth[0-9].rp_filter"?'],
  ['{eth,veth}*', 'write a key for each case'],
])('says how a scope spells the glob %s', async ([glob, fix = '']) => {
  expect(await said(scopeConfigMap({ [`net.ipv4.conf.${glob}.rp_filter`]: '1' }))).toEqual([
    expect.stringContaining(fix),
  ]);
});

it.for([
  ['net.ipv6.conf', 'lo', 'disable_ipv6'],
  ['net.ipv4.conf', 'lxc*', 'forwarding'],
])('warns that "all" in %s overwrites the excluded %s.%s', async ([table, name, leaf]) => {
  const sysctls = { [`${table}.*.${leaf}`]: '1', [`-${table}.${name}.${leaf}`]: '' };
  const warning = expect.stringMatching(`^warning VoidSetting.*exclude "-${table}.all.${leaf}" too`);
  expect(await said(scopeConfigMap(sysctls))).toContainEqual(warning);
  expect((await said(scopeConfigMap({ ...sysctls, [`-${table}.all.${leaf}`]: '' }))).join()).not.toContain(
    'VoidSetting',
  );
});

it.for([
  scopeConfigMap({ 'kernel.core_pattern': '|/usr/bin/collect' }),
  scopeConfigMap({ 'kernel.core_patter?': '|/usr/bin/collect' }),
  fleetTuning({ sysctls: { '-kernel.modprobe': '/bin/true' } }),
  fleetTuning({ sysctls: {}, defaults: { 'kernel.core_pattern': '"|/usr/bin/collect"' } }),
])('warns of a program in a $kind', async (object) => {
  expect(await said(object)).toEqual([expect.stringMatching(/^warning AgentRefusesValue.*--allow-program-keys/)]);
});

it.for<[string, RegExp]>([
  ['[vm]\ndirty_bytes=1048576\n[sysctl]\nvm.dirty_ratio=10', /"vm.dirty_ratio" cancels "vm.dirty_bytes"/],
  ['[vm]\npriority=5\ndirty_bytes=1048576\n[sysctl]\nvm.dirty_ratio=10', /"vm.dirty_bytes" cancels "vm.dirty_ratio"/],
  ['[vm]\ndirty_background_bytes=5%\n[sysctl]\nvm.dirty_background_bytes=1048576', /^warning CancellingSysctls/],
  ['[vm]\ndirty_ratio=20\n[sysctl]\nvm.dirty_ratio=10', /^warning CancellingSysctls.*one setting/],
  [`[vm]\ntransparent_hugepages=never\n[sysfs]\n${hugePages}=always`, /^warning CancellingSysctls/],
  ['[vm]\ntransparent_hugepages=never\n[bootloader]\ncmdline=transparent_hugepage=always', /^warning Cancelling/],
  ['[sysctl]\nvm.swappiness=1\n[bootloader]\ncmdline=quiet sysctl.vm/swappiness=2', /^warning Cancelling/],
  [
    `[cpu]\nno_turbo=true\n[sysfs]\n${cpus}/intel_pstate/no_turbo=0`,
    /^warning Cancelling.*cancels "no_turbo" in \[cpu\]/,
  ],
  [
    `[cpu]\ndevices=cpu2\ngovernor=performance\n[sysfs]\n${cpus}/cpu*/cpufreq/scaling_governor=powersave`,
    /^warning Cancelling/,
  ],
  [
    '[sysfs]\n/sys/block/*/queue/scheduler=bfq\n[disk]\nelevator=none',
    /^warning Cancelling.*"elevator" in \[disk\] cancels/,
  ],
  ['[disk]\ndevices=sda\nelevator=none\n[sysfs]\n/sys/block/sda/queue/scheduler=bfq', /^warning Cancelling/],
  [
    '[sysctl]\nnet.netfilter.nf_conntrack_buckets=65536\n[modules]\nnf_conntrack=hashsize=131072',
    /^warning Cancelling.*buckets" cancels/,
  ],
  ['[vm]\ndirty_ratio=abc', /^error InvalidSetting/],
  ['[vm]\ndirty_bytes=100', /^error .*two pages/],
  ['[vm]\nswappiness=10', /^warning UnknownSetting/],
  ['[net]\nnf_conntrack_hashsize=abc', /^error InvalidSetting/],
  [`[sysfs]\n${hugePages}=nevr`, /^error InvalidSetting.*"never"/],
  ['[sysfs]\n/sys/class/net/eth0/mtu=abc', /^error InvalidSetting/],
  ['[sysfs]\n/sys/devices/virtual/net/bond0/tx_queue_len=abc', /^error InvalidSetting/],
  ['[sysfs]\n/sys/block/sda/queue/scheduler=mq_deadline', /^error InvalidSetting.*"mq-deadline"/],
  ['[sysfs]\n/sys/block/dm-0/queue/scheduler=kyber|none', /^error InvalidSetting/],
  ['[sysfs]\n/sys/block/*/queue/read_ahead_kb=8192 s', /^error InvalidSetting/],
  [`[sysfs]\n${cpus}/cpu0/cpufreq/scaling_governor=perfomance`, /^error InvalidSetting.*"performance"/],
  [`[sysfs]\n${cpus}/cpufreq/policy*/scaling_governor=perfomance`, /^error InvalidSetting/],
  [`[sysfs]\n${cpus}/intel_pstate/no_turbo=yes`, /^error InvalidSetting/],
  ['[sysfs]\n/sys/module/nf_conntrack/parameters/hashsize=abc', /^error /],
  ['[sysfs]\n/sys/module/nf_conntrack/parameters/hashsize=8', /^warning HarmfulValue/],
  ['[sysfs]\n/sys/fs/cgroup/kubepods.slice/pids.max=100', /^warning HarmfulValue/],
  ['[sysfs]\n/sys/fs/cgroup/kubepods*/pids.max=10', /^warning HarmfulValue/],
  ['[sysfs]\n/sys/fs/cgroup/pids/kubepods/pids.max=10', /^warning HarmfulValue/],
  ['[sysfs]\n/sys/fs/cgroup/kubepods.slice/kubepods-burstable.slice/memory.max=64M', /^warning HarmfulValue/],
  ['[sysfs]\n/sys/fs/cgroup/system.slice/memory.max=64M', /^warning HarmfulValue/],
  [`[sysfs]\n${pool}=4`, /^warning KubeletRestartNeeded/],
  ['[sysfs]\n/sys/devices/system/node/node*/hugepages/hugepages-2048kB/nr_hugepages=4', /huge pages only when/],
  ['[sysfs]\n/sys/devices/system/cpu/smt/control=off', /^warning KubeletRestartNeeded.*CPUs/],
  ['[variables]\nn=1000\n[sysctl]\nfs.file-max=${n}', /^warning HarmfulValue/],
  ['[sysctl]\nuname_regex=x86_64\nkernel.msgmni=65536', /^warning AboveKernelCeiling/],
  ['[sysfs]\n/sys/kernel/mm/hugepages/*/nr_hugepages=4', /^warning KubeletRestartNeeded/],
  ['[bootloader]\ncmdline=sysctl.net.ipv4.ip_forward=0', /^warning HarmfulValue.*pods lose their network/],
  ['[bootloader]\ncmdline=sysctl.fs/file-max=100', /^warning HarmfulValue.*cannot open files/],
  ['[bootloader]\ncmdline=ipv6.disable=1', /^warning HarmfulValue.*IPv6/],
  ['[modules]\nipv6=disable=1', /^warning HarmfulValue.*IPv6/],
  ['[modules]\nnf-conntrack=+r hashsize=8', /^warning HarmfulValue/],
  ['[modules]\nnf_conntrack=hashsize=abc', /^error /],
  ['[modules]\nblacklist=nouveau', /^warning UnknownSetting.*module's name.*blocks nothing/],
  ['[modules]\nnouveau=disabled', /^warning UnknownSetting.*neither loads nor blocks/],
  ['[modules]\nnouveau=blacklisted', /neither loads nor blocks/],
  ['[modules]\nusb-storage=/bin/false', /neither loads nor blocks/],
  ['[modules]\ndisable=floppy', /neither loads nor blocks/],
  ['[modules]\nload=br_netfilter', /neither loads nor blocks/],
  ['[modules]\nmodules=br_netfilter,overlay', /"NAME=\+r"/],
  ['[modules]\nnf_conntrack.hashsize=131072', /write "nf_conntrack=hashsize=131072"/],
  ['[modules]\nnouveau=blacklist', /blocks nothing/],
  ['[modules]\nmodprobe.blacklist=nouveau', /blocks nothing/],
  ['[modules]\ninstall=cramfs /bin/true', /^warning UnknownSetting.*does nothing/],
  ['[modules]\noptions kvm_intel nested=1', /^warning UnknownSetting.*kvm_intel=nested=1/],
])('finds %j', async ([text, finding]) => {
  expect(await ofValues(tuned(text))).toEqual([expect.stringMatching(finding)]);
});

it.for([
  '[vm]\ntransparent_hugepages="never"',
  '[vm]\ntransparent_hugepages="never"\n[bootloader]\ncmdline=transparent_hugepage=never',
  `[cpu]\nno_turbo=true\n[sysfs]\n${cpus}/intel_pstate/no_turbo=1`,
  '[disk]\nelevator=none\n[sysfs]\n/sys/block/sda/queue/scheduler=bfq',
  '[disk]\ndevices=sdb\nelevator=none\n[sysfs]\n/sys/block/sda/queue/scheduler=bfq',
  '[disk]\nelevator=bfq|none\nreadahead=256 s\n[sysfs]\n/sys/block/*/queue/scheduler=bfq\n/sys/block/*/queue/read_ahead_kb=128',
  '[net]\ntxqueuelen=2000\n[sysfs]\n/sys/class/net/docker0/tx_queue_len=500',
  '[modules]\nkvm_intel=nested=1\n[sysfs]\n/sys/module/kvm_intel/parameters/nested=Y',
  '[vm]\ndirty_ratio=10\n[sysctl]\nvm.dirty_ratio=10',
  '[sysctl]\nkernel.msgmni=65536\n[bootloader]\ncmdline=ipcmni_extend',
  '[sysfs]\n/sys/class/net/eth0/mtu=0x2328\n/sys/block/*/queue/scheduler=adios\n/sys/block/*/queue/read_ahead_kb=>128',
  `[sysfs]\n${cpus}/cpu*/cpufreq/scaling_governor=Performance\n${cpus}/intel_pstate/no_turbo=1`,
  '[sysfs]\n/sys/fs/cgroup/kubepods.slice/pids.max=max',
  '[modules]\nkvm_intel=+r nested=1\nsome=blacklist=1\na=disable=1\nb=disable\nzswap=enabled\nc=path=/lib',
])('passes %j', async (text) => {
  expect(await ofValues(tuned(text))).toEqual([]);
});

async function harmsOf(line: string): Promise<string[]> {
  return (await said(tuned(`[sysfs]\n/sys/${line}`))).filter((one) => one.includes('HarmfulValue'));
}

it.for<[string, string]>([
  ['class/net/eth0/flags=0x1002', 'link down'],
  ['class/net/*/flags="4098"', 'link down'],
  ['devices/virtual/net/team0/carrier=0', 'link down'],
  ['class/net/bond0/bonding/slaves=-eth0', 'bond apart'],
  ['class/net/bonding_masters=-bond0', 'bond apart'],
  ['devices/system/cpu/cpu*/online=0', 'one CPU'],
  ['bus/cpu/devices/cpu[1-9]*/online=off', 'one CPU'],
  ['devices/system/memory/memory*/state=offline', 'memory offline'],
  ['block/sda/device/state=offline', 'disk fails'],
  ['class/net/eth0/device/remove=1', 'removes the device'],
  ['fs/cgroup/kubepods.slice/cgroup.freeze=1', 'freezes'],
  ['fs/cgroup/*.slice/cgroup.freeze=1', 'freezes'],
  ['fs/cgroup/freezer/system.slice/freezer.state=FROZEN', 'freezes'],
  ['fs/cgroup/system.slice/kubelet.service/cgroup.kill=1', 'kills'],
  ['power/state=mem', 'sleep'],
])('warns that /sys/%s cuts a node off or stops it', async ([line, harm]) => {
  expect(await harmsOf(line)).toEqual([expect.stringMatching(`^warning .*${harm}.*; remove the key$`)]);
});

it.for([
  'class/net/eth0/flags=0x1103',
  'class/net/bond0/bonding/slaves=+eth1',
  'devices/system/cpu/cpu*/online=1',
  'devices/system/cpu/cpu7/online=0',
  'devices/system/cpu/cpu[4-7]/online=0',
  'block/sda/device/state=running',
  'fs/cgroup/kubepods.slice/cgroup.freeze=0',
  'fs/cgroup/batch.slice/cgroup.freeze=1',
])('sees no harm in /sys/%s', async (line) => {
  expect(await harmsOf(line)).toEqual([]);
});

it('lets a profile override an included one through another section, and warns where it loses to it', async () => {
  const child = (text: string) => tuned(`[main]\ninclude=base\n${text}`);
  const base = (text: string) => tuned(text, { name: 'base', rule: false });
  expect(await said(base('[vm]\ndirty_ratio=40'), child('[sysctl]\nvm.dirty_ratio=10'))).toEqual([]);
  expect(
    await said(base('[sysctl]\nvm.swappiness=1\n[vm]\ndirty_ratio=40'), child('[sysctl]\nvm.dirty_ratio=10')),
  ).toEqual([expect.stringContaining('"dirty_ratio" in [vm] cancels "vm.dirty_ratio" in [sysctl]')]);
});

it('advises drop= only for an inherited key, in its own section and spelling', async () => {
  const base = tuned('[vm]\ndirty_ratio=40', { name: 'base', rule: false });
  const child = '[main]\ninclude=base\n[sysctl]\nvm.dirty_bytes=1048576';
  expect(await said(base, tuned(child))).toEqual([expect.stringMatching(/write "drop=dirty_ratio" in \[vm\]$/)]);
  expect(await said(base, tuned(`${child}\n[vm]\ndrop=dirty_ratio`))).toEqual([]);
  expect(await said(scopeConfigMap(mapOf('vm.dirty_ratio=40\nvm.dirty_bytes=1048576')))).toEqual([
    expect.stringMatching(/cancels.*keep one of them$/),
  ]);
});

it.for<[string, string, string?]>([
  [reserved, '30000 32767', '30000-32767'],
  [reserved, '8080, 30000 32767', '8080,30000-32767'],
  [reserved, '9000 to 9100', '9000-9100'],
  [reserved, '31000 31050', '31000-31050'],
  [reserved, '8080 8081', '8080,8081'],
  [reserved, '22 80 443', '22,80,443'],
  [reserved, '80; 443', '80,443'],
  ['net.ipv4.tcp_rmem', '4096;87380;6291456', '4096 87380 6291456'],
  ['vm.min_free_kbytes', '10%'],
  ['fs.file-max', '2 million'],
  ['fs.file-max', 'off'],
  ['net.core.somaxconn', '4.000'],
  ['net.ipv4.route.gc_timeout', '5m'],
  ['net.ipv4.route.gc_timeout', '5 minutes'],
  ['net.ipv6.conf.all.disable_ipv6', 'disabled'],
  ['kernel.randomize_va_space', 'on'],
])('keeps the meaning of %s=%s in what it suggests', ([key, value, meant]) => {
  const [found] = checkSysctl(key, value);
  expect([found?.severity, /did you mean "(.*)"/.exec(found?.message ?? '')?.[1]]).toEqual(['error', meant]);
});

it('takes the lines of a modprobe.d file for what they are', async () => {
  const folder = folderWith({ 'gpu.conf': 'blacklist nouveau\noptions kvm_intel nested=1\n' });
  const messages = (await findingsAt([`${folder}/gpu.conf`])).map(({ message }) => message);
  expect(messages).toEqual([expect.stringContaining('modprobe.d'), expect.stringContaining('modprobe.d')]);
});

it.for<[string, string, string]>([
  ['9000 9010', '9000-9010', '9000,9010'],
  ['22,9000 9010', '22,9000-9010', '22,9000,9010'],
  ['10250 30000 32767', '10250,30000-32767', '10250,30000,32767'],
  ['8000 30000 32767 65535', '8000,30000-32767,65535', '8000,30000,32767,65535'],
  ['9000 9100 30000 32767', '9000-9100,30000-32767', '9000,9100,30000,32767'],
])('offers both meanings of the ports %s, which may hold a range', ([value, range, list]) => {
  expect(checkSysctl(reserved, value)[0]?.message).toContain(`"${range}" for the range, or "${list}"`);
});

it("keeps out of a node's boot files what only the agent can judge", () => {
  expect(obstacleTo('vm.min_free_kbytes', '67108864')).toContain('starve');
  expect(obstacleTo('vm.nr_hugepages', '512')).toBeUndefined();
});

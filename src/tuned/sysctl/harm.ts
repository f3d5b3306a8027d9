/** Values that the kernel takes, and that cut a node's pods off or starve the node. */
import { settingNameOf, usualHugePageKb } from './aliases.js';
import { dottedKey } from './conf.js';
import { isVitalCgroup, outageOf } from './outages.js';
import { parseIntegers, parseSysctlValue, splitFields } from './parse-value.js';

/**
 * @reference profiles Harmful values
 * These get the warning `HarmfulValue`, however they are set. The thresholds are model-chosen, not measured, and a
 * value above one can still be too low for your pods.
 *
 * | Harm | Examples |
 * |---|---|
 * | Pods lose their network | `ip_forward` or any `forwarding` at 0, `disable_ipv6=1` on `all`, `bridge-nf-call-iptables=0` |
 * | The node is cut off or stopped, through `[sysfs]` | A link taken down, a bond taken apart, a disk offline or removed, a glob that takes all CPUs or memory offline, a frozen cgroup of the pods or the system, sleep |
 * | Too few files or processes | `fs.file-max` or `kernel.pid_max` below 32,768; inotify, epoll, mounts, threads, namespaces |
 * | Too little memory | `vm.min_free_kbytes` above 4 GiB, huge pages above 1 TiB; `vm.max_map_count`, `tcp_mem` |
 * | Too few connections | `nf_conntrack_max` below 16,384; `gc_thresh3`; fewer than 1,024 local ports. `somaxconn` from 1 to 127 is only a note |
 */

const cutOffs: readonly (readonly [names: RegExp, value: number, harm: string])[] = [
  [/^net\.ipv4\.ip_forward$/, 0, 'pods lose their network'],
  [/^net\.ipv4\.conf\.default\.forwarding$/, 0, 'new pods have no network'],
  [/^net\.ipv4\.conf\.(?!lo\.).+\.forwarding$/, 0, "pods lose the network traffic that this interface's routes carry"],
  [/^net\.ipv6\.conf\.(?:all|default)\.forwarding$/, 0, 'pods lose their IPv6 network, if the cluster has one'],
  [/^net\.ipv6\.conf\.(?:all|default)\.disable_ipv6$/, 1, 'pods lose their IPv6 network, if the cluster has one'],
  [/^\/sys\/module\/ipv6\/parameters\/disable(?:_ipv6)?$/, 1, 'pods lose their IPv6 network, if the cluster has one'],
  [/^net\.bridge\.bridge-nf-call-ip6?tables$/, 0, 'pods on a bridge lose their Services and network policies'],
  [/^net\.ipv4\.vs\.conntrack$/, 0, 'pods lose the Services that IPVS masquerades'],
  [/^net\.ipv4\.conf\.(?!lo\.).+\.arp_ignore$/, 8, 'the node answers no ARP, so it and its pods lose their network'],
];

/** A limit that a node can have too little of. */
export interface Floor {
  readonly names: Pick<RegExp, 'test'>;
  /** Below this, a node of any size is at risk. It is well below what a busy node needs. */
  readonly least: number;
  readonly harm: string;
  /** Which of several numbers is the limit. */
  readonly field?: number;
  /** 0 lifts the limit, or is refused. */
  readonly isOffAtZero?: true;
  /** What a node cannot run without: a number, or a file that tells what is in use, and how to read that. */
  readonly needs?: number | readonly [file: string, count?: (text: string) => number];
}

const countLines = (text: string): number => text.split('\n').length;
const tasks: Floor['needs'] = ['/proc/loadavg', (text) => Number(/\/(\d+)/.exec(text)?.[1])];
const [noFiles, noTasks] = ['programs cannot open files', 'the node cannot start processes or threads'];

/** With cgroup v1, a controller's folder comes first. */
function ofVitalCgroups(file: RegExp): Floor['names'] {
  const test = (path: string): boolean => {
    const [, cgroup, name = ''] = /^\/sys\/fs\/cgroup\/(.+)\/([^/]+)$/.exec(path) ?? [];
    return (
      cgroup !== undefined &&
      file.test(name) &&
      [cgroup, cgroup.replace(/^(?!kubepods\/)\w+\//, '')].some(isVitalCgroup)
    );
  };
  return { test };
}

const floors: readonly Floor[] = [
  { names: /^fs\.file-max$/, least: 32_768, harm: noFiles, needs: ['/proc/sys/fs/file-nr'] },
  { names: /^fs\.nr_open$/, least: 65_535, harm: `${noFiles}, and containers may not start`, needs: 1024 },
  { names: /^fs\.inotify\.max_user_watches$/, least: 8192, harm: 'the kubelet cannot watch files', needs: 1 },
  { names: /^fs\.inotify\.max_user_instances$/, least: 128, harm: 'the kubelet cannot watch files', needs: 1 },
  { names: /^fs\.inotify\.max_queued_events$/, least: 1024, harm: 'the kubelet misses changes to files' },
  { names: /^fs\.epoll\.max_user_watches$/, least: 8192, harm: 'programs cannot wait on their connections', needs: 64 },
  { names: /^fs\.aio-max-nr$/, least: 8192, harm: 'programs cannot set up asynchronous I/O' },
  {
    names: /^fs\.mount-max$/,
    least: 4096,
    harm: 'pods cannot mount their files',
    needs: ['/proc/1/mountinfo', countLines],
  },
  { names: /^fs\.pipe-user-pages-hard$/, least: 4096, harm: 'programs cannot make pipes', isOffAtZero: true },
  { names: /^fs\.pipe-user-pages-soft$/, least: 1024, harm: "programs' pipes shrink, and stall", isOffAtZero: true },
  { names: /^fs\.fanotify\.max_user_(?:groups|marks)$/, least: 16, harm: 'programs cannot watch file systems' },
  { names: /^kernel\.pid_max$/, least: 32_768, harm: noTasks, needs: tasks },
  { names: /^kernel\.threads-max$/, least: 8192, harm: noTasks, needs: tasks },
  { names: /^kernel\.pty\.max$/, least: 2048, harm: 'containers get no terminals' },
  { names: /^kernel\.keys\.max(?:keys|bytes)$/, least: 200, harm: 'containers get no keyring, and may not start' },
  { names: /^kernel\.shm(?:max|all)$/, least: 65_536, harm: "the node's programs get no shared memory" },
  {
    names: /^kernel\.(?:shmmni|msgmni)$/,
    least: 16,
    harm: "the node's programs run out of System V segments or queues",
  },
  { names: /^kernel\.msg(?:max|mnb)$/, least: 1024, harm: "the node's programs cannot send System V messages" },
  { names: /^kernel\.sem$/, field: 1, least: 1024, harm: "the node's programs run out of System V semaphores" },
  { names: /^kernel\.sem$/, field: 3, least: 16, harm: "the node's programs run out of System V semaphore sets" },
  { names: /^fs\.mqueue\.queues_max$/, least: 16, harm: "the node's programs run out of message queues" },
  { names: /^user\.max_(?:cgroup|ipc|mnt|net|pid|uts)_namespaces$/, least: 1024, harm: 'pods cannot start', needs: 1 },
  {
    names: /^vm\.max_map_count$/,
    least: 32_768,
    harm: 'programs cannot map memory',
    needs: ['/proc/self/maps', countLines],
  },
  { names: /^vm\.min_free_kbytes$/, least: 1024, harm: 'the kernel runs out of memory under load, and may deadlock' },
  {
    names: /^vm\.overcommit_ratio$/,
    least: 10,
    harm: 'with vm.overcommit_memory=2, programs get no memory',
    isOffAtZero: true,
  },
  {
    names: /^vm\.overcommit_kbytes$/,
    least: 2 ** 19,
    harm: 'with vm.overcommit_memory=2, programs get no memory',
    isOffAtZero: true,
  },
  {
    names: /^net\.netfilter\.nf_conntrack_max$/,
    least: 16_384,
    harm: 'the table of connections fills, and the node drops new ones',
    isOffAtZero: true,
    needs: ['/proc/sys/net/netfilter/nf_conntrack_count'],
  },
  {
    names: /^net\.netfilter\.nf_conntrack_buckets$/,
    least: 1024,
    harm: 'the node is slow to find connections, and drops new ones',
  },
  { names: /^net\.netfilter\.nf_conntrack_expect_max$/, least: 16, harm: 'the node drops related connections' },
  { names: /^net\.netfilter\.nf_conntrack_tcp_timeout_established$/, least: 60, harm: "pods' idle connections break" },
  {
    names: /^net\.(?:core\.somaxconn|ipv4\.tcp_max_syn_backlog)$/,
    least: 128,
    harm: "the node's servers drop new connections",
  },
  {
    names: /^net\.ipv4\.tcp_max_(?:orphans|tw_buckets)$/,
    least: 1024,
    harm: 'the kernel cuts short connections that are closing',
  },
  { names: /^net\.core\.netdev_max_backlog$/, least: 100, harm: "the node drops pods' packets" },
  { names: /^net\.unix\.max_dgram_qlen$/, least: 10, harm: 'programs block on local sockets, such as the log' },
  {
    names: /^net\.ipv[46]\.neigh\.default\.gc_thresh3$/,
    least: 512,
    harm: 'the neighbour table overflows, and pods cannot be reached',
    needs: 1,
  },
  { names: /^net\.ipv6\.route\.max_size$/, least: 1024, harm: 'the node runs out of IPv6 routes, and drops packets' },
  {
    names: /^net\.(?:ipv4\.(?:tcp|udp)|sctp\.sctp)_mem$/,
    field: 2,
    least: 4096,
    harm: 'connections run out of memory, and stall',
  },
  { names: /^net\.ipv4\.tcp_[rw]mem$/, field: 2, least: 16_384, harm: 'connections get too little memory, and crawl' },
  {
    names: /^net\.core\.[rw]mem_(?:max|default)$/,
    least: 16_384,
    harm: 'sockets get too little memory, and drop packets',
  },
  {
    names: /^net\.(?:ipv4\.ipfrag|ipv6\.ip6frag|netfilter\.nf_conntrack_frag6)_high_thresh$/,
    least: 65_536,
    harm: 'fragments get too little memory, and large packets are dropped',
  },
  { names: /^net\.ipv[46]\.xfrm[46]_gc_thresh$/, least: 1024, harm: 'IPsec refuses new connections' },
  { names: /^net\.core\.optmem_max$/, least: 4096, harm: 'programs cannot set options or filters on sockets' },
  {
    names: /^net\.core\.bpf_jit_limit$/,
    least: 2 ** 24,
    harm: 'containers cannot load their seccomp filters, and do not start',
  },
  {
    names: /^net\.(?:ipv4\.ip_default_ttl|ipv6\.conf\..+\.hop_limit)$/,
    least: 8,
    harm: "the node's packets expire on their way",
  },
  { names: /^\/sys\/.*\/net\/[^/]+\/mtu$/, least: 1280, harm: 'the interface loses IPv6, and pods lose their network' },
  { names: ofVitalCgroups(/^pids\.max$/), least: 1024, harm: noTasks, needs: ['pids.current'] },
  {
    names: ofVitalCgroups(/^memory\.(?:max|high|limit_in_bytes)$/),
    least: 2 ** 27,
    harm: "the node's pods or services run out of memory",
    needs: ['memory.current'],
  },
];

export function floorOf(name: string): Floor | undefined {
  return floors.find(({ names }) => names.test(name));
}

/** Memory that a setting takes from programs. */
export interface Reserve {
  /** What each unit of its value stands for. */
  readonly unitKb: number;
  /** Above this, most nodes are at risk. */
  readonly mostKb: number;
  /** Of a node's memory. */
  readonly maxShare: number;
}

const gibKb = 2 ** 20;
const hugePagePool = /^\/sys\/.*\/hugepages\/(?:hugepages-)?([^/]+)\/nr_hugepages(?:_mempolicy)?$/;

export function isHugePagePool(name: string): boolean {
  return name === 'vm.nr_hugepages' || hugePagePool.test(name);
}

export function reserveOf(name: string, hugePageKb = usualHugePageKb): Reserve | undefined {
  // The kernel reclaims until half as much again is free, and more where memory is fragmented.
  if (name === 'vm.min_free_kbytes') return { unitKb: 1, mostKb: 4 * gibKb, maxShare: 0.4 };
  if (!isHugePagePool(name)) return undefined;
  const unitKb = Number.parseInt(hugePagePool.exec(name)?.[1] ?? '', 10) || hugePageKb;
  return { unitKb, mostKb: 1024 * gibKb, maxShare: 1 };
}

const ceilings: ReadonlyMap<string, readonly [most: number, harm: string]> = new Map([
  ['vm.watermark_scale_factor', [1000, 'the kernel keeps over a fifth of memory free, and starves programs']],
  ['vm.admin_reserve_kbytes', [4 * gibKb, 'with vm.overcommit_memory=2, programs run out of memory']],
  ['kernel.pty.reserve', [3072, 'containers get no terminals, unless kernel.pty.max is well above it']],
]);

/** A number of a value, past its `>` or `<`. Like the kernel, it ignores what follows. Cgroups read a suffix such as `G`. */
export function amountIn(value: string, field = 0): number | undefined {
  const text = splitFields(parseSysctlValue(value).operand)[field] ?? '';
  const [, digits, suffix = ''] = /^(\d+)([kmgt]?)$/i.exec(text) ?? [];
  const scale = 1024 ** ['', 'k', 'm', 'g', 't'].indexOf(suffix.toLowerCase());
  const amount = Number(parseIntegers(text)?.[0] ?? Number(digits) * scale);
  return amount >= 0 ? amount : undefined;
}

/** The harm and the fix, as far as they can be told without a node. */
export function harmOf(keyOrPath: string, value: string, hugePageKb?: number): string | undefined {
  const name = settingNameOf(keyOrPath);
  const outage = outageOf(name, value);
  if (outage !== undefined) return `${outage}; remove the key`;
  const { operator } = parseSysctlValue(value);
  const [mayRaise, mayLower] = [operator !== '<', operator !== '>'];
  const amount = amountIn(value);
  if (amount === undefined) return undefined;

  const cutOff = cutOffs.find(([names, harmful]) => amount === harmful && names.test(name));
  if (cutOff && (amount === 0 ? mayLower : mayRaise)) return `${cutOff[2]}; remove the key`;
  const floor = floors.find(
    ({ names, field, least, isOffAtZero }) =>
      names.test(name) && (amountIn(value, field) ?? least) < least && !(amount === 0 && isOffAtZero),
  );
  if (floor && mayLower) {
    const which = floor.field === undefined ? 'it' : `its ${floor.field === 1 ? 'second' : 'last'} number`;
    return `a limit this low can starve the node: ${floor.harm}; raise ${which} to at least ${floor.least}, or remove the key`;
  }
  return mayRaise ? harmOfExcess(name, amount, hugePageKb) : undefined;
}

/** What a kernel argument or a module's option sets, as `MODULE.NAME=…` or `sysctl.KEY=…`: a sysctl's key, or else a path. */
export function settingOfParameter(parameter: string): string {
  const name = parameter.replace(/=.*/s, '');
  const [, key] = /^sysctl[./](.*)/.exec(name) ?? [];
  return key === undefined ? `/sys/module/${name.replaceAll('-', '_').replace('.', '/parameters/')}` : dottedKey(key);
}

/** Whether a value is harmful, and of a kind that the agent judges against its node before it writes. */
export function mayBeFatal(key: string, value: string): boolean {
  const name = settingNameOf(key);
  return (floorOf(name)?.needs ?? reserveOf(name)) !== undefined && harmOf(name, value) !== undefined;
}

function harmOfExcess(name: string, amount: number, hugePageKb: number | undefined): string | undefined {
  const [most = Infinity, harm] = ceilings.get(name) ?? [];
  if (amount > most) return `${harm}; lower it to at most ${most}`;
  const reserve = reserveOf(name, hugePageKb);
  if (reserve === undefined || amount * reserve.unitKb <= reserve.mostKb) return undefined;
  const size = `${Math.round((amount * reserve.unitKb) / gibKb)} GiB`;
  const unit = isHugePagePool(name) ? 'pages' : 'KiB';
  return `it takes ${size} of memory from programs, which starves all but the largest nodes; check the value, which counts in ${unit}`;
}

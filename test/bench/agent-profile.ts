import { stringify } from 'yaml';

/** What the node has besides its real /proc/sys. */
export const hostFiles = {
  '/proc/cmdline': 'ro quiet skew_tick=1',
  '/sys/kernel/mm/transparent_hugepage/enabled': '[always] madvise never',
  '/sys/kernel/mm/ksm/run': '1',
  '/etc/sysctl.d/50-site.conf': 'vm.swappiness = 10',
  '/usr/lib/tuned/network/tuned.conf': `[sysctl]
net.ipv4.tcp_rmem=4096 131072 16777216
net.ipv4.tcp_wmem=4096 16384 16777216
net.ipv4.tcp_fastopen=3
net.ipv4.tcp_slow_start_after_idle=0
net.ipv4.tcp_mtu_probing=1
net.ipv4.tcp_notsent_lowat=131072
net.ipv4.conf.all.arp_announce=2
net.ipv4.conf.all.rp_filter=2`,
};

/** Thirty files of 4 KiB. */
export const configFiles = Object.fromEntries(
  Array.from({ length: 30 }, (_, index) => [`/etc/site/${index}.conf`, 'setting = value\n'.repeat(256)]),
);

/** A database's tuning, of the keys that a private namespace has. The value is that of `net.core.somaxconn`. */
export function profileWith(value: string): string {
  return manifestOf(`[main]
include=network
[sysctl]
net.core.somaxconn=${value}
net.ipv4.ip_local_port_range=2000 65000
net.ipv4.ip_local_reserved_ports=30000-32767
net.ipv4.tcp_fin_timeout=15
net.ipv4.tcp_keepalive_time=300
net.ipv4.tcp_keepalive_intvl=30
net.ipv4.tcp_keepalive_probes=5
net.ipv4.tcp_max_syn_backlog=8192
net.ipv4.tcp_syn_retries=4
net.ipv4.tcp_tw_reuse=1
kernel.shmmni=>8192
kernel.msgmax=65536
[vm]
transparent_hugepages=always
[sysfs]
/sys/kernel/mm/ksm/run=0
[bootloader]
cmdline=skew_tick=1
`);
}

const fileAt = (index: number): string => `/sys/kernel/site/key${index}`;

/** A private namespace has too few sysctls, so ordinary files make up the number. */
export function manyFiles(count: number): Record<string, string> {
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [fileAt(index), '0']));
}

/** With this many keys, of which `net.core.somaxconn` is the last. */
export function profileOfSize(size: number, value: string): string {
  const others = Object.keys(manyFiles(size - 1)).map((path) => `${path}=1\n`);
  return manifestOf(`[sysfs]\n${others.join('')}[sysctl]\nnet.core.somaxconn=${value}\n`);
}

function manifestOf(data: string): string {
  const spec = { profile: [{ name: 'net', data }], recommend: [{ priority: 20, profile: 'net' }] };
  return stringify({ apiVersion: 'tuned.openshift.io/v1', kind: 'Tuned', metadata: { name: 'net' }, spec });
}

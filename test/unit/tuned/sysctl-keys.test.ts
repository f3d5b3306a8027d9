import { expect, it } from 'vitest';
import { isStockProfile } from '../../../src/tuned/loader/stock.js';
import { checkSysctlsTogether } from '../../../src/tuned/sysctl/cancelling.js';
import { checkSysctl, isKnownSysctl } from '../../../src/tuned/sysctl/check.js';
import { sysctlPath } from '../../../src/tuned/sysctl/conf.js';
import { catalogue } from '../../../src/tuned/sysctl/lookup.js';

const reasons = (key: string, value: string | undefined) =>
  checkSysctl(key, value).map(({ severity, reason }) => `${severity} ${reason}`);

it('swaps dots and slashes to find the file', () => {
  expect(sysctlPath('net.ipv4.conf.eth0/100.rp_filter')).toBe('net/ipv4/conf/eth0.100/rp_filter');
});

it('lists each key once, and finds each', () => {
  const patterns = catalogue.map(({ pattern }) => pattern);
  expect(new Set(patterns).size).toBe(patterns.length);
  expect(patterns.filter((pattern) => !isKnownSysctl(pattern.replace('*', 'eth0/100')))).toEqual([]);
});

it.each([
  ['vm.swapiness', 'vm.swappiness'],
  ['VM.Swappiness', 'vm.swappiness'],
  ['vm_swappiness', 'vm.swappiness'],
  ['swappiness', 'vm.swappiness'],
  ['swapiness', 'vm.swappiness'],
  ['kernel.swappiness', 'vm.swappiness'],
  ['sysctl.vm.swappiness', 'vm.swappiness'],
  ['kernal.pid_max', 'kernel.pid_max'],
  ['fs.file_max', 'fs.file-max'],
  ['vm.dirty_expire', 'vm.dirty_expire_centisecs'],
  ['net.ipv4.somaxconn', 'net.core.somaxconn'],
  ['net.ipv4.tcp.rmem', 'net.ipv4.tcp_rmem'],
  ['net.ipv4.keepalive_time', 'net.ipv4.tcp_keepalive_time'],
  ['net.ipv4.conf.eth0.rp_fitler', 'net.ipv4.conf.eth0.rp_filter'],
  ['net.ipv4.conf.rp_filter', 'net.ipv4.conf.all.rp_filter'],
  ['net.ipv4.conf.defualt.rp_filter', 'net.ipv4.conf.default.rp_filter'],
  ['net.ipv4.conf.eth0.disable_ipv6', 'net.ipv6.conf.eth0.disable_ipv6'],
  ['net.ipv6.neigh.eth0.gc_thresh1', 'net.ipv6.neigh.default.gc_thresh1'],
  ['net.ipv6.neigh.default.gc_inerval', 'net.ipv6.neigh.default.gc_interval'],
  ['net.ipv4.neigh.all.gc_stale_time', 'net.ipv4.neigh.default.gc_stale_time'],
])('warns of the unknown %s and suggests %s', (key, meant) => {
  expect(checkSysctl(key, '1')).toEqual([
    {
      severity: 'warning',
      reason: 'UnknownSysctl',
      message: `"${key}" is not a known sysctl; did you mean "${meant}"?`,
    },
  ]);
});

it.each(['vendor.widget.enabled', 'kernel.frobnicate', 'constructor'])('suggests nothing for %s', (key) => {
  expect(checkSysctl(key, '1')[0]?.message).toContain('check that the nodes have it');
});

it.each([
  ['vm/swappiness', 'vm.swappiness'],
  ['/proc/sys/vm/swappiness', 'vm.swappiness'],
  ['net.ipv4/ip_forward', 'net.ipv4.ip_forward'],
  ['net/ipv4/conf/eth0.100/rp_filter', 'net.ipv4.conf.eth0/100.rp_filter'],
  ['sudo sysctl -w vm.swappiness', 'vm.swappiness'],
  ['"vm.swappiness"', 'vm.swappiness'],
  ['-vm.swappiness', 'vm.swappiness'],
  ['- vm.swapiness', 'vm.swappiness'],
  ['vm.swappiness:', 'vm.swappiness'],
  ['vm.swappiness>', 'vm.swappiness'],
  ['vm. swappiness', 'vm.swappiness'],
  ['vm.swappiness\u200b', 'vm.swappiness'],
  ['vm.sw\u0430ppiness', 'vm.swappiness'],
  ['fs.file\u2013max', 'fs.file-max'],
  ['net.ipv4.conf.eth0.100.rp_filter', 'net.ipv4.conf.eth0/100.rp_filter'],
  ['net.ipv4.conf.*.rp_filter', 'net.ipv4.conf.all.rp_filter'],
  ['net.ipv4.neigh.eth0.base_reachable_time', 'net.ipv4.neigh.eth0.base_reachable_time_ms'],
])('refuses the key %s and names %s', (key, meant) => {
  expect(reasons(key, '1')).toEqual(['error InvalidSysctlKey']);
  expect(checkSysctl(key, '1')[0]?.message).toContain(` "${meant}"`);
});

it.each(['net.ipv4.conf.${nic}.rp_filter', 'vm.{{ .Values.key }}', 'vm.$KEY'])(
  'refuses the unexpanded key %s',
  (key) => {
    expect(reasons(key, '1')).toEqual(['error InvalidSysctlKey']);
  },
);

it.each([
  ['net.ipv4.tcp_tw_recycle', '1', 'warning RemovedSysctl', '4.12'],
  ['kernel.sched_migration_cost_ns', '5000000', 'warning RemovedSysctl', '[scheduler]'],
  ['net.bridge.bridge-nf-call-iptables', '1', 'note SysctlNeedsModule', 'br_netfilter'],
  ['net.ipv4.vs.conntrack', undefined, 'note SysctlNeedsModule', 'ip_vs'],
  ['vm.overcommit_memory', '0', 'warning KubernetesOwnsSysctl', 'vm.overcommit_memory=1'],
  ['kernel.panic', '>30', 'warning KubernetesOwnsSysctl', 'kernel.panic=10'],
  ['net.netfilter.nf_conntrack_max', '1048576', 'warning KubernetesOwnsSysctl', 'kube-proxy'],
  ['net.core.somaxconn', '4096', 'note NotInheritedByPods', 'hostNetwork'],
  ['kernel.shmmni', undefined, 'note NotInheritedByPods', 'hostIPC'],
  ['kernel.yama.ptrace_scope', '3', 'warning IrreversibleSysctl', 'reboot'],
  ['kernel.modules_disabled', '"1"', 'warning IrreversibleSysctl', 'reboot'],
  ['fs.file-nr', undefined, 'error InvalidSysctlValue', 'read-only'],
])('says what is risky about %s=%s', (key, value, reason, words) => {
  expect(reasons(key, value)[0]).toBe(reason);
  expect(checkSysctl(key, value)[0]?.message).toContain(words);
});

it.each([
  ['vm.overcommit_memory', '1'],
  ['vm.overcommit_memory', undefined],
  ['kernel.panic', '>5'],
  ['kernel.yama.ptrace_scope', '2'],
  ['kernel.unprivileged_bpf_disabled', '2'],
  ['net.core.rmem_max', '4194304'],
  ['net.ipv6.conf.eth0.accept_ra', '2'],
])('has nothing to say about %s=%s', (key, value) => {
  expect(checkSysctl(key, value)).toEqual([]);
});

const together = (...entries: [string, string][]) =>
  checkSysctlsTogether(entries.map(([key, value]) => ({ key, value })));

it('warns on the later of two keys that cancel each other', () => {
  expect(together(['vm.dirty_ratio', '10'], ['vm.swappiness', '1'], ['vm.dirty_bytes', '65536'])).toMatchObject([
    { key: 'vm.dirty_bytes', finding: { severity: 'warning', reason: 'CancellingSysctls' } },
  ]);
  expect(together(['net.ipv4.ip_forward', '1'], ['net.ipv4.conf.all.forwarding', '0'])).toHaveLength(1);
});

it('accepts paired keys that agree, and one alone', () => {
  expect(together(['vm.dirty_ratio', '0'], ['vm.dirty_bytes', '65536'])).toEqual([]);
  expect(together(['net.ipv4.ip_forward', '1'], ['net.ipv4.conf.all.forwarding', '1'])).toEqual([]);
  expect(together(['vm.dirty_ratio', '10'])).toEqual([]);
});

it('knows stock and generated profiles, but not slips for them', () => {
  expect(['openshift-node', 'openshift-node-performance-rt-a', 'provider-aws'].every(isStockProfile)).toBe(true);
  expect(['openshift-nodee', 'provider-', ''].some(isStockProfile)).toBe(false);
});

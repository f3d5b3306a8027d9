import { keysIn, type Sysctl } from './directory.js';
import { long } from './value-type.js';

const remove = 'remove it';
const useScheduler = "RHEL 8 still has it; TuneD's [scheduler] section sets it on old and new kernels";

function gone(since: string, directory: string, leaves: string, advice: string): Sysctl[] {
  return keysIn(directory, { pods: 'shared', removed: { since, advice } }, [[long, leaves]]);
}

export const removedKeys: readonly Sysctl[] = [
  gone('4.12', 'net.ipv4', 'tcp_tw_recycle', 'remove it, and consider "net.ipv4.tcp_tw_reuse"'),
  gone('4.11', 'net.ipv4', 'tcp_thin_dupack', remove),
  gone('3.10', 'net.ipv4', 'tcp_frto_response tcp_cookie_size', remove),
  gone('3.9', 'net.ipv4', 'tcp_abc', remove),
  gone('5.16', 'net.ipv4', 'tcp_rx_skb_cache tcp_tx_skb_cache', remove),
  gone('4.9', 'net.ipv4.netfilter', 'ip_conntrack_max', 'use "net.netfilter.nf_conntrack_max"'),
  gone(
    '4.9',
    'net.ipv4.netfilter',
    `ip_conntrack_generic_timeout ip_conntrack_tcp_be_liberal ip_conntrack_tcp_timeout_close_wait
    ip_conntrack_tcp_timeout_established ip_conntrack_tcp_timeout_fin_wait ip_conntrack_tcp_timeout_time_wait`,
    'use the "net.netfilter.nf_conntrack_" key with the same ending',
  ),
  gone('6.0', 'net.netfilter', 'nf_conntrack_helper', 'assign helpers in firewall rules'),
  gone(
    '5.13',
    'kernel',
    `sched_latency_ns sched_migration_cost_ns sched_min_granularity_ns sched_nr_migrate sched_tunable_scaling
    sched_wakeup_granularity_ns numa_balancing_scan_delay_ms numa_balancing_scan_period_max_ms
    numa_balancing_scan_period_min_ms numa_balancing_scan_size_mb`,
    useScheduler,
  ),
  gone('4.19', 'kernel', 'sched_time_avg_ms', remove),
  gone('4.10', 'kernel', 'sched_shares_window_ns', remove),
  gone('3.6', 'kernel', 'sched_migration_cost', 'set "sched_migration_cost_ns" in the [scheduler] section'),
  gone('5.6', 'kernel.random', 'read_wakeup_threshold', remove),
  gone('5.14', 'vm', 'block_dump', remove),
  gone('5.14', 'vm', 'percpu_pagelist_fraction', 'see "vm.percpu_pagelist_high_fraction"'),
  gone('4.16', 'vm', 'hugepages_treat_as_movable', remove),
  gone('4.15', 'vm', 'nr_pdflush_threads', remove),
  gone('3.19', 'vm', 'scan_unevictable_pages', remove),
].flat();

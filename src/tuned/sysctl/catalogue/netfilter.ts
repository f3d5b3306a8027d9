import { keysIn, type Sysctl } from './directory.js';
import { documented, flag, int, long, range, readOnly, text, ulong, vector } from './value-type.js';

export const netfilterKeys: readonly Sysctl[] = [
  keysIn('net', { pods: 'shared', module: 'nf_conntrack' }, [[int, 'nf_conntrack_max']]),
  keysIn('net.netfilter', { pods: 'shared', module: 'nf_conntrack' }, [
    [int, 'nf_conntrack_buckets nf_conntrack_expect_max nf_conntrack_max'],
    [readOnly, 'nf_conntrack_count'],
  ]),
  keysIn('net.netfilter', { pods: 'node', module: 'nf_conntrack' }, [
    [
      flag,
      `nf_conntrack_acct nf_conntrack_checksum nf_conntrack_dccp_loose nf_conntrack_tcp_be_liberal
      nf_conntrack_tcp_ignore_invalid_rst nf_conntrack_tcp_loose nf_conntrack_timestamp`,
    ],
    [documented(0, 2), 'nf_conntrack_events'],
    [range(0, 255), 'nf_conntrack_log_invalid'],
    [ulong, 'nf_conntrack_frag6_high_thresh nf_conntrack_frag6_low_thresh'],
    [
      int,
      `nf_conntrack_dccp_timeout_closereq nf_conntrack_dccp_timeout_closing nf_conntrack_dccp_timeout_open
      nf_conntrack_dccp_timeout_partopen nf_conntrack_dccp_timeout_request nf_conntrack_dccp_timeout_respond
      nf_conntrack_dccp_timeout_timewait nf_conntrack_frag6_timeout nf_conntrack_generic_timeout
      nf_conntrack_gre_timeout nf_conntrack_gre_timeout_stream nf_conntrack_icmp_timeout
      nf_conntrack_icmpv6_timeout nf_conntrack_sctp_timeout_closed nf_conntrack_sctp_timeout_cookie_echoed
      nf_conntrack_sctp_timeout_cookie_wait nf_conntrack_sctp_timeout_established
      nf_conntrack_sctp_timeout_heartbeat_acked nf_conntrack_sctp_timeout_heartbeat_sent
      nf_conntrack_sctp_timeout_shutdown_ack_sent nf_conntrack_sctp_timeout_shutdown_recd
      nf_conntrack_sctp_timeout_shutdown_sent nf_conntrack_tcp_max_retrans nf_conntrack_tcp_timeout_close
      nf_conntrack_tcp_timeout_close_wait nf_conntrack_tcp_timeout_established nf_conntrack_tcp_timeout_fin_wait
      nf_conntrack_tcp_timeout_last_ack nf_conntrack_tcp_timeout_max_retrans nf_conntrack_tcp_timeout_syn_recv
      nf_conntrack_tcp_timeout_syn_sent nf_conntrack_tcp_timeout_time_wait nf_conntrack_tcp_timeout_unacknowledged
      nf_conntrack_udp_timeout nf_conntrack_udp_timeout_stream nf_flowtable_tcp_timeout nf_flowtable_udp_timeout`,
    ],
  ]),
  keysIn('net.netfilter', { pods: 'shared' }, [[flag, 'nf_hooks_lwtunnel nf_log_all_netns']]),
  keysIn('net.netfilter.nf_log', { pods: 'node' }, [[text, '0 1 2 3 4 5 6 7 8 9 10 11 12']]),
  keysIn('net.bridge', { pods: 'node', module: 'br_netfilter' }, [
    [
      flag,
      `bridge-nf-call-arptables bridge-nf-call-ip6tables bridge-nf-call-iptables bridge-nf-filter-pppoe-tagged
      bridge-nf-filter-vlan-tagged bridge-nf-pass-vlan-input-dev`,
    ],
  ]),
  keysIn('net.ipv4.vs', { pods: 'node', module: 'ip_vs' }, [
    [
      flag,
      `backup_only cache_bypass conntrack expire_nodest_conn expire_quiescent_template ignore_tunneled
      nat_icmp_send pmtu_disc run_estimation schedule_icmp sloppy_sctp sloppy_tcp snat_reroute sync_version`,
    ],
    [documented(0, 3), 'conn_reuse_mode drop_entry drop_packet secure_tcp sync_retries'],
    [
      int,
      `am_droprate amemthresh conn_lfactor conn_max debug_level est_nice lblc_expiration lblcr_expiration svc_lfactor
      sync_persist_mode sync_ports sync_refresh_period sync_sock_size`,
    ],
    [long, 'sync_qlen_max'],
    [vector(2, int), 'sync_threshold'],
    [text, 'est_cpulist'],
  ]),
].flat();

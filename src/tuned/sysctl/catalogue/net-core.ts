import { keysIn, type Sysctl } from './directory.js';
import {
  atLeast,
  bool,
  flag,
  int,
  long,
  mask,
  range,
  readOnly,
  signed,
  suchAs,
  text,
  ulong,
  vector,
} from './value-type.js';

export const netCoreKeys: readonly Sysctl[] = [
  keysIn('net.core', { pods: 'shared' }, [
    [range(0, 2), 'bpf_jit_enable bpf_jit_harden fb_tunnels_only_for_init_net'],
    [range(0, 3), 'devconf_inherit_init_net'],
    [flag, 'bpf_jit_kallsyms high_order_alloc_disable netdev_tstamp_prequeue warnings'],
    [atLeast(1), 'rmem_default rmem_max wmem_default wmem_max'],
    [signed, 'netdev_budget netdev_max_backlog'],
    [
      int,
      `busy_poll busy_read dev_weight dev_weight_rx_bias dev_weight_tx_bias flow_limit_table_len gro_normal_batch
      max_skb_frags mem_pcpu_rsv message_burst message_cost netdev_budget_usecs netdev_unregister_timeout_secs
      qdisc_max_burst rps_sock_flow_entries skb_defer_max`,
    ],
    [long, 'bpf_jit_limit'],
    [suchAs('fq fq_codel fq_pie pfifo_fast pfifo bfifo sfq codel cake pie hhf red sfb noqueue'), 'default_qdisc'],
    [mask, 'flow_limit_cpu_bitmap'],
    [text, 'netdev_rss_key'],
  ]),
  keysIn('net.core', { pods: 'node' }, [
    [mask, 'rps_default_mask'],
    [int, 'xfrm_acq_expires xfrm_aevent_etime xfrm_aevent_rseqth xfrm_larval_drop'],
  ]),
  keysIn('net.core', { pods: 'ownNetwork' }, [
    [atLeast(0), 'somaxconn'],
    [flag, 'bypass_prot_mem txrehash'],
    [int, 'txq_reselection_ms'],
  ]),
  keysIn('net.core', { pods: 'ownNetwork', ownSince: '6.8' }, [[signed, 'optmem_max']]),
  keysIn('net.core', { pods: 'ownNetwork', ownSince: '6.13' }, [[flag, 'tstamp_allow_data']]),
  keysIn('net.unix', { pods: 'ownNetwork' }, [[int, 'max_dgram_qlen']]),
  keysIn('net.mptcp', { pods: 'ownNetwork' }, [
    [flag, 'add_addr_v6_port_drop_ts allow_join_initial_addr_port checksum_enabled enabled'],
    [int, 'add_addr_timeout blackhole_timeout close_timeout pm_type stale_loss_cnt syn_retrans_before_tcp_fallback'],
    [suchAs('kernel userspace'), 'path_manager'],
    [suchAs('default'), 'scheduler'],
    [readOnly, 'available_path_managers available_schedulers'],
  ]),
  keysIn('net.sctp', { pods: 'ownNetwork', module: 'sctp' }, [
    [
      flag,
      `addip_enable addip_noauth_enable auth_enable cookie_preserve_enable default_auto_asconf ecn_enable
      intl_enable l3mdev_accept prsctp_enable rcvbuf_policy reconf_enable sndbuf_policy`,
    ],
    [range(0, 65_535), 'encap_port udp_port'],
    [
      int,
      `addr_scope_policy association_max_retrans hb_interval max_burst max_init_retransmits path_max_retrans
      pf_enable pf_expose pf_retrans plpmtud_probe_interval ps_retrans rto_alpha_exp_divisor rto_beta_exp_divisor
      rto_initial rto_max rto_min rwnd_update_shift sack_timeout valid_cookie_life`,
    ],
    [ulong, 'max_autoclose'],
    [suchAs('md5 sha1 sha256 none'), 'cookie_hmac_alg'],
  ]),
  keysIn('net.sctp', { pods: 'shared', module: 'sctp' }, [
    [vector(3, ulong), 'sctp_mem'],
    [vector(3, int), 'sctp_rmem sctp_wmem'],
  ]),
  keysIn('net.mpls', { pods: 'node', module: 'mpls_router' }, [
    [range(0, 1_048_575), 'platform_labels'],
    [range(1, 255), 'default_ttl'],
    [bool, 'ip_ttl_propagate'],
  ]),
  keysIn('net.mpls.conf.*', { pods: 'node', module: 'mpls_router' }, [[flag, 'input']]),
  keysIn('net.smc', { pods: 'ownNetwork', module: 'smc' }, [
    [
      int,
      `autocorking_size limit_smc_hs rmem smcr_buf_type smcr_max_conns_per_lgr smcr_max_links_per_lgr
      smcr_testlink_time wmem`,
    ],
  ]),
  keysIn('net.tipc', { pods: 'shared', module: 'tipc' }, [
    [int, 'key_exchange_enabled max_tfms named_timeout'],
    [ulong, 'bc_retruni'],
    [vector(5, ulong), 'sk_filter'],
    [vector(3, int), 'tipc_rmem'],
  ]),
  keysIn('net.vsock', { pods: 'node', module: 'vsock' }, [
    [suchAs('global local'), 'child_ns_mode'],
    [flag, 'g2h_fallback'],
    [readOnly, 'ns_mode'],
  ]),
].flat();

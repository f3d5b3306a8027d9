import { keysIn, type Sysctl } from './directory.js';
import {
  action,
  atLeast,
  documented,
  flag,
  int,
  range,
  ranges,
  readOnly,
  signed,
  suchAs,
  text,
  ulong,
  vector,
} from './value-type.js';

export const ipv4Keys: readonly Sysctl[] = [
  keysIn('net.ipv4', { pods: 'ownNetwork', ownSince: '6.12' }, [[int, 'icmp_msgs_burst icmp_msgs_per_sec']]),
  keysIn('net.ipv4', { pods: 'shared' }, [
    [flag, 'cipso_cache_enable cipso_rbm_optfmt cipso_rbm_strictvalid tcp_low_latency'],
    [
      int,
      `cipso_cache_bucket_size fib_sync_mem inet_peer_maxttl inet_peer_minttl
      inet_peer_threshold ipfrag_secret_interval tcp_max_orphans`,
    ],
    [vector(3, ulong, { ascending: 'expected' }), 'tcp_mem udp_mem'],
    [text, 'tcp_allowed_congestion_control'],
    [readOnly, 'tcp_available_congestion_control tcp_available_ulp tcp_ehash_entries udp_hash_entries'],
  ]),
  keysIn('net.ipv4', { pods: 'copied' }, [
    [flag, 'ip_forward'],
    [vector(3, atLeast(1), { ascending: 'expected' }), 'tcp_rmem tcp_wmem'],
    [
      suchAs(
        'cubic reno bbr bbr2 bbr3 bic cdg dctcp highspeed htcp hybla illinois lp nv scalable vegas veno westwood yeah',
      ),
      'tcp_congestion_control',
    ],
  ]),
  keysIn('net.ipv4', { pods: 'node' }, [
    [flag, 'fib_multipath_use_neigh ip_forward_update_priority ip_forward_use_pmtu nexthop_compat_mode'],
    [documented(0, 3), 'fib_multipath_hash_policy'],
    [documented(0, 2), 'fib_notify_on_flag_change'],
    [
      int,
      `fib_multipath_hash_fields fib_multipath_hash_seed tcp_child_ehash_entries udp_child_hash_entries
      xfrm4_gc_thresh`,
    ],
  ]),
  keysIn('net.ipv4', { pods: 'ownNetwork' }, [
    [
      flag,
      `fwmark_reflect icmp_echo_enable_probe icmp_echo_ignore_all icmp_echo_ignore_broadcasts
      icmp_errors_use_inbound_ifaddr icmp_ignore_bogus_error_responses igmp_link_local_mcast_reports
      ip_autobind_reuse ip_early_demux ip_nonlocal_bind raw_l3mdev_accept tcp_abort_on_overflow tcp_autocorking
      tcp_backlog_ack_defer tcp_dsack tcp_early_demux tcp_ecn_fallback tcp_fack tcp_fwmark_accept
      tcp_l3mdev_accept tcp_migrate_req tcp_moderate_rcvbuf tcp_no_metrics_save tcp_no_ssthresh_metrics_save
      tcp_plb_enabled tcp_reflect_tos tcp_retrans_collapse tcp_rfc1337 tcp_sack tcp_shrink_window
      tcp_slow_start_after_idle tcp_stdurg tcp_thin_linear_timeouts tcp_window_scaling
      tcp_workaround_signed_windows udp_early_demux udp_l3mdev_accept`,
    ],
    [documented(0, 3), 'ip_no_pmtu_disc'],
    [range(1, 255), 'ip_default_ttl'],
    [range(0, 65_535), 'ip_unprivileged_port_start'],
    [
      int,
      `icmp_errors_extension_mask icmp_ratelimit icmp_ratemask igmp_max_memberships igmp_max_msf igmp_qrv
      ip_dynaddr ip_local_port_step_width ipfrag_max_dist ipfrag_time tcp_app_win tcp_base_mss
      tcp_challenge_ack_limit tcp_comp_sack_nr tcp_comp_sack_rtt_percent tcp_ecn_option tcp_ecn_option_beacon
      tcp_fastopen tcp_fastopen_blackhole_timeout_sec tcp_invalid_ratelimit tcp_limit_output_bytes
      tcp_max_reordering tcp_min_rtt_wlen tcp_min_snd_mss tcp_min_tso_segs tcp_mtu_probe_floor tcp_notsent_lowat
      tcp_pingpong_thresh tcp_plb_cong_thresh tcp_plb_idle_rehash_rounds tcp_plb_rehash_rounds
      tcp_plb_suspend_rto_sec tcp_probe_interval tcp_probe_threshold tcp_rcvbuf_low_rtt tcp_recovery
      tcp_reordering tcp_rto_max_ms tcp_rto_min_us tcp_syn_linear_timeouts tcp_tso_rtt_log tcp_tso_win_divisor
      tcp_tw_reuse_delay`,
    ],
    [atLeast(1), 'udp_rmem_min udp_wmem_min'],
    [ulong, 'ipfrag_high_thresh ipfrag_low_thresh tcp_comp_sack_delay_ns tcp_comp_sack_slack_ns'],
    [vector(2, range(1, 65_535), { ascending: 'required' }), 'ip_local_port_range'],
    [vector(2, range(0, 0xffff_ffff)), 'ping_group_range'],
    [ranges(65_535), 'ip_local_reserved_ports'],
    [documented(0, 2), 'tcp_frto tcp_mtu_probing tcp_syncookies tcp_timestamps'],
    [documented(0, 5), 'tcp_ecn'],
    [documented(0, 255), 'tcp_keepalive_probes tcp_orphan_retries tcp_retries1 tcp_retries2 tcp_synack_retries'],
    [range(0, 2), 'tcp_tw_reuse'],
    [range(0, 4), 'tcp_early_retrans'],
    [range(1, 127), 'tcp_syn_retries'],
    [range(-31, 31), 'tcp_adv_win_scale'],
    [range(0, 1000), 'tcp_pacing_ca_ratio tcp_pacing_ss_ratio'],
    [signed, 'tcp_fin_timeout tcp_keepalive_intvl tcp_keepalive_time tcp_max_syn_backlog tcp_max_tw_buckets'],
    [text, 'tcp_fastopen_key'],
  ]),
  keysIn('net.ipv4.route', { pods: 'shared' }, [
    [
      int,
      `error_burst error_cost gc_elasticity gc_interval gc_min_interval gc_min_interval_ms gc_thresh gc_timeout
      max_size redirect_load redirect_number redirect_silence`,
    ],
  ]),
  keysIn('net.ipv4.route', { pods: 'node' }, [
    [int, 'min_adv_mss min_pmtu mtu_expires'],
    [action, 'flush'],
  ]),
  keysIn('net.ipv4.conf.*', { pods: 'copied' }, [
    [
      flag,
      `accept_local accept_redirects accept_source_route arp_evict_nocarrier arp_filter arp_notify bc_forwarding
      bootp_relay disable_policy disable_xfrm drop_gratuitous_arp drop_unicast_in_l2_multicast forwarding
      ignore_routes_with_linkdown log_martians promote_secondaries proxy_arp proxy_arp_pvlan route_localnet
      secure_redirects send_redirects shared_media src_valid_mark`,
    ],
    [documented(0, 2), 'arp_accept arp_announce rp_filter'],
    [documented(0, 3), 'force_igmp_version'],
    [documented(0, 8), 'arp_ignore'],
    [int, 'igmpv2_unsolicited_report_interval igmpv3_unsolicited_report_interval medium_id tag'],
    [readOnly, 'mc_forwarding'],
  ]),
].flat();

export const ipv6Keys: readonly Sysctl[] = [
  keysIn('net.ipv6', { pods: 'shared' }, [
    [int, 'calipso_cache_bucket_size calipso_cache_enable ip6frag_secret_interval mld_max_msf mld_qrv'],
  ]),
  keysIn('net.ipv6', { pods: 'node' }, [
    [documented(0, 3), 'fib_multipath_hash_policy'],
    [documented(0, 2), 'fib_notify_on_flag_change'],
    [int, 'fib_multipath_hash_fields ioam6_id seg6_flowlabel xfrm6_gc_thresh'],
    [ulong, 'ioam6_id_wide'],
  ]),
  keysIn('net.ipv6', { pods: 'ownNetwork' }, [
    [
      flag,
      `anycast_src_echo_reply bindv6only flowlabel_consistency flowlabel_state_ranges fwmark_reflect
      ip_nonlocal_bind`,
    ],
    [documented(0, 3), 'auto_flowlabels'],
    [documented(0, 7), 'flowlabel_reflect'],
    [
      int,
      `idgen_delay idgen_retries ip6frag_time max_dst_opts_length max_dst_opts_number max_hbh_length
      max_hbh_opts_number`,
    ],
    [ulong, 'ip6frag_high_thresh ip6frag_low_thresh'],
  ]),
  keysIn('net.ipv6.icmp', { pods: 'ownNetwork' }, [
    [flag, 'echo_ignore_all echo_ignore_anycast echo_ignore_multicast error_anycast_as_unicast'],
    [int, 'errors_extension_mask ratelimit'],
    [ranges(255), 'ratemask'],
  ]),
  keysIn('net.ipv6.route', { pods: 'node' }, [
    [
      int,
      `gc_elasticity gc_interval gc_min_interval gc_min_interval_ms gc_thresh gc_timeout max_size min_adv_mss
      mtu_expires`,
    ],
    [flag, 'skip_notify_on_dev_down'],
    [action, 'flush'],
  ]),
  keysIn('net.ipv6.conf.*', { pods: 'ownNetwork' }, [
    [
      flag,
      `accept_ra_defrtr accept_ra_from_local accept_ra_mtu accept_ra_pinfo accept_ra_rtr_pref accept_redirects
      autoconf disable_ipv6 disable_policy drop_unicast_in_l2_multicast drop_unsolicited_na enhanced_dad
      force_forwarding force_tllao ignore_routes_with_linkdown ioam6_enabled ndisc_evict_nocarrier ndisc_notify
      optimistic_dad proxy_ndp ra_honor_pio_life ra_honor_pio_pflag rpl_seg_enabled seg6_enabled
      suppress_frag_ndisc use_oif_addrs_only use_optimistic`,
    ],
    [documented(0, 2), 'accept_ra accept_untracked_na force_mld_version forwarding'],
    [documented(-1, 2), 'accept_dad use_tempaddr'],
    [documented(0, 3), 'addr_gen_mode'],
    [range(1, 255), 'hop_limit'],
    [documented(1280, 65_536), 'mtu'],
    [
      int,
      `accept_ra_min_hop_limit accept_ra_min_lft accept_ra_rt_info_max_plen accept_ra_rt_info_min_plen
      accept_source_route dad_transmits ioam6_id ioam6_id_wide keep_addr_on_down max_addresses max_desync_factor
      mldv1_unsolicited_report_interval mldv2_unsolicited_report_interval ndisc_tclass ra_defrtr_metric
      regen_max_retry regen_min_advance router_probe_interval router_solicitation_delay
      router_solicitation_interval router_solicitation_max_interval router_solicitations seg6_require_hmac
      temp_prefered_lft temp_valid_lft`,
    ],
    [text, 'stable_secret'],
    [readOnly, 'mc_forwarding'],
  ]),
].flat();

/** `base_reachable_time` and `retrans_time` are left out, since TuneD refuses to write them. */
export const neighbourKeys: readonly Sysctl[] = ['net.ipv4.neigh', 'net.ipv6.neigh']
  .flatMap((table) => [
    keysIn(`${table}.default`, { pods: 'shared' }, [
      [atLeast(0), 'gc_thresh1 gc_thresh2 gc_thresh3'],
      [int, 'gc_interval'],
    ]),
    keysIn(`${table}.*`, { pods: 'node' }, [
      [atLeast(0), 'app_solicit mcast_resolicit mcast_solicit proxy_qlen ucast_solicit unres_qlen unres_qlen_bytes'],
      [
        int,
        `anycast_delay base_reachable_time_ms delay_first_probe_time gc_stale_time interval_probe_time_ms locktime
        proxy_delay retrans_time_ms`,
      ],
    ]),
  ])
  .flat();

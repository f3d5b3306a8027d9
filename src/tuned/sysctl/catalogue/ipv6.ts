import { action, documented, flag, int, range, ranges, readOnly, text, ulong } from '../value-type.js';
import type { Group } from './group.js';

export const ipv6: readonly Group[] = [
  {
    prefix: 'net.ipv6',
    pods: 'shared',
    keys: [[int, 'calipso_cache_bucket_size calipso_cache_enable ip6frag_secret_interval mld_max_msf mld_qrv']],
  },
  {
    prefix: 'net.ipv6',
    pods: 'node',
    keys: [
      [documented(0, 3), 'fib_multipath_hash_policy'],
      [documented(0, 2), 'fib_notify_on_flag_change'],
      [int, 'fib_multipath_hash_fields ioam6_id seg6_flowlabel xfrm6_gc_thresh'],
      [ulong, 'ioam6_id_wide'],
    ],
  },
  {
    prefix: 'net.ipv6',
    pods: 'ownNetwork',
    keys: [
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
    ],
  },
  {
    prefix: 'net.ipv6.icmp',
    pods: 'ownNetwork',
    keys: [
      [flag, 'echo_ignore_all echo_ignore_anycast echo_ignore_multicast error_anycast_as_unicast'],
      [int, 'errors_extension_mask ratelimit'],
      [ranges(255), 'ratemask'],
    ],
  },
  {
    prefix: 'net.ipv6.route',
    pods: 'node',
    keys: [
      [
        int,
        `gc_elasticity gc_interval gc_min_interval gc_min_interval_ms gc_thresh gc_timeout max_size min_adv_mss
        mtu_expires`,
      ],
      [flag, 'skip_notify_on_dev_down'],
      [action, 'flush'],
    ],
  },
  {
    prefix: 'net.ipv6.conf.*',
    pods: 'ownNetwork',
    keys: [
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
      [
        int,
        `accept_ra_min_hop_limit accept_ra_min_lft accept_ra_rt_info_max_plen accept_ra_rt_info_min_plen
        accept_source_route dad_transmits ioam6_id ioam6_id_wide keep_addr_on_down max_addresses max_desync_factor
        mldv1_unsolicited_report_interval mldv2_unsolicited_report_interval mtu ndisc_tclass ra_defrtr_metric
        regen_max_retry regen_min_advance router_probe_interval router_solicitation_delay
        router_solicitation_interval router_solicitation_max_interval router_solicitations seg6_require_hmac
        temp_prefered_lft temp_valid_lft`,
      ],
      [text, 'stable_secret'],
      [readOnly, 'mc_forwarding'],
    ],
  },
];

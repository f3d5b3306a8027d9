import { action, atLeast, bool, flag, int, long, range, readOnly, text, ulong } from '../value-type.js';
import type { Group } from './group.js';

export const fs: readonly Group[] = [
  {
    prefix: 'fs',
    pods: 'shared',
    keys: [
      [bool, 'protected_hardlinks protected_symlinks'],
      [range(0, 2), 'protected_fifos protected_regular suid_dumpable'],
      [flag, 'dentry-negative dir-notify-enable leases-enable'],
      [range(0, 65_535), 'overflowgid overflowuid'],
      [atLeast(1), 'mount-max'],
      [atLeast(32), 'nr_open'],
      [int, 'lease-break-time pipe-max-size'],
      [ulong, 'aio-max-nr file-max pipe-user-pages-hard pipe-user-pages-soft'],
      [readOnly, 'aio-nr dentry-state file-nr inode-nr inode-state'],
    ],
  },
  {
    prefix: 'fs.binfmt_misc',
    pods: 'shared',
    module: 'binfmt_misc',
    keys: [
      [text, 'status'],
      [action, 'register'],
    ],
  },
  {
    prefix: 'fs.epoll',
    pods: 'shared',
    keys: [[ulong, 'max_user_watches']],
  },
  {
    prefix: 'fs.fanotify',
    pods: 'shared',
    keys: [[long, 'max_queued_events max_user_groups max_user_marks watchdog_timeout']],
  },
  {
    prefix: 'fs.inotify',
    pods: 'shared',
    keys: [
      [atLeast(0), 'max_queued_events'],
      [ulong, 'max_user_instances max_user_watches'],
    ],
  },
  {
    prefix: 'fs.mqueue',
    pods: 'ownIpc',
    keys: [
      [range(1, 65_536), 'msg_default msg_max'],
      [range(128, 16_777_216), 'msgsize_default msgsize_max'],
      [int, 'queues_max'],
    ],
  },
  {
    prefix: 'fs.quota',
    pods: 'shared',
    keys: [
      [flag, 'warnings'],
      [readOnly, 'allocated_dquots cache_hits drops free_dquots lookups reads syncs writes'],
    ],
  },
  {
    prefix: 'fs.verity',
    pods: 'shared',
    keys: [[bool, 'require_signatures']],
  },
  {
    prefix: 'fs.fuse',
    pods: 'shared',
    module: 'fuse',
    keys: [[int, 'default_request_timeout max_pages_limit max_request_timeout']],
  },
  {
    prefix: 'fs.xfs',
    pods: 'shared',
    module: 'xfs',
    keys: [
      [
        bool,
        `inherit_noatime inherit_nodefrag inherit_nodump inherit_nosymlinks inherit_sync irix_sgid_inherit
        irix_symlink_mode stats_clear`,
      ],
      [range(0, 11), 'error_level'],
      [
        int,
        `filestream_centisecs panic_mask rotorstep speculative_cow_prealloc_lifetime speculative_prealloc_lifetime
        xfssyncd_centisecs`,
      ],
    ],
  },
  {
    prefix: 'fs.nfs',
    pods: 'shared',
    module: 'nfs',
    keys: [[int, 'idmap_cache_timeout nfs_callback_tcpport nfs_congestion_kb nfs_mountpoint_timeout']],
  },
  {
    prefix: 'fs.nfs',
    pods: 'shared',
    module: 'lockd',
    keys: [
      [range(0, 65_535), 'nlm_tcpport nlm_udpport'],
      [int, 'nlm_grace_period nlm_timeout nsm_local_state nsm_use_hostnames'],
    ],
  },
  {
    prefix: 'sunrpc',
    pods: 'shared',
    module: 'sunrpc',
    keys: [
      [range(1, 65_535), 'max_resvport min_resvport'],
      [range(2, 65_536), 'tcp_max_slot_table_entries tcp_slot_table_entries udp_slot_table_entries'],
      [int, 'nfs_debug nfsd_debug nlm_debug rpc_debug tcp_fin_timeout'],
      [readOnly, 'transports'],
    ],
  },
  {
    prefix: 'dev.tty',
    pods: 'shared',
    keys: [[flag, 'ldisc_autoload legacy_tiocsti']],
  },
  {
    prefix: 'dev.raid',
    pods: 'shared',
    keys: [[int, 'speed_limit_max speed_limit_min']],
  },
  {
    prefix: 'dev.hpet',
    pods: 'shared',
    keys: [[int, 'max-user-freq']],
  },
  {
    prefix: 'dev.scsi',
    pods: 'shared',
    keys: [[int, 'logging_level']],
  },
  {
    prefix: 'dev.cdrom',
    pods: 'shared',
    module: 'cdrom',
    keys: [
      [flag, 'autoclose autoeject check_media debug lock'],
      [readOnly, 'info'],
    ],
  },
  {
    prefix: 'dev.i915',
    pods: 'shared',
    module: 'i915',
    keys: [[int, 'oa_max_sample_rate perf_stream_paranoid']],
  },
];

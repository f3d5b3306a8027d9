import { keysIn, type Sysctl } from './directory.js';
import { action, atLeast, bool, flag, int, long, range, readOnly, text, ulong } from './value-type.js';

export const fsKeys: readonly Sysctl[] = [
  keysIn('fs', { pods: 'shared' }, [
    [bool, 'protected_hardlinks protected_symlinks'],
    [range(0, 2), 'protected_fifos protected_regular suid_dumpable'],
    [flag, 'dentry-negative dir-notify-enable leases-enable'],
    [range(0, 65_535), 'overflowgid overflowuid'],
    [atLeast(1), 'mount-max'],
    [atLeast(32), 'nr_open'],
    [int, 'lease-break-time pipe-max-size'],
    [ulong, 'aio-max-nr file-max pipe-user-pages-hard pipe-user-pages-soft'],
    [readOnly, 'aio-nr dentry-state file-nr inode-nr inode-state'],
  ]),
  keysIn('fs.binfmt_misc', { pods: 'shared', module: 'binfmt_misc' }, [
    [text, 'status'],
    [action, 'register'],
  ]),
  keysIn('fs.epoll', { pods: 'shared' }, [[ulong, 'max_user_watches']]),
  keysIn('fs.fanotify', { pods: 'shared' }, [
    [long, 'max_queued_events max_user_groups max_user_marks watchdog_timeout'],
  ]),
  keysIn('fs.inotify', { pods: 'shared' }, [
    [atLeast(0), 'max_queued_events'],
    [ulong, 'max_user_instances max_user_watches'],
  ]),
  keysIn('fs.mqueue', { pods: 'ownIpc' }, [
    [range(1, 65_536), 'msg_default msg_max'],
    [range(128, 16_777_216), 'msgsize_default msgsize_max'],
    [int, 'queues_max'],
  ]),
  keysIn('fs.quota', { pods: 'shared' }, [
    [flag, 'warnings'],
    [readOnly, 'allocated_dquots cache_hits drops free_dquots lookups reads syncs writes'],
  ]),
  keysIn('fs.verity', { pods: 'shared' }, [[bool, 'require_signatures']]),
  keysIn('fs.fuse', { pods: 'shared', module: 'fuse' }, [
    [int, 'default_request_timeout max_pages_limit max_request_timeout'],
  ]),
  keysIn('fs.xfs', { pods: 'shared', module: 'xfs' }, [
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
  ]),
  keysIn('fs.nfs', { pods: 'shared', module: 'nfs' }, [
    [int, 'idmap_cache_timeout nfs_callback_tcpport nfs_congestion_kb nfs_mountpoint_timeout'],
  ]),
  keysIn('fs.nfs', { pods: 'shared', module: 'lockd' }, [
    [range(0, 65_535), 'nlm_tcpport nlm_udpport'],
    [int, 'nlm_grace_period nlm_timeout nsm_local_state nsm_use_hostnames'],
  ]),
  keysIn('sunrpc', { pods: 'shared', module: 'sunrpc' }, [
    [range(1, 65_535), 'max_resvport min_resvport'],
    [range(2, 65_536), 'tcp_max_slot_table_entries tcp_slot_table_entries udp_slot_table_entries'],
    [int, 'nfs_debug nfsd_debug nlm_debug rpc_debug tcp_fin_timeout'],
    [readOnly, 'transports'],
  ]),
  keysIn('dev.tty', { pods: 'shared' }, [[flag, 'ldisc_autoload legacy_tiocsti']]),
  keysIn('dev.raid', { pods: 'shared' }, [[int, 'speed_limit_max speed_limit_min']]),
  keysIn('dev.hpet', { pods: 'shared' }, [[int, 'max-user-freq']]),
  keysIn('dev.mac_hid', { pods: 'shared', module: 'mac_hid' }, [
    [int, 'mouse_button2_keycode mouse_button3_keycode mouse_button_emulation'],
  ]),
  keysIn('dev.scsi', { pods: 'shared' }, [[int, 'logging_level']]),
  keysIn('dev.cdrom', { pods: 'shared', module: 'cdrom' }, [
    [flag, 'autoclose autoeject check_media debug lock'],
    [readOnly, 'info'],
  ]),
  keysIn('dev.i915', { pods: 'shared', module: 'i915' }, [[int, 'oa_max_sample_rate perf_stream_paranoid']]),
].flat();

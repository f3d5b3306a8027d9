import { keysIn, type Sysctl } from './directory.js';
import {
  atLeast,
  bool,
  documented,
  flag,
  int,
  long,
  oneOf,
  percent,
  range,
  readOnly,
  signed,
  text,
  ulong,
  vector,
} from './value-type.js';

export const kernelKeys: readonly Sysctl[] = [
  keysIn('kernel', { pods: 'shared' }, [
    [
      bool,
      `bpf_stats_enabled dmesg_restrict hardlockup_all_cpu_backtrace hardlockup_panic hung_task_all_cpu_backtrace
      kexec_load_disabled modules_disabled nmi_watchdog oops_all_cpu_backtrace sched_autogroup_enabled
      sched_energy_aware sched_schedstats soft_watchdog softlockup_all_cpu_backtrace task_delayacct
      timer_migration watchdog`,
    ],
    [
      flag,
      `apparmor_display_secid_mode apparmor_restrict_unprivileged_unconfined apparmor_restrict_unprivileged_userns
      core_sort_vma core_uses_pid ctrl-alt-del ftrace_enabled hyperv_record_panic_msg ignore-unaligned-usertrap
      latencytop panic_on_io_nmi
      panic_on_oops panic_on_rcu_stall panic_on_stackoverflow panic_on_unrecovered_nmi panic_on_warn
      print-fatal-signals sched_child_runs_first split_lock_mitigate stack_erasing stack_tracer_enabled
      traceoff_on_warning tracepoint_printk unaligned-dump-stack unaligned-trap unknown_nmi_panic
      unprivileged_userns_apparmor_policy unprivileged_userns_clone`,
    ],
    [range(0, 2), 'io_uring_disabled kptr_restrict unprivileged_bpf_disabled'],
    [documented(0, 2), 'randomize_va_space'],
    [documented(0, 3), 'io_delay_type numa_balancing'],
    [documented(-1, 4), 'perf_event_paranoid'],
    [range(-1, 1), 'sysctl_writes_strict'],
    [range(0, 60), 'watchdog_thresh'],
    [range(0, 1024), 'sched_util_clamp_max sched_util_clamp_min sched_util_clamp_min_rt_default'],
    [range(0, 10_000), 'printk_delay'],
    [range(0, 65_535), 'overflowgid overflowuid'],
    [range(1, 0x3fff_ffff), 'threads-max'],
    [percent, 'perf_cpu_time_max_percent'],
    [atLeast(-1), 'hung_task_warnings sched_rt_runtime_us'],
    [atLeast(1), 'perf_event_max_sample_rate sched_cfs_bandwidth_slice_us sched_rt_period_us'],
    [signed, 'panic'],
    [
      int,
      `cad_pid core_file_note_size_limit core_pipe_limit hung_task_check_count hung_task_panic io_uring_group
      kexec_load_limit_panic kexec_load_limit_reboot max_lock_depth max_rcu_stall_to_panic nmi_wd_lpm_factor
      numa_balancing_promote_rate_limit_MBps oops_limit perf_event_max_contexts_per_stack
      perf_event_max_stack perf_event_mlock_kb perf_user_access powersave-nap printk_ratelimit
      printk_ratelimit_burst real-root-dev sched_deadline_period_max_us sched_deadline_period_min_us
      sched_itmt_enabled sched_rr_timeslice_ms softlockup_panic spin_retry stop-a syscall_user_dispatch sysrq
      userprocess_debug warn_limit`,
    ],
    [
      ulong,
      `acpi_video_flags hung_task_check_interval_secs hung_task_detect_count hung_task_timeout_secs panic_print
      tainted`,
    ],
    [vector(3, int), 'acct'],
    [vector(4, int, { leastFields: 1 }), 'printk'],
    [oneOf('on off ratelimit'), 'printk_devkmsg'],
    [text, 'watchdog_cpumask'],
    [
      text,
      `core_pattern ftrace_dump_on_oops hardlockup_sys_info hotplug hung_task_sys_info kernel_sys_info modprobe
      panic_sys_info poweroff_cmd reboot-cmd softlockup_sys_info`,
    ],
    [
      readOnly,
      `arch bootloader_type bootloader_version cap_last_cap core_modes ngroups_max osrelease ostype sg-big-buff
      version`,
    ],
  ]),
  keysIn('kernel', { pods: 'node' }, [
    [text, 'domainname hostname'],
    [range(301, 4_194_304), 'pid_max'],
    [int, 'ns_last_pid'],
  ]),
  keysIn('kernel', { pods: 'ownIpc' }, [
    [bool, 'auto_msgmni shm_rmid_forced'],
    [atLeast(0), 'msgmax msgmnb msgmni'],
    [atLeast(-1), 'msg_next_id sem_next_id shm_next_id'],
    [documented(0, 16_777_216), 'shmmni'],
    [ulong, 'shmall shmmax'],
    [vector(4, signed), 'sem'],
  ]),
  keysIn('kernel.firmware_config', { pods: 'shared' }, [[bool, 'force_sysfs_fallback ignore_sysfs_fallback']]),
  keysIn('kernel.keys', { pods: 'shared' }, [
    [atLeast(1), 'maxbytes maxkeys root_maxbytes root_maxkeys'],
    [atLeast(0), 'gc_delay persistent_keyring_expiry'],
  ]),
  keysIn('kernel.pty', { pods: 'shared' }, [
    [int, 'max reserve'],
    [readOnly, 'nr'],
  ]),
  keysIn('kernel.random', { pods: 'shared' }, [
    [int, 'urandom_min_reseed_secs write_wakeup_threshold'],
    [readOnly, 'boot_id entropy_avail poolsize uuid'],
  ]),
  keysIn('kernel.seccomp', { pods: 'shared' }, [
    [text, 'actions_logged'],
    [readOnly, 'actions_avail'],
  ]),
  keysIn('kernel.usermodehelper', { pods: 'shared' }, [[vector(2, ulong, { leastFields: 1 }), 'bset inheritable']]),
  keysIn('kernel.yama', { pods: 'shared' }, [[range(0, 3), 'ptrace_scope']]),
  keysIn('user', { pods: 'shared' }, [
    [
      long,
      `max_binfmt_misc_interpreters max_cgroup_namespaces max_fanotify_groups max_fanotify_marks
      max_inotify_instances max_inotify_watches max_ipc_namespaces max_mnt_namespaces max_net_namespaces
      max_pid_namespaces max_time_namespaces max_user_namespaces max_uts_namespaces`,
    ],
  ]),
  keysIn('abi', { pods: 'shared' }, [
    [
      int,
      'cp15_barrier setend sme_default_vector_length sve_default_vector_length swp tagged_addr_disabled vsyscall32',
    ],
  ]),
  keysIn('crypto', { pods: 'shared' }, [[readOnly, 'fips_enabled fips_name fips_version']]),
  keysIn('debug', { pods: 'shared' }, [[flag, 'exception-trace kprobes-optimization']]),
].flat();

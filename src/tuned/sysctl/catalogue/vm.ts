import { keysIn, type Sysctl } from './directory.js';
import { action, atLeast, bool, documented, flag, int, percent, range, text, ulong, vector } from './value-type.js';

export const vmKeys: readonly Sysctl[] = [
  keysIn('vm', { pods: 'shared' }, [
    [range(0, 200), 'swappiness'],
    [percent, 'compaction_proactiveness dirty_background_ratio dirty_ratio min_slab_ratio min_unmapped_ratio'],
    [range(0, 2), 'overcommit_memory panic_on_oom'],
    [range(0, 1000), 'extfrag_threshold'],
    [range(1, 3000), 'watermark_scale_factor'],
    [
      bool,
      `compact_unevictable_allowed defrag_mode enable_soft_offline memory_failure_early_kill
      memory_failure_recovery numa_stat unprivileged_userfaultfd`,
    ],
    [
      flag,
      `allocate_pgste highmem_is_dirtyable hugetlb_optimize_vmemmap legacy_va_layout movable_gigantic_pages
      oom_dump_tasks oom_kill_allocating_task panic_on_unrecoverable_memory_failure`,
    ],
    [documented(0, 7), 'zone_reclaim_mode'],
    [
      atLeast(0),
      `dirty_expire_centisecs max_map_count min_free_kbytes page-cluster percpu_pagelist_high_fraction
      vfs_cache_pressure watermark_boost_factor`,
    ],
    [
      int,
      `dirty_writeback_centisecs dirtytime_expire_seconds hugetlb_shm_group laptop_mode mmap_rnd_bits
      mmap_rnd_compat_bits nr_trim_pages overcommit_ratio page_lock_unfairness stat_interval
      vfs_cache_pressure_denom`,
    ],
    [ulong, 'admin_reserve_kbytes'],
    [{ ...ulong, ratioKey: 'vm.dirty_background_ratio' }, 'dirty_background_bytes'],
    [{ ...ulong, ratioKey: 'vm.dirty_ratio', needsTwoPages: true }, 'dirty_bytes'],
    [ulong, 'mmap_min_addr nr_hugepages nr_hugepages_mempolicy nr_overcommit_hugepages'],
    [ulong, 'overcommit_kbytes user_reserve_kbytes'],
    [vector(6, int, { leastFields: 1 }), 'lowmem_reserve_ratio'],
    [text, 'numa_zonelist_order'],
    [action, 'compact_memory drop_caches stat_refresh'],
  ]),
  keysIn('vm', { pods: 'copied' }, [[range(0, 2), 'memfd_noexec']]),
].flat();

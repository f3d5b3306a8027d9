/** The kernel arguments that tuning commonly uses, as their handlers in Linux 6.12 read them, with later kernels' values. */
import {
  asRanges,
  bareFlag,
  bytesOf,
  hugePageSize,
  isolatedCpus,
  isolationOf,
  kernelCpuList,
  memorySize,
  mitigationMode,
  moduleNames,
  oneWordOf,
  onOrOff,
  plainInteger,
  slabCount,
  someWordsOf,
  type ValueCheck,
} from './values.js';

/** Something that an argument decides, and what it makes of it. Two that differ over one thing cannot both hold. */
export type ArgumentChoice = readonly [thing: string, value: string];

export interface KnownArgument {
  readonly check?: ValueCheck;
  /** By default, its name and its value. One that may be repeated makes none. */
  readonly choices?: (value: string) => readonly ArgumentChoice[];
  /** Of two that differ. By default, the last. */
  readonly holds?: 'first' | { readonly value: string };
  /** Two can be made one, with a comma. */
  readonly isList?: true;
  /** Each of its items is a wish by itself, so a later list that lacks one undoes more than it says. */
  readonly hasItems?: true;
}

const repeatable = (): ArgumentChoice[] => [];

/** Only the words of one group exclude each other. */
function among(name: string, ...groups: readonly string[]): KnownArgument['choices'] {
  return (value) =>
    value
      .split(',')
      .flatMap((word) =>
        groups
          .filter((group) => group.split(' ').includes(word))
          .map((group): ArgumentChoice => [`${name} ${group}`, word]),
      );
}

function cpusFor(thing: string): KnownArgument {
  return { check: kernelCpuList, choices: (value) => [[thing, asRanges(value)]], isList: true };
}

function isolationChoices(value: string): ArgumentChoice[] {
  const { flags, cpus } = isolationOf(value);
  return (flags.length > 0 ? flags : ['domain']).map((one) => [`isolated ${one}`, asRanges(cpus)]);
}

/** With `_` for `-`, which are the same to the kernel. */
const table: readonly (readonly [names: string, known: KnownArgument])[] = [
  ['isolcpus', { check: isolatedCpus, choices: isolationChoices, holds: 'first' }],
  ['nohz_full', { ...cpusFor('isolated nohz'), holds: 'first' }],
  [
    'rcu_nocbs',
    { ...cpusFor('rcu_nocbs'), check: (value) => (value === undefined ? undefined : kernelCpuList(value)) },
  ],
  ['irqaffinity', cpusFor('irqaffinity')],
  ['workqueue.unbound_cpus', cpusFor('workqueue.unbound_cpus')],

  // These two are read in pairs, by `pageCountsIn`.
  ['hugepages', { choices: repeatable }],
  ['hugepagesz', { check: hugePageSize, choices: repeatable }],
  [
    'default_hugepagesz',
    { check: hugePageSize, choices: (value) => [['default_hugepagesz', String(bytesOf(value))]], holds: 'first' },
  ],
  ['transparent_hugepage', { check: oneWordOf('always madvise never') }],
  ['numa_balancing', { check: oneWordOf('enable disable') }],
  ['cma', { check: memorySize() }],
  ['mem hugetlb_cma', { check: memorySize(2 ** 30), choices: repeatable }],
  ['log_buf_len', { check: memorySize(4096), choices: repeatable }],
  ['swiotlb', { check: slabCount, choices: repeatable }],
  [
    'crashkernel',
    { check: memorySize(), choices: (value) => [[`crashkernel ${/,(high|low)$/.exec(value)?.[1]}`, value]] },
  ],

  [
    'intel_pstate',
    {
      check: oneWordOf('disable active passive force no_hwp hwp_only per_cpu_perf_limits support_acpi_ppc no_cas'),
      choices: among('intel_pstate', 'disable active passive'),
      holds: { value: 'disable' },
    },
  ],
  ['amd_pstate', { check: oneWordOf('disable active passive guided') }],
  ['idle', { check: oneWordOf('poll halt nomwait'), holds: { value: 'poll' } }],
  ['preempt', { check: oneWordOf('none voluntary full lazy') }],
  ['tsc', { check: oneWordOf('reliable noirqtime unstable nowatchdog watchdog recalibrate'), choices: repeatable }],
  [
    'nmi_watchdog',
    { check: someWordsOf('0 1 panic nopanic', /^r[\da-f]+$/i), choices: among('nmi_watchdog', '0 1', 'panic nopanic') },
  ],
  ['mitigations', { check: oneWordOf('off auto auto,nosmt', /^(?:off|auto|auto,nosmt)?(?:,no_\w+)+$/) }],
  ['pti', { check: oneWordOf('on off auto') }],
  [
    `spectre_v2 spectre_v2_user spectre_bhi spec_store_bypass_disable spec_rstack_overflow tsx l1tf
     gather_data_sampling reg_file_data_sampling indirect_target_selection`,
    { check: mitigationMode },
  ],
  // These are Arm's, and have other words for on and off.
  ['kpti ssbd', {}],
  ...['mds', 'tsx_async_abort', 'mmio_stale_data'].map(
    (name) => [name, { check: mitigationMode, choices: among(name, 'off full') }] as const,
  ),
  ['retbleed', { check: mitigationMode, choices: among('retbleed', 'off auto unret ibpb stuff') }],
  ['nospectre_v1 nospectre_v2 nospectre_bhb nospec_store_bypass_disable', { check: bareFlag, choices: repeatable }],
  ['audit', { check: oneWordOf('0 1', /^o(?:n|ff)$/i) }],
  ['pcie_aspm', { check: oneWordOf('off force'), choices: repeatable }],

  [
    'iommu',
    {
      check: someWordsOf(
        'pt nopt off force noforce soft',
        /^(?:(?:no|bio)?merge|(?:no)?(?:panic|fullflush)|forcesac|(?:allow|no|use)dac|no(?:agp|aperture|bypass)|allowed|memaper.*|\d{2,}\w?)$/,
      ),
      choices: among('iommu', 'pt nopt'),
    },
  ],
  [
    'intel_iommu',
    {
      check: someWordsOf('on off igfx_off forcedac strict sp_off sm_on sm_off tboot_noforce', /^intgpu_off$/),
      choices: among('intel_iommu', 'on off', 'sm_on sm_off'),
    },
  ],
  [
    'amd_iommu',
    {
      // The kernel has no `on`, but many guides write it, and the IOMMU is on by default.
      check: someWordsOf(
        'off fullflush force_enable force_isolation pgtbl_v1 pgtbl_v2 irtcachedis nohugepages v2_pgsizes_only',
        /^on$/,
      ),
      choices: among('amd_iommu', 'on off'),
      holds: { value: 'off' },
    },
  ],

  ['nohz psi iommu.passthrough iommu.strict init_on_alloc init_on_free', { check: onOrOff }],
  [
    `skew_tick selinux enforcing maxcpus nr_cpus loglevel panic softlockup_panic audit_backlog_limit processor.max_cstate
     intel_idle.max_cstate rcupdate.rcu_normal_after_boot rcutree.kthread_prio nvme_core.io_timeout`,
    { check: plainInteger },
  ],
  ['nosmt nosoftlockup nowatchdog nopti rcu_nocb_poll threadirqs quiet', { check: bareFlag, choices: repeatable }],
  ['module_blacklist', { check: moduleNames, isList: true, hasItems: true }],
  ['vfio_pci.ids pci_stub.ids', { isList: true, hasItems: true }],
  [
    'elevator',
    {
      check: () => ({ outcome: 'has ignored this argument since Linux 5.0', fix: 'set elevator in [disk]' }),
      choices: repeatable,
    },
  ],
  ['clocksource root rootfstype init systemd.unified_cgroup_hierarchy systemd.cpu_affinity', {}],
  ['console modprobe.blacklist rd.driver.blacklist cgroup_disable cgroup_no_v1', { choices: repeatable }],
  // Some distributions' kernels have this.
  ['cgroup_enable', { choices: repeatable }],
];

const byName = new Map(table.flatMap(([names, known]) => names.split(/\s+/).map((name) => [name, known] as const)));

/** A slip in a shorter name is too often another argument. */
export const suggestedNames: readonly string[] = [...byName.keys()].filter((name) => name.length >= 8);

/** Names with a dot that belong to no module, or whose handler adds each value to the others. */
const accumulating =
  /^(?:rd|systemd|udev|luks|plymouth|ignition|coreos|flatcar|talos|inst|virtio_mmio|block2mtd|phram)\.|\.dyndbg$/;

export function isKnownArgument(name: string): boolean {
  return byName.has(name);
}

/** Any module's parameter is a variable, which keeps its last value. Of other names nothing is known. */
export function argumentNamed(name: string): KnownArgument {
  return byName.get(name) ?? (name.includes('.') && !accumulating.test(name) ? {} : { choices: repeatable });
}

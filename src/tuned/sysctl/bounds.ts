/** A key, with the kernel's default. */
export interface End {
  readonly key: string;
  readonly value: string;
}

/** The kernel refuses a write that would put the lower key above the upper one. */
export type Bound = Readonly<Record<'lower' | 'upper', End>>;

export const portBound: Bound = {
  lower: { key: 'net.ipv4.ip_unprivileged_port_start', value: '1024' },
  upper: { key: 'net.ipv4.ip_local_port_range', value: '32768' },
};

export const bounds: readonly Bound[] = [
  ...['net.ipv4.ipfrag', 'net.ipv6.ip6frag', 'net.netfilter.nf_conntrack_frag6'].map((stem) => ({
    lower: { key: `${stem}_low_thresh`, value: '3145728' },
    upper: { key: `${stem}_high_thresh`, value: '4194304' },
  })),
  { lower: { key: 'net.sctp.rto_min', value: '1000' }, upper: { key: 'net.sctp.rto_max', value: '60000' } },
  {
    lower: { key: 'kernel.sched_rt_runtime_us', value: '950000' },
    upper: { key: 'kernel.sched_rt_period_us', value: '1000000' },
  },
  portBound,
];

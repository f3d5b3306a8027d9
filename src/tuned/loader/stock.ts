/** The profiles that TuneD 2.20 to 2.28 and OpenShift ship. A node may have only some of them installed. */
export const stockProfiles: readonly string[] = words(`
  accelerator-performance atomic-guest atomic-host aws balanced balanced-battery cpu-partitioning
  cpu-partitioning-powersave default desktop desktop-powersave enterprise-storage hpc-compute intel-sst
  laptop-ac-powersave laptop-battery-powersave latency-performance mssql network-latency network-throughput
  openshift openshift-control-plane openshift-node optimize-serial-console oracle postgresql powersave realtime
  realtime-virtual-guest realtime-virtual-host sap-hana sap-hana-kvm-guest sap-netweaver server-powersave
  spectrumscale-ece spindown-disk throughput-performance virtual-guest virtual-host
  openshift-control-plane-es openshift-node-es
`);

/** What those ask their users to set, for when their texts are not at hand. */
export const stockVariables: readonly string[] = words(`
  isolated_cores no_balance_cores isolate_managed_irq netdev_queue_count max_power_state
`);

/** What OpenShift's tuning builds on. Where neither a node nor the agent's image has them, they count as empty. */
export const openShiftBases: readonly string[] = ['openshift', 'openshift-node', 'openshift-control-plane'];

/** A PerformanceProfile's siblings put `rt-`, `intel-x86-` and the like before its name, so one prefix covers them. */
const generatedPrefixes = ['openshift-node-performance-', 'provider-'];

/** Whether a node can have this profile although no Tuned among the inputs defines it. */
export function isStockProfile(name: string): boolean {
  return stockProfiles.includes(name) || generatedPrefixes.some((prefix) => name.startsWith(prefix) && name !== prefix);
}

/** TuneD's section types. `main` and `variables` are not plugins. */
export const pluginNames: readonly string[] = words(`
  acpi amd_x3d audio bootloader cpu disk eeepc_she irq irqbalance kthread modules mounts net rtentsk scheduler script
  scsi_host selinux service sysctl sysfs systemd uncore usb video vm
`);

export const mainKeys: readonly string[] = ['include', 'summary', 'description'];

function words(text: string): readonly string[] {
  return text.trim().split(/\s+/);
}

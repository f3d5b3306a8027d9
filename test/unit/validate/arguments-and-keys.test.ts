import { expect, it } from 'vitest';
import { findingsIn, tuned, yamlOf } from '../../support/tuning-files.js';

const smallPool = '[sysfs]\n/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages';
const largePool = '[sysfs]\n/sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages';

/** Each with the line that it is on. */
async function warningsOf(cmdline: string, keys: string): Promise<string[]> {
  const findings = await findingsIn(yamlOf(tuned(`[bootloader]\ncmdline=${cmdline}\n[sysctl]\n${keys}`)));
  return findings
    .filter(({ severity, rule }) => severity !== 'note' && rule !== 'KubeletRestartNeeded')
    .map(({ text, rule, message }) => `${text.trim()} ${rule}: ${message}`);
}

it.for<[string, string, RegExp]>([
  ['hugepages=512', 'vm.nr_hugepages=0', /^vm\S+ CancellingSysctls.*frees 512 .*"hugepages=512"/],
  ['hugepages=0:256,1:256', `${smallPool}=500`, /CancellingSysctls.*frees 12 /],
  ['hugepagesz=1G hugepages=16', `${largePool}=4`, /CancellingSysctls.*frees 12 /],
  ['default_hugepagesz=1G hugepagesz=1G hugepages=16', 'vm.nr_hugepages=<4', /CancellingSysctls.*frees 12 /],
  ['numa_balancing=disable', 'kernel.numa_balancing=1', /^kernel\S+ CancellingSysctls.*"numa_balancing=disable"/],
  ['nmi_watchdog=0', 'kernel.nmi_watchdog=1', /CancellingSysctls/],
  ['sysctl.vm.dirty_ratio=10 sysctl.vm.dirty_bytes=1048576', '', /^cmdline.* CancellingSysctls.*bytes" cancels/],
  ['sysctl.vm.dirty_ratio=10', 'vm.dirty_bytes=1048576', /^vm\S+ CancellingSysctls.*bytes" cancels/],
  ['sysctl.kernel.msgmni=65536', '', /^cmdline\S+ AboveKernelCeiling/],
  ['sysctl.net.ipv4.ip_local_port_range="500 29999"', '', /^cmdline.* PortRangeOverlap/],
  ['default_hugepagesz=1G', 'vm.nr_hugepages=4096', /^vm\S+ HarmfulValue.*4096 GiB/],
  ['default_hugepagesz=1G', 'vm.nr_hugepages=1000000', /HarmfulValue/],
])('finds the arguments %j with %j', async ([cmdline, keys, finding]) => {
  expect(await warningsOf(cmdline, keys)).toEqual([expect.stringMatching(finding)]);
});

it.for<[string, string]>([
  ['hugepages=512', 'vm.nr_hugepages=512'],
  ['hugepages=512', 'vm.nr_hugepages=1024'],
  ['hugepages=512', 'vm.nr_hugepages=>0'],
  ['hugepagesz=1G hugepages=16', 'vm.nr_hugepages=0'],
  ['default_hugepagesz=1G hugepages=16', `${smallPool}=0`],
  ['default_hugepagesz=1G', `${smallPool}=4096`],
  ['numa_balancing=disable nmi_watchdog=panic', 'kernel.numa_balancing=0\nkernel.nmi_watchdog=1'],
  ['sysctl.kernel.msgmni=65536 ipcmni_extend', ''],
  ['sysctl.net.ipv4.ipfrag_low_thresh=196608', 'net.ipv4.ipfrag_high_thresh=262144'],
])('passes the arguments %j with %j', async ([cmdline, keys]) => {
  expect(await warningsOf(cmdline, keys)).toEqual([]);
});

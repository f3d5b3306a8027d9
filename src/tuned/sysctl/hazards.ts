import type { Finding } from '../../api/problem.js';
import { finding, quoteKey } from './findings.js';
import type { Sysctl } from './lookup.js';
import { type Setting, singleInteger } from './setting.js';

/** `setting` is undefined when the value is unknown or invalid. */
type Hazard = (key: string, sysctl: Sysctl, setting: Setting | undefined) => Finding | undefined;

const kubeletNeeds: ReadonlyMap<string, bigint> = new Map([
  ['vm.overcommit_memory', 1n],
  ['vm.panic_on_oom', 0n],
  ['kernel.panic', 10n],
  ['kernel.panic_on_oops', 1n],
  ['kernel.keys.root_maxkeys', 1_000_000n],
  ['kernel.keys.root_maxbytes', 25_000_000n],
]);

/** The least value of each key that the kernel never lets go of. */
const latches: ReadonlyMap<string, bigint> = new Map([
  ['kernel.yama.ptrace_scope', 3n],
  ['kernel.modules_disabled', 1n],
  ['kernel.kexec_load_disabled', 1n],
  ['kernel.unprivileged_bpf_disabled', 1n],
  ['kernel.kexec_load_limit_panic', 0n],
  ['kernel.kexec_load_limit_reboot', 0n],
  ['kernel.tainted', 1n],
]);

const removed: Hazard = (key, { removed: removal }) =>
  removal && finding('RemovedSysctl', `${quoteKey(key)} has been gone since Linux ${removal.since}; ${removal.advice}`);

const ownedByKubelet: Hazard = (key, _sysctl, setting) => {
  const needed = kubeletNeeds.get(key);
  if (needed === undefined || setting === undefined) return undefined;
  const value = singleInteger(setting) ?? needed;
  const leavesIt = { '': value === needed, '>': value <= needed, '<': value >= needed }[setting.operator];
  if (leavesIt) return undefined;
  return finding(
    'KubernetesOwnsSysctl',
    `the kubelet needs ${key}=${needed}: it resets any other value or, with protectKernelDefaults, refuses to start; remove the key or set it to ${needed}`,
  );
};

const ownedByKubeProxy: Hazard = (key, { leaf }) =>
  leaf === 'nf_conntrack_max'
    ? finding(
        'KubernetesOwnsSysctl',
        `kube-proxy, where it runs, sets ${quoteKey(key)} each time it starts; set its conntrack.maxPerCore and conntrack.min instead, or set maxPerCore to 0 to leave the key alone`,
      )
    : undefined;

const irreversible: Hazard = (key, _sysctl, setting) => {
  const latch = latches.get(key);
  if (latch === undefined || setting === undefined || setting.operator === '<') return undefined;
  const value = singleInteger(setting);
  // Here 2 is the reversible form of 1.
  if (value === undefined || value < latch || (key === 'kernel.unprivileged_bpf_disabled' && value === 2n))
    return undefined;
  return finding(
    'IrreversibleSysctl',
    `${key}=${value} cannot be undone: removing it from the profile changes nothing, and only a reboot reverts it; keep it only if that is meant`,
  );
};

const needsModule: Hazard = (key, { module }) =>
  module === undefined
    ? undefined
    : finding(
        'SysctlNeedsModule',
        `${quoteKey(key)} exists only while the ${module} module is loaded; have the nodes load it at boot, for example from /etc/modules-load.d`,
      );

const notInherited: Hazard = (key, { pods, type }) => {
  if ((pods !== 'ownNetwork' && pods !== 'ownIpc') || type.kind === 'readOnly') return undefined;
  const sharing = pods === 'ownIpc' ? 'hostIPC' : 'hostNetwork';
  return finding(
    'NotInheritedByPods',
    `pods have their own value of ${quoteKey(key)}, so this reaches only the node and ${sharing} pods; for other pods, set it in securityContext.sysctls`,
  );
};

const hazards: readonly Hazard[] = [removed, ownedByKubelet, ownedByKubeProxy, irreversible, needsModule, notInherited];

/** What is worth knowing about a key that is spelt right. */
export function hazardsOf(key: string, sysctl: Sysctl, setting: Setting | undefined): Finding[] {
  return hazards.flatMap((hazard) => hazard(key, sysctl, setting) ?? []);
}

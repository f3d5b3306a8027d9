import { type Finding, isError } from '../../api/problem.js';
import { quote } from '../../text/findings.js';
import { kubeletNeeds } from './boot.js';
import type { Sysctl } from './catalogue/directory.js';
import { quoteKey, sysctlFinding } from './findings.js';
import { harmOf } from './harm.js';
import { checkKeySyntax, unknownKey } from './key.js';
import { findSysctl, splitInterfaceKey } from './lookup.js';
import { parseSysctlValue, type SysctlValue, singleInteger } from './parse-value.js';
import { misspeltInterface, suggestSysctl } from './suggest.js';
import { checkValue } from './value.js';

/**
 * Checks one `[sysctl]` entry as TuneD's loader leaves it: trimmed, variables expanded, quotes kept. `written` is
 * undefined when it depends on the host. The findings have no line.
 */
export function checkSysctl(key: string, written: string | undefined): Finding[] {
  // Any name can be an interface's, so the catalogue alone would pass `net.ipv4.conf.defualt.rp_filter`.
  const sysctl = misspeltInterface(splitInterfaceKey(key)?.name ?? 'all') ? undefined : findSysctl(key);
  const invalidKey = sysctl === undefined ? checkKeySyntax(key) : undefined;
  if (invalidKey !== undefined) return [invalidKey];

  const value = written === undefined ? undefined : parseSysctlValue(written);
  const ofValue = checkValue(key, sysctl?.type, value);
  if (sysctl === undefined) return [unknownKey(key), ...ofValue];
  return [...ofValue, ...hazardsOf(key, sysctl, ofValue.some(isError) ? undefined : value)];
}

/** Keys that are read-only, or gone from newer kernels, count as known. */
export function isKnownSysctl(key: string): boolean {
  return findSysctl(key) !== undefined;
}

/** For what a node's kernel turns out to lack. `key` is absent if that is no sysctl. */
export function fixForAbsent(key: string | undefined): string {
  const sysctl = key === undefined ? undefined : findSysctl(key);
  if (sysctl?.removed) return `it has been gone since Linux ${sysctl.removed.since}; ${sysctl.removed.advice}`;
  if (sysctl?.module) return `load the module ${sysctl.module}, for example from /etc/modules-load.d`;
  const meant = key === undefined || sysctl !== undefined ? undefined : suggestSysctl(key);
  return meant === undefined ? 'check its spelling, and that its module is loaded' : `did you mean ${quoteKey(meant)}?`;
}

/** The values of each key that the kernel never lets go of. */
const irreversible = new Map<string, (value: bigint) => boolean>([
  ['kernel.yama.ptrace_scope', (value) => value >= 3n],
  ['kernel.modules_disabled', (value) => value >= 1n],
  ['kernel.kexec_load_disabled', (value) => value >= 1n],
  // Here 2 is the reversible form of 1.
  ['kernel.unprivileged_bpf_disabled', (value) => value === 1n],
  ['kernel.kexec_load_limit_panic', (value) => value >= 0n],
  ['kernel.kexec_load_limit_reboot', (value) => value >= 0n],
  ['kernel.tainted', (value) => value >= 1n],
]);

/** What is worth knowing about a key that is spelt right. `value` is undefined when it is unknown or invalid. */
function* hazardsOf(key: string, sysctl: Sysctl, value: SysctlValue | undefined): Generator<Finding> {
  const { removed, leaf, module, pods, ownSince, type } = sysctl;
  const number = value && singleInteger(value);
  const [mayRaise, mayLower] = [value?.operator !== '<', value?.operator !== '>'];
  const needed = kubeletNeeds.get(key);
  const harm = value && harmOf(key, value.text);

  // A short queue only slows the node's own servers in a burst: it does not limit their connections, nor any pod's.
  const severity = key === 'net.core.somaxconn' && number !== 0n ? 'note' : undefined;
  if (value && harm) yield sysctlFinding('HarmfulValue', `${key} is ${quote(value.text)}: ${harm}`, severity);
  if (removed !== undefined)
    yield sysctlFinding(
      'RemovedSysctl',
      `${quoteKey(key)} has been gone since Linux ${removed.since}; ${removed.advice}`,
    );
  if (needed !== undefined && number !== undefined && number !== needed && (number > needed ? mayRaise : mayLower)) {
    const message = `the kubelet needs ${key}=${needed}: it resets any other value or, with protectKernelDefaults, refuses to start; remove the key or set it to ${needed}`;
    yield sysctlFinding('KubernetesOwnsSysctl', message);
  }
  if (leaf === 'nf_conntrack_max') {
    const message = `kube-proxy, where it runs, sets ${quoteKey(key)} each time it starts; set its conntrack.maxPerCore and conntrack.min instead, or set maxPerCore to 0 to leave the key alone`;
    yield sysctlFinding('KubernetesOwnsSysctl', message);
  }
  if (number !== undefined && mayRaise && irreversible.get(key)?.(number)) {
    const message = `${key}=${number} cannot be undone: removing it from the profile changes nothing, and only a reboot reverts it; keep it only if that is meant`;
    yield sysctlFinding('IrreversibleSysctl', message);
  }
  if (module !== undefined) {
    const rest = `only while the ${module} module is loaded; have the nodes load it at boot, for example from /etc/modules-load.d`;
    const shared = { subject: key, message: `these keys exist ${rest}` };
    yield { ...sysctlFinding('SysctlNeedsModule', `${quoteKey(key)} exists ${rest}`), shared };
  }
  if ((pods === 'ownNetwork' || pods === 'ownIpc') && type.kind !== 'readOnly') {
    const reach = `so this reaches only the node and ${pods === 'ownIpc' ? 'hostIPC' : 'hostNetwork'} pods; for other pods`;
    const kernels = ownSince === undefined ? '' : `since Linux ${ownSince}, `;
    const message = `${kernels}pods have their own value of ${quoteKey(key)}, ${reach}, set it in securityContext.sysctls`;
    const shared = {
      subject: ownSince === undefined ? key : `${key} (since Linux ${ownSince})`,
      message: `pods have their own values of these keys, ${reach}, set them in securityContext.sysctls`,
    };
    yield { ...sysctlFinding('NotInheritedByPods', message), shared };
  }
}

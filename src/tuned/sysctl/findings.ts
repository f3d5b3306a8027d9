import type { Finding, Severity } from '../../api/problem.js';
import { excerpt } from '../../text/findings.js';

const severities = {
  UnknownSysctl: 'warning',
  InvalidSysctlKey: 'error',
  InvalidSysctlValue: 'error',
  SurprisingSysctlValue: 'warning',
  RemovedSysctl: 'warning',
  SysctlNeedsModule: 'note',
  KubernetesOwnsSysctl: 'warning',
  NotInheritedByPods: 'note',
  IrreversibleSysctl: 'warning',
  CancellingSysctls: 'warning',
} satisfies Record<string, Severity>;

export function finding(reason: keyof typeof severities, message: string): Finding {
  return { severity: severities[reason], reason, message };
}

/** Like `quote`, with room for the longest real key. */
export function quoteKey(key: string): string {
  return `"${excerpt(key, 80)}"`;
}

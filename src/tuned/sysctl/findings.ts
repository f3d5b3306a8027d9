import type { Finding, Severity } from '../../api/problem.js';
import { excerpt, quote } from '../../text/findings.js';
import type { Mistake } from './mistakes.js';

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
  HarmfulValue: 'warning',
  VoidSetting: 'warning',
  PortRangeOverlap: 'warning',
  AboveKernelCeiling: 'warning',
  KubeletRestartNeeded: 'warning',
} satisfies Record<string, Severity>;

export function sysctlFinding(reason: keyof typeof severities, message: string, severity?: Severity): Finding {
  return { severity: severity ?? severities[reason], reason, message };
}

/** Like `quote`, with room for the longest real key. */
export function quoteKey(key: string): string {
  return `"${excerpt(key, 80)}"`;
}

/** What is wrong with a value, before it is worded as a finding. */
export interface ValueProblem {
  /** Otherwise the kernel takes the value, but not as it was meant. */
  readonly isInvalid: boolean;
  readonly cause: string;
  readonly fix: string;
  /** What may lie behind it. One that is found gives the cause, and the fix too if the corrected value is valid. */
  readonly mistakes?: readonly Mistake[];
}

export function wrongValue(cause: string, fix: string, mistakes?: readonly Mistake[]): ValueProblem {
  return { isInvalid: true, cause, fix, mistakes };
}

export function surprisingValue(cause: string, fix: string): ValueProblem {
  return { isInvalid: false, cause, fix };
}

export function didYouMean(value: string): string {
  return `did you mean ${quote(value)}?`;
}

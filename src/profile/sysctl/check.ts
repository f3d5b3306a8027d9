import type { Finding } from '../../api/problem.js';

export function checkSysctl(_key: string, _value: string | undefined): Finding[] {
  return [];
}

export function checkSysctlsTogether(
  _settings: readonly { key: string; value: string }[],
): { key: string; finding: Finding }[] {
  return [];
}

export function isKnownSysctl(_key: string): boolean {
  return true;
}

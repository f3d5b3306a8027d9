import { type Finding, isError } from '../../api/problem.js';
import { hazardsOf } from './hazards.js';
import { checkKeySyntax, hasMisspeltInterface, unknownKey } from './key.js';
import { findSysctl } from './lookup.js';
import { readSetting } from './setting.js';
import { checkUntypedValue, checkValue } from './value.js';

export { checkSysctlsTogether } from './cancelling.js';

/**
 * Judges one `[sysctl]` entry as TuneD's loader leaves it: trimmed, variables expanded, quotes kept. `value` is
 * undefined when it depends on the host. The findings have no line.
 */
export function checkSysctl(key: string, value: string | undefined): Finding[] {
  const sysctl = hasMisspeltInterface(key) ? undefined : findSysctl(key);
  if (sysctl === undefined) {
    const invalidKey = checkKeySyntax(key);
    if (invalidKey !== undefined) return [invalidKey];
    const doubt = value === undefined ? undefined : checkUntypedValue(key, value);
    return doubt === undefined ? [unknownKey(key)] : [unknownKey(key), doubt];
  }
  const fault = checkValue(key, sysctl.type, value);
  const setting = value === undefined || (fault !== undefined && isError(fault)) ? undefined : readSetting(value);
  return [...(fault === undefined ? [] : [fault]), ...hazardsOf(key, sysctl, setting)];
}

/** Keys that are read-only, or gone from newer kernels, count as known. */
export function isKnownSysctl(key: string): boolean {
  return findSysctl(key) !== undefined;
}

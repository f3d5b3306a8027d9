import type { Finding } from '../api/problem.js';
import { quote } from '../text/findings.js';
import { nearest } from '../text/nearest.js';
import { unquote } from '../tuned/loader/text.js';
import { checkSysctl, isKnownSysctl } from '../tuned/sysctl/check.js';
import { finding } from './model.js';

const hugePageModes = ['always', 'never', 'madvise'];
const hugePageKeys = ['transparent_hugepages', 'transparent_hugepage'];

/** The keys that are worth guarding against near misses. A plugin may have others. */
const usualKeys: ReadonlyMap<string, readonly string[]> = new Map([
  ['main', ['include', 'summary', 'description']],
  [
    'vm',
    [
      ...hugePageKeys,
      'transparent_hugepage.defrag',
      'dirty_bytes',
      'dirty_ratio',
      'dirty_background_bytes',
      'dirty_background_ratio',
    ],
  ],
]);

/** One setting of a section of the given type, without a line. `value` is absent when only the node knows it. */
export function checkSetting(type: string, key: string, value: string | undefined): Finding[] {
  if (type === 'sysctl') return checkSysctl(key, value);
  const unknown = (message: string): Finding[] => [finding('UnknownSetting', undefined, message)];
  const invalid = (message: string): Finding[] => [finding('InvalidSetting', undefined, message)];

  if (type !== 'variables' && key.includes('.') && isKnownSysctl(key)) {
    return unknown(`${quote(key)} is a sysctl, and has no effect in [${type}]; move it to [sysctl]`);
  }
  const meant = nearest(key, usualKeys.get(type) ?? []);
  if (meant !== undefined && meant !== key)
    return unknown(`[${type}] has no key ${quote(key)}; did you mean "${meant}"?`);
  if (type !== 'main' && type !== 'variables' && key === 'include') {
    return unknown(`"include" has no effect in [${type}]; move it to [main]`);
  }
  if (type === 'bootloader' && !key.startsWith('cmdline') && nearest(key.split('_')[0] ?? '', ['cmdline'])) {
    return unknown(`[bootloader] has no key ${quote(key)}; kernel arguments need a key that starts with "cmdline"`);
  }
  if (type === 'vm' && hugePageKeys.includes(key) && value !== undefined && !hugePageModes.includes(value)) {
    const mode = nearest(unquote(value), hugePageModes);
    return invalid(
      `${key} is ${quote(value)}; write ${mode === undefined ? `one of ${hugePageModes.join(', ')}` : `"${mode}"`}`,
    );
  }
  if (type === 'sysfs' && !/^\/+sys\//.test(key) && !key.includes('${')) {
    const fix = key.startsWith('/proc/sys/') ? 'set it in [sysctl]' : 'write the whole path';
    return invalid(`${quote(key)} is not under /sys/, so TuneD refuses it; ${fix}`);
  }
  return [];
}

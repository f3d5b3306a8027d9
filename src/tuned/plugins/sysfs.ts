import { posix } from 'node:path';
import { quoteName } from '../loader/text.js';
import { kernelFile, type Plugin } from './plugin.js';

/**
 * Each key is a path under `/sys`, which may hold globs. `validate` checks the values of common files that other sections
 * write too, such as `queue/scheduler`. Those sections' own syntax, such as `a|b`, does not work here.
 */
export const sysfs: Plugin = {
  type: 'sysfs',
  otherKey(key) {
    const path = posix.normalize(key).replace(/\/$/, '');
    const isWrittenOut = !/\$\{|\p{C}/u.test(key);
    if (isWrittenOut && path.startsWith('/sys/')) return kernelFile(path);

    const fix = path.startsWith('/proc/sys/') ? 'set it in [sysctl]' : 'write the whole path';
    const outside = `${quoteName(key)} is not under /sys/`;
    const message = `${outside}, so TuneD refuses it; ${fix}`;
    return {
      fault: isWrittenOut
        ? `${outside}; ${fix}`
        : `${quoteName(key)} holds a variable or an invisible character; write the path out`,
      finding: /^\/+sys\/|\$\{/.test(key) ? undefined : { reason: 'InvalidSetting', message },
    };
  },
};

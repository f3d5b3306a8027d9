import { quoteName } from '../loader/text.js';
import { checkSysctl, isKnownSysctl } from '../sysctl/check.js';
import { pathOfSysctl } from '../sysctl/conf.js';
import { checkKeySyntax } from '../sysctl/key.js';
import { kernelFile, type Option, type Plugin, type Unsupported } from './plugin.js';

export const sysctl: Plugin = {
  type: 'sysctl',
  otherKey: sysctlOption,
  claims: (key) => key.includes('.') && isKnownSysctl(key),
  check: checkSysctl,
};

export function sysctlOption(key: string): Option | Unsupported {
  const path = pathOfSysctl(key);
  const [, ...names] = path.split('/');
  const isOdd = names.some((name) => /^\.{0,2}$|[\s\p{C}\\]/u.test(name));
  const odd = `${quoteName(key)} leads to no file under /proc/sys; write a key such as "vm.swappiness"`;
  const fault = checkKeySyntax(key)?.message ?? (isOdd ? odd : undefined);
  return fault === undefined ? kernelFile(path) : { fault };
}

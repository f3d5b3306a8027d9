import { quoteName } from '../loader/text.js';
import { refusalOf } from '../refusals.js';
import type { Plugin } from './plugin.js';

/** Its ids are the kernel's names of modules, and its values their options. */
export const modulesBackend = 'modules';

export const modules: Plugin = {
  type: 'modules',
  hasPairsInValues: true,
  otherKey(name) {
    if (!/^\w[\w-]{0,54}$/.test(name))
      return { fault: `${quoteName(name)} is no module name; use only letters, digits, "_" and "-"` };
    const id = kernelName(name);
    return {
      backend: modulesBackend,
      id,
      parse: (value) => ({ value: optionsIn(value), reload: value.startsWith('+r') }),
      refuse: (value, allowsProgramKeys) => refuseOptions(id, value, allowsProgramKeys),
    };
  },
};

/** To the kernel, a dash in the name of a module or a parameter is an underscore. */
export function kernelName(name: string): string {
  return name.replaceAll('-', '_');
}

function optionsIn(value: string): string {
  return value.replace(/^\+r\s*,?\s*/, '');
}

/** An option is the module's file under /sys by another road. */
function refuseOptions(module: string, value: string, allowsProgramKeys: boolean): string | undefined {
  if (value.endsWith('\\')) return 'modprobe would join the next line to its last backslash; remove that';
  return optionsIn(value)
    .split(/\s+/)
    .map((option) => {
      const [name = '', ...rest] = option.replace(/["\\]/g, '').split('=');
      return refusalOf(`/sys/module/${module}/parameters/${kernelName(name)}`, rest.join('='), allowsProgramKeys);
    })
    .find((refusal) => refusal !== undefined);
}

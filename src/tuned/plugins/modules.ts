import { quoteName, unquote } from '../loader/text.js';
import { refusalOf } from '../refusals.js';
import { harmOf } from '../sysctl/harm.js';
import { type Plugin, unknownSetting } from './plugin.js';

/** Its ids are the kernel's names of modules, and its values their options. */
export const modulesBackend = 'modules';

/**
 * Each key is a module, and may come from a variable or a function. `name=options` sets its options, and `+r` before them reloads it. Options that cannot be known
 * stay as they are.
 *
 * The options go to the end of `/etc/modprobe.d/tuned.conf`, which must not be a link. The node's own lines stay, and
 * may be edited. Where both set a parameter, the agent's wins. If an earlier release replaced the whole file, the
 * node's lines are put back from `/var/lib/tunebridge/modprobe-tuned.conf` or the state file.
 *
 * A module that is loaded with other values gets a warning, until it is reloaded or the node reboots. `+r` does not
 * reload one that is for networking, since that can cut the node off. If a reload fails, the module is loaded without
 * these options, and is not tried again until they change or the agent restarts. When options leave the profile, the
 * module keeps them until it is next loaded.
 *
 * A module with `+r` is kept loaded. If the agent loaded it, it gets one `rmmod` when it leaves the profile. It stays
 * until a reboot if it drives a device, is named in `modules-load.d`, is from outside the kernel's tree, or is for
 * networking: unloading `vxlan` would delete every tunnel.
 */
export const modules: Plugin = {
  type: 'modules',
  expandsKeys: true,
  hasPairsInValues: true,
  otherKey(name, written) {
    const fault = faultIn(name, optionsIn(unquote(written)));
    if (fault !== undefined) return unknownSetting(fault);
    const id = kernelName(name);
    return {
      backend: modulesBackend,
      id,
      parse: (value) => ({ value: optionsIn(value), reload: value.startsWith('+r') }),
      hazard: (options) =>
        filesOfOptions(id, options)
          .map(({ path, value }) => harmOf(path, value))
          .find((harm) => harm !== undefined),
      refuse: (value, allowsProgramKeys) => refuseOptions(id, value, allowsProgramKeys),
    };
  },
};

/** To the kernel, a dash in the name of a module or a parameter is an underscore. */
export function kernelName(name: string): string {
  return name.replaceAll('-', '_');
}

/** The commands of modprobe.d, and the kernel arguments that block a module. */
const directive =
  /^(?:(?:modprobe\.|module_|rd\.driver\.)?(blacklist|denylist|blocklist)|options|install|remove|alias|softdep|weakdep|modprobe|insmod)(?:\s|$)/i;

const wishAsKey = /^(?:(?:dis|en)abled?|(?:un)?load(?:ed)?|modules?|(?:black|deny|block)listed|blocked)$/i;
/** Not `disable`, `enable` or `enabled`, which are common names for a boolean parameter, and that may stand bare. */
const wishAsValue =
  /^(?:on|off|yes|no|true|false|\d+|disabled|(?:un)?load(?:ed)?|(?:black|deny|block)listed|blocked|\/.*)$/i;

function faultIn(name: string, options: string): string | undefined {
  const [word, blocking] = directive.exec(name) ?? directive.exec(options) ?? [];
  if (word === undefined) return slipIn(name, options);
  const cause = `${quoteName(word.trim())} is modprobe's word, but a key here is a module's name and its value is that module's options`;
  return blocking === undefined
    ? `${cause}, so this does nothing; write a line such as "kvm_intel=nested=1"`
    : `${cause}, so this blocks nothing; put module_blacklist=NAME in a cmdline of [bootloader]`;
}

function slipIn(name: string, options: string): string | undefined {
  const blocking = 'or put module_blacklist=NAME in a cmdline of [bootloader]';
  const [, module, parameter] = /^(\w[\w-]*)\.(?!ko$)([\w-]+)$/.exec(name) ?? [];
  if (module !== undefined)
    return `${quoteName(name)} is spelt as a kernel argument, but a key here is a module's name; write ${quoteName(`${module}=${parameter}${options && `=${options}`}`)}`;
  if (wishAsKey.test(name))
    return `a key here is a module's name, so ${quoteName(name)} neither loads nor blocks one; write "NAME=+r" to load it, ${blocking}`;
  if (wishAsValue.test(options))
    return `a value here is the module's options, so ${quoteName(options)} neither loads nor blocks it; write "+r" to load it, ${blocking}`;
  return /^\w[\w-]{0,54}$/.test(name)
    ? undefined
    : `${quoteName(name)} is no module name; write the name, "=" and then its options, as in "kvm_intel=nested=1"`;
}

function optionsIn(value: string): string {
  return value.replace(/^\+r\s*,?\s*/, '');
}

/** An option is the module's file under /sys by another road. */
export function filesOfOptions(module: string, options: string): { path: string; value: string }[] {
  return optionsIn(options)
    .split(/\s+/)
    .map((option) => {
      const [name = '', ...rest] = option.replace(/["\\]/g, '').split('=');
      return { path: `/sys/module/${module}/parameters/${kernelName(name)}`, value: rest.join('=') };
    });
}

function refuseOptions(module: string, options: string, allowsProgramKeys: boolean): string | undefined {
  if (options.endsWith('\\')) return 'modprobe would join the next line to its last backslash; remove that';
  return filesOfOptions(module, options)
    .map(({ path, value }) => refusalOf(path, value, allowsProgramKeys))
    .find((refusal) => refusal !== undefined);
}

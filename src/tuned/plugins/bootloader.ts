import type { Budget } from '../loader/budget.js';
import type { Section, Setting } from '../loader/model.js';
import { quoteName, strip, unquote } from '../loader/text.js';
import { refusalOf } from '../refusals.js';
import { kernelName } from './modules.js';
import { type Instance, qualifier } from './on-node.js';
import type { Plugin } from './plugin.js';
import { boolean } from './values.js';

/** TuneD's other options, which are about the initrd and GRUB's file. */
const fileKeys = /^(?:initrd_(?:add_img|add_dir|dst_img|remove_dir)|grub2_cfg_file)$/;

/**
 * The keys that start with `cmdline` give the [kernel arguments](kernel-arguments.md), which a MachineConfig or the
 * agent's `--write-kernel-arguments` carries to the node. `skip_grub_config` is taken too, and other keys are skipped.
 * An empty `initrd_add_dir=` or the like takes back an inherited one.
 */
export const bootloader: Plugin = {
  type: 'bootloader',
  hasPairsInValues: true,
  claims: isCmdlineKey,
  options: { skip_grub_config: qualifier(boolean) },
  otherKey(key, value) {
    // An empty one is how a profile takes back the overlay of one that it includes.
    if (isCmdlineKey(key) || (fileKeys.test(key) && unquote(value) === '')) return undefined;
    const message = `[bootloader] has no key ${quoteName(key)}; kernel arguments need a key that starts with "cmdline"`;
    const orEmpty = fileKeys.test(key) ? ', or give it an empty value if it is inherited' : '';
    return {
      fault: `${quoteName(key)} is skipped: of [bootloader], the agent takes only cmdline keys; remove it${orEmpty}`,
      finding: fileKeys.test(key) ? undefined : { reason: 'UnknownSetting', message },
    };
  },
  cmdlineIn(sections) {
    // Each section that has arguments writes the whole command line, so the last to be applied wins.
    const section = sections.findLast((one) => partsOf(one).some(([, { text }]) => text !== '')) ?? sections[0];
    return section && { section, parts: partsOf(section), fold: (budget) => fold(section, budget) };
  },
};

/** Whether the profile tells the agent to leave the boot loader alone, or may. */
export function skipsBootLoader(
  assignments: readonly { readonly key: string; readonly value?: string; readonly instance?: Instance }[],
): boolean {
  return assignments.some(
    ({ key, value, instance }) => instance?.type === 'bootloader' && key === 'skip_grub_config' && value !== '0',
  );
}

/** These say what is booted, from where, or how far. */
const bootArguments =
  /^(?:root|rootfstype|rootflags|nfsroot|ip|boot|ostree|(?:no)?initrd|initrdmem|nomodule|fstab|cryptdevice|cryptopts|(?:mount\.)?usr\w*|(?:rd\.)?(?:luks|lvm|md|dm)(?:\..*)?|single|emergency|rescue|recovery|break|[sS016]|_.*|tunebridge\..*)$/;
/** These name a program, a unit, a first-boot configuration, or a variable of init's such as `LD_PRELOAD`. */
const programArguments =
  /^(?:init|rdinit|ds|url|cc:.*|cloud_config_url|(?:rd|systemd|ignition|coreos|flatcar|inst)\..*|[A-Z][A-Z\d_]*)$/;
/** Of systemd's and dracut's, those that only tune. */
const tuningArguments =
  /^(?:rd\.)?(?:systemd\.(?:cpu_affinity|unified_cgroup_hierarchy|legacy_systemd_cgroup_controller|log_\w+|show_status|default_timeout_start_sec|watchdog_\w+|journald\.\w+)|udev\.\w+|driver\.\w+|blacklist)$/;

/** Why the agent never gives an argument to a boot loader. */
export function refusalOfArgument(argument: string, allowsPrograms: boolean): string | undefined {
  if (/[^ -~]|['`\\]/.test(argument) || argument.split('"').length % 2 === 0)
    return 'a boot loader would not pass it on as it is; use printable ASCII, with no backslash and no quotes but paired double ones';
  return harmOfArgument(argument, allowsPrograms);
}

/** The harm and the fix, for an argument that can stop the boot or the kubelet, or run a program. */
export function harmOfArgument(argument: string, allowsPrograms: boolean): string | undefined {
  const [written = '', ...rest] = argument.replaceAll('"', '').split('=');
  const [name, value] = [kernelName(written), rest.join('=')];
  if (name === '' || bootArguments.test(name))
    return "it can stop the node from booting; leave it to the node's OS image";
  if (name === 'cgroup_disable' && /(?:^|,)(?:cpu|cpuset|memory|pids)(?:,|$)/.test(value))
    return 'the kubelet does not start without that controller; remove it';
  if (!allowsPrograms && programArguments.test(name) && !tuningArguments.test(name))
    return 'it can have the node run a program as root; remove it, or start the agent with --allow-program-keys';
  const path = /^sysctl[./]/.test(name)
    ? `/proc/sys/${name.slice('sysctl.'.length).replaceAll('.', '/')}`
    : `/sys/module/${name.replace('.', '/parameters/')}`;
  return refusalOf(path.replace(/\/+/g, '/'), value, allowsPrograms);
}

function isCmdlineKey(key: string): boolean {
  return key.startsWith('cmdline');
}

function partsOf({ settings }: Section): [string, Setting][] {
  return [...settings].filter(([key]) => isCmdlineKey(key));
}

/** A part adds its arguments, or with `-` removes them from those before it. */
function fold(section: Section, budget: Budget): string {
  let cmdline = '';
  for (const [, { text }] of partsOf(section)) {
    const rest = strip(text.slice(1));
    if (text.startsWith('-')) {
      budget.spend(cmdline.length * 4);
      const removed = new Set(rest.split(/\s+/));
      cmdline = cmdline.replace(/\s(\S*)/g, (spaced, token: string) =>
        token !== '' && removed.has(token) ? '' : spaced,
      );
    } else {
      const added = /^(?:\+|\\[-+\\])/.test(text) ? rest : text;
      if (added !== '') cmdline += ` ${added}`;
    }
  }
  return unquote(strip(cmdline));
}

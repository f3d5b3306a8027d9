import { excerpt, quote } from '../../text/findings.js';
import { nearest } from '../../text/nearest.js';
import { controlKeys } from '../loader/merge.js';
import type { Section } from '../loader/model.js';
import { inversionIn, slipIn } from '../plugins/devices.js';
import { onNodeBackend } from '../plugins/on-node.js';
import type { Plugin } from '../plugins/plugin.js';
import { keySkip, type Skip } from './skips.js';

/**
 * @reference profiles Keys for any section
 * | Key | Effect |
 * |---|---|
 * | `type`, `enabled`, `replace`, `drop` | As in TuneD. `enabled=false` also silences a section of a stock profile |
 * | `priority` | The lowest is written first. Where two keys lead to one file, the later wins |
 * | `uname_regex`, `cpuinfo_regex` | The section applies only if they match. If that cannot be known, its keys are left alone |
 * | `devices`, `devices_udev_regex` | Choose [devices](#devices). A type that has none ignores them, with a warning |
 * | `script_pre`, `script_post` | Never run |
 *
 * One pair of double quotes around a value is removed. `[main]` takes `include`, `summary` and `description`, and a
 * variable's name takes letters, digits and `_`. Any other key there is a warning, or an error if it looks like a
 * sysctl, a path, `include` or `cmdline`.
 *
 * A misspelt key that would limit its section, such as `enable`, `uname_regexp`, `device` or `ps_whitelst`, is an error.
 * What the section names stays as it is on the node. TuneD applies it without the limit.
 */

export const deviceKeys = ['devices', 'devices_udev_regex'];
const conditionKeys = ['enabled', 'uname_regex', 'cpuinfo_regex'];

/** The keys that steer a section, and do not do what they say. */
export function controlSkips(section: Section, plugin: Plugin, isOnNode: boolean): Skip[] {
  const { name, controls } = section;
  return [...controls].flatMap(([key, { value, origin, unresolved }]): Skip | [] => {
    const skip = (text: string, weight: Skip['weight'] = 'harmless'): Skip =>
      keySkip(key, origin, `${key} in [${excerpt(name)}] ${text}`, weight);
    const narrows = key === 'devices' && value !== '*';
    if (key === 'script_pre' || key === 'script_post')
      return skip('is skipped: the agent runs no script; remove it', 'degrading');
    if (!plugin.devices && (narrows || key === 'devices_udev_regex'))
      return skip('is ignored: such a section has no devices, and applies whole; remove it');
    if (narrows && controls.has('devices_udev_regex'))
      return skip('is ignored: devices_udev_regex takes its place; keep one of them');
    if (key === 'priority' && Number.isNaN(Number(value)) && (isOnNode || !unresolved))
      return skip(`is ignored: ${quote(value)} is no number; correct it`);
    const inversion = narrows ? inversionOf(section) : undefined;
    if (inversion !== undefined)
      return skip(`would choose what it seems to exclude, so its devices are left alone; ${inversion}`, 'degrading');
    const slip = narrows && !value.includes('${') ? slipIn(value, plugin) : undefined;
    return slip === undefined ? [] : skip(`has a slip: ${slip}`);
  });
}

/** The fix, if the section's `devices=` counts, and does the opposite of what it seems to. */
export function inversionOf({ controls }: Section): string | undefined {
  const names = controls.has('devices_udev_regex') ? undefined : controls.get('devices');
  return names && inversionIn(names.text, names.value);
}

/** By a key as it is written, the one that was probably meant, where that one keeps the section from reaching further. */
export function misspeltLimitsIn({ settings }: Section, plugin: Plugin): Map<string, string> {
  const { options = {} } = plugin;
  const qualifiers = Object.entries(options).flatMap(([key, one]) =>
    typeof one !== 'function' && one.backend === onNodeBackend && one.writesOn === undefined ? key : [],
  );
  const limits = [...conditionKeys, ...(plugin.devices ? deviceKeys : []), ...qualifiers];
  const known = [...controlKeys, ...Object.keys(options)];
  const meantBy = (key: string): string | undefined =>
    nearest(key, known) ?? (/udev|devices?_regex/.test(key) ? 'devices_udev_regex' : undefined);
  const guesses = [...settings.keys()].map((key): [string, string] => [key, meantBy(key) ?? key]);
  return new Map(guesses.filter(([key, meant]) => meant !== key && limits.includes(meant)));
}

import { excerpt, quote } from '../../text/findings.js';
import type { Section } from '../loader/model.js';
import { slipIn } from '../plugins/devices.js';
import type { Plugin } from '../plugins/plugin.js';
import { keySkip, type Skip } from './skips.js';

/** The keys that steer a section, and do not do what they say. */
export function controlSkips({ name, controls }: Section, plugin: Plugin, isOnNode: boolean): Skip[] {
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
    const slip = narrows && !value.includes('${') ? slipIn(value, plugin) : undefined;
    return slip === undefined ? [] : skip(`has a slip: ${slip}`);
  });
}

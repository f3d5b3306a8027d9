/** How `/sys` shows values and devices. */
import { basename, dirname } from 'node:path';
import { nearest } from '../../text/nearest.js';
import type { NodeView } from '../../tuned/plugins/on-node.js';

export const debugTree = '/sys/kernel/debug/';

/**
 * The value in a file of the kernel's, in a form that can be written back. Sysfs shows a choice as `a [b] c`, debugfs
 * also as `a (b) c`, and both show a text that is not set as `(null)`.
 */
export function valueIn(path: string, text: string): string {
  const line = text.replace(/\n+$/, '');
  if (!path.startsWith('/sys/')) return line;
  if (line === '(null)') return '';
  const choice = path.startsWith(debugTree) ? /(?:^|\s)[[(]([^\s\])]+)[\])](?:\s|$)/ : /(?:^|\s)\[([^\s\]]+)\](?:\s|$)/;
  return choice.exec(line)?.[1] ?? line;
}

export function isMtu(path: string): boolean {
  return /^\/sys\/.*\/net\/[^/]+\/mtu$/.test(path);
}

/** A glob of the files that the kernel may overwrite when this one changes. It may do the same for each of them. */
export function filesResetBy(path: string): string | undefined {
  if (path === '/sys/devices/system/cpu/cpufreq/boost') return '/sys/devices/system/cpu/cpufreq/policy*/boost';
  if (path.endsWith('/scaling_governor')) return `${dirname(path)}/energy_performance_preference`;
  // A VLAN's MTU falls with that of the device below it, and never rises with it.
  return isMtu(path) ? `${dirname(path)}/upper_*/mtu` : undefined;
}

/** Whether its folder is missing because a device or a driver is, and not through a slip in its spelling. */
export function isOfAbsentHardware(path: string, node: NodeView): boolean {
  if (!/^\/sys\/(?:block|bus|class|devices)\//.test(path) || node.has(dirname(path))) return false;
  let missing = dirname(path);
  while (missing !== '/sys' && !node.has(dirname(missing))) missing = dirname(missing);
  // Devices' names differ by a letter or a digit, and so do those of numbered folders.
  if (/^\/sys\/(?:block|class\/[^/]+|bus\/[^/]+\/devices)\/[^/]+$/.test(missing)) return true;
  const [name = '', ...present] = [basename(missing), ...node.namesIn(dirname(missing))].map((one) =>
    one.replace(/\d+/g, ''),
  );
  return (nearest(name, present) ?? name) === name;
}

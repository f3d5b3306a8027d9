import { basename } from 'node:path';
import partition from 'lodash/partition.js';
import { quote } from '../../text/findings.js';
import { Budget } from '../loader/budget.js';
import { search } from '../loader/regex.js';
import { wildcardPattern } from '../wildcard.js';
import type { Device, DeviceFilter, Instance, NodeView } from './on-node.js';
import type { Plugin } from './plugin.js';

/** Those of a plugin's devices that belong to a section. It throws if a regular expression cannot be run. */
export function devicesOf(instance: Instance, all: readonly Device[], node: NodeView): Device[] {
  const [own, earlier] = [matcherOf(instance, node), (instance.earlier ?? []).map((one) => matcherOf(one, node))];
  return all.filter((device) => own(device) && !earlier.some((takes) => takes(device)));
}

/** The first rule of a `devices=` that cannot match what it seems to on any node, and the fix. */
export function slipIn(names: string, plugin: Plugin): string | undefined {
  const [slip] = rulesIn(names).flatMap((rule) => {
    // A function gives this where it has no device to list.
    if (rule === 'none') return [];
    if (/\[!?(?:\d{2,9}-\d{1,9}|\d-\d{2,9})\]/.test(rule))
      return `${quote(rule)} is no range of numbers, since "[…]" stands for one character; list the names`;
    // A mount point may have a dot, and so does the port of a USB hub.
    if (/^\^|\$$|^!?[a-z][^/]*\.[*+]/i.test(rule))
      return `${quote(rule)} matches no device; write a glob, in which "*" is any text and "!" excludes, or use devices_udev_regex`;
    const fix = /["';|{}]/.test(rule)
      ? 'separate names with commas, and use no quotes or braces'
      : plugin.misnamed?.(rule.replace(/^!/, ''), rule.startsWith('!'));
    return fix === undefined ? [] : `${quote(rule)} matches no device; ${fix}`;
  });
  return slip;
}

/** The fix, if a `devices=` seems to exclude devices that it in fact chooses. `text` is as written, and `names` expanded. */
export function inversionIn(text: string, names: string): string | undefined {
  if (rulesIn(withCallsWhole(text)).includes('!')) return 'write "!" with no space after it';
  if (names.includes('[^')) return 'write "[!" in place of "[^"';
  const [written, expanded] = [wantedIn(withCallsWhole(text)), wantedIn(withCallsWhole(names))];
  const spillsOver = !written.some((rule) => rule.includes('${')) && expanded.length > written.length;
  return spillsOver ? '"!" excludes only the first of a list, so list the devices that are wanted' : undefined;
}

function wantedIn(names: string): string[] {
  return rulesIn(names).filter((rule) => !rule.startsWith('!'));
}

/** Without the separators within each `${…}`. */
function withCallsWhole(text: string): string {
  let depth = 0;
  return text.replace(/\$\{|[}\s,]/g, (sign) => {
    if (sign === '${' || sign === '}') depth += sign === '}' ? -1 : 1;
    else if (depth > 0) return '';
    return sign;
  });
}

function rulesIn(names: string): string[] {
  return names.match(/[^\s,]+/g) ?? [];
}

function matcherOf({ names = '*', udevRegex }: DeviceFilter, node: NodeView): (device: Device) => boolean {
  if (udevRegex !== undefined) {
    return (device) => {
      const matches = search(udevRegex, udevPropertiesOf(device, node), 'fact', new Budget());
      if (typeof matches === 'string') throw new Error(`${matches}; correct devices_udev_regex`);
      return matches;
    };
  }
  // Unlike in a path, a wildcard here matches the slashes of a mount point.
  const flat = (text: string): string => text.replaceAll('/', '\0');
  const [negative, positive] = partition(rulesIn(flat(names)), (rule) => rule.startsWith('!'));
  const wanted = (positive.length === 0 ? ['*'] : positive).map(wildcardPattern);
  const unwanted = negative.map((rule) => wildcardPattern(rule.slice(1)));
  return ({ name }) => wanted.some((rule) => rule.test(flat(name))) && !unwanted.some((rule) => rule.test(flat(name)));
}

/** A sorted line of `KEY=value` for each, from the kernel and from udev's database, as libudev gives them to TuneD. */
function udevPropertiesOf({ path }: Device, node: NodeView): string {
  const pairsIn = (text: string | undefined, line: RegExp): [string, string][] =>
    Array.from((text ?? '').matchAll(line), ([, key = '', value = '']) => [key, value]);
  const properties = new Map(pairsIn(node.read(`${path}/uevent`), /^(\w+)=(.*)$/gm));
  const subsystem = basename(node.resolve(`${path}/subsystem`));
  const [major, minor, index, file] = ['MAJOR', 'MINOR', 'IFINDEX', 'DEVNAME'].map((key) => properties.get(key));
  const other = index === undefined ? `+${subsystem}:${basename(path)}` : `n${index}`;
  const entry = node.read(`/run/udev/data/${major ? `${subsystem === 'block' ? 'b' : 'c'}${major}:${minor}` : other}`);

  properties.set('DEVPATH', path.slice('/sys'.length)).set('SUBSYSTEM', subsystem);
  if (file !== undefined) properties.set('DEVNAME', `/dev/${file}`);
  for (const [key, value] of pairsIn(entry, /^E:([^=\n]+)=(.*)$/gm)) properties.set(key, value);
  const gather = (key: string, line: RegExp, join: (values: string[]) => string): void => {
    const values = [...new Set(entry?.match(line))];
    if (values.length > 0) properties.set(key, join(values));
  };
  gather('DEVLINKS', /(?<=^S:).+/gm, (links) => links.map((link) => `/dev/${link}`).join(' '));
  gather('TAGS', /(?<=^[GQ]:).+/gm, (tags) => `:${tags.join(':')}:`);
  gather('CURRENT_TAGS', /(?<=^Q:).+/gm, (tags) => `:${tags.join(':')}:`);
  gather('USEC_INITIALIZED', /(?<=^I:).+/gm, String);
  return [...properties.keys()]
    .toSorted()
    .map((key) => `${key}=${properties.get(key)}\n`)
    .join('');
}

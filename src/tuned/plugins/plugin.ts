import type { Finding } from '../../api/problem.js';
import { quote } from '../../text/findings.js';
import { nearest, typoFix } from '../../text/nearest.js';
import type { HostFacts } from '../loader/host.js';
import { controlKeys } from '../loader/merge.js';
import type { LoaderPlugin } from '../loader/model.js';
import { quoteName } from '../loader/text.js';
import { refusalOf } from '../refusals.js';
import { harmOf } from '../sysctl/harm.js';
import type { Device, NodeView, Write, WritesOn } from './on-node.js';

/** One type of section. A plugin only describes: it writes nothing, and sees a node only through a `NodeView`. */
export interface Plugin extends LoaderPlugin {
  /** By key. A function serves a key whose value decides where it goes, and gets the value as far as it is known. */
  readonly options?: Readonly<Record<string, Option | ((value: string) => Option)>>;
  /** The values that a section has for the keys that it does not name. */
  readonly defaults?: Readonly<Record<string, string>>;
  /** For any other key, such as a path or a module's name. It gives `undefined` for one that writes nothing itself. */
  otherKey?(key: string, value: string): Option | Unsupported | undefined;
  /** What its sections choose among, with `devices` or `devices_udev_regex`. */
  devices?(node: NodeView): readonly Device[];
  /** The fix for a name in `devices=` that none of them can have. To exclude such a name may do no harm. */
  misnamed?(name: string, isExcluded: boolean): string | undefined;
  /** Whether a key that stands in another section belongs in this one. */
  claims?(key: string): boolean;
  /** Its values are lists of `name=value`, so such a line that continues one is no slip of indentation. */
  readonly hasPairsInValues?: boolean;
  /** What `validate` finds in a setting, in place of the checks that follow from the options. */
  check?(key: string, value: string | undefined): Finding[];
}

/** Something on a node that holds a value, and the back end of the agent's that reads and writes it. */
export interface Address {
  readonly backend: string;
  readonly id: string;
}

/** Where a key's value goes, and what it may be. Values are expanded, and have lost their quotes. */
export interface Option extends Address {
  /** Without it, any value is written as it is. */
  readonly parse?: (value: string) => ParsedValue;
  /** Why a value is too dangerous to write. No annotation can accept that. */
  readonly refuse?: (value: string, allowsProgramKeys: boolean) => string | undefined;
  /**
   * For a value that parses, but can cut a node off, starve it or stop its kubelet: the harm and the fix, as in
   * "pods lose their network; remove the key". It is a warning, and the value is still written.
   */
  readonly hazard?: (value: string) => string | undefined;
  /** Why the key is passed over on a node, through no fault. */
  readonly skipOn?: (host: HostFacts) => string | undefined;
  /** See `onNode`. */
  readonly writesOn?: WritesOn;
  /**
   * The files that `writesOn` gives the value to, as `[sysfs]` may name them, and what they take there. The one group of
   * `paths` holds a device's name or glob, and matches only where that is sure to be among the plugin's devices.
   */
  readonly file?: { readonly paths: RegExp; readonly parse: (value: string) => ParsedValue };
  /** It does nothing in a section that has no device. */
  readonly isPerDevice?: boolean;
  /** Of the sections that have it, the first decides. */
  readonly isNodeWide?: boolean;
  /** The key of its section that gives the lower end of a range, where it gives the upper. */
  readonly notBelow?: string;
}

/** What to write, or else the fix. With `reload`, whatever reads the value must read it again after a change. */
export type ParsedValue = { readonly value: string; readonly reload?: boolean } | { readonly fix: string };

/** A key that the agent cannot act on. */
export interface Unsupported {
  /** The cause and the fix. */
  readonly fault: string;
  /** For `validate`, if TuneD cannot act on it either. */
  readonly finding?: { readonly reason: 'UnknownSetting' | 'InvalidSetting'; readonly message: string };
}

export const kernelFileBackend = 'kernel-file';

/** A file below `/proc/sys/`, or below `/sys/`, where the path may hold globs. */
export function kernelFile(path: string, parse?: Option['parse']): Option {
  return {
    backend: kernelFileBackend,
    id: path,
    parse,
    refuse: (value, allows) => refusalOf(path, value, allows),
    hazard: (value) => harmOf(path, value),
  };
}

export function fileWrite(path: string, value: string): Write {
  return { backend: kernelFileBackend, id: path, value };
}

export function enumOf(...names: readonly string[]): (value: string) => ParsedValue {
  return (value) => {
    const meant = nearest(value, names);
    if (meant === value) return { value };
    return { fix: `write ${meant === undefined ? `one of ${names.join(', ')}` : quote(meant)}` };
  };
}

/** An option that only a node can place gets its id here, from the name of its `section`. */
export function optionOf(
  plugin: Plugin,
  key: string,
  value = '',
  section = plugin.type,
): Option | Unsupported | undefined {
  const option = declaredOption(plugin, key, value);
  return option === undefined || 'fault' in option || option.id !== ''
    ? option
    : { ...option, id: `[${section}] ${key}` };
}

function declaredOption(plugin: Plugin, key: string, value: string): Option | Unsupported | undefined {
  const { type, options = {} } = plugin;
  const option = Object.hasOwn(options, key) ? options[key] : undefined;
  if (option !== undefined) return typeof option === 'function' ? option(value) : option;
  if (plugin.otherKey !== undefined) return plugin.otherKey(key, value);

  const fix = typoFix(
    key,
    [...Object.keys(options), ...controlKeys],
    'remove it, or set its file in [sysctl] or [sysfs]',
  );
  return unknownSetting(`[${type}] has no key ${quoteName(key)}; ${fix}`);
}

export function unknownSetting(message: string): Unsupported {
  return { fault: message, finding: { reason: 'UnknownSetting', message } };
}

/** Equal for all that lead to one place, as `dirty_ratio` in `[vm]` and `vm.dirty_ratio` in `[sysctl]` do. */
export function addressKey({ backend, id }: Address): string {
  return `${backend} ${id}`;
}

/** For settings that stand for other values, which only the node can tell: those of its devices, say. */
import type { Address, Option } from './plugin.js';

/** The agent turns these into the addresses of real back ends, anew at each pass. */
export const onNodeBackend = 'on-node';

/** What a plugin may look at. Paths are the node's own. */
export interface NodeView {
  /** Trimmed. A file that is missing or cannot be read has no text. */
  read(path: string): string | undefined;
  /** Sorted. A folder that does not exist has none. */
  namesIn(folder: string): readonly string[];
  has(path: string): boolean;
  /** Where a path leads, through links. */
  resolve(path: string): string;
}

export interface Device {
  /** What `devices=` matches, such as `sda`. */
  readonly name: string;
  /** Its folder under `/sys`. */
  readonly path: string;
}

export interface Write extends Address {
  readonly value: string;
  /** Whom it is for, in messages. By default, the device. */
  readonly subject?: string;
  /** Whether what the kernel shows after the write is the hardware's nearest to it. That then counts as held. */
  readonly mayReadAs?: (found: string) => boolean;
  /** An error besides `ENOTSUP` by which the kernel says that the device lacks it, which is only a note. */
  readonly unsupportedCode?: string;
}

export interface NodeScope {
  readonly node: NodeView;
  /** The section's values by key, as parsed. `get` throws for one that is not known, so what rests on it stays as it is. */
  readonly section: Pick<ReadonlyMap<string, string>, 'get' | 'has' | 'keys'>;
  /** Those that the section has. */
  readonly devices: readonly Device[];
  /** The keys of the sections of its type that come before it. */
  readonly earlierKeys: ReadonlySet<string>;
  /** What a file of the kernel's held before the agent wrote to it. */
  readonly originalOf: (path: string) => string | undefined;
  /** Words what the node or one of its devices lacks, for a note. A missing file needs no words. */
  readonly lack: (what: string, device?: string) => void;
}

/**
 * It is asked at every pass, so its answer must not depend on what the agent has written, or the agent would restore
 * what it no longer names. It gives nothing where the hardware is missing, which is only a note, as is a write to
 * something that the node lacks. It throws the cause and the fix where the value does not suit the node.
 */
export type WritesOn = (value: string, scope: NodeScope) => readonly Write[];

/** Which devices a section has. As in TuneD, each device belongs to the first section of its type that matches it. */
export interface DeviceFilter {
  /** The text of `devices=`. */
  readonly names?: string;
  /** It takes the place of `names`. */
  readonly udevRegex?: string;
}

/** The section that an assignment of this back end stands in. */
export interface Instance extends DeviceFilter {
  readonly type: string;
  readonly name: string;
  /** The sections of its type that come before it. */
  readonly earlier?: readonly DeviceFilter[];
}

export function onNode(parse: Option['parse'], writesOn: WritesOn): Option {
  return { backend: onNodeBackend, id: '', parse, writesOn };
}

export function onEachDevice(
  parse: Option['parse'],
  writesOn: (value: string, device: Device, scope: NodeScope) => readonly Write[],
): Option {
  const onAll: WritesOn = (value, scope) =>
    scope.devices.flatMap((device) => {
      const own: NodeScope = { ...scope, lack: (what) => scope.lack(what, device.name) };
      return writesOn(value, device, own).map((one) => ({ subject: device.name, ...one }));
    });
  return { ...onNode(parse, onAll), isPerDevice: true };
}

/** A key that only qualifies the others of its section, which find it in `section`. */
export function qualifier(parse?: Option['parse']): Option {
  return { backend: onNodeBackend, id: '', parse };
}

/** A key of TuneD's dynamic tuning, which is off by default. It is checked, and does nothing. */
export function dynamicOnly(parse: Option['parse']): Option {
  return onNode(parse, () => []);
}

/** The entries of a folder such as `/sys/class/net`, or those of them with such `names`. */
export function devicesIn(node: NodeView, folder: string, names = /./): Device[] {
  return node
    .namesIn(folder)
    .flatMap((name) => (names.test(name) ? { name, path: node.resolve(`${folder}/${name}`) } : []));
}

import countBy from 'lodash/countBy.js';
import memoize from 'lodash/memoize.js';
import takeWhile from 'lodash/takeWhile.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { devicesOf } from '../../tuned/plugins/devices.js';
import { type Instance, type NodeScope, type NodeView, onNodeBackend } from '../../tuned/plugins/on-node.js';
import { optionOf, type Plugin } from '../../tuned/plugins/plugin.js';
import { pluginFor } from '../../tuned/plugins/registry.js';
import type { PassReport } from './backend.js';
import type { ValueRecords } from './records.js';

export interface Placement {
  /** Each is for a real back end, and has the key of the setting that it stands for. */
  readonly assignments: readonly Assignment[];
  /** The keys that could not be expanded. What was written for them stays. */
  readonly undecided: ReadonlySet<string>;
}

/** Asks the plugins what their settings stand for on this node, now. So a device that appears later gets its values. */
export function placeOnNode(
  stored: readonly Assignment[],
  plugins: readonly Plugin[],
  { node, originalOf }: Pick<NodeScope, 'node' | 'originalOf'>,
  report: PassReport,
): Placement {
  const scopeOf = memoize(
    (instance: Instance, plugin: Plugin): Omit<NodeScope, 'lack'> => {
      const own = stored.filter((one) => one.instance?.name === instance.name);
      const before = takeWhile(stored, (one) => one !== own[0]).filter((one) => one.instance?.type === instance.type);
      const devices = devicesOf(instance, plugin.devices?.(node) ?? [], node);
      return { node, originalOf, section: sectionOf(own), devices, earlierKeys: new Set(before.map(({ key }) => key)) };
    },
    ({ name }) => name,
  );

  const undecided = new Set<string>();
  const nameOf = namerAmong(stored);
  const assignments = stored.flatMap((assignment): Assignment | Assignment[] => {
    const { key, id, value, instance, backend } = assignment;
    if (backend !== onNodeBackend) return assignment;
    const name = nameOf(assignment);
    try {
      const plugin = instance && pluginFor(instance.type, plugins);
      const option = plugin && optionOf(plugin, key, value);
      if (!instance || !plugin || !option || 'fault' in option)
        throw new Error('this release lacks it; run a newer agent');
      if (value === undefined) undecided.add(key).add(id);
      else if (option.writesOn === undefined) report.qualifiers.add(name);
      if (value === undefined || option.writesOn === undefined) return [];
      const [scope, missing] = [scopeOf(instance, plugin), new Set<string>()];
      const writes = option.writesOn(value, {
        ...scope,
        node: notingAbsences(node, missing),
        lack: (what, device) => {
          missing.add(what);
          if (device !== undefined) report.passOver(name, device, what);
        },
      });
      const lack = plugin.devices && scope.devices.length === 0 ? describeDevices(instance) : [...missing][0];
      if (writes.length === 0 && lack !== undefined) report.lack(name, lack);
      return writes.map((write) => ({ ...write, key: name, isOptional: true }));
    } catch (error) {
      undecided.add(key).add(id);
      report.fail(name, 'it is not written', error);
      return [];
    }
  });
  return { assignments, undecided };
}

/** The node as plugins see it, given the records of the kernel's files. */
export function nodeBefore(node: NodeView, files: ValueRecords): Pick<NodeScope, 'node' | 'originalOf'> {
  return { node, originalOf: (path) => files[node.resolve(path)]?.original ?? node.read(path) };
}

/** What a pass calls a setting: its key, or `[section] key` where several sections have that key, each for its own devices. */
export function namerAmong(stored: readonly Assignment[]): (assignment: Assignment) => string {
  const counts = countBy(
    stored.filter(({ backend }) => backend === onNodeBackend),
    'key',
  );
  return ({ key, backend, id, value }) =>
    backend === onNodeBackend && value !== undefined && (counts[key] ?? 0) > 1 ? id : key;
}

/** Adds to `missing` the hardware's files and folders that a plugin looks for in vain. */
function notingAbsences(node: NodeView, missing: Set<string>): NodeView {
  const noting =
    <T>(look: (path: string) => T, isAbsent: (found: T) => boolean) =>
    (path: string): T => {
      const found = look(path);
      if (isAbsent(found) && !/^\/proc\/\d/.test(path)) missing.add(path);
      return found;
    };
  return {
    ...node,
    read: noting(node.read.bind(node), (text) => text === undefined),
    has: noting(node.has.bind(node), (exists) => !exists),
    namesIn: noting(node.namesIn.bind(node), (names) => names.length === 0),
  };
}

function describeDevices({ name, names = '*', udevRegex, earlier = [] }: Instance): string {
  const filter = udevRegex ?? names;
  const conditions = [
    ...(filter === '*' ? [] : [` that matches "${filter}"`]),
    ...(earlier.length === 0 ? [] : [' that no earlier section has taken']),
  ];
  return `a device for [${name}]${conditions.join(' and')}`;
}

/** A value that is not known must not pass for an absent one: without a list of exceptions, say, a key would reach too far. */
function sectionOf(assignments: readonly Assignment[]): NodeScope['section'] {
  const values = new Map(assignments.map(({ key, value }) => [key, value]));
  return {
    has: (key) => values.has(key),
    keys: () => values.keys(),
    get(key) {
      if (values.has(key) && values.get(key) === undefined) throw new Error(`mend ${key} first`);
      return values.get(key);
    },
  };
}

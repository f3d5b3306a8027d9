import { quote } from '../../text/findings.js';
import type { Write, WritesOn } from './on-node.js';
import { type Device, devicesIn, dynamicOnly, type NodeScope, type NodeView, onEachDevice, onNode } from './on-node.js';
import { fileWrite, type Option, type Plugin } from './plugin.js';
import {
  alternatives,
  boolean,
  choiceOf,
  decimal,
  firstOffered,
  listedName,
  namesOrNumbers,
  type Parser,
  splitBound,
  wholeNumber,
} from './values.js';

/** Its ids are devices that take a number, and honour it for as long as they are open. */
export const heldDeviceBackend = 'held-device';

const cpus = '/sys/devices/system/cpu';
const governors = ['performance', 'powersave', 'schedutil', 'ondemand', 'conservative', 'userspace'];
const preferences = ['performance', 'balance_performance', 'balance_power', 'power', 'default'];
/** The kernel shows the number. */
const biases = new Map(
  Object.entries({
    performance: '0',
    'balance-performance': '4',
    normal: '6',
    default: '6',
    'balance-power': '8',
    power: '15',
    powersave: '15',
  }),
);
const percent = wholeNumber({ max: 100, allowsBounds: true });
const microseconds = wholeNumber({ max: 2 ** 31 - 1 });
const idleState = /^cstate\.(?:id(_no_zero)?:(\d+)|name(_no_zero)?:(.+))$/;

/**
 * | Option | Value |
 * |---|---|
 * | `governor` | A governor. Of `a\|b`, the first that the CPU offers. A vendor's own needs a common one beside it |
 * | `sampling_down_factor` | 1 to 100000, for the governors `ondemand` and `conservative` |
 * | `energy_performance_preference` | `performance`, `balance_performance`, `balance_power`, `power`, `default`, or 0 to 255. Under the governor `performance`, `intel_pstate` and `amd-pstate-epp` allow only the first, and any other is a note |
 * | `energy_perf_bias` | `performance`, `balance-performance`, `normal`, `balance-power`, `power`, `powersave`, or 0 to 15 |
 * | `boost` | A boolean. Where the driver has no switch for each CPU, it sets the one for all, or `no_turbo`. If the one for all is off, 1 turns it on, which boosts every CPU that no section gives 0. A CPU without boost is a note |
 * | `min_perf_pct`, `max_perf_pct`, `no_turbo` | The limits of `intel_pstate`: two percentages and a boolean |
 * | `force_latency` | The longest wake-up: microseconds, `cstate.id:1`, `cstate.name:C1` or `None`. Of `a\|b`, the first that the node has. `cstate.id_no_zero:` and `cstate.name_no_zero:` pass over a state whose latency is 0 |
 * | `pm_qos_resume_latency_us` | The same for each CPU. Here 0 allows every C-state, and `n/a` none |
 * | `load_threshold`, `latency_low`, `latency_high` | For TuneD's dynamic tuning. The value is checked, and has no effect |
 *
 * The devices are the online CPUs, such as `cpu3`. `force_latency` and the limits of `intel_pstate` hold for all CPUs,
 * and the first section that has one decides. The kernel honours `force_latency` only while the agent runs, so **it
 * lapses whenever the agent is down**: in an upgrade, after a crash, and after a reboot until its pod starts.
 * `pm_qos_resume_latency_us` does not. A CPU that goes offline keeps its originals, and is restored when it is back.
 *
 * TuneD ignores a key for all CPUs outside the very first section.
 */
export const cpu: Plugin = {
  type: 'cpu',
  devices: (node) => devicesIn(node, cpus, /^cpu\d+$/).filter(({ path }) => node.read(`${path}/online`) !== '0'),
  misnamed: (name) =>
    /^cpu\d+$|^(?:cpu\d+|\D*)[*?[]/.test(name) ? undefined : 'write names such as "cpu2", or "${f:cpulist2devs:2-5}"',
  options: {
    governor: {
      ...onEachDevice(choiceOf(governors), governorWrites),
      file: {
        paths: /\/(?:cpu|cpufreq)\/(?:devices\/)?([^/]+)(?:\/cpufreq)?\/scaling_governor$/,
        // The kernel ignores the case.
        parse: (value) => listedName(governors)(value.toLowerCase()),
      },
    },
    energy_performance_preference: onEachDevice(
      namesOrNumbers(preferences, wholeNumber({ max: 255 })),
      preferenceWrites,
    ),
    energy_perf_bias: onEachDevice(namesOrNumbers([...biases.keys()], wholeNumber({ max: 15 })), (value, { path }) => {
      const [first = value] = value.split('|');
      return [fileWrite(`${path}/power/energy_perf_bias`, biases.get(first) ?? first)];
    }),
    sampling_down_factor: onEachDevice(wholeNumber({ min: 1, max: 100_000, allowsBounds: true }), samplingWrites),
    boost: onEachDevice(boolean, boostWrites),
    pm_qos_resume_latency_us: onEachDevice(resumeLatency, (value, { path }, { node }) =>
      latencyOn(node, value).map((latency) => fileWrite(`${path}/power/pm_qos_resume_latency_us`, latency)),
    ),
    ...forAllCpus('force_latency', alternatives(oneLatency), (value, { node }) =>
      latencyOn(node, value).map((one) => ({ backend: heldDeviceBackend, id: '/dev/cpu_dma_latency', value: one })),
    ),
    ...pstateLimit('min_perf_pct', percent, (value, { node }) =>
      // The kernel raises it to the processor's lowest speed.
      pstateWrites(node, 'min_perf_pct', value).map((write) => ({
        ...write,
        mayReadAs: (found: string) => Number(found) > Number(splitBound(value)[1]),
      })),
    ),
    ...pstateLimit(
      'max_perf_pct',
      percent,
      (value, { node }) => pstateWrites(node, 'max_perf_pct', value),
      'min_perf_pct',
    ),
    ...pstateLimit('no_turbo', boolean, (value, { node }) => noTurboWrites(node, value)),
    load_threshold: dynamicOnly(decimal),
    latency_low: dynamicOnly(alternatives(oneLatency)),
    latency_high: dynamicOnly(alternatives(oneLatency)),
  },
};

/** Such a key knows no devices. The first section that has it decides. */
function forAllCpus(key: string, parse: Parser, writesOn: WritesOn, more?: Partial<Option>): Record<string, Option> {
  const option = onNode(parse, (value, scope) => (scope.earlierKeys.has(key) ? [] : writesOn(value, scope)));
  return { [key]: { ...option, isNodeWide: true, ...more } };
}

/** Its file takes any number, and clamps it. */
function pstateLimit(key: string, parse: Parser, writesOn: WritesOn, notBelow?: string): Record<string, Option> {
  const file = { paths: new RegExp(`/intel_pstate/${key}$`), parse: wholeNumber() };
  return forAllCpus(key, parse, writesOn, { notBelow, file });
}

/** The one that the section gives this CPU, or else the one that it came with. */
function governorOf({ path }: Device, { node, section, originalOf }: NodeScope): string | undefined {
  const offered = node.read(`${path}/cpufreq/scaling_available_governors`);
  return firstOffered(section.get('governor') ?? '', offered) ?? originalOf(`${path}/cpufreq/scaling_governor`);
}

/** Under `performance`, these drivers set the preference to the same, and refuse any other. */
function pinsPreference(governor: string | undefined, { path }: Device, node: NodeView): boolean {
  const driver = node.read(`${path}/cpufreq/scaling_driver`);
  return governor === 'performance' && (driver === 'intel_pstate' || driver === 'amd-pstate-epp');
}

function governorWrites(value: string, device: Device, { node, section, originalOf, lack }: NodeScope): Write[] {
  const folder = `${device.path}/cpufreq`;
  const offered = node.read(`${folder}/scaling_available_governors`);
  const governor = firstOffered(value, offered);
  if (governor === undefined && offered) lack(`that governor, and offers ${quote(offered)}`);
  if (governor === undefined) return [];
  const write = fileWrite(`${folder}/scaling_governor`, governor);
  // Naming the preference gives it an original, which the governor's return alone does not always bring back.
  // A CPU that came with this governor needs none, and would refuse the one that another governor has left.
  const startsPinning = pinsPreference(governor, device, node) && originalOf(write.id) !== governor;
  return startsPinning && !section.get('energy_performance_preference')?.split('|').includes(governor)
    ? [fileWrite(`${folder}/energy_performance_preference`, governor), write]
    : [write];
}

/** The list that the CPU offers is not asked, since it shrinks under a governor that pins the preference. */
function preferenceWrites(value: string, device: Device, scope: NodeScope): Write[] {
  const file = `${device.path}/cpufreq/energy_performance_preference`;
  if (!scope.node.has(file)) return [];
  const isPinned = pinsPreference(governorOf(device, scope), device, scope.node);
  const preference = value.split('|').find((one) => !isPinned || one === 'performance');
  // The kernel shows a number by its name, if it has one, and `default` as what it stands for.
  const mayReadAs = (): boolean => /^(?:\d|default)/.test(preference ?? '');
  if (preference !== undefined) return [{ ...fileWrite(file, preference), mayReadAs }];
  scope.lack(
    'that preference under the governor "performance", which allows no other; remove the key, or name it in "drop=" if it is inherited',
  );
  return [];
}

/** A driver keeps a governor's settings either once, or for each policy. */
function samplingWrites(value: string, device: Device, scope: NodeScope): Write[] {
  const governor = governorOf(device, scope);
  if (governor === undefined) return [];
  return [cpus, device.path].map((path) => fileWrite(`${path}/cpufreq/${governor}/sampling_down_factor`, value));
}

/** Through the narrowest switch that the driver has. A CPU's own is dead while the one for all is off. */
function boostWrites(value: string, { path }: Device, { node, section, earlierKeys, originalOf }: NodeScope): Write[] {
  const [own, common] = [`${path}/cpufreq/boost`, `${cpus}/cpufreq/boost`];
  const switchAt = (file: string): Write => ({ ...fileWrite(file, value), unsupportedCode: 'EINVAL' });
  if (node.has(own)) return (value === '1' && originalOf(common) === '0' ? [common, own] : [own]).map(switchAt);
  if (earlierKeys.has('boost')) return [];
  if (node.has(common)) return [switchAt(common)];
  return section.has('no_turbo') || earlierKeys.has('no_turbo') ? [] : noTurboWrites(node, value === '1' ? '0' : '1');
}

/** Without the CPU feature IDA, as when the firmware has turned turbo off, the kernel refuses every write. */
function noTurboWrites(node: NodeView, value: string): Write[] {
  return node.read(`${cpus}/modalias`)?.includes(',01C1') === false ? [] : pstateWrites(node, 'no_turbo', value);
}

/** While the driver is off, its files are there but cannot be read. */
function pstateWrites(node: NodeView, name: string, value: string): Write[] {
  const file = `${cpus}/intel_pstate/${name}`;
  return node.read(file) === undefined ? [] : [fileWrite(file, value)];
}

function oneLatency(value: string): ReturnType<Parser> {
  if (/^none$/i.test(value)) return { value: 'none' };
  const parsed = idleState.test(value) ? { value } : microseconds(value);
  return 'value' in parsed ? parsed : { fix: 'write microseconds, "cstate.id:1", "cstate.name:C1" or "None"' };
}

function resumeLatency(value: string): ReturnType<Parser> {
  if (/^[<>]/.test(value)) return wholeNumber({ max: 2 ** 31 - 1, allowsBounds: true })(value);
  return alternatives((one) => (one === 'n/a' ? { value: one } : oneLatency(one)))(value);
}

/** The first of `a|b` that has a meaning on this node. `none`, or a node without C-states, gives nothing. */
function latencyOn(node: NodeView, value: string): string[] {
  const states = devicesIn(node, `${cpus}/cpu0/cpuidle`, /^state/);
  const nameOf = ({ path }: Device): string | undefined => node.read(`${path}/name`);
  const [chosen] = value.split('|').flatMap((one) => {
    const [isState, idNoZero, id, nameNoZero, name] = idleState.exec(one) ?? [];
    if (isState === undefined) return one;
    const state = states.find((each) => (name ? nameOf(each) === name : each.name === `state${Number(id)}`));
    const latency = state && node.read(`${state.path}/latency`);
    return latency === undefined || (latency === '0' && (idNoZero ?? nameNoZero)) ? [] : latency;
  });
  if (chosen !== undefined || states.length === 0) return chosen === undefined || chosen === 'none' ? [] : [chosen];
  const names = states.map(nameOf).join(', ');
  throw new Error(`${quote(value)} fits none of this node's C-states (${names}); add a fallback such as "|10"`);
}

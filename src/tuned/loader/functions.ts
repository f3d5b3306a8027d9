import difference from 'lodash/difference.js';
import intersection from 'lodash/intersection.js';
import { quote } from '../../text/findings.js';
import { wildcardPattern } from '../wildcard.js';
import { Abort, type Budget } from './budget.js';
import { cpusInMask, maskOf, packCpuList, parseCpuList, unpackCpuList } from './cpu-list.js';
import type { HostFacts } from './host.js';
import { isTiedTo, lscpuOf } from './lscpu.js';
import { search } from './regex.js';
import { strip } from './text.js';

/**
 * @reference profiles Functions
 * The agent has all of TuneD's functions but `exec`, in `include=` too, and runs no program for any. These only
 * compute: `strip`, `log`, `kb2s`, `s2kb`, `regex_search_ternary`, `assertion`, `assertion_non_equal`,
 * `cpulist_unpack`, `cpulist_pack`, `cpulist2hex`, `cpulist2devs` and `hex2cpulist`.
 *
 * | Function | Reads from the node |
 * |---|---|
 * | `cpulist_invert`, `cpulist2hex_invert`, `cpulist_online`, `cpulist_present` | The online or present CPUs |
 * | `calc_isolated_cores`, `package2cpus`, `package2uncores` | Each socket's CPUs or uncore domains. The first keeps back each socket's first logical CPUs, and gives ranges where its list would pass 512 characters |
 * | `check_net_queue_count` | The online CPUs that are not isolated, unless it is given a number |
 * | `intel_recommended_pstate` | `/sys/devices/cpu/caps/pmu_name` |
 * | `cpuinfo_check` | `/proc/cpuinfo` |
 * | `lscpu_check` | The architecture, vendor, model, flags and counts. A pattern that matches none of these cannot be known, unless it starts with such a line's label, or names a flag, an architecture, `Intel`, `AMD`, `Xeon` or `EPYC` |
 * | `virt_check` | The CPU's flags and the firmware's names. TuneD runs `virt-what`, which may answer otherwise |
 *
 * With no device to list, a function gives `none`. TuneD gives an empty list, which means all.
 *
 * A function fails on a malformed CPU list or mask, such as `2-3 6-7`, which TuneD takes for no CPUs. An empty argument,
 * or an undefined variable alone, is the empty list.
 */

/** The call's value, or why it has none. TuneD then leaves the call's text in place. */
type CallResult =
  | string
  /** `silent` is an assertion that holds. For the others, TuneD logs an error. */
  | { readonly state: 'silent' | 'function' | 'arguments' }
  /** TuneD would make a plausible value of it. */
  | { readonly state: 'misread'; readonly why: string }
  /** With `unknowable`, the agent has no result either. */
  | { readonly state: 'unresolved'; readonly why: string; readonly unknowable?: string };

/** One of TuneD's `${f:…}` functions. */
type Builtin = (args: readonly string[], budget: Budget, host?: HostFacts) => CallResult;

const badArguments: CallResult = { state: 'arguments' };
const unknowable = (why: string): CallResult => ({ state: 'unresolved', why, unknowable: why });
const lacks = (file: string): CallResult => unknowable(`the node's ${file} cannot be read`);

function taking(count: number, call: Builtin): Builtin {
  return (args, budget, host) => (args.length === count ? call(args, budget, host) : badArguments);
}

function onInteger(convert: (number: bigint) => bigint): Builtin {
  return taking(1, ([text = '']) =>
    /^[-+]?\d{1,100}$/.test(strip(text)) ? String(convert(BigInt(strip(text)))) : badArguments,
  );
}

/** TuneD joins the arguments with two commas, which end a mask, except where `separator` says otherwise. */
function onCpuList(
  format: (cpus: number[], budget: Budget, host?: HostFacts) => CallResult,
  separator = ',,',
  parse = parseCpuList,
): Builtin {
  return (args, budget, host) => {
    const text = args.join(separator);
    // Stock profiles leave a variable such as `no_balance_cores` undefined to mean no CPUs.
    const cpus = /^(?:\$\{\w+\})?$/.test(strip(text)) ? [] : parse(text, budget);
    if (cpus !== undefined) return format(cpus, budget, host);
    return { state: 'misread', why: `${quote(text)} names no CPUs in a form such as "2-5,8" or "0x3c"` };
  };
}

function assertion(wantsEqual: boolean): Builtin {
  return taking(3, ([label = '', a = '', b = '']) => {
    if ((a === b) === wantsEqual) return { state: 'silent' };
    const cause = `${quote(a)} ${wantsEqual ? 'differs from' : 'equals'} ${quote(b)}`;
    throw new Abort(
      'assertion',
      `the assertion ${quote(label)} fails, since ${cause}; correct the value that it guards`,
    );
  });
}

/** Halves, with a tie going to the even number. */
function halve(number: bigint): bigint {
  const floor = number >> 1n;
  return floor + (number & floor & 1n);
}

/** `choices` are pairs of a pattern and a result, and then perhaps a fallback. `matches` may say why it has no answer. */
function firstMatch(choices: readonly string[], matches: (pattern: string) => boolean | string): CallResult {
  for (let at = 0; ; at += 2) {
    const [pattern = '', result] = choices.slice(at, at + 2);
    if (result === undefined) return pattern;
    const answer = matches(pattern);
    if (answer !== false) return answer === true ? result : unknowable(answer);
  }
}

/** For `devices=`, where the empty list would mean all. */
function deviceList(names: readonly string[]): string {
  return names.join(',') || 'none';
}

const cpuDevices = (cpus: readonly number[]): string => deviceList(cpus.map((cpu) => `cpu${cpu}`));

type HostFunction = (args: readonly string[], host: HostFacts, budget: Budget) => CallResult;

const needsNode: CallResult = { state: 'unresolved', why: 'depends on the node' };

function onHost(call: HostFunction): Builtin {
  return (args, budget, host) => (host === undefined ? needsNode : call(args, host, budget));
}

function onCpus(
  kind: 'online' | 'present',
  separator: string,
  format: (listed: number[], ofHost: number[]) => string,
): Builtin {
  return onCpuList((listed, budget, host) => {
    if (host === undefined) return needsNode;
    const ofHost = host[`${kind}Cpus`];
    if (ofHost === undefined) return lacks(`/sys/devices/system/cpu/${kind}`);
    return format(listed, unpackCpuList(ofHost, budget));
  }, separator);
}

/**
 * Profiles put the list into several kernel arguments, which share 2 KiB, so a long one is given as ranges. A short one is
 * not, since another spelling would cost each node a reboot.
 */
const maxListLength = 512;

const isolatedCores: HostFunction = ([reserved = '1', ...rest], { sockets }, budget) => {
  if (rest.length > 0 || !/^\d+$/.test(reserved)) return badArguments;
  if (sockets === undefined) return lacks('CPU topology');
  const isolated = Object.values(sockets).flatMap((cpus) => cpus.slice(Number(reserved)));
  budget.spend(isolated.length * 10);
  const sorted = isolated.toSorted((a, b) => a - b);
  const list = sorted.join(',');
  return list.length > maxListLength ? packCpuList(sorted) : list;
};

const virtCheck: HostFunction = ([ifVirtual, otherwise, ...rest], { isVirtual }) => {
  if (ifVirtual === undefined || otherwise === undefined || rest.length > 0) return badArguments;
  if (isVirtual === undefined) return unknowable("the node's files do not show whether it is a virtual machine");
  return isVirtual ? ifVirtual : otherwise;
};

const cpuinfoCheck: HostFunction = (args, { cpuinfo }, budget) => {
  if (args.length < 2) return badArguments;
  return cpuinfo === undefined
    ? lacks('/proc/cpuinfo')
    : firstMatch(args, (one) => search(one, cpuinfo, 'fact', budget));
};

/** A pattern that asks for a line which the node's files do not give must not pass for one that fails. */
const lscpuCheck: HostFunction = (args, host, budget) => {
  if (args.length < 2) return badArguments;
  if (host.cpuinfo === undefined) return lacks('/proc/cpuinfo');
  const lscpu = lscpuOf(host, budget);
  return firstMatch(args, (pattern) => {
    const answer = search(pattern, lscpu.text, 'fact', budget);
    if (answer !== false || isTiedTo(lscpu.labels, pattern)) return answer;
    return `the node's files do not give lscpu's lines in full, and ${quote(pattern)} does not start with the label of one that they give, such as "Vendor ID"`;
  });
};

/** TuneD counts the CPUs that it may run on itself, which are those that the kernel has not isolated. */
const housekeepingCount = onHost((_, { onlineCpus, isolatedCpus = '' }, budget) =>
  onlineCpus === undefined
    ? lacks('/sys/devices/system/cpu/online')
    : String(difference(unpackCpuList(onlineCpus, budget), unpackCpuList(isolatedCpus, budget)).length),
);

/** Before Ice Lake the driver adds jitter. A processor of another maker has no such name. */
const jitteryPmus = /^(?:|sandybridge|ivybridge|haswell|broadwell|skylake)$/;

/** Each pattern is a package's number, or a glob. */
function inPackages<T>(
  patterns: readonly string[],
  byPackage: Readonly<Record<string, readonly T[]>>,
  budget: Budget,
): T[] {
  const tests = patterns.map((pattern) => wildcardPattern(strip(pattern).replace(/^0+(?=\d+$)/, '')));
  const found = Object.entries(byPackage).flatMap(([id, own]) => (tests.some((test) => test.test(id)) ? own : []));
  budget.spend(patterns.length * 1000 + found.length * 10);
  return found;
}

const packageCpus: HostFunction = (args, { sockets }, budget) => {
  if (args.length === 0) return badArguments;
  return sockets === undefined ? lacks('CPU topology') : cpuDevices(inPackages(args, sockets, budget));
};

const packageUncores: HostFunction = (args, { uncores = {} }, budget) =>
  args.length === 0 ? badArguments : deviceList(inPackages(args, uncores, budget));

const builtins: ReadonlyMap<string, Builtin> = new Map<string, Builtin>([
  ['strip', (args) => (args.length === 0 ? badArguments : strip(args.join('')))],
  ['log', (args) => (args.length === 0 ? badArguments : args.join(''))],
  ['kb2s', onInteger((number) => number * 2n)],
  ['s2kb', onInteger(halve)],
  ['assertion', assertion(true)],
  ['assertion_non_equal', assertion(false)],
  ['cpulist_unpack', onCpuList((cpus) => cpus.join(','))],
  ['cpulist_pack', onCpuList(packCpuList)],
  ['cpulist2hex', onCpuList(maskOf)],
  ['cpulist2devs', onCpuList(cpuDevices, ',')],
  [
    'hex2cpulist',
    taking(
      1,
      onCpuList((cpus) => cpus.join(','), '', cpusInMask),
    ),
  ],
  [
    'regex_search_ternary',
    taking(4, ([text = '', ...choices], budget) => firstMatch(choices, (one) => search(one, text, 'text', budget))),
  ],
  [
    'check_net_queue_count',
    taking(1, ([count = ''], budget, host) => (/^\d+$/.test(count) ? count : housekeepingCount([], budget, host))),
  ],
  ['calc_isolated_cores', onHost(isolatedCores)],
  ['cpuinfo_check', onHost(cpuinfoCheck)],
  ['cpulist2hex_invert', onCpus('online', ',,', (listed, online) => maskOf(difference(online, listed)))],
  ['cpulist_invert', onCpus('online', ',,', (listed, online) => difference(online, listed).join(','))],
  ['cpulist_online', onCpus('online', ',', (listed, online) => intersection(listed, online).join(','))],
  ['cpulist_present', onCpus('present', ',,', (listed, present) => intersection(listed, present).join(','))],
  ['intel_recommended_pstate', onHost((_, { pmuName }) => (jitteryPmus.test(pmuName ?? '') ? 'disable' : 'active'))],
  ['lscpu_check', onHost(lscpuCheck)],
  ['package2cpus', onHost(packageCpus)],
  ['package2uncores', onHost(packageUncores)],
  ['virt_check', onHost(virtCheck)],
  [
    'exec',
    () => ({ state: 'unresolved', why: 'it runs a command on the node', unknowable: 'the agent never runs exec' }),
  ],
]);

export const functionNames: readonly string[] = [...builtins.keys()];

/** Evaluates `${f:name:args}`. Nothing here reads the host, and `exec` is never run. */
export function callFunction(name: string, args: readonly string[], budget: Budget, host?: HostFacts): CallResult {
  const result = builtins.get(name)?.(args, budget, host) ?? { state: 'function' };
  return result === needsNode ? { state: 'unresolved', why: `the function ${name} depends on the node` } : result;
}

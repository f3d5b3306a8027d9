import difference from 'lodash/difference.js';
import intersection from 'lodash/intersection.js';
import { quote } from '../../text/findings.js';
import { Abort, type Budget } from './budget.js';
import { cpusInMask, maskOf, packCpuList, unpackCpuList } from './cpu-list.js';
import type { HostFacts } from './host.js';
import { search } from './regex.js';
import { strip } from './text.js';

/** The call's value, or why it has none. TuneD then leaves the call's text in place. */
type CallResult =
  | string
  /** `silent` is an assertion that holds. For the others, TuneD logs an error. */
  | { readonly state: 'silent' | 'function' | 'arguments' }
  /** With `unknowable`, the agent has no result either. */
  | { readonly state: 'unresolved'; readonly why: string; readonly unknowable?: string };

/** One of TuneD's `${f:…}` functions. */
type Builtin = (args: readonly string[], budget: Budget) => CallResult;

const badArguments: CallResult = { state: 'arguments' };
const unknowable = (why: string): CallResult => ({ state: 'unresolved', why, unknowable: why });
const lacks = (file: string): CallResult => unknowable(`the node's ${file} cannot be read`);

function taking(count: number, call: Builtin): Builtin {
  return (args, budget) => (args.length === count ? call(args, budget) : badArguments);
}

function onInteger(convert: (number: bigint) => bigint): Builtin {
  return taking(1, ([text = '']) =>
    /^[-+]?\d{1,100}$/.test(strip(text)) ? String(convert(BigInt(strip(text)))) : badArguments,
  );
}

function onCpuList(format: (cpus: readonly number[]) => string): Builtin {
  return (args, budget) => format(unpackCpuList(args.join(',,'), budget));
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

/** `choices` are pairs of a pattern and a result, and then perhaps a fallback. */
function firstMatch(choices: readonly string[], text: string, kind: 'text' | 'fact', budget: Budget): CallResult {
  for (let at = 0; ; at += 2) {
    const [pattern = '', result] = choices.slice(at, at + 2);
    if (result === undefined) return pattern;
    const matches = search(pattern, text, kind, budget);
    if (matches !== false) return matches === true ? result : unknowable(matches);
  }
}

const builtins: ReadonlyMap<string, Builtin> = new Map<string, Builtin>([
  ['strip', (args) => (args.length === 0 ? badArguments : strip(args.join('')))],
  ['kb2s', onInteger((number) => number * 2n)],
  ['s2kb', onInteger(halve)],
  ['assertion', assertion(true)],
  ['assertion_non_equal', assertion(false)],
  ['cpulist_unpack', onCpuList((cpus) => cpus.join(','))],
  ['cpulist_pack', onCpuList(packCpuList)],
  ['cpulist2hex', onCpuList(maskOf)],
  ['hex2cpulist', taking(1, ([mask = ''], budget) => cpusInMask(mask, budget).join(','))],
  ['regex_search_ternary', taking(4, ([text = '', ...choices], budget) => firstMatch(choices, text, 'text', budget))],
  [
    'exec',
    () => ({ state: 'unresolved', why: 'it runs a command on the node', unknowable: 'the agent never runs exec' }),
  ],
]);

type HostFunction = (args: readonly string[], host: HostFacts, budget: Budget) => CallResult;

/** TuneD joins the arguments with two commas, which end a mask, except in `cpulist_online`. */
function onCpus(
  kind: 'online' | 'present',
  separator: string,
  format: (listed: number[], ofHost: number[]) => string,
): HostFunction {
  return (args, host, budget) => {
    const ofHost = host[`${kind}Cpus`];
    if (ofHost === undefined) return lacks(`/sys/devices/system/cpu/${kind}`);
    return format(unpackCpuList(args.join(separator), budget), unpackCpuList(ofHost, budget));
  };
}

const isolatedCores: HostFunction = ([reserved = '1', ...rest], { sockets }, budget) => {
  if (rest.length > 0 || !/^\d+$/.test(reserved)) return badArguments;
  if (sockets === undefined) return lacks('CPU topology');
  const isolated = sockets.flatMap((cpus) => cpus.slice(Number(reserved)));
  budget.spend(isolated.length * 10);
  return isolated.toSorted((a, b) => a - b).join(',');
};

const virtCheck: HostFunction = ([ifVirtual, otherwise, ...rest], { isVirtual }) => {
  if (ifVirtual === undefined || otherwise === undefined || rest.length > 0) return badArguments;
  if (isVirtual === undefined) return unknowable("the node's files do not show whether it is a virtual machine");
  return isVirtual ? ifVirtual : otherwise;
};

const cpuinfoCheck: HostFunction = (args, { cpuinfo }, budget) => {
  if (args.length < 2) return badArguments;
  return cpuinfo === undefined ? lacks('/proc/cpuinfo') : firstMatch(args, cpuinfo, 'fact', budget);
};

/** The functions that only a node can evaluate. The agent lacks those that need more of it than its facts. */
const hostFunctions: ReadonlyMap<string, HostFunction | undefined> = new Map([
  ['calc_isolated_cores', isolatedCores],
  ['cpuinfo_check', cpuinfoCheck],
  ['cpulist2hex_invert', onCpus('online', ',,', (listed, online) => maskOf(difference(online, listed)))],
  ['cpulist_invert', onCpus('online', ',,', (listed, online) => difference(online, listed).join(','))],
  ['cpulist_online', onCpus('online', ',', (listed, online) => intersection(listed, online).join(','))],
  ['cpulist_present', onCpus('present', ',,', (listed, present) => intersection(listed, present).join(','))],
  ['virt_check', virtCheck],
  ...'check_net_queue_count cpulist2devs intel_recommended_pstate log lscpu_check package2cpus package2uncores'
    .split(' ')
    .map((name) => [name, undefined] as const),
]);

export const functionNames: readonly string[] = [...builtins.keys(), ...hostFunctions.keys()];

/** Evaluates `${f:name:args}`. Nothing here reads the host, and `exec` is never run. */
export function callFunction(name: string, args: readonly string[], budget: Budget, host?: HostFacts): CallResult {
  if (!hostFunctions.has(name)) return builtins.get(name)?.(args, budget) ?? { state: 'function' };
  const call = hostFunctions.get(name);
  if (call !== undefined && host !== undefined) return call(args, host, budget);
  const lack = call === undefined ? `the agent lacks the function ${name}` : undefined;
  return { state: 'unresolved', why: `the function ${name} depends on the node`, unknowable: lack };
}

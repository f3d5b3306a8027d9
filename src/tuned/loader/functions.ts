import difference from 'lodash/difference.js';
import intersection from 'lodash/intersection.js';
import { quote } from '../../text/findings.js';
import { Abort, type Budget } from './budget.js';
import { cpusInMask, maskOf, packCpuList, unpackCpuList } from './cpu-list.js';
import type { HostFacts } from './host.js';
import { needsPython, search, searchFact } from './regex.js';
import { hostFunctions } from './stock.js';
import { strip } from './text.js';

type CallResult =
  | { readonly state: 'value'; readonly value: string }
  /** An assertion that holds. TuneD leaves the call's text in place. */
  | { readonly state: 'silent' }
  /** With `unknowable`, the agent has no result either. */
  | { readonly state: 'unresolved'; readonly why: string; readonly unknowable?: string }
  /** TuneD logs an error, and leaves the call's text in place. */
  | { readonly state: 'function' | 'arguments' };

/** One of TuneD's `${f:…}` functions. */
interface Builtin {
  /** Absent for any number. */
  readonly arity?: number;
  call(args: readonly string[], budget: Budget): CallResult;
}

const value = (text: string): CallResult => ({ state: 'value', value: text });

const unknowable = (why: string): CallResult => ({ state: 'unresolved', why, unknowable: why });

function onInteger(convert: (number: bigint) => bigint): Builtin {
  const call = ([text = '']: readonly string[]): CallResult =>
    /^[-+]?\d{1,100}$/.test(strip(text)) ? value(String(convert(BigInt(strip(text))))) : { state: 'arguments' };
  return { arity: 1, call };
}

function onCpuList(format: (cpus: readonly number[]) => string): Builtin {
  return { call: (args, budget) => value(format(unpackCpuList(args.join(',,'), budget))) };
}

function assertion(wantsEqual: boolean): Builtin {
  const call = ([label = '', a = '', b = '']: readonly string[]): CallResult => {
    if ((a === b) === wantsEqual) return { state: 'silent' };
    const relation = wantsEqual ? 'differs from' : 'equals';
    throw new Abort(
      'assertion',
      `the assertion ${quote(label)} fails, since ${quote(a)} ${relation} ${quote(b)}; correct the value that it guards`,
    );
  };
  return { arity: 3, call };
}

/** Halves, with a tie going to the even number. */
function halve(number: bigint): bigint {
  const floor = number >> 1n;
  return floor + (number & floor & 1n);
}

const builtins: ReadonlyMap<string, Builtin> = new Map<string, Builtin>([
  ['strip', { call: (args) => (args.length === 0 ? { state: 'arguments' } : value(strip(args.join('')))) }],
  ['kb2s', onInteger((number) => number * 2n)],
  ['s2kb', onInteger(halve)],
  ['assertion', assertion(true)],
  ['assertion_non_equal', assertion(false)],
  ['cpulist_unpack', onCpuList((cpus) => cpus.join(','))],
  ['cpulist_pack', onCpuList(packCpuList)],
  ['cpulist2hex', onCpuList(maskOf)],
  ['hex2cpulist', { arity: 1, call: ([mask = ''], budget) => value(cpusInMask(mask, budget).join(',')) }],
  [
    'regex_search_ternary',
    {
      arity: 4,
      call([text = '', pattern = '', onMatch = '', otherwise = ''], budget) {
        const matches = search(pattern, text, budget);
        if (matches !== undefined) return value(matches ? onMatch : otherwise);
        return unknowable(needsPython(pattern));
      },
    },
  ],
]);

type HostFunction = (args: readonly string[], host: HostFacts, budget: Budget) => CallResult;

const lacks = (file: string): CallResult => unknowable(`the node's ${file} cannot be read`);

/** TuneD joins the arguments with two commas, which end a mask, except in `cpulist_online`. */
function onCpus(
  kind: 'online' | 'present',
  separator: string,
  format: (listed: number[], ofHost: number[]) => string,
): HostFunction {
  return (args, host, budget) => {
    const ofHost = host[`${kind}Cpus`];
    if (ofHost === undefined) return lacks(`/sys/devices/system/cpu/${kind}`);
    return value(format(unpackCpuList(args.join(separator), budget), unpackCpuList(ofHost, budget)));
  };
}

const isolatedCores: HostFunction = ([reserved = '1', ...rest], { sockets }, budget) => {
  if (rest.length > 0 || !/^\d+$/.test(reserved)) return { state: 'arguments' };
  if (sockets === undefined) return lacks('CPU topology');
  const isolated = sockets.flatMap((cpus) => cpus.slice(Number(reserved)));
  budget.spend(isolated.length * 10);
  return value(isolated.toSorted((a, b) => a - b).join(','));
};

const virtCheck: HostFunction = ([ifVirtual, otherwise, ...rest], { isVirtual }) => {
  if (ifVirtual === undefined || otherwise === undefined || rest.length > 0) return { state: 'arguments' };
  if (isVirtual === undefined) return unknowable("the node's files do not show whether it is a virtual machine");
  return value(isVirtual ? ifVirtual : otherwise);
};

/** Its arguments are pairs of a pattern and a result, and then perhaps a fallback. */
const cpuinfoCheck: HostFunction = (args, { cpuinfo }, budget) => {
  if (args.length < 2) return { state: 'arguments' };
  if (cpuinfo === undefined) return lacks('/proc/cpuinfo');
  for (let at = 0; ; at += 2) {
    const [pattern = '', result] = args.slice(at, at + 2);
    if (result === undefined) return value(pattern);
    const matches = searchFact(pattern, cpuinfo, budget);
    if (matches === undefined) return unknowable(needsPython(pattern));
    if (matches) return value(result);
  }
};

/** The functions that need no more of a node than its facts. */
const factFunctions: ReadonlyMap<string, HostFunction> = new Map([
  ['cpulist_invert', onCpus('online', ',,', (listed, online) => difference(online, listed).join(','))],
  ['cpulist2hex_invert', onCpus('online', ',,', (listed, online) => maskOf(difference(online, listed)))],
  ['cpulist_online', onCpus('online', ',', (listed, online) => intersection(listed, online).join(','))],
  ['cpulist_present', onCpus('present', ',,', (listed, present) => intersection(listed, present).join(','))],
  ['calc_isolated_cores', isolatedCores],
  ['virt_check', virtCheck],
  ['cpuinfo_check', cpuinfoCheck],
]);

export const functionNames: readonly string[] = [...builtins.keys(), ...hostFunctions];

/** Evaluates `${f:name:args}`. Nothing here reads the host, and `exec` is never run. */
export function callFunction(name: string, args: readonly string[], budget: Budget, host?: HostFacts): CallResult {
  if (name === 'exec')
    return { state: 'unresolved', why: 'it runs a command on the node', unknowable: 'the agent never runs exec' };
  if (hostFunctions.includes(name)) {
    const onFacts = factFunctions.get(name);
    if (onFacts !== undefined && host !== undefined) return onFacts(args, host, budget);
    const lack = onFacts === undefined ? `the agent lacks the function ${name}` : undefined;
    return { state: 'unresolved', why: `the function ${name} depends on the node`, unknowable: lack };
  }
  const builtin = builtins.get(name);
  if (builtin === undefined) return { state: 'function' };
  return args.length === (builtin.arity ?? args.length) ? builtin.call(args, budget) : { state: 'arguments' };
}

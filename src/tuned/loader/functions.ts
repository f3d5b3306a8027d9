import { quote } from '../../text/findings.js';
import { Abort, type Budget } from './budget.js';
import { type Builtin, type CallResult, needsPython, unknowable, value } from './builtin.js';
import { cpusInMask, maskOf, packCpuList, unpackCpuList } from './cpu-list.js';
import type { HostFacts } from './host.js';
import { factFunctions } from './host-functions.js';
import { search } from './regex.js';
import { hostFunctions } from './stock.js';
import { strip } from './text.js';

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

import difference from 'lodash/difference.js';
import intersection from 'lodash/intersection.js';
import type { Budget } from './budget.js';
import { type CallResult, needsPython, unknowable, value } from './builtin.js';
import { maskOf, unpackCpuList } from './cpu-list.js';
import type { HostFacts } from './host.js';
import { searchFact } from './regex.js';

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
export const factFunctions: ReadonlyMap<string, HostFunction> = new Map([
  ['cpulist_invert', onCpus('online', ',,', (listed, online) => difference(online, listed).join(','))],
  ['cpulist2hex_invert', onCpus('online', ',,', (listed, online) => maskOf(difference(online, listed)))],
  ['cpulist_online', onCpus('online', ',', (listed, online) => intersection(listed, online).join(','))],
  ['cpulist_present', onCpus('present', ',,', (listed, present) => intersection(listed, present).join(','))],
  ['calc_isolated_cores', isolatedCores],
  ['virt_check', virtCheck],
  ['cpuinfo_check', cpuinfoCheck],
]);

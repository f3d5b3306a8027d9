import difference from 'lodash/difference.js';
import * as z from 'zod';
import { quote } from '../../text/findings.js';
import { packCpuList } from '../loader/cpu-list.js';
import { matcherFor } from '../loader/regex.js';
import { defaultIrq, irqsOf, irqWrite, onlineAmong } from './irq.js';
import { type NodeScope, onNode, qualifier, type Write } from './on-node.js';
import { fileWrite, type Option, optionOf, type ParsedValue, type Plugin } from './plugin.js';
import { boolean, cpuList, cpusOf, wholeNumber } from './values.js';

/** Each of its ids is a `ThreadRule` in JSON, whose value is `applied`. */
export const threadsBackend = 'threads';
export const applied = 'applied';

const patterns = z.array(z.string()).optional();
/** Which threads are meant, and what they get. It is stored, as an id. */
export const threadRuleSchema = z.object({
  /** Without it the rule is an isolation, which only takes CPUs away. */
  group: z.object({ rank: z.number(), command: z.string() }).optional(),
  names: patterns,
  sparedNames: patterns,
  sparedCgroups: patterns,
  sparesKernel: z.literal(true).optional(),
  cpus: z.string().optional(),
  /** As `chrt` names it. Without one, `priority` is for threads that are real-time already. */
  policy: z.string().optional(),
  priority: z.number().optional(),
});
export type ThreadRule = z.infer<typeof threadRuleSchema>;

const policies: Readonly<Record<string, string>> = { f: 'fifo', r: 'rr', b: 'batch', o: 'other', i: 'idle' };
const cgroupsAreOwned = "systemd and the kubelet own the node's cgroups";

/**
 * | Option | Value |
 * |---|---|
 * | `isolated_cores` | CPUs to take away from threads and interrupts. Naming every online CPU is an error |
 * | `ps_whitelist`, `ps_blacklist` | Regular expressions, separated by `;`, for the names of the threads that `isolated_cores` moves or spares. A thread is spared with its process |
 * | `cgroup_ps_blacklist` | The same, for the lines of `/proc/PID/cgroup`, joined by commas. Those processes keep their CPUs |
 * | `kthread_process`, `irq_process` | `false` leaves the kernel's threads, or interrupts, alone |
 * | `default_irq_smp_affinity` | For new interrupts: `calc`, the default, follows `isolated_cores`; `ignore`; or a list of CPUs |
 * | `group.NAME` | `ORDER:POLICY:PRIORITY:MASK:REGEX`, such as `0:f:2:*:^\[ksoftirqd`. The policy is `f` (FIFO), `r` (round robin), `b` (batch), `o` (other) or `i` (idle), the mask is hexadecimal, and `*` changes nothing. The expression is tried on the command line, or on `[name]` for a kernel thread. The match with the highest order wins, and then the last |
 * | `cgroup.NAME` | CPUs for the groups that have `cgroup.NAME` as their mask. Any other use is an error, since systemd and the kubelet own the cgroups |
 * | `sched_base_slice_ns` or `sched_min_granularity_ns`, `sched_latency_ns`, `sched_wakeup_granularity_ns`, `sched_migration_cost_ns`, `sched_nr_migrate`, `sched_tunable_scaling` | A number, written under `/proc/sys/kernel` or to debugfs. One that the kernel lacks is a note |
 * | `numa_balancing_scan_delay_ms`, `numa_balancing_scan_period_min_ms`, `numa_balancing_scan_period_max_ms`, `numa_balancing_scan_size_mb` | The same |
 * | `cgroup_for_isolated_cores`, `cgroup_groups_init`, `cgroup_mount_point`, `cgroup_mount_point_init`, `runtime`, `perf_process_fork`, `perf_mmap_pages` | Accepted, and without effect |
 *
 * No rule selects a pod's processes, whose CPUs are the kubelet's to give, and `isolated_cores` leaves a program that
 * has only isolated CPUs where it is. A new thread is tuned at the next pass. A child is born with its parent's CPUs
 * and policy, in a pod too unless the runtime resets them, and on removal it is restored with its parent. So is one that
 * starts meanwhile and chooses those very CPUs itself. A thread that chooses others later keeps them as its original. An
 * orphan is restored if its service still runs, or if this run of the agent has seen its parent. `validate`
 * warns of a group that could keep the kubelet or the runtime from running.
 *
 * TuneD sorts the orders of groups as text, and lets an empty pattern match everything. The agent sorts by number, and
 * drops that pattern.
 */
export const scheduler: Plugin = {
  type: 'scheduler',
  options: {
    isolated_cores: onNode(cpuList, isolate),
    ps_whitelist: qualifier(patternList),
    ps_blacklist: qualifier(patternList),
    cgroup_ps_blacklist: qualifier(patternList),
    kthread_process: qualifier(boolean),
    irq_process: qualifier(boolean),
    default_irq_smp_affinity: onNode(defaultAffinity, (value, { node, section }) =>
      /^\d/.test(value) && section.get('irq_process') !== '0' ? [irqWrite(defaultIrq, onlineAmong(value, node))] : [],
    ),

    sched_base_slice_ns: tunable('sched', 'min_granularity_ns', 'base_slice_ns'),
    sched_min_granularity_ns: tunable('sched', 'min_granularity_ns', 'base_slice_ns'),
    sched_latency_ns: tunable('sched', 'latency_ns'),
    sched_wakeup_granularity_ns: tunable('sched', 'wakeup_granularity_ns'),
    sched_migration_cost_ns: {
      ...tunable('sched', 'migration_cost_ns'),
      parse: wholeNumber({ min: -1, max: 2 ** 32 - 1, allowsBounds: true }),
    },
    sched_nr_migrate: tunable('sched', 'nr_migrate'),
    sched_tunable_scaling: {
      ...tunable('sched', 'tunable_scaling'),
      parse: wholeNumber({ max: 2, allowsBounds: true }),
    },
    numa_balancing_scan_delay_ms: tunable('numa_balancing', 'scan_delay_ms'),
    numa_balancing_scan_period_min_ms: tunable('numa_balancing', 'scan_period_min_ms'),
    numa_balancing_scan_period_max_ms: tunable('numa_balancing', 'scan_period_max_ms'),
    numa_balancing_scan_size_mb: tunable('numa_balancing', 'scan_size_mb'),

    // Threads get a cgroup's CPUs as their affinity, so none is made or looked for.
    cgroup_for_isolated_cores: ignored((value) => ({ value })),
    cgroup_groups_init: ignored(boolean),
    cgroup_mount_point: ignored((value) => (value.startsWith('/') ? { value } : { fix: 'write an absolute path' })),
    cgroup_mount_point_init: ignored(boolean),
    // These steer how TuneD hears of new processes. The agent looks at each pass.
    runtime: ignored(boolean),
    perf_process_fork: ignored(boolean),
    perf_mmap_pages: ignored(wholeNumber({ min: 1 })),
  },
  otherKey(key) {
    if (key.startsWith('group.')) return { ...onNode(checkGroup, placeGroup), hazard: hazardOfGroup };
    if (key.startsWith('cgroup.')) return onNode(cpuList, (cpus, scope) => requireMembers(key, cpus, scope));
    return optionOf({ ...scheduler, otherKey: undefined }, key);
  },
};

function ignored(parse: Option['parse']): Option {
  return onNode(parse, () => []);
}

/** Linux 5.13 moved these to debugfs, which a kernel in lockdown keeps shut, and 6.6 renamed or dropped some. */
function tunable(family: string, ...names: readonly string[]): Option {
  const folder = family === 'sched' ? 'sched' : `sched/${family}`;
  const paths = names.flatMap((name) => [`/proc/sys/kernel/${family}_${name}`, `/sys/kernel/debug/${folder}/${name}`]);
  return onNode(wholeNumber({ max: 2 ** 32 - 1, allowsBounds: true }), (value, { node }) => {
    const path = paths.find((one) => node.read(one) !== undefined);
    return path === undefined ? [] : [fileWrite(path, value)];
  });
}

function isolate(isolated: string, scope: NodeScope): Write[] {
  const { node, section } = scope;
  const [online, present = online] = ['online', 'present'].map((name) => node.read(`/sys/devices/system/cpu/${name}`));
  if (isolated === '' || online === undefined || present === undefined) return [];
  const missing = packCpuList(difference(cpusOf(isolated), cpusOf(present)));
  if (missing !== '') throw new Error(`this node has no CPU ${missing}; choose among ${present}`);
  const cpus = packCpuList(difference(cpusOf(online), cpusOf(isolated)));
  if (cpus === '') throw new Error(`it leaves no CPU for the kubelet and the system; keep back one of ${online}`);

  const setsDefault = (section.get('default_irq_smp_affinity') ?? 'calc') === 'calc';
  const irqs = section.get('irq_process') === '0' ? [] : [...irqsOf(node), ...(setsDefault ? [defaultIrq] : [])];
  const [names, sparedNames] = [section.get('ps_whitelist'), section.get('ps_blacklist')].map(patternsIn);
  return [ruleWrite({ names, sparedNames, cpus }, scope), ...irqs.map((one) => irqWrite(one, cpus, 'intersect'))];
}

function ruleWrite(rule: ThreadRule, { section }: NodeScope): Write {
  const whole: ThreadRule = {
    ...rule,
    sparedCgroups: patternsIn(section.get('cgroup_ps_blacklist')),
    sparesKernel: section.get('kthread_process') === '0' || undefined,
  };
  return { backend: threadsBackend, id: JSON.stringify(whole), value: applied };
}

function defaultAffinity(value: string): ParsedValue {
  if (value === 'calc' || value === 'ignore') return { value };
  const parsed = cpuList(value);
  return 'value' in parsed && parsed.value !== '' ? parsed : { fix: 'write calc, ignore, or CPUs such as "0,2-3"' };
}

/** Separated by `;`, where `\;` is the character itself. */
function patternsIn(value = ''): string[] | undefined {
  const all = value.split(/(?<!\\);/).filter((one) => one !== '');
  return all.length === 0 ? undefined : all;
}

function patternList(value: string): ParsedValue {
  const bad = patternsIn(value)?.find((one) => matcherFor(one) === undefined);
  return bad === undefined ? { value } : { fix: fixForPattern(bad) };
}

function fixForPattern(pattern: string): string {
  return `write ${quote(pattern)} as a regular expression with no look-around and no back-reference`;
}

/** Its `cpus` may still be the key `cgroup.NAME`. */
type Group = ThreadRule & Required<Pick<ThreadRule, 'group'>>;

/** Gives the fix for what is no group. */
function groupIn(value: string): Group | string {
  const [, rank, letter = '', level, affinity = '', command] =
    /^\s*([+-]?\d+)\s*:([^:]*):\s*(\d+|\*)\s*:([^:]*):(.*)$/s.exec(value) ?? [];
  if (command === undefined) return 'write ORDER:POLICY:PRIORITY:MASK:REGEX, such as "0:f:2:*:^\\[ksoftirqd"';
  if (!/^[frboi*]$/.test(letter)) return 'write one of f, r, b, o, i and * as the policy';
  const [policy, priority] = [policies[letter], Number(level) || 0];
  const [min, max] = isRealTime(policy) ? [1, 99] : [0, policy === undefined ? 99 : 0];
  if (priority < min || priority > max) return `write a priority ${max === 0 ? 'of 0' : `from ${min} to ${max}`}`;
  const isMask = affinity !== '*' && !affinity.startsWith('cgroup.');
  const cpus = isMask ? cpuList(affinity.trim().replace(/^(?:0x)?/i, '0x')) : { value: affinity };
  if ('fix' in cpus) return 'write the CPUs as a hexadecimal mask such as "c", or * to leave them';
  if (matcherFor(command) === undefined) return fixForPattern(command);
  return { group: { rank: Number(rank), command }, policy, priority, cpus: affinity === '*' ? undefined : cpus.value };
}

export function isRealTime(policy: string | undefined): boolean {
  return policy === 'fifo' || policy === 'rr';
}

/** An empty one takes back an inherited group. */
function checkGroup(value: string): ParsedValue {
  const group = value === '' ? undefined : groupIn(value);
  return typeof group === 'string' ? { fix: group } : { value };
}

function placeGroup(value: string, scope: NodeScope): Write[] {
  const group = groupIn(value);
  if (typeof group === 'string') return [];
  const cpus = group.cpus?.startsWith('cgroup.') ? scope.section.get(group.cpus) || null : group.cpus;
  if (cpus === null)
    throw new Error(`${cgroupsAreOwned}, so no process is moved to one; write a mask, or list CPUs in ${group.cpus}`);
  return [ruleWrite({ ...group, cpus: cpus && onlineAmong(cpus, scope.node) }, scope)];
}

/** A `cgroup.NAME` only names CPUs for groups. Without a group, it can only mean a cgroup that the node has. */
function requireMembers(key: string, cpus: string, { section }: NodeScope): Write[] {
  const isUsed = [...section.keys()].some(
    (name) => name.startsWith('group.') && section.get(name)?.split(':')[3] === key,
  );
  if (isUsed || cpus === '') return [];
  throw new Error(`${cgroupsAreOwned}, so none is made or changed; name it in a group, or set the unit's AllowedCPUs`);
}

const vitalCommands = [
  ...['/usr/bin', '/usr/local/bin', '/opt/bin'].flatMap((folder) =>
    ['kubelet', 'containerd', 'crio', 'dockerd', 'k3s', 'rke2', 'k0s'].map((name) => `${folder}/${name}`),
  ),
  '/usr/lib/systemd/systemd',
  '/sbin/init',
];
/** The start of a pattern that is plainly meant for threads of the kernel's. */
const forKernelThreads = /^\^?(?:\\\[|ksoftirq|ktimer|rcu|irq\/|ice-)/;

function hazardOfGroup(value: string): string | undefined {
  const parsed = groupIn(value);
  if (typeof parsed === 'string') return undefined;
  const { policy, cpus, group } = parsed;
  const vital = vitalCommands.find((command) => matcherFor(group.command)?.(command));
  if (policy === 'idle' && vital !== undefined)
    return `${vital} would hardly run on a busy node, which then turns NotReady; narrow the regular expression`;
  const isConfined = cpus !== undefined || forKernelThreads.test(group.command);
  if (!isRealTime(policy) || (vital === undefined && isConfined)) return undefined;
  return 'a busy real-time process keeps the kubelet and the runtime off its CPUs; match only what needs it and give that a mask, or begin with ^\\[ for kernel threads';
}

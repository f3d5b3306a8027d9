/** Whether a node can bear a value, judged by its size and by what it has in use. */
import { posix } from 'node:path';
import sum from 'lodash/sum.js';
import type { NodeView } from '../../tuned/plugins/on-node.js';
import { settingNameOf } from '../../tuned/sysctl/aliases.js';
import { pathOfSysctl, sysctlAt } from '../../tuned/sysctl/conf.js';
import { amountIn, type Floor, floorOf, type Reserve, reserveOf } from '../../tuned/sysctl/harm.js';
import { parseSysctlValue } from '../../tuned/sysctl/parse-value.js';

/**
 * @reference profiles Values that would starve a node
 * The agent does not write these, reports an error, and tries again at each pass. It never judges a value that already
 * holds, or a change for the better. TuneD judges nothing.
 *
 * | Value | It is refused if |
 * |---|---|
 * | A lower limit on files, processes, threads, mounts, memory maps, tracked connections, or a cgroup of the pods or the system | It is under 1.25 times what is in use. For memory maps, that is the agent's own count |
 * | `fs.nr_open`, or a limit on inotify, epoll, namespaces or neighbours | No node could run, as with `user.max_net_namespaces=0` |
 * | More huge pages, or a higher `vm.min_free_kbytes` | It leaves less than the least of 2 GiB, an eighth of the memory, and half of what is available |
 * | A higher `vm.min_free_kbytes` | It is over 40% of the memory |
 * | `vm.overcommit_memory=2`, or a lower commit limit under it | The limit is under 1.25 times what is committed |
 */

/** A file of the kernel's, by path, and what it should hold. */
interface FileValue {
  readonly id: string;
  readonly value: string;
}

/** A limit must leave this much room above what is in use. */
const headroom = 1.25;
const maxSpareKb = 2 * 2 ** 20;
const commitKeys = ['overcommit_memory', 'overcommit_ratio', 'overcommit_kbytes', 'admin_reserve_kbytes'];
const commitFiles = commitKeys.map((leaf) => pathOfSysctl(`vm.${leaf}`));

/**
 * By path, why a value would starve this node, and the fix. Only a change for the worse is judged, so a value that holds
 * is never in doubt. The words hold no live figure, or a node's status would change at each pass.
 */
export function starvationOn(node: NodeView, wanted: readonly FileValue[], isAtBoot = false): Map<string, string> {
  const faults = new Map<string, string>();
  // By setting, since two names of one take its memory once.
  const takenKb = new Map<string, number>();
  for (const { id, value } of wanted) {
    const name = settingNameOf(id);
    const floor = floorOf(name);
    if (floor !== undefined && isTooLow(node, { id, value }, floor))
      faults.set(id, `this node needs more than that now, and would starve: ${floor.harm}; raise it`);

    const reserve = reserveOf(name) && reserveOf(name, memoryKb(node, 'Hugepagesize'));
    const change = reserve && changeOf(node, { id, value });
    if (!reserve || !change || change.to < change.from) continue;
    const growthKb = (change.to - change.from) * reserve.unitKb;
    const setting = settingNameOf(id, memoryKb(node, 'Hugepagesize'));
    const allKb = sum([...new Map(takenKb).set(setting, growthKb).values()]);
    if (canSpare(node, reserve, change.to, allKb, isAtBoot)) takenKb.set(setting, growthKb);
    else faults.set(id, `it would starve this node of memory, of which it has ${sizeOf(node)}; lower it`);
  }
  const overcommitted =
    'with vm.overcommit_memory=2, this node has promised too much memory already, and programs would get none; remove the key';
  for (const { id } of changesThatOvercommit(node, wanted)) faults.set(id, overcommitted);
  return faults;
}

/** `undefined` if nothing would be written, or the node lacks the file. What holds no number, such as `max`, is unlimited. */
function changeOf(node: NodeView, { id, value }: FileValue): { from: number; to: number } | undefined {
  const [found, to] = [node.read(id), amountIn(value)];
  if (found === undefined || to === undefined) return undefined;
  const from = amountIn(found) ?? Infinity;
  return to === from || parseSysctlValue(value).operator === (to < from ? '>' : '<') ? undefined : { from, to };
}

function isTooLow(node: NodeView, one: FileValue, { needs, isOffAtZero }: Floor): boolean {
  const change = needs === undefined ? undefined : changeOf(node, one);
  if (needs === undefined || change === undefined) return false;
  const [from = 0, to = 0] = [change.from, change.to].map((limit) => (limit === 0 && isOffAtZero ? Infinity : limit));
  if (to > from) return false;
  if (typeof needs === 'number') return to < needs * headroom;
  const [file, count = amountIn] = needs;
  const text = node.read(posix.resolve(posix.dirname(one.id), file));
  return text !== undefined && to < (count(text) ?? 0) * headroom;
}

function canSpare(node: NodeView, reserve: Reserve, amount: number, growthKb: number, isAtBoot: boolean): boolean {
  const totalKb = memoryKb(node, 'MemTotal');
  if (totalKb === undefined) return true;
  const unreservedKb = totalKb - (memoryKb(node, 'Hugetlb') ?? 0);
  const availableKb = isAtBoot ? unreservedKb : (memoryKb(node, 'MemAvailable') ?? unreservedKb);
  const spareKb = Math.min(maxSpareKb, totalKb / 8, availableKb / 2);
  return amount * reserve.unitKb <= totalKb * reserve.maxShare && growthKb <= availableKb - spareKb;
}

/** Under strict accounting, every allocation fails while more is promised than the limit that these keys make together. */
function changesThatOvercommit(node: NodeView, wanted: readonly FileValue[]): FileValue[] {
  const changes = wanted.filter((one) => commitFiles.includes(one.id) && changeOf(node, one) !== undefined);
  if (changes.length === 0) return [];
  const limitKb = commitLimitKb(node, changes);
  const isWorse = limitKb < commitLimitKb(node, []) && limitKb < (memoryKb(node, 'Committed_AS') ?? 0) * headroom;
  return isWorse ? changes : [];
}

function commitLimitKb(node: NodeView, changes: readonly FileValue[]): number {
  const changed = (file: string): string | undefined => changes.find(({ id }) => id === file)?.value;
  const [mode, ratio = 0, kbytes = 0, adminKb = 0] = commitFiles.map((file) =>
    amountIn(changed(file) ?? node.read(file) ?? ''),
  );
  const [totalKb, hugeKb = 0, swapKb = 0] = ['MemTotal', 'Hugetlb', 'SwapTotal'].map((one) => memoryKb(node, one));
  if (mode !== 2 || totalKb === undefined) return Infinity;
  // Writing the ratio zeroes the other.
  const isByRatio = kbytes === 0 || changes.some(({ id }) => sysctlAt(id) === 'vm.overcommit_ratio' && ratio > 0);
  return (isByRatio ? ((totalKb - hugeKb) * ratio) / 100 : kbytes) + swapKb - adminKb;
}

export function memoryKb(node: NodeView, field: string): number | undefined {
  const digits = new RegExp(`^${field}:\\s*(\\d+)`, 'm').exec(node.read('/proc/meminfo') ?? '')?.[1];
  return digits === undefined ? undefined : Number(digits);
}

function sizeOf(node: NodeView): string {
  return `${((memoryKb(node, 'MemTotal') ?? 0) / 2 ** 20).toFixed(1)} GiB`;
}

/** Whether a node would come up with the next boot's command line. What it has booted with is never in doubt. */
import difference from 'lodash/difference.js';
import differenceBy from 'lodash/differenceBy.js';
import sumBy from 'lodash/sumBy.js';
import { isKnownArgument } from '../../tuned/cmdline/catalogue.js';
import { defaultPageSizeOf, pagePoolsOf, pagesIn, usualPageSize } from '../../tuned/cmdline/decisions.js';
import { harmOfBlocking, harmOnAnyNode, memoryLimitOf, modulesBlockedBy } from '../../tuned/cmdline/harm.js';
import { pathOfPool } from '../../tuned/cmdline/huge-pages.js';
import { type KernelWord, kernelWordsOf, quoteArgument, withBlanks } from '../../tuned/cmdline/words.js';
import type { NodeView } from '../../tuned/plugins/on-node.js';
import { settingNameOf } from '../../tuned/sysctl/aliases.js';
import { pathOfSysctl } from '../../tuned/sysctl/conf.js';
import { isHugePagePool, reserveOf, settingOfParameter } from '../../tuned/sysctl/harm.js';
import { memoryKb, starvationOn } from '../engine/starvation.js';
import { neededModulesOn } from './needed-modules.js';
import type { NextLine } from './next-line.js';

/**
 * @reference kernel-arguments Arguments that a node would not survive
 * The agent refuses these too, unless the running kernel has them already.
 *
 * | Argument | It is refused if |
 * |---|---|
 * | `hugepages=`, `sysctl.*` | With the host's own huge pages and any `mem=`, it would [starve the node](profiles.md#values-that-would-starve-a-node) |
 * | `mem=` | It is under 1 GiB |
 * | `pci=off` | Always |
 * | `module_blacklist=`, `modprobe.blacklist=`, `rd.driver.blacklist=` | It names a mounted file system or the driver of its disk; a loaded `overlay`, `veth` or `nf_conntrack`; `br_netfilter` where a bridge has ports; or a module that one of these uses |
 * | A template's text | It is in a common argument, stands for a whole one, or starts with `{{` |
 */

/** A file of the kernel's that an argument sets at boot. */
interface BootValue {
  readonly id: string;
  readonly value: string;
  readonly word: KernelWord;
}

/** The cause and the fix, for the first argument that is refused. */
export function harmOn(node: NodeView, next: NextLine): string | undefined {
  const running = runningWordsOn(node);
  const added = differenceBy(next.ours, running, 'text');
  const [fault] = [
    ...added.flatMap((word) => refusal(word, templateFault(word, added) ?? harmOnAnyNode(word))),
    ...moduleFaults(node, added, running),
    ...starvationFaults(node, next, running),
  ];
  return fault;
}

export function runningWordsOn(node: NodeView): KernelWord[] {
  return kernelWordsOf(node.read('/proc/cmdline') ?? '');
}

/** In bytes, where no argument chooses one. It differs by architecture. */
export function usualPageSizeOn(node: NodeView): number {
  const isChosen = runningWordsOn(node).some(({ name }) => name === 'default_hugepagesz');
  const sizeKb = isChosen ? undefined : memoryKb(node, 'Hugepagesize');
  return sizeKb === undefined ? usualPageSize : sizeKb * 1024;
}

function refusal({ text }: KernelWord, harm: string | undefined): string[] {
  return harm === undefined ? [] : [`${quoteArgument(text)} is refused: ${harm}`];
}

/** An argument of which nothing is known may have a use for such signs. A template's text may span several words. */
function templateFault(word: KernelWord, all: readonly KernelWord[]): string | undefined {
  const rest = all.slice(all.indexOf(word)).map(({ text }) => text);
  const unfilled = withBlanks(rest.join(' ')).unfilled.find((text) => {
    const at = word.text.indexOf(text.replace(/ .*/s, ''));
    return at === 0 || (at > 0 && (isKnownArgument(word.name) || text.startsWith('{{')));
  });
  return unfilled && `${quoteArgument(unfilled)} is a template's text, which nothing has filled in; write the value`;
}

function moduleFaults(node: NodeView, added: readonly KernelWord[], running: readonly KernelWord[]): string[] {
  return added.flatMap((word) => {
    const blocked = difference(modulesBlockedBy(word), running.flatMap(modulesBlockedBy));
    return blocked.length === 0 ? [] : refusal(word, harmOfBlocking(blocked, neededModulesOn(node)));
  });
}

function starvationFaults(node: NodeView, { words, ours }: NextLine, running: readonly KernelWord[]): string[] {
  const pageSize = usualPageSizeOn(node);
  const [values = [], booted = []] = [words, running].map((line) => bootValuesOf(line, pageSize));
  const [limit = Infinity, bootedLimit = Infinity] = [words, running].map((line) =>
    Math.min(...line.map(memoryLimitOf)),
  );
  // Under a limit, the node does not show what it has beyond that.
  const total = limit > bootedLimit ? limit : Math.min(limit, (memoryKb(node, 'MemTotal') ?? Infinity) * 1024);
  const isTighter = limit < bootedLimit || sumBy(values, reservedKb) > sumBy(booted, reservedKb);
  const judged = values.filter((one) =>
    isReserve(one.id) ? isTighter : ours.includes(one.word) && !running.some(({ text }) => text === one.word.text),
  );
  const faults = starvationOn(atBoot(node, total), judged, true);
  return judged.flatMap(({ id, word }) => {
    const harm = faults.get(id);
    if (harm === undefined || ours.includes(word)) return refusal(word, harm);
    // Our default size or limit can make the host's count too much. What the host does alone is its own matter.
    const cause = ours.find(({ name }) => name === 'default_hugepagesz' || name === 'mem');
    return cause ? refusal(cause, `with the host's ${quoteArgument(word.text)}, ${harm}`) : [];
  });
}

/** The node before anything is reserved, with this many bytes of memory. */
function atBoot(node: NodeView, total: number): NodeView {
  const others = node.read('/proc/meminfo')?.replace(/^(?:MemTotal|Hugetlb):.*/gm, '') ?? '';
  const meminfo = Number.isFinite(total) ? `MemTotal: ${Math.floor(total / 1024)} kB\n${others}` : others;
  return { ...node, read: (path) => (path === '/proc/meminfo' ? meminfo : isReserve(path) ? '0' : node.read(path)) };
}

/** The kernel writes sysctls last, so one for huge pages takes the place of the default size's count. */
function bootValuesOf(line: readonly KernelWord[], pageSize: number): BootValue[] {
  const values = new Map<string, BootValue>();
  const add = (id: string, value: string, word: KernelWord): unknown => values.set(id, { id, value, word });
  for (const [size, word] of pagePoolsOf(line, pageSize)) add(pathOfPool(size), String(pagesIn(word)), word);
  for (const word of line.filter(({ name }) => /^sysctl[./]/.test(name))) {
    const key = settingNameOf(settingOfParameter(word.text));
    const id = isHugePagePool(key) ? pathOfPool(defaultPageSizeOf(line, pageSize) ?? pageSize) : pathOfSysctl(key);
    add(id, word.value ?? '', word);
  }
  return [...values.values()];
}

function isReserve(path: string): boolean {
  return reserveOf(settingNameOf(path)) !== undefined;
}

function reservedKb({ id, value }: BootValue): number {
  return (reserveOf(settingNameOf(id))?.unitKb ?? 0) * (Number(value) || 0);
}

/** The command line of the next boot, and how the host's arguments and ours bear on each other in it. */
import difference from 'lodash/difference.js';
import differenceBy from 'lodash/differenceBy.js';
import uniq from 'lodash/uniq.js';
import { bareArguments } from '../../api/kernel-arguments.js';
import { argumentNamed } from '../../tuned/cmdline/catalogue.js';
import { overruledOn, settleArguments } from '../../tuned/cmdline/decisions.js';
import { type KernelWord, kernelWordsOf, quoteArgument } from '../../tuned/cmdline/words.js';
import type { HostArguments } from './loader.js';

/**
 * @reference kernel-arguments The host's own arguments
 * Ours follow them, and most arguments take their last value. In these cases nothing is written, no reboot is asked for,
 * and the node is Degraded. The message names the host's argument.
 *
 * | The host has | Then |
 * |---|---|
 * | Another `isolcpus`, `nohz_full`, `default_hugepagesz` or count of huge pages; `intel_pstate=disable` and the like | The kernel would keep the host's |
 * | `--`, under GRUB | Ours would go to init |
 * | `module_blacklist`, `vfio-pci.ids` or `pci-stub.ids`, with an item that ours lacks | Ours would drop that item. If the node has booted so already, it is a warning |
 */

export interface NextLine {
  /** The host's and ours, in order. */
  readonly words: readonly KernelWord[];
  readonly ours: readonly KernelWord[];
  /** Ours would stand after a `--`. */
  readonly isPastKernel: boolean;
}

const hostFix = "remove that from the host's own boot loader configuration";

export function nextLineOf({ before, after }: HostArguments, args: string): NextLine {
  const ours = kernelWordsOf(args);
  const words = [...kernelWordsOf(before), ...ours, ...kernelWordsOf(after)];
  return { words, ours, isPastKernel: bareArguments(before).includes('--') };
}

/** The cause and the fix, if the host's arguments would keep any of ours from holding. */
export function cancellationIn({ words, ours, isPastKernel }: NextLine, usualPageSize?: number): string | undefined {
  if (isPastKernel) return `they would follow the host's "--", after which all is for init; ${hostFix}`;
  const overruled = overruledOn(words, ours, usualPageSize);
  const hosts = overruled.flatMap(({ by }) => difference(by, ours));
  if (hosts.length === 0) return undefined;
  const lost = overruled.flatMap((one) => one.words);
  const inOrder = (some: readonly KernelWord[]): string =>
    quoteArgument(words.flatMap((word) => (some.includes(word) ? word.text : [])).join(' '));
  return `the kernel would not take ${inOrder(lost)} beside the host's ${inOrder(hosts)}; ${hostFix}, or make the profile agree with it`;
}

/** Those of our lists that take the place of one of the host's, and lack some of its items. */
export function droppedItemsIn({ words, ours }: NextLine): { word: KernelWord; fault: string }[] {
  const hosts = settleArguments(difference(words, ours)).decisions;
  return [...settleArguments(ours).decisions].flatMap(([thing, { word, value }]) => {
    const host = hosts.get(thing);
    if (host === undefined || !argumentNamed(word.name).hasItems) return [];
    const [items, ourItems] = [host.value.split(',').filter(Boolean), value.split(',')];
    if (differenceBy(items, ourItems, (item) => item.toLowerCase()).length === 0) return [];
    const joined = word.text.replace(/=.*/s, '=') + uniq([...items, ...ourItems]).join(',');
    const fault = `${quoteArgument(word.text)} takes the place of the host's ${quoteArgument(host.word.text)}; for both, write ${quoteArgument(joined)}, or else ${hostFix}`;
    return { word, fault };
  });
}

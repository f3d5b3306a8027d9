/** Checks a resolved command line. Its `parts` are the keys that add to it. */
import maxBy from 'lodash/maxBy.js';
import type { Setting } from '../loader/model.js';
import { harmOfArgument } from '../plugins/bootloader.js';
import { harmOf, settingOfParameter } from '../sysctl/harm.js';
import { harmOnAnyNode, harmToRuntime } from './harm.js';
import { checkHugePages } from './huge-pages.js';
import { describeRun, type misreadingOf, runsOf } from './misread.js';
import { checkRepeats } from './repeats.js';
import { asRanges, isolationOf } from './values.js';
import { type Argument, type ArgumentFinding, blank, quoteArgument, warningAt, withBlanks, wordsOf } from './words.js';

/** `COMMAND_LINE_SIZE` on x86, Arm and POWER. It counts a closing NUL. */
const kernelLimit = 2048;
/** Left for the arguments that a node has of its own, such as `root`. */
const usualRoom = 400;
/** Only so much of a command line is searched for a list of CPUs, or for what is left to the node. */
const maxSearched = 4 * kernelLimit;

export function* checkArgumentsIn(
  cmdline: string,
  parts: readonly Setting[],
  faultOf: typeof misreadingOf,
): Generator<ArgumentFinding> {
  for (const part of parts) {
    for (const text of new Set(withBlanks(part.value).unfilled)) {
      const message = `${quoteArgument(text)} looks like a template's text, which nothing will fill in; write the value, or define a variable in [variables] and write \${NAME}`;
      if (cmdline.includes(text)) yield warningAt([{ text: part.value, part }], 'MisreadKernelArgument', message);
    }
  }
  const read: Argument[] = [];
  for (const run of runsOf(wordsOf(cmdline, parts))) {
    const fault = run.length > 1 ? describeRun(run) : faultOf(run[0]);
    if (fault !== undefined) yield warningAt(run, 'MisreadKernelArgument', fault);
    const harm = fault === undefined ? harmIn(run[0]) : undefined;
    if (harm !== undefined) yield warningAt(run, 'HarmfulValue', `${quoteArgument(run[0].text)}: ${harm}`);
    read.push(fault === undefined ? run[0] : { ...run[0], isKnown: false });
  }
  yield* checkRepeats(read.filter(({ isKnown }) => isKnown));
  yield* checkHugePages(read);
}

function harmIn(word: Argument): string | undefined {
  const { text, value = '', isKnown } = word;
  return (
    harmOfArgument(text, false) ??
    harmOf(settingOfParameter(text), value) ??
    harmToRuntime(word) ??
    (isKnown ? harmOnAnyNode(word) : undefined)
  );
}

export function checkLengthOf(cmdline: string, parts: readonly Setting[]): ArgumentFinding[] {
  const hasBlanks = cmdline.length <= maxSearched && cmdline.includes('${');
  const length = Buffer.byteLength(hasBlanks ? withBlanks(cmdline).text.replaceAll(blank, '') : cmdline);
  if (length < kernelLimit - usualRoom) return [];
  const isOver = length >= kernelLimit;
  const outcome = isOver
    ? 'so the rest is cut off, or the node does not boot'
    : "which the node's own arguments may fill";
  const message = `the kernel arguments expand to ${hasBlanks ? 'at least ' : ''}${length} bytes, and the kernel's limit is ${kernelLimit} on x86 and Arm, ${outcome}; ${shorteningOf(cmdline)}`;
  const words = parts.toSorted((a, b) => b.value.length - a.value.length).map((part) => ({ text: part.value, part }));
  return [{ words, finding: { severity: isOver ? 'warning' : 'note', reason: 'CommandLineTooLong', message } }];
}

function shorteningOf(cmdline: string): string {
  // The last piece is empty, or a word that is cut short.
  const words = `${cmdline} `.slice(0, maxSearched).split(/\s/).slice(0, -1);
  const { cpus } = isolationOf(maxBy(words, 'length')?.split('=')[1] ?? '');
  const ranges = asRanges(cpus);
  return ranges.length < cpus.length
    ? `write CPU lists as ranges, such as ${quoteArgument(ranges)}, or put them through \${f:cpulist_pack:…}`
    : "write CPU lists as ranges, and move modules' options to [modules]";
}

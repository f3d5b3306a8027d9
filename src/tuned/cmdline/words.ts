import { bareArguments, splitArguments } from '../../api/kernel-arguments.js';
import type { Finding } from '../../api/problem.js';
import { excerpt } from '../../text/findings.js';
import type { Setting } from '../loader/model.js';
import { unquote } from '../loader/text.js';

/** One argument, as the kernel reads it. */
export interface KernelWord {
  readonly text: string;
  /** With `_` for `-`, which are the same to the kernel. */
  readonly name: string;
  /** Without its quotes. It is absent if there is no "=". */
  readonly value?: string;
  /** False if its value cannot be relied on, as when part of it is still to be filled in. */
  readonly isKnown: boolean;
}

/** One argument of a resolved command line. */
export interface Argument extends KernelWord {
  /** The `cmdline` key that added it. */
  readonly part: Setting;
}

/** A finding without a line. It goes to the first of its words that an input is to blame for. */
export interface ArgumentFinding {
  readonly words: readonly Pick<Argument, 'text' | 'part'>[];
  readonly finding: Finding;
}

export function warningAt(
  words: ArgumentFinding['words'],
  reason: 'MisreadKernelArgument' | 'RepeatedKernelArgument' | 'HarmfulValue',
  message: string,
): ArgumentFinding {
  return { words, finding: { severity: 'warning', reason, message } };
}

/** Like `quote`, with room for a few arguments. */
export function quoteArgument(text: string): string {
  return `"${excerpt(text, 120)}"`;
}

/** Stands for a `${…}` that is left to the node, and for a template's text. */
export const blank = '${…}';

const placeholder =
  /\{\{.{0,200}?\}\}|\{%.{0,200}?%\}|<[^<>]{1,100}>|\$\([^()]{1,100}\)|\$[A-Z_a-z]\w*|(?<!\$)\{[\w.]{1,100}\}|([%@]|__)[A-Z][A-Z_]{2,100}\1|(?<==)(?:%[dsv]|CHANGE_?ME|REPLACE_?ME|TODO|TBD)\b|\{\{|\}\}/g;

/** The text with a `blank` for whatever is not filled in, and those of them that TuneD will not fill in either. */
export function withBlanks(value: string): { text: string; unfilled: string[] } {
  const unfilled: string[] = [];
  let [text, call, depth] = ['', '', 0];
  for (const piece of value.split(/(\$\{|\})/)) {
    if (piece === '${') depth += 1;
    if (depth === 0) text += piece;
    else call += piece;
    if (depth === 0 || piece !== '}' || --depth > 0) continue;
    if (!/^\$\{(?:\w+\}|[fi]:)/.test(call)) unfilled.push(call);
    [text, call] = [text + blank, ''];
  }
  if (call !== '') unfilled.push(call);
  text = (call === '' ? text : text + blank).replace(placeholder, (found) => {
    unfilled.push(found);
    return blank;
  });
  return { text, unfilled };
}

export function isRemoval({ text }: Setting): boolean {
  return text.startsWith('-');
}

/** What a key adds or removes, without the sign that says which. */
export function withoutSign(text: string): string {
  return text.replace(/^(?:[-+]|\\(?=[-+\\]))/, '');
}

/** The arguments that the kernel reads: those before `--`. `parts` are the keys that add to the command line. */
export function wordsOf(cmdline: string, parts: readonly Setting[]): Argument[] {
  const adders = new Map<string, Setting[]>();
  for (const part of parts) {
    const added = withBlanks(withoutSign(part.value)).text;
    // The quotes around a whole command line are TuneD's.
    for (const text of splitArguments(parts.length === 1 ? unquote(added.trim()) : added)) {
      const earlier = adders.get(text) ?? [];
      earlier.push(part);
      adders.set(text, earlier);
    }
  }
  // A quote that one key leaves open makes a word that no key has.
  const quoting = parts.find(({ value }) => value.includes('"')) ?? parts[0];
  if (quoting === undefined) return [];
  // A removal takes every earlier copy, so those that remain are the last.
  const words = splitArguments(withBlanks(cmdline).text)
    .toReversed()
    .map((text) => wordOf(text, adders.get(text)?.pop() ?? quoting))
    .toReversed();
  return beforeInit(words);
}

/** The arguments that the kernel reads, of a command line on a node. */
export function kernelWordsOf(cmdline: string, split = bareArguments): KernelWord[] {
  return beforeInit(split(cmdline).map(kernelWordOf));
}

function beforeInit<Word extends KernelWord>(words: Word[]): Word[] {
  const end = words.findIndex(({ text }) => text === '--');
  return end === -1 ? words : words.slice(0, end);
}

function kernelWordOf(text: string): KernelWord {
  const [, name = '', value] = /^([^=]*)(?:=([^]*))?$/.exec(unquote(text)) ?? [];
  return { text, name: name.replaceAll('-', '_'), value: value && unquote(value), isKnown: true };
}

function wordOf(text: string, part: Setting): Argument {
  // An empty variable may be one that the node's own file gives a value.
  const isKnown =
    !text.includes(blank) && !(part.unresolved !== undefined && part.text.includes('${') && /[=,]$/.test(text));
  return { ...kernelWordOf(text), isKnown, part };
}

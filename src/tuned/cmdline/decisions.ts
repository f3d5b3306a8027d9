/** What the kernel makes of a whole command line, where arguments bear on each other. */
import sum from 'lodash/sum.js';
import { usualHugePageKb } from '../sysctl/aliases.js';
import { argumentNamed } from './catalogue.js';
import { bytesOf } from './values.js';
import type { KernelWord } from './words.js';

/** In bytes. */
export const usualPageSize = usualHugePageKb * 1024;

/** What holds for one thing, and the argument that says so. */
export interface ArgumentDecision<Word> {
  readonly word: Word;
  readonly value: string;
}

/** Two arguments that differ over one thing. */
export interface Contest<Word> {
  readonly earlier: Word;
  readonly later: Word;
  readonly holder: Word;
}

/** By thing, what holds in the end. Huge pages are left to `pageCountsIn`. */
export function settleArguments<Word extends KernelWord>(
  words: readonly Word[],
): { decisions: Map<string, ArgumentDecision<Word>>; contests: Contest<Word>[] } {
  const decisions = new Map<string, ArgumentDecision<Word>>();
  const contests: Contest<Word>[] = [];
  for (const word of words) {
    if (word.value === undefined) continue;
    const { choices, holds } = argumentNamed(word.name);
    for (const [thing, value] of choices?.(word.value) ?? [[word.name, word.value]]) {
      const earlier = decisions.get(thing);
      if (earlier?.value === value) continue;
      const isKept = earlier !== undefined && (holds === 'first' || holds?.value === earlier.value);
      if (!isKept) decisions.set(thing, { word, value });
      if (earlier) contests.push({ earlier: earlier.word, later: word, holder: isKept ? earlier.word : word });
      if (isKept) break;
    }
  }
  return { decisions, contests };
}

/** One `hugepages` argument. */
export interface PageCount<Word> {
  readonly word: Word;
  /** In bytes, if it is known. */
  readonly size?: number;
  /** The earlier count of that size, which holds. */
  readonly earlier?: Word;
  /** The size before it, which the kernel has had before. It ignores both. */
  readonly repeated?: Word;
}

export function isAboutHugePages({ name }: KernelWord): boolean {
  return /^(?:hugepages|(?:default_)?hugepagesz)$/.test(name);
}

export function pageSizeIn({ isKnown, value = '' }: KernelWord): number | undefined {
  return isKnown ? bytesOf(value) : undefined;
}

export function defaultPageSizeOf(words: readonly KernelWord[], otherwise = usualPageSize): number | undefined {
  const chosen = words.find(({ name }) => name === 'default_hugepagesz');
  return chosen ? pageSizeIn(chosen) : otherwise;
}

/**
 * Each `hugepages` counts pages of the size that was named last, or of the default size if none was.
 * The first count of a size holds, and a size can be named only once, besides as the default.
 */
export function pageCountsIn<Word extends KernelWord>(words: readonly Word[], usualSize?: number): PageCount<Word>[] {
  const counts: PageCount<Word>[] = [];
  const holders = new Map<number | undefined, Word>();
  const named = new Set<number | undefined>();
  const defaultSize = defaultPageSizeOf(words, usualSize);
  let [size, hasDefault] = [defaultSize, false];
  let repeated: Word | undefined;
  for (const word of words.filter(isAboutHugePages)) {
    if (word.name === 'hugepages') {
      const earlier = holders.get(size);
      counts.push({ word, size, earlier, repeated });
      if (size !== undefined && !earlier && !repeated) holders.set(size, word);
      continue;
    }
    size = pageSizeIn(word);
    const isDefault = word.name === 'default_hugepagesz';
    const isRepeated = isDefault ? hasDefault : named.has(size) && !(hasDefault && size === defaultSize);
    repeated = isRepeated ? word : undefined;
    // To the kernel, a count of none for the default size is no count.
    if (!named.has(size) && holders.get(size)?.value === '0') holders.delete(size);
    if (!isRepeated) named.add(size);
    hasDefault ||= isDefault;
  }
  return counts;
}

/** By the size of a page in bytes, the count that holds. */
export function pagePoolsOf<Word extends KernelWord>(words: readonly Word[], usualSize?: number): Map<number, Word> {
  return new Map(
    pageCountsIn(words, usualSize).flatMap(({ word, size, earlier, repeated }) =>
      size === undefined || earlier || repeated ? [] : [[size, word]],
    ),
  );
}

/** Over all NUMA nodes. Like the kernel, it stops at what is no digit. */
export function pagesIn({ value = '' }: KernelWord): number {
  return sum((/^\d+:/.test(value) ? value.match(/(?<=:)\d+/g) : value.match(/^\d+/))?.map(Number));
}

/**
 * Those of `wanted` that do not hold on a command line, each with those of that line that take their place.
 * What `wanted` cancels by itself is not among them.
 */
export function overruledOn(
  line: readonly KernelWord[],
  wanted: readonly KernelWord[],
  usualSize?: number,
): { words: KernelWord[]; by: KernelWord[] }[] {
  const { decisions } = settleArguments(line);
  const overruled = [...settleArguments(wanted).decisions].flatMap(([thing, { word, value }]) => {
    const found = decisions.get(thing);
    return found?.value === value ? [] : { words: [word], by: found ? [found.word] : [] };
  });
  const pools = pagePoolsOf(line, usualSize);
  const wantedPools = [...pagePoolsOf(wanted, defaultPageSizeOf(line, usualSize))];
  const lacksPages = wantedPools.some(([size, { value }]) => (pools.get(size)?.value ?? '0') !== value);
  const pages = { words: wanted.filter(isAboutHugePages), by: line.filter(isAboutHugePages) };
  return lacksPages ? [...overruled, pages] : overruled;
}

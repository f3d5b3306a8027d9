import { nearest } from '../../text/nearest.js';

/** All that two words differ in, in the order of the alphabet, where one is the other's opposite or another version. */
const changeOfMeaning = /^(?: (?:no_?|_no|non|un)|dis en|ff? n|\d+ \d+)$/;

/** `nearest`, unless that word says something else, as `nomwait` does for `mwait`. */
export function slipFor(word: string, known: readonly string[]): string | undefined {
  const meant = nearest(word, known);
  return meant === undefined || changeOfMeaning.test(differenceOf(word.toLowerCase(), meant)) ? undefined : meant;
}

function differenceOf(a: string, b: string): string {
  const shortest = Math.min(a.length, b.length);
  let [start, end] = [0, 0];
  while (end < shortest && a.at(-1 - end) === b.at(-1 - end)) end += 1;
  while (start + end < shortest && a[start] === b[start]) start += 1;
  const rests = [a, b].map((one) => one.slice(start, one.length - end));
  return rests.toSorted().join(' ');
}

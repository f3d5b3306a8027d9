/** Values that are lists of numbers and ranges, such as `80,8000-8080`. */
import sortBy from 'lodash/sortBy.js';
import { didYouMean, type ValueProblem, wrongValue } from './findings.js';
import { type Mistake, maxLength, valueMistakes } from './mistakes.js';
import { splitFields } from './parse-value.js';

const listMistakes: readonly Mistake[] = [
  [/(?<=\d)\s?;\s?(?=\d+(?:[-,;\s]+\d+)*$)/g, ',', 'the items must be separated by commas'],
  ...valueMistakes,
  [/^\[(.*)\]$/, '$1', 'the kernel reads no brackets'],
  [/\s*(?:-|:|\.\.|\bto\b)\s*/g, '-', 'a range is two numbers joined by "-"'],
  [/(?<=^|,\s?)(\d+)\s+(\d+)(?=$|,)/g, asRange, 'a range is two numbers joined by "-", and a comma separates items'],
  [/\s*,\s*|\s+/g, ',', 'a comma alone separates items, and "-" joins the ends of a range'],
];

/** Two numbers may be two ports, or a range written as `ip_local_port_range` takes one. Ranges have round ends, or are of NodePorts. */
function asRange(_: string, first: string, last: string): string | undefined {
  const isRound = (port: number): boolean => port % 100 === 0 || port % 1024 === 0;
  const [low, high] = [Number(first), Number(last)];
  const isOfNodePorts = low >= 30_000 && high <= 32_768;
  return low < high && (isOfNodePorts || isRound(high + 1) || (isRound(low) && isRound(high)))
    ? `${first}-${last}`
    : undefined;
}

/**
 * Where a space may join two numbers or separate them, a guess could change the meaning. Only an item of two numbers
 * that look like a range leaves no doubt.
 */
function rangeOrList(text: string, max: number): ValueProblem | undefined {
  if (text.length > maxLength || !/\d[ \t]+\d/.test(text) || !/^\d+(?:(?:-|[, \t]+)\d+)*$/.test(text)) return undefined;
  const items = text.split(/\s*,[,\s]*/).map(splitFields);
  const joined = items.map((words) => withRanges(words, max));
  const isSure = ([first = '', last = '', ...rest]: string[]): boolean =>
    rest.length === 0 && asRange('', first, last) !== undefined;
  if (items.every((words, at) => isSure(words) || joined[at]?.length === words.length)) return undefined;
  const fix = `write "${joined.flat().join(',')}" for the range, or "${items.flat().join(',')}" for only those numbers`;
  return wrongValue('a space neither joins nor separates numbers here', fix);
}

/** Joins the neighbours that look like a range or, failing any, those that may be one. Well-known ports come singly. */
function withRanges(words: readonly string[], max: number): string[] {
  const pairs = words
    .slice(1)
    .map((last, at) => ({ at, low: Number(words[at]), high: Number(last) }))
    .filter(({ low, high }) => high > low + 1 && high <= max);
  const likely = pairs.filter(({ low, high }) => asRange('', String(low), String(high)) !== undefined);
  const possible = likely.length > 0 ? likely : pairs.filter(({ low }) => low >= 1024);
  const starts = new Set<number>();
  for (const { at } of sortBy(possible, ({ low, high }) => high - low))
    if (!starts.has(at - 1) && !starts.has(at + 1)) starts.add(at);
  return words.flatMap((word, at) => (starts.has(at - 1) ? [] : starts.has(at) ? `${word}-${words[at + 1]}` : word));
}

export function checkRanges(max: number, text: string): ValueProblem | undefined {
  const wanted = `write numbers up to ${max} and ranges, such as "1,4-7"`;
  const written = text.trim().match(/[^,\n]+/g) ?? [];
  const doubt = rangeOrList(text.trim(), max);
  if (doubt !== undefined) return doubt;
  if (!written.every((item) => /^(?:\d+|0x[\da-f]+)(?:-(?:\d+|0x[\da-f]+))?$/i.test(item)))
    return wrongValue('it is not a list of numbers and ranges', wanted, listMistakes);
  const items = written.map((item) => item.split('-').map(Number));
  if (items.some((ends) => ends.some((end) => end > max))) return wrongValue('it is out of range', wanted);
  const backwards = items.some(([low = 0, high = low]) => low > high);
  const meant = items.map((ends) => ends.toSorted((a, b) => a - b).join('-')).join(',');
  return backwards ? wrongValue('the lower end of a range must come first', didYouMean(meant)) : undefined;
}

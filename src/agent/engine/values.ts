import difference from 'lodash/difference.js';
import isEqual from 'lodash/isEqual.js';
import xor from 'lodash/xor.js';
import { quote } from '../../text/findings.js';
import { parseIntegers, parseSysctlValue, singleInteger, splitFields } from '../../tuned/sysctl/parse-value.js';

/** What a back end reads in a thing that takes a value, but shows none. */
export const writeOnly = '(unreadable)';

/**
 * What must be written for `wanted` to hold, or `undefined` if it does. `>N` only ever raises a value, and `<N` only
 * lowers it. Gives an error for what cannot be compared.
 */
export function correctionFor(wanted: string, found: string, isSame = meansTheSame): string | undefined | Error {
  const setting = parseSysctlValue(wanted);
  if (setting.operator === '') return isSame(wanted, found) ? undefined : wanted;

  const [bound, current] = [singleInteger(setting), singleInteger(parseSysctlValue(found))];
  if (bound === undefined || current === undefined) {
    const odd = quote(bound === undefined ? setting.operand : tidy(found));
    return new Error(`"${setting.operator}" compares whole numbers, and ${odd} is not one; write a plain value`);
  }
  return (setting.operator === '>' ? current >= bound : current <= bound) ? undefined : setting.operand.trim();
}

/** With single spaces in place of the kernel's tabs. */
export function tidy(value: string): string {
  return splitFields(value).join(' ');
}

/** Whether the kernel could answer `found` after `written` was written. */
export function meansTheSame(written: string, found: string): boolean {
  if (written === found) return true;
  const [a, b] = [tidy(written), tidy(found)];
  return a === b || spellings.some((isSame) => isSame(a, b));
}

/** A number that falls short here is a shortage, or another set of processors. */
const exactIds = /hugepages|mask|affinity|cpus/;
/** In milliseconds, at the slowest clock that a kernel can have. */
const longestTick = 10n;
const pageBytes = 4096n;

/**
 * Whether the kernel could have made `found` of `written` by going to a whole tick, page or power of two. It may also
 * show a switch as a number, and -1 as the default or the limit that this stands for.
 */
export function isRounded(id: string, written: string, found: string): boolean {
  const [asked, kept] = [parseIntegers(written), parseIntegers(found)];
  if (kept === undefined || exactIds.test(id)) return false;
  if (asked === undefined) return kept.length === 1 && positionOf(written) === (kept[0] !== 0n);
  if (written === '-1') return kept.every((number) => number > 0n);
  if (isMask(written, found)) return false;
  return asked.every((number, index) => isRoundedNumber(number, kept[index] ?? 0n));
}

function isRoundedNumber(asked: bigint, kept: bigint): boolean {
  if (asked <= 0n || kept <= 0n) return asked === kept;
  const gap = asked > kept ? asked - kept : kept - asked;
  const isTick = kept >= longestTick && gap < (kept % longestTick === 0n ? longestTick : 4n);
  const alignment = kept & -kept;
  const isNear = asked > kept ? gap < pageBytes : kept < 2n * asked || kept === 4n;
  return gap === 0n || isTick || (alignment >= 4n && gap < alignment && isNear);
}

const wordList = /^[a-z]\w*(?: [a-z]\w*)+$/;
const rangeList = /^\d+(?:-\d+)?(?:,\d+(?:-\d+)?)*$/;
/** Padded, or with a letter: a number that the kernel has not printed in decimal. */
const printedMask = /^(?=0\d|.*[a-f]|.*,)[\da-f]{1,8}(?:,[\da-f]{8})*$/;
/** As `cpulist2hex` writes one. Its zeros are padding, and do not make it octal. */
const writtenMask = /^(?=0|.*,)[\da-f]{8}(?:,[\da-f]{8})*$/;

const spellings: readonly ((written: string, found: string) => boolean)[] = [
  function asNumbers(written, found) {
    const numbers = parseIntegers(written);
    // Writing the start of a vector leaves the rest as it is.
    return (
      numbers !== undefined &&
      !isMask(written, found) &&
      isEqual(numbers, parseIntegers(found)?.slice(0, numbers.length))
    );
  },
  function asMasks(written, found) {
    const digitsOf = (mask: string): string =>
      mask
        .toLowerCase()
        .replace(/^0x|,/g, '')
        .replace(/^0+(?=.)/, '');
    return isMask(written, found) && digitsOf(written) === digitsOf(found);
  },
  function asRanges(written, found) {
    const isList = /[-,]/.test(written + found);
    return isList && rangeList.test(written) && rangeList.test(found) && isEqual(rangesIn(written), rangesIn(found));
  },
  function asSwitches(written, found) {
    return /^(?:Y|N|true|false)$/.test(found) && positionOf(written) === positionOf(found);
  },
  function asUnset(written, found) {
    return written === '(null)' && found === '';
  },
  function asSizes(written, found) {
    const [, digits = '', unit] = /^(\d+)([kmgt])$/.exec(written.toLowerCase()) ?? [];
    return unit !== undefined && `${BigInt(digits) * 1024n ** BigInt('kmgt'.indexOf(unit) + 1)}` === found;
  },
  function asSetsOfWords(written, found) {
    return wordList.test(found) && xor(written.split(' '), found.split(' ')).length === 0;
  },
  function asFlags(written, found) {
    const flags = flagsIn(found);
    return flags !== undefined && difference(written.split(' '), flags).length === 0;
  },
];

/** Of a switch, in the kernel's words for one. */
function positionOf(word: string): boolean | undefined {
  if (/^(?:1|y(?:es)?|on|t(?:rue)?)$/i.test(word)) return true;
  return /^(?:0|no?|off|f(?:alse)?)$/i.test(word) ? false : undefined;
}

/** Those of a file that shows each of its flags as `NAME` or `NO_NAME`, and takes one such word at a time. */
export function flagsIn(value: string): string[] | undefined {
  return /^[A-Z][A-Z\d_]*(?: [A-Z][A-Z\d_]*)+ ?$/.test(value) ? splitFields(value) : undefined;
}

function isMask(written: string, found: string): boolean {
  return writtenMask.test(written) || printedMask.test(found);
}

/** Sorted and joined, as the kernel prints `ip_local_reserved_ports`. */
function rangesIn(list: string): number[][] {
  const ranges = list.split(',').map((range) => range.split('-').map(Number));
  const joined: [first: number, last: number][] = [];
  for (const [first = 0, last = first] of ranges.toSorted(([a = 0], [b = 0]) => a - b)) {
    const previous = joined.at(-1);
    if (previous !== undefined && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else joined.push([first, last]);
  }
  return joined;
}

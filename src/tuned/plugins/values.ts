/** The parsers that plugins share. Each gives a value in one spelling, so that a `writesOn` need know no other. */
import { nearest } from '../../text/nearest.js';
import { Abort, Budget } from '../loader/budget.js';
import { packCpuList, unpackCpuList } from '../loader/cpu-list.js';
import { enumOf, type ParsedValue } from './plugin.js';

export type Parser = (value: string) => ParsedValue;

export interface NumberRange {
  readonly min?: number;
  readonly max?: number;
  /** `>N` only raises a value and `<N` only lowers it. The engine does that, so pass them on as they are. */
  readonly allowsBounds?: boolean;
}

/** In decimal, and without leading zeros, which the kernel would take for octal. */
export function wholeNumber({ min = 0, max = Number.MAX_SAFE_INTEGER, allowsBounds }: NumberRange = {}): Parser {
  const range = max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${max}`;
  return (value) => {
    const [, bound = '', digits] = /^([<>]?)\s*([+-]?\d+)$/.exec(value.trim()) ?? [];
    const number = Number(digits);
    const isValid = number >= min && number <= max && (allowsBounds === true || bound === '');
    return isValid ? { value: `${bound}${number}` } : { fix: `write a whole number ${range}` };
  };
}

/** The `>` or `<` of a parsed value, if it has one, and the rest. */
export function splitBound(value: string): [bound: string, rest: string] {
  return /^[<>]/.test(value) ? [value.charAt(0), value.slice(1)] : ['', value];
}

export function decimal(value: string): ParsedValue {
  return /^(?:\d{1,9}(?:\.\d*)?|\.\d+)$/.test(value) ? { value } : { fix: 'write a number such as 2 or 0.5' };
}

/** Gives `1` or `0`. */
export function boolean(value: string): ParsedValue {
  if (/^(?:1|y|yes|t|true|on)$/i.test(value.trim())) return { value: '1' };
  return /^(?:0|n|no|f|false|off)$/i.test(value.trim()) ? { value: '0' } : { fix: 'write true or false' };
}

/** `a|b`, where each must satisfy `parse`. Choose among them with `firstOffered`. */
export function alternatives(parse: Parser): Parser {
  return (value) => {
    const parsed = value.split('|').map((one) => parse(one.trim()));
    const values = parsed.flatMap((one) => ('value' in one ? one.value : []));
    return parsed.find((one) => 'fix' in one) ?? { value: values.join('|') };
  };
}

function isForeign(name: string, names: readonly string[]): boolean {
  return /^[a-z][\w-]*$/i.test(name) && nearest(name, names) === undefined;
}

/** A name from a list that each kernel has of its own. So an unknown one passes, unless it is a slip for one of `names`. */
export function listedName(names: readonly string[]): Parser {
  const named = enumOf(...names);
  return (value) => (isForeign(value, names) ? { value } : named(value));
}

/** `a|b`, of such names. One must be known, since a word that is made up would otherwise get as far as the nodes. */
export function choiceOf(names: readonly string[]): Parser {
  const [known, listed] = [enumOf(...names), listedName(names)];
  return (value) => alternatives(value.split('|').every((one) => isForeign(one.trim(), names)) ? known : listed)(value);
}

/** `a|b`, where no list is asked. An unknown name passes only beside one of `names` or a number, and is left out. */
export function namesOrNumbers(names: readonly string[], number: Parser): Parser {
  const named = enumOf(...names);
  const parse = alternatives((one) => (/^[\d+-]/.test(one) ? number : named)(one));
  return (value) => {
    const rest = value.split('|').filter((one) => !isForeign(one.trim(), names));
    return parse(rest.length > 0 ? rest.join('|') : value);
  };
}

/** The first of `a|b` that is in a list of the kernel's, such as `none [mq-deadline] kyber`. */
export function firstOffered(value: string, offered: string | undefined): string | undefined {
  const names: readonly string[] = offered?.match(/[^\s[\]]+/g) ?? [];
  return value.split('|').find((name) => names.includes(name));
}

/** Takes `0-3,^2,8` or `0xb`, and gives ranges as the kernel prints them. An empty value is the empty list. */
export function cpuList(value: string): ParsedValue {
  try {
    const cpus = cpusOf(value);
    if (cpus.length > 0 || value.trim() === '') return { value: packCpuList(cpus) };
  } catch (error) {
    if (!(error instanceof Abort)) throw error;
  }
  return { fix: 'write a list of CPUs such as "2-5,8", or a mask such as "0x3c"' };
}

/** The numbers in a value that `cpuList` gave, or in a list that the kernel printed. */
export function cpusOf(list: string): number[] {
  return unpackCpuList(list, new Budget());
}

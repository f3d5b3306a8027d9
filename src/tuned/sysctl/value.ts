import type { Finding } from '../../api/problem.js';
import { quote } from '../../text/findings.js';
import { nearest } from '../../text/nearest.js';
import { didYouMean, type Fault, invalid, surprising } from './fault.js';
import { finding, quoteKey } from './findings.js';
import { checkIntegers } from './integers.js';
import { clearManglings, commonManglings, inlineComment, severalLines, strayQuotes } from './manglings.js';
import { hasPlaceholder, type Repair, repair, replacing } from './repair.js';
import { parseIntegers, readSetting, type Setting } from './setting.js';
import type { Choice, ValueType } from './value-type.js';

const unexpanded = invalid(
  'it holds a template or variable that nothing filled in',
  'render the template with a value, or define the name in [variables] and write it as ${name}',
);

export function checkValue(key: string, type: ValueType, value: string | undefined): Finding | undefined {
  if (type.kind === 'readOnly') {
    return finding('InvalidSysctlValue', `${quoteKey(key)} is read-only, so it takes no value; remove it`);
  }
  if (value === undefined) return undefined;
  const fault = faultOf(key, type, readSetting(value));
  return fault && worded(key, value, fault);
}

/** For a key whose type is not known. It never gives an error. */
export function checkUntypedValue(key: string, value: string): Finding | undefined {
  const { text, operand, operator } = readSetting(value);
  if (hasPlaceholder(text)) return worded(key, value, { ...unexpanded, invalid: false });
  if (parseIntegers(operand) !== undefined) return undefined;
  const mended = repair(operand, clearManglings(key));
  if (mended.cause === undefined || parseIntegers(mended.text) === undefined) return undefined;
  return worded(key, value, surprising(mended.cause, didYouMean(operator + mended.text)));
}

function worded(key: string, value: string, fault: Fault): Finding {
  const subject = `${quote(readSetting(value).text)} is ${fault.invalid ? 'not a valid' : 'a doubtful'} value for ${quoteKey(key)}`;
  return finding(
    fault.invalid ? 'InvalidSysctlValue' : 'SurprisingSysctlValue',
    `${subject}: ${fault.cause}; ${fault.fix}`,
  );
}

function faultOf(key: string, type: Exclude<ValueType, { kind: 'readOnly' }>, setting: Setting): Fault | undefined {
  const { text } = setting;
  if (type.kind !== 'text' && (hasPlaceholder(text) || text.includes('$'))) return unexpanded;
  switch (type.kind) {
    case 'integers':
      return checkIntegers(key, type, setting);
    case 'choice':
      return checkChoice(type, text);
    case 'ranges':
      return checkRanges(type.max, text);
    case 'mask':
      return checkMask(text);
    case 'text':
      return checkText(text);
    case 'action':
      return surprising(
        'the key is a one-off action that most kernels do not let anyone read, and TuneD skips a key that it cannot read',
        'remove it',
      );
  }
}

function checkChoice({ words, open }: Choice, text: string): Fault | undefined {
  if (words.includes(text)) return undefined;
  const mended = repair(text, commonManglings);
  const meant = nearest(mended.text, words) ?? nearest(mended.text.replaceAll('-', '_'), words);
  // A module or a BPF program can add any name, so a well-formed one is doubted only when it is close to a known one.
  if (open && /^[\w.]+$/.test(text)) {
    return meant === undefined ? undefined : surprising('mainline kernels know no such name', didYouMean(meant));
  }
  const fix =
    meant === undefined
      ? `write ${open ? 'one name, such as' : 'one of'} ${words.slice(0, 3).join(', ')}`
      : didYouMean(meant);
  return invalid(mended.cause ?? 'the kernel knows no such name', fix);
}

const listManglings: readonly Repair[] = [
  ...commonManglings.filter((mangling) => mangling !== inlineComment),
  replacing(/(?<=\d);(?=\d)/g, ',', 'the items must be separated by commas'),
  inlineComment,
  replacing(/^\[(.*)\]$/, '$1', 'the kernel reads no brackets'),
  replacing(/\s*(?:-|:|\.\.)\s*/g, '-', 'a range is two numbers joined by "-"'),
  replacing(/\s*,\s*|\s+/g, ',', 'the items must be separated by commas alone'),
];

function checkRanges(max: number, text: string): Fault | undefined {
  const wanted = `write numbers up to ${max} and ranges, such as "1,4-7"`;
  const items = parseRanges(text);
  if (items === undefined) {
    const mended = repair(text, listManglings);
    const sound = mended.cause !== undefined && mended.text !== '' && parseRanges(mended.text) !== undefined;
    return invalid(mended.cause ?? 'it is not a list of numbers and ranges', sound ? didYouMean(mended.text) : wanted);
  }
  if (items.some((ends) => ends.some((end) => end > max))) return invalid('it is out of range', wanted);
  const backwards = items.some(([low = 0, high = low]) => low > high);
  const meant = items.map((ends) => ends.toSorted((a, b) => a - b).join('-')).join(',');
  return backwards ? invalid('the lower end of a range must come first', didYouMean(meant)) : undefined;
}

function parseRanges(text: string): number[][] | undefined {
  const items = text
    .trim()
    .split(/[,\n]/)
    .filter((item) => item !== '');
  const ends = items.map((item) => item.split('-'));
  const sound = ends.every((pair) => pair.length <= 2 && pair.every((end) => /^(?:\d+|0x[\da-f]+)$/i.test(end)));
  return sound ? ends.map((pair) => pair.map(Number)) : undefined;
}

const maskManglings: readonly Repair[] = [...commonManglings, replacing(/\b0x/gi, '', 'a mask takes no "0x"')];

function checkMask(text: string): Fault | undefined {
  const isMask = (candidate: string): boolean => /^[\da-f,]*$/i.test(candidate.trim());
  if (isMask(text)) return undefined;
  const mended = repair(text, maskManglings);
  const fix = isMask(mended.text) ? didYouMean(mended.text) : 'write one such as "f", or use ${f:cpulist2hex:0-3}';
  return invalid(mended.cause ?? 'it is not a hexadecimal CPU mask', fix);
}

/** Free text may be a command, with signs of its own, so only what wraps or trails all of it is doubted. */
const textManglings: readonly Repair[] = [
  { cause: strayQuotes.cause, apply: (text) => text.replace(/^['"\u2018\u201c]([^'"]*)['"\u2019\u201d]$/, '$1') },
  { cause: inlineComment.cause, apply: (text) => (text.startsWith('|') ? text : text.replace(/\s+;.*/, '')) },
];

function checkText(text: string): Fault | undefined {
  const lines = repair(text, [severalLines]);
  if (lines.cause !== undefined) return invalid(lines.cause, didYouMean(lines.text));
  if (hasPlaceholder(text) && !text.startsWith('|')) return { ...unexpanded, invalid: false };
  const mended = repair(text, textManglings);
  return mended.cause === undefined ? undefined : surprising(mended.cause, didYouMean(mended.text));
}

import type { Finding } from '../../api/problem.js';
import { quote } from '../../text/findings.js';
import { nearest } from '../../text/nearest.js';
import type { ValueType, WordType } from './catalogue/value-type.js';
import { didYouMean, quoteKey, surprisingValue, sysctlFinding, type ValueProblem, wrongValue } from './findings.js';
import { untypedMistakes } from './integer-mistakes.js';
import { checkIntegers } from './integers.js';
import {
  type CommonMistake,
  correctMistakes,
  hasPlaceholder,
  inlineComment,
  mistake,
  severalLines,
  strayQuotes,
  valueMistakes,
} from './mistakes.js';
import { parseIntegers, type SysctlValue } from './parse-value.js';

const unexpanded = wrongValue(
  'it holds a template or variable that nothing filled in',
  'render the template with a value, or define the name in [variables] and write it as ${name}',
);

/** A key whose type is not known never gets an error. `value` is undefined when it depends on the host. */
export function checkValue(key: string, type: ValueType | undefined, value: SysctlValue | undefined): Finding[] {
  if (type?.kind === 'readOnly') {
    return [sysctlFinding('InvalidSysctlValue', `${quoteKey(key)} is read-only, so it takes no value; remove it`)];
  }
  if (value === undefined) return [];
  const problem = type === undefined ? checkUntyped(key, value) : checkTyped(key, type, value);
  if (problem === undefined) return [];
  const rest = `value for ${quoteKey(key)}: ${problem.cause}; ${problem.fix}`;
  return problem.isInvalid
    ? [sysctlFinding('InvalidSysctlValue', `${quote(value.text)} is not a valid ${rest}`)]
    : [sysctlFinding('SurprisingSysctlValue', `${quote(value.text)} is a doubtful ${rest}`)];
}

function checkUntyped(key: string, { text, operand, operator }: SysctlValue): ValueProblem | undefined {
  if (hasPlaceholder(text)) return { ...unexpanded, isInvalid: false };
  if (parseIntegers(operand) !== undefined) return undefined;
  const corrected = correctMistakes(operand, untypedMistakes(key));
  if (corrected.cause === undefined || parseIntegers(corrected.text) === undefined) return undefined;
  return surprisingValue(corrected.cause, didYouMean(operator + corrected.text));
}

function checkTyped(
  key: string,
  type: Exclude<ValueType, { kind: 'readOnly' }>,
  value: SysctlValue,
): ValueProblem | undefined {
  const { text } = value;
  if (type.kind !== 'text' && (hasPlaceholder(text) || text.includes('$'))) return unexpanded;
  switch (type.kind) {
    case 'integers':
      return checkIntegers(key, type, value);
    case 'word':
      return checkWord(type, text);
    case 'ranges':
      return checkRanges(type.max, text);
    case 'mask':
      return checkMask(text);
    case 'text':
      return checkText(text);
    case 'action':
      return surprisingValue(
        'the key is a one-off action that most kernels do not let anyone read, and TuneD skips a key that it cannot read',
        'remove it',
      );
  }
}

function checkWord({ words, open }: WordType, text: string): ValueProblem | undefined {
  if (words.includes(text)) return undefined;
  const corrected = correctMistakes(text, valueMistakes);
  const meant = nearest(corrected.text, words) ?? nearest(corrected.text.replaceAll('-', '_'), words);
  // A module or a BPF program can add any name, so a well-formed one is doubted only when it is close to a known one.
  if (open && /^[\w.]+$/.test(text)) {
    return meant === undefined ? undefined : surprisingValue('mainline kernels know no such name', didYouMean(meant));
  }
  const fix =
    meant === undefined
      ? `write ${open ? 'one name, such as' : 'one of'} ${words.slice(0, 3).join(', ')}`
      : didYouMean(meant);
  return wrongValue(corrected.cause ?? 'the kernel knows no such name', fix);
}

const listMistakes: readonly CommonMistake[] = [
  ...valueMistakes.filter((one) => one !== inlineComment),
  mistake(/(?<=\d);(?=\d)/g, ',', 'the items must be separated by commas'),
  inlineComment,
  mistake(/^\[(.*)\]$/, '$1', 'the kernel reads no brackets'),
  mistake(/\s*(?:-|:|\.\.)\s*/g, '-', 'a range is two numbers joined by "-"'),
  mistake(/\s*,\s*|\s+/g, ',', 'the items must be separated by commas alone'),
];

function checkRanges(max: number, text: string): ValueProblem | undefined {
  const wanted = `write numbers up to ${max} and ranges, such as "1,4-7"`;
  const items = parseRanges(text);
  if (items === undefined) {
    const corrected = correctMistakes(text, listMistakes);
    const sound = corrected.cause !== undefined && corrected.text !== '' && parseRanges(corrected.text) !== undefined;
    return wrongValue(
      corrected.cause ?? 'it is not a list of numbers and ranges',
      sound ? didYouMean(corrected.text) : wanted,
    );
  }
  if (items.some((ends) => ends.some((end) => end > max))) return wrongValue('it is out of range', wanted);
  const backwards = items.some(([low = 0, high = low]) => low > high);
  const meant = items.map((ends) => ends.toSorted((a, b) => a - b).join('-')).join(',');
  return backwards ? wrongValue('the lower end of a range must come first', didYouMean(meant)) : undefined;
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

const maskMistakes: readonly CommonMistake[] = [...valueMistakes, mistake(/\b0x/gi, '', 'a mask takes no "0x"')];

function checkMask(text: string): ValueProblem | undefined {
  const isMask = (candidate: string): boolean => /^[\da-f,]*$/i.test(candidate.trim());
  if (isMask(text)) return undefined;
  const corrected = correctMistakes(text, maskMistakes);
  const fix = isMask(corrected.text)
    ? didYouMean(corrected.text)
    : 'write one such as "f", or use ${f:cpulist2hex:0-3}';
  return wrongValue(corrected.cause ?? 'it is not a hexadecimal CPU mask', fix);
}

/** Free text may be a command, with signs of its own, so only what wraps or trails all of it is doubted. */
const textMistakes: readonly CommonMistake[] = [
  { cause: strayQuotes.cause, correct: (text) => text.replace(/^['"\u2018\u201c]([^'"]*)['"\u2019\u201d]$/, '$1') },
  { cause: inlineComment.cause, correct: (text) => (text.startsWith('|') ? text : text.replace(/\s+;.*/, '')) },
];

function checkText(text: string): ValueProblem | undefined {
  const lines = correctMistakes(text, [severalLines]);
  if (lines.cause !== undefined) return wrongValue(lines.cause, didYouMean(lines.text));
  if (hasPlaceholder(text) && !text.startsWith('|')) return { ...unexpanded, isInvalid: false };
  const corrected = correctMistakes(text, textMistakes);
  return corrected.cause === undefined ? undefined : surprisingValue(corrected.cause, didYouMean(corrected.text));
}

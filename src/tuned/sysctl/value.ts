import type { Finding } from '../../api/problem.js';
import { quote } from '../../text/findings.js';
import { nearest } from '../../text/nearest.js';
import type { ValueType, WordType } from './catalogue/value-type.js';
import { didYouMean, quoteKey, surprisingValue, sysctlFinding, type ValueProblem, wrongValue } from './findings.js';
import { untypedMistakes } from './integer-mistakes.js';
import { checkIntegers } from './integers.js';
import { causes, correctMistakes, type Mistake, placeholder, severalLines, valueMistakes, whole } from './mistakes.js';
import { parseIntegers, parseSysctlValue, type SysctlValue } from './parse-value.js';
import { checkRanges } from './ranges.js';

type WritableType = Exclude<ValueType, { kind: 'readOnly' }>;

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
  const problem = problemIn(key, type, value);
  if (problem === undefined) return [];
  const { text, cause } = correctMistakes(value.text, problem.mistakes ?? []);
  const isMended = cause !== undefined && text !== '' && !problemIn(key, type, parseSysctlValue(text))?.isInvalid;
  const rest = `value for ${quoteKey(key)}: ${cause ?? problem.cause}; ${isMended ? didYouMean(text) : problem.fix}`;
  return problem.isInvalid
    ? [sysctlFinding('InvalidSysctlValue', `${quote(value.text)} is not a valid ${rest}`)]
    : [sysctlFinding('SurprisingSysctlValue', `${quote(value.text)} is a doubtful ${rest}`)];
}

function problemIn(key: string, type: WritableType | undefined, value: SysctlValue): ValueProblem | undefined {
  const { text } = value;
  if (type === undefined) return checkUntyped(key, value);
  if (type.kind !== 'text' && (placeholder.test(text) || text.includes('$'))) return unexpanded;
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

function checkUntyped(key: string, { text, operand, operator }: SysctlValue): ValueProblem | undefined {
  if (placeholder.test(text)) return { ...unexpanded, isInvalid: false };
  if (parseIntegers(operand) !== undefined) return undefined;
  const corrected = correctMistakes(operand, untypedMistakes(key));
  if (corrected.cause === undefined || parseIntegers(corrected.text) === undefined) return undefined;
  return surprisingValue(corrected.cause, didYouMean(operator + corrected.text));
}

function checkWord({ words, open }: WordType, text: string): ValueProblem | undefined {
  const nearestTo = (word: string): string | undefined => nearest(word.replaceAll('-', '_'), words);
  // A module or a BPF program can add any name, so a well-formed one is doubted only when it is close to a known one.
  if (words.includes(text) || (open && /^[\w.]+$/.test(text))) {
    const meant = nearestTo(text) ?? text;
    return meant === text ? undefined : surprisingValue('mainline kernels know no such name', didYouMean(meant));
  }
  const cause = 'the kernel knows no such name';
  const fix = `write ${open ? 'one name, such as' : 'one of'} ${words.slice(0, 3).join(', ')}`;
  return wrongValue(cause, fix, [...valueMistakes, [whole, nearestTo, cause]]);
}

function checkMask(text: string): ValueProblem | undefined {
  if (/^[\da-f,]*$/i.test(text.trim())) return undefined;
  const mistakes: Mistake[] = [...valueMistakes, [/\b0x/gi, '', 'a mask takes no "0x"']];
  return wrongValue('it is not a hexadecimal CPU mask', 'write one such as "f", or use ${f:cpulist2hex:0-3}', mistakes);
}

/** Free text may be a command, with signs of its own, so only what wraps or trails all of it is doubted. */
const textMistakes: readonly Mistake[] = [
  [/^['"\u2018\u201c]([^'"]*)['"\u2019\u201d]$/, '$1', causes.quotes],
  [/^(?!\|)(.*?)\s+;.*/, '$1', causes.comment],
];

function checkText(text: string): ValueProblem | undefined {
  if (text.includes('\n')) return wrongValue(causes.lines, 'write it on one line', [severalLines]);
  if (placeholder.test(text) && !text.startsWith('|')) return { ...unexpanded, isInvalid: false };
  const corrected = correctMistakes(text, textMistakes);
  return corrected.cause === undefined ? undefined : surprisingValue(corrected.cause, didYouMean(corrected.text));
}

import type { IntegerBounds, IntegersType } from './catalogue/value-type.js';
import { didYouMean, surprisingValue, type ValueProblem, wrongValue } from './findings.js';
import { integerMistakes } from './integer-mistakes.js';
import { causes } from './mistakes.js';
import { parseIntegers, type SysctlValue, splitFields } from './parse-value.js';

/** At the smallest page size. */
const twoPagesBytes = 8192n;

export function checkIntegers(key: string, type: IntegersType, value: SysctlValue): ValueProblem | undefined {
  const { operator, operand } = value;
  const numbers = parseIntegers(operand);
  // TuneD compares only one decimal number, and passes any other operator on to the kernel.
  const hasStrayOperator = operator !== '' && (type.fields > 1 || /x/i.test(operand));
  if (numbers === undefined || numbers.length > type.fields || hasStrayOperator) return unparsable(key, type, operand);
  // TuneD never writes a floor below the range, nor a ceiling above it.
  const written = numbers.filter((n) => !(operator === '>' && n <= type.min) && !(operator === '<' && n >= type.max));
  return refused(type, written) ?? octal(value, numbers) ?? (operator === '' ? unlikely(type, numbers) : undefined);
}

function unparsable(key: string, type: IntegersType, operand: string): ValueProblem {
  if (type.ratioKey !== undefined && operand.endsWith('%'))
    return wrongValue('only the [vm] section reads a percentage here', `set "${type.ratioKey}" instead`);
  if (operand.trim() === '') return wrongValue('the number is missing', howToWrite(type));
  const cause = /^\d{1,20} ?[a-z]{1,7}$/i.test(operand) ? causes.units : 'the kernel reads only whole numbers here';
  return wrongValue(cause, howToWrite(type), integerMistakes(key, type));
}

function refused(type: IntegersType, numbers: readonly bigint[]): ValueProblem | undefined {
  if (numbers.some((number) => isOutside(number, type))) return wrongValue('it is out of range', howToWrite(type));
  if (type.needsTwoPages && numbers.some((number) => number > 0n && number < twoPagesBytes)) {
    return wrongValue(
      'it is less than two pages',
      `write at least ${twoPagesBytes}, or set "${type.ratioKey}" instead`,
    );
  }
  return type.ascending === 'required' ? unsorted(numbers, wrongValue) : undefined;
}

function octal({ operator, operand }: SysctlValue, numbers: readonly bigint[]): ValueProblem | undefined {
  const fields = splitFields(operand);
  if (!fields.some((field) => /^-?0+[1-7]\d/.test(field))) return undefined;
  const decimal = fields.map((field) => field.replace(/^(-?)0+(?=\d)/, '$1')).join(' ');
  return surprisingValue(
    `a leading zero makes a number octal, so the kernel reads ${numbers.join(' ')}`,
    didYouMean(operator + decimal),
  );
}

function unlikely(type: IntegersType, numbers: readonly bigint[]): ValueProblem | undefined {
  const { documented } = type;
  if (numbers.length < type.leastFields) {
    const cause = `it gives ${numbers.length} of ${type.fields} numbers, and the rest keep their old values`;
    return surprisingValue(cause, `write all ${type.fields}`);
  }
  if (documented !== undefined && numbers.some((number) => isOutside(number, documented))) {
    return surprisingValue('it has no documented meaning, and some kernels may refuse it', howToWrite(type));
  }
  if (type.ratioKey !== undefined && numbers[0] === 0n) {
    const cause = 'the kernel refuses 0, so this works only where the value is 0 already';
    return surprisingValue(cause, `set "${type.ratioKey}" instead, which zeroes it`);
  }
  return type.ascending === 'expected' ? unsorted(numbers, surprisingValue) : undefined;
}

function howToWrite(type: IntegersType): string {
  const { min, max } = type.documented ?? type;
  if (type.fields === 1 && min === 0n && max === 1n) return 'write 0 or 1';
  const span = min < -(2n ** 30n) ? `up to ${max}` : `from ${min} to ${max}`;
  if (type.fields === 1) return `write a whole number ${span}`;
  return `write ${type.leastFields < type.fields ? 'at most ' : ''}${type.fields} whole numbers ${span}, separated by spaces`;
}

function isOutside(number: bigint, bounds: IntegerBounds): boolean {
  return number < bounds.min || number > bounds.max;
}

function unsorted(numbers: readonly bigint[], problem: typeof surprisingValue): ValueProblem | undefined {
  const sorted = numbers.toSorted((a, b) => Number(a - b)).join(' ');
  const cause = 'the numbers must go from lowest to highest';
  return numbers.join(' ') === sorted ? undefined : problem(cause, didYouMean(sorted));
}

import { didYouMean, type Fault, invalid, surprising } from './fault.js';
import { integerManglings, unitsCause } from './manglings.js';
import { repair } from './repair.js';
import { fieldsOf, parseIntegers, type Setting } from './setting.js';
import type { Bounds, Integers } from './value-type.js';

/** These read 0 while their `_ratio` twin is in use, but refuse to be written 0. */
const zeroRefused = /^vm\.dirty_(?:background_)?bytes$/;
/** Two pages, at the smallest page size. */
const leastDirtyBytes = 8192n;

export function checkIntegers(key: string, type: Integers, setting: Setting): Fault | undefined {
  const { operator, operand } = setting;
  if (operator !== '' && type.fields > 1) {
    const cause = `TuneD compares only single numbers, and passes the "${operator}" on to the kernel`;
    return invalid(
      cause,
      parseIntegers(operand) === undefined ? `write ${describe(type)}` : didYouMean(operand.trim()),
    );
  }
  const numbers = parseIntegers(operand);
  if (numbers === undefined || numbers.length > type.fields) return unparsable(key, type, setting, numbers?.length);
  if (operator !== '' && /x/i.test(operand)) {
    return invalid('TuneD compares only decimal numbers', didYouMean(`${operator}${numbers.join(' ')}`));
  }
  // TuneD never writes a floor below the range, nor a ceiling above it.
  const written = numbers.filter((n) => !(operator === '>' && n <= type.min) && !(operator === '<' && n >= type.max));
  return (
    refused(key, type, written) ??
    octal(setting, numbers) ??
    (operator === '' ? unlikely(key, type, numbers) : undefined)
  );
}

function unparsable(key: string, type: Integers, setting: Setting, count: number | undefined): Fault {
  const { operator, operand } = setting;
  const { text, cause } = repair(operand, integerManglings(key, type.fields));
  const numbers = parseIntegers(text);
  const sound = numbers !== undefined && numbers.length <= type.fields && refused(key, type, numbers) === undefined;
  const wanted = `write ${describe(type)}`;

  if (zeroRefused.test(key) && operand.endsWith('%')) {
    return invalid('only the [vm] section reads a percentage here', `set "${key.replace('bytes', 'ratio')}" instead`);
  }
  if (cause !== undefined && sound) {
    const orEqual = operator !== '' && operand.startsWith('=');
    return invalid(orEqual ? `TuneD knows "${operator}" but not "${operator}="` : cause, didYouMean(operator + text));
  }
  if (/^=\s*[<>]\s*\d+$/.test(operand)) return invalid('it has one "=" too many', didYouMean(operand.slice(1).trim()));
  if (count !== undefined) {
    const takes = type.fields === 1 ? 'one' : String(type.fields);
    const first = fieldsOf(operand).slice(0, type.fields).join(' ');
    return invalid(`it has ${count} numbers, and the key takes ${takes}`, didYouMean(operator + first));
  }
  if (operand.trim() === '') return invalid('the number is missing', wanted);
  const otherwise = /^\d{1,20} ?[a-z]{1,7}$/i.test(operand) ? unitsCause : 'the kernel reads only whole numbers here';
  return invalid(cause ?? otherwise, wanted);
}

function refused(key: string, type: Integers, numbers: readonly bigint[]): Fault | undefined {
  if (numbers.some((number) => isOutside(number, type)))
    return invalid('it is out of range', `write ${describe(type)}`);
  if (key === 'vm.dirty_bytes' && numbers.some((number) => number > 0n && number < leastDirtyBytes)) {
    return invalid('it is less than two pages', `write at least ${leastDirtyBytes}, or set "vm.dirty_ratio" instead`);
  }
  if (type.ascending === 'required' && !isAscending(numbers)) {
    return invalid('the lower end must come first', didYouMean(sorted(numbers)));
  }
  return undefined;
}

function octal({ operator, operand }: Setting, numbers: readonly bigint[]): Fault | undefined {
  const fields = fieldsOf(operand);
  if (!fields.some((field) => /^-?0+[1-7]\d/.test(field))) return undefined;
  const decimal = fields.map((field) => field.replace(/^(-?)0+(?=\d)/, '$1')).join(' ');
  return surprising(
    `a leading zero makes a number octal, so the kernel reads ${numbers.join(' ')}`,
    didYouMean(operator + decimal),
  );
}

function unlikely(key: string, type: Integers, numbers: readonly bigint[]): Fault | undefined {
  const { documented } = type;
  if (numbers.length < type.leastFields) {
    const cause = `it gives ${numbers.length} of ${type.fields} numbers, and the rest keep their old values`;
    return surprising(cause, `write all ${type.fields}`);
  }
  if (documented !== undefined && numbers.some((number) => isOutside(number, documented))) {
    return surprising('it has no documented meaning, and some kernels may refuse it', `write ${describe(type)}`);
  }
  if (type.ascending === 'expected' && !isAscending(numbers)) {
    return surprising('the numbers should go from lowest to highest', didYouMean(sorted(numbers)));
  }
  if (zeroRefused.test(key) && numbers[0] === 0n) {
    const cause = 'the kernel refuses 0, so this works only where the value is 0 already';
    return surprising(cause, `set "${key.replace('bytes', 'ratio')}" instead, which zeroes it`);
  }
  return undefined;
}

function describe(type: Integers): string {
  const { min, max } = type.documented ?? type;
  if (type.fields === 1 && min === 0n && max === 1n) return '0 or 1';
  const span = min < -(2n ** 30n) ? `up to ${max}` : `from ${min} to ${max}`;
  if (type.fields === 1) return `a whole number ${span}`;
  return `${type.leastFields < type.fields ? 'at most ' : ''}${type.fields} whole numbers ${span}, separated by spaces`;
}

function isOutside(number: bigint, bounds: Bounds): boolean {
  return number < bounds.min || number > bounds.max;
}

function isAscending(numbers: readonly bigint[]): boolean {
  return numbers.join(' ') === sorted(numbers);
}

function sorted(numbers: readonly bigint[]): string {
  return numbers.toSorted((a, b) => Number(a - b)).join(' ');
}

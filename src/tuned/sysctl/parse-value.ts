/** A value as TuneD's sysctl plugin sees it. */
export interface SysctlValue {
  /** Without the one pair of double quotes that TuneD removes. */
  readonly text: string;
  /** `>` writes only to raise the value, and `<` only to lower it. */
  readonly operator: '>' | '<' | '';
  /** What follows the operator. */
  readonly operand: string;
}

export function parseSysctlValue(value: string): SysctlValue {
  const text = /^"([^\n]*)"$/.exec(value)?.[1] ?? value;
  const first = text[0];
  return first === '>' || first === '<'
    ? { text, operator: first, operand: text.slice(1) }
    : { text, operator: '', operand: text };
}

export function splitFields(text: string): string[] {
  return text.split(/[ \t\n\r]+/).filter((field) => field !== '');
}

/** Longer than any 64-bit number in any base. */
const maxNumberLength = 32;

/** A number as the kernel reads it: no plus sign, `0x` for hexadecimal and a leading zero for octal. */
function parseInteger(field: string): bigint | undefined {
  if (field.length > maxNumberLength) return undefined;
  const [, sign, digits] = /^(-?)(0x[\da-f]+|0[0-7]*|[1-9]\d*)$/i.exec(field) ?? [];
  if (digits === undefined) return undefined;
  const size = BigInt(/^0\d/.test(digits) ? `0o${digits}` : digits);
  return sign === '-' ? -size : size;
}

/** Undefined unless there is a field and every field is a number. */
export function parseIntegers(text: string): bigint[] | undefined {
  const fields = splitFields(text);
  const numbers = fields.map(parseInteger).filter((number) => number !== undefined);
  return numbers.length > 0 && numbers.length === fields.length ? numbers : undefined;
}

export function singleInteger({ operand }: SysctlValue): bigint | undefined {
  const numbers = parseIntegers(operand);
  return numbers?.length === 1 ? numbers[0] : undefined;
}

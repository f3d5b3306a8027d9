export interface IntegerBounds {
  readonly min: bigint;
  readonly max: bigint;
}

/** Whole numbers separated by white space. No supported kernel takes one outside the bounds. */
export interface IntegersType extends IntegerBounds {
  readonly kind: 'integers';
  readonly fields: number;
  /** Fewer fields than this are taken too, but are probably a slip. */
  readonly leastFields: number;
  /** The values with a documented meaning, where some kernel takes others too. */
  readonly documented?: IntegerBounds;
  readonly ascending?: 'required' | 'expected';
  /** The key that gives these bytes as a percentage. While it does, this one reads 0, which it refuses as a value. */
  readonly ratioKey?: string;
  readonly needsTwoPages?: boolean;
}

export interface WordType {
  readonly kind: 'word';
  readonly words: readonly string[];
  /** A module or a newer kernel can add words. */
  readonly open: boolean;
}

export type ValueType =
  | IntegersType
  | WordType
  /** Numbers and ranges, such as `80,8000-8080`. It may be empty. */
  | { readonly kind: 'ranges'; readonly max: number }
  /** A hexadecimal CPU mask, such as `ff,00000001`. */
  | { readonly kind: 'mask' }
  | { readonly kind: 'text' }
  | { readonly kind: 'readOnly' }
  /** Write-only: a write makes the kernel do something once. */
  | { readonly kind: 'action' };

const intMin = -(2n ** 31n);
const intMax = 2n ** 31n - 1n;
const uintMax = 2n ** 32n - 1n;
const ulongMax = 2n ** 64n - 1n;

export function range(min: number | bigint, max: number | bigint): IntegersType {
  return { kind: 'integers', fields: 1, leastFields: 1, min: BigInt(min), max: BigInt(max) };
}

/** Up to the largest C `int`. */
export function atLeast(min: number): IntegersType {
  return range(min, intMax);
}

/** 32 bits, signed or not: for keys whose sign or bounds differ between kernels. */
export const int = range(intMin, uintMax);
export const signed = range(intMin, intMax);
/** 64 bits, signed or not. */
export const long = range(-(2n ** 63n), ulongMax);
export const ulong = range(0, ulongMax);
export const bool = range(0, 1);
export const percent = range(0, 100);

export function documented(min: number, max: number): IntegersType {
  return { ...int, documented: { min: BigInt(min), max: BigInt(max) } };
}

/** On or off, where some kernel takes any number. */
export const flag = documented(0, 1);

export function vector(
  fields: number,
  each: IntegersType,
  options: Partial<Pick<IntegersType, 'leastFields' | 'ascending'>> = {},
): IntegersType {
  return { ...each, fields, leastFields: fields, ...options };
}

export function oneOf(words: string): WordType {
  return { kind: 'word', words: words.split(' '), open: false };
}

export function suchAs(words: string): WordType {
  return { ...oneOf(words), open: true };
}

export function ranges(max: number): ValueType {
  return { kind: 'ranges', max };
}

export const mask: ValueType = { kind: 'mask' };
export const text: ValueType = { kind: 'text' };
export const readOnly: ValueType = { kind: 'readOnly' };
export const action: ValueType = { kind: 'action' };

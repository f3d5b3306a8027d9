import { isUtf8 } from 'node:buffer';
import { fromBase64 } from '../../api/inline-content.js';

/** An integer is a bigint, so that it is never rounded. A `number` was written as a float. */
export type ScalarValue = string | bigint | number | boolean | null;

export const standardTagPrefix = 'tag:yaml.org,2002:';

/** What an unquoted scalar means to Kubernetes: YAML 1.1 with Go's numbers, and no dates or base 60. */
export function resolvePlain(text: string): ScalarValue {
  if (/^(?:|~|null|Null|NULL)$/.test(text)) return null;
  if (/^(?:y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/.test(text)) return true;
  if (/^(?:n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/.test(text)) return false;
  if (!/^[-+.\d]/.test(text)) return text;
  if (/^[-+]?\.(?:inf|Inf|INF)$/.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  if (/^\.(?:nan|NaN|NAN)$/.test(text)) return Number.NaN;
  // After a leading dot, Go takes an underscore only between two digits.
  if (text.startsWith('.') && /\D_|_(?!\d)/.test(text)) return text;
  const digits = text.replaceAll('_', '');
  return integerOf(digits) ?? floatOf(digits) ?? text;
}

function integerOf(digits: string): bigint | undefined {
  const unsigned = digits.replace(/^[-+]/, '');
  if (!/^(?:0x[\da-f]+|0o[0-7]+|0b[01]+|0[0-7]*|[1-9]\d*)$/i.test(unsigned)) return undefined;
  const literal = unsigned.replace(/^0(?=\d)/, '0o');
  if (!Number.isFinite(Number(literal))) return undefined;
  const value = digits.startsWith('-') ? -BigInt(literal) : BigInt(literal);
  // Go rounds a decimal past 64 bits to a float. We keep its digits.
  return !literal.startsWith('0') || (value >= -(2n ** 63n) && value < 2n ** 64n) ? value : undefined;
}

function floatOf(digits: string): number | undefined {
  if (!/^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i.test(digits)) return undefined;
  const value = Number(digits);
  return Number.isFinite(value) ? value : undefined;
}

/** The value under an explicit tag, or undefined if the text does not fit it. Unknown tags leave text. */
export function resolveTagged(tag: string, text: string): ScalarValue | undefined {
  const value = resolvePlain(text);
  const type = tag.startsWith(standardTagPrefix) ? tag.slice(standardTagPrefix.length) : '';
  if (type === 'null') return value === null ? value : undefined;
  if (type === 'bool') return typeof value === 'boolean' ? value : undefined;
  if (type === 'int') return typeof value === 'bigint' ? value : undefined;
  if (type === 'float') return typeof value === 'bigint' || typeof value === 'number' ? Number(value) : undefined;
  if (type !== 'binary') return text;
  const bytes = fromBase64(text);
  return bytes && isUtf8(bytes) ? bytes.toString() : undefined;
}

/** The string that Kubernetes makes of a scalar where a string is wanted. */
export function spell(value: NonNullable<ScalarValue>): string {
  return typeof value === 'number' ? spellFloat(Math.fround(value)) : String(value);
}

/** Go's shortest `%g` of a 32-bit float. */
function spellFloat(value: number): string {
  if (Number.isNaN(value)) return 'NaN';
  if (!Number.isFinite(value)) return value > 0 ? '+Inf' : '-Inf';
  if (Object.is(value, -0)) return '-0';
  let precision = 1;
  while (Math.fround(Number(value.toPrecision(precision))) !== value) precision += 1;
  const shortest = Number(value.toPrecision(precision));
  const scientific = shortest.toExponential();
  const exponent = Number(scientific.split('e')[1]);
  return exponent < -4 || exponent >= 6 ? scientific.replace(/(?<=e[-+])\d$/, '0$&') : String(shortest);
}

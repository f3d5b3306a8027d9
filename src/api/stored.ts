import isEqual from 'lodash/isEqual.js';
import type { z } from 'zod';

/** Reads one of our versioned JSON formats. Returns the document, or why it cannot be read. */
export function parseStored<T extends object>(
  schema: z.ZodType<T>,
  version: number,
  text: string | undefined,
): T | string {
  let value: unknown;
  try {
    value = JSON.parse(text ?? '');
  } catch {
    return 'it is not JSON';
  }
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const field = parsed.error.issues[0]?.path.join('.');
  return field === 'version' ? `it is not in format version ${version}` : `its field "${field}" is not valid`;
}

/** Whether two values would be stored alike, whatever the order of their keys. */
export function isSameData(a: object, b: object): boolean {
  return isEqual(JSON.parse(JSON.stringify(a)), JSON.parse(JSON.stringify(b)));
}

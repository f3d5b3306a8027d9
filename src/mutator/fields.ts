import isPlainObject from 'lodash/isPlainObject.js';
import type { Fields } from './ensurer.js';

export function isFields(value: unknown): value is Fields {
  return isPlainObject(value);
}

/** A JSON Merge Patch (RFC 7386): objects merge, `null` removes, and all else replaces. */
export function merged(target: unknown, patch: Fields): Fields {
  const result = new Map(Object.entries(isFields(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) result.delete(key);
    else result.set(key, isFields(value) ? merged(result.get(key), value) : value);
  }
  return Object.fromEntries(result);
}

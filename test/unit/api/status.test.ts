import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parseStatus } from '../../../src/api/status.js';

const stored = JSON.parse(readFileSync(new URL('../../fixtures/status-v1.json', import.meta.url), 'utf8'));

describe('a stored status', () => {
  it('of version 1 opens whole, also with fields that a later release added', () => {
    expect(parseStatus(JSON.stringify(stored))).toEqual(stored);
    expect(parseStatus(JSON.stringify({ ...stored, later: true }))).toEqual(stored);
  });

  it('says why it cannot be read', () => {
    expect(parseStatus(undefined)).toBe('it is not JSON');
    expect(parseStatus(JSON.stringify({ ...stored, version: 2 }))).toBe('it is not in format version 1');
    expect(parseStatus(JSON.stringify({ ...stored, since: 'today' }))).toBe('its field "since" is not valid');
  });
});

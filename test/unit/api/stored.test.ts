import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { keepUnknownFields, unknownFields } from '../../../src/api/stored.js';

const revision = z.object({ id: z.string() }).optional();
const schema = z.object({
  count: z.number().optional(),
  last: revision,
  previous: revision,
  byName: z.record(z.string(), z.object({ value: z.number() })).default({}),
  items: z
    .array(z.object({ type: z.string().optional(), text: z.string() }))
    .readonly()
    .optional(),
  either: z.union([z.string(), z.object({ path: z.string() })]).optional(),
  free: z.unknown().optional(),
});
const keep = (stored: unknown, next: object) => keepUnknownFields(schema, stored, next, ['id', 'type']);

describe('unknownFields', () => {
  it('finds them at any depth, even beside a fault', () => {
    const value = JSON.parse(`{
      "count": "many", "constructor": 1, "__proto__": {}, "last": [1], "free": {"any": 1},
      "byName": {"a": {"value": 1, "unit": {"deep": 1}}}, "items": [{"text": ""}, {"text": "", "at": null}],
      "either": {"path": "", "mode": 1}
    }`);
    const found = unknownFields(schema, value);
    expect(found.map(({ path }) => path.join('.'))).toEqual([
      'constructor',
      '__proto__',
      'byName.a.unit',
      'items.1.at',
      'either.mode',
    ]);
    expect(found[2]?.known).toEqual(['value']);
  });
});

describe('keepUnknownFields', () => {
  it('keeps them through a change, and brings back no known field that was removed', () => {
    const stored = { count: 1, extra: [1], byName: { a: { value: 1, unit: 's' }, b: { value: 2, unit: 'm' } } };
    expect(keep(stored, { byName: { a: { value: 5 } } })).toEqual({
      extra: [1],
      byName: { a: { value: 5, unit: 's' } },
    });
  });

  it('follows an object that has an identity, and gives its fields to no other', () => {
    const stored = { last: { id: 'b', extra: 'of b' }, previous: { id: 'a', extra: 'of a' } };
    expect(keep(stored, { last: { id: 'c' }, previous: { id: 'b' } })).toEqual({
      last: { id: 'c' },
      previous: { id: 'b', extra: 'of b' },
    });
  });

  it('follows the items of a list, by their identity or else by what is known of them', () => {
    const stored = {
      items: [
        { type: 'Ready', text: 'no', extra: 1 },
        { text: 'same', extra: 2 },
      ],
    };
    expect(keep(stored, { items: [{ text: 'new' }, { text: 'same' }, { type: 'Ready', text: 'yes' }] })).toEqual({
      items: [{ text: 'new' }, { text: 'same', extra: 2 }, { type: 'Ready', text: 'yes', extra: 1 }],
    });
  });

  it('gives back what was stored when nothing known has changed', () => {
    fc.assert(
      fc.property(fc.string(), fc.jsonValue(), (name, value) => {
        const extra = { [`x${name}`]: value };
        const stored = { ...extra, byName: { id: { value: 1, ...extra } }, either: { path: '', ...extra } };
        expect(keep(stored, schema.parse(stored))).toEqual(stored);
      }),
      { seed: 1 },
    );
  });
});

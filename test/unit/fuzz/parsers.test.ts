import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { damaged, scale, seed } from './mutations.js';
import { accepts, parsers } from './parsers.js';

describe.for(Object.entries(parsers))('the parser of a %s', ([, parser]) => {
  it('accepts the sample that is mutated', () => {
    expect(parser.read(parser.valid)).toBe(true);
  });

  it(`gives a result or its own error, whatever the text (SEED=${seed})`, { timeout: 60_000 * scale }, () => {
    const property = fc.property(damaged(parser.valid), (text) => void accepts(parser, text));
    fc.assert(property, { seed, numRuns: 200 * scale, includeErrorInReport: true });
  });
});

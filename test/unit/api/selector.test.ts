import { describe, expect, it } from 'vitest';
import { formatSelector, parseSelector, type Selector, selects } from '../../../src/api/selector.js';

function parsed(text: string): Selector {
  const selector = parseSelector(text);
  if (selector === undefined) throw new Error(`"${text}" was refused`);
  return selector;
}

describe('a label selector', () => {
  const labels = { shard: 'a', 'example.test/tier': 'gold', empty: '' };

  it.for([
    '',
    'shard',
    '!zone',
    'shard=a',
    'shard == a',
    'shard!=b',
    'zone!=a',
    'shard in (b, a)',
    'zone notin (a)',
    'empty=',
    'example.test/tier in (gold,silver),shard',
    '!constructor',
  ])('matches as kubectl does: "%s"', (text) => expect(selects(parsed(text), labels)).toBe(true));

  it.for(['zone', '!shard', 'shard=b', 'shard!=a', 'shard notin (a,b)', 'zone=', 'shard=a,zone', 'constructor'])(
    'fails to match as kubectl does: "%s"',
    (text) => expect(selects(parsed(text), labels)).toBe(false),
  );

  it.for([
    ',',
    'shard=a,',
    '=a',
    'shard=a b',
    'shard in a',
    'shard in (a',
    '!shard=a',
    'a/b/c',
    'shard===a',
    'x'.repeat(64),
  ])('is refused when it is not one: "%s"', (text) => expect(parseSelector(text)).toBeUndefined());

  it('has one spelling, so that replicas which word it differently share a Lease', () => {
    const spelling = formatSelector(parsed('zone in (b,a), shard==a,!old'));
    expect(formatSelector(parsed('!old,shard in (a),zone in (a, b)'))).toBe(spelling);
    expect(formatSelector(parsed(spelling))).toBe(spelling);
    expect(formatSelector(parsed('shard!=a'))).not.toBe(formatSelector(parsed('shard=a')));
  });
});

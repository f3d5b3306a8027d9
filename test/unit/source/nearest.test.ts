import { expect, it } from 'vitest';
import { nearest } from '../../../src/text/nearest.js';

const known = ['spec', 'kind', 'tuned', 'tuning', 'recommend', 'machineConfigLabels'];

it.each([
  ['SPEC', 'spec'],
  ['spce', 'spec'],
  ['knd', 'kind'],
  ['tunning', 'tuning'],
  ['reccomend', 'recommend'],
  ['machine_config_label', 'machineConfigLabels'],
])('takes %s for %s', (word, meant) => {
  expect(nearest(word, known)).toBe(meant);
});

it('finds nothing for unrelated, empty or huge words', () => {
  for (const word of ['colour', 'size', '', 'spec'.repeat(100_000)]) expect(nearest(word, known)).toBeUndefined();
});

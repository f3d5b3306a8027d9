import { expect, test } from 'vitest';
import type { Progress } from '../../../src/api/fleet-tuning.js';
import { DroppedFields } from '../../../src/controller/generator/dropped-fields.js';

const tuning = { uid: 'first', generation: 1 };
const kept: Progress = { attempt: 'a', revision: 'r', phase: 'Progressing', wave: 1 };

test.for(['harmed', 'replaces'])('a rollout whose %s is pruned is told once, and then tried now and then', (field) => {
  const [dropped, sent] = [new DroppedFields(), { ...kept, [field]: ['one'] }];
  expect(dropped.compare(tuning, sent, kept, 0)).toContain(`drops status.progress.${field}; apply`);
  expect(dropped.compare(tuning, sent, kept, 0)).toBeUndefined();
  expect([dropped.waitMs(tuning, 5000), dropped.waitMs({ ...tuning, generation: 2 }, 5000)]).toEqual([10_000, 0]);
  dropped.compare(tuning, sent, sent, 15_000);
  expect([dropped.faultOf(tuning), dropped.waitMs(tuning, 15_000)]).toEqual([undefined, 0]);
});

test('one that loses only what is for people goes on', () => {
  expect(new DroppedFields().compare(tuning, { ...kept, changes: ['a 1 → 2'] }, kept, 0)).toBeUndefined();
});

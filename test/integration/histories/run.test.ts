import { expect, test } from 'vitest';
import { eventually } from '../../support/index.js';
import { begin, histories } from './history.js';

test('the fixture holds all its histories', () => {
  expect(histories).toHaveLength(53);
});

test.concurrent.for(histories)('$name ends as recorded under run', async (history) => {
  const { pair, play, check } = await begin(history);
  let controller = pair.run();
  for (const step of history.steps) {
    await play(step);
    if (step.restart) {
      await controller.kill();
      controller = pair.run();
    }
    await pair.settle();
  }
  await eventually(check);
  await pair.settle();
  await check();
});

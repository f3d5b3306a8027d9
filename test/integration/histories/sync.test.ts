import { expect, test } from 'vitest';
import { begin, histories } from './history.js';

test.concurrent.for(histories)('$name ends as recorded under sync', async (history) => {
  const { pair, play, check } = await begin(history);
  for (const step of history.steps) {
    await play(step);
    expect((await pair.sync()).code).toBeOneOf([0, 1]);
  }
  await check();
});

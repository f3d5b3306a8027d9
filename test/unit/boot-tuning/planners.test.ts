import { expect, it } from 'vitest';
import { Planners } from '../../../src/mutator/boot-tuning/planners.js';
import { FakeClock } from '../../support/fake-clock.js';
import { moduleOf } from '../../support/module.js';
import { defer } from '../../support/scope.js';

/** Does what the pool's name says. */
const code = `
  export function planBlock({ pool }) {
    if (pool === 'hangs') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    if (pool !== 'answers') throw new Error('it broke');
    return { state: 'known' };
  }`;

it('answers for others while heavy pools hang, and gives up on those at the deadline', async () => {
  const clock = new FakeClock();
  const planners = new Planners({ clock, module: moduleOf(code), timeoutMs: 5000 });
  defer(() => planners.close());
  const ask = (pool: string, length = 0) => {
    const clusters = [{ name: 'blue', sources: [], ledger: 'x'.repeat(length) }];
    return planners.plan({ pool, clusters, former: [], allowsProgramKeys: false });
  };
  const unknown = (words: string) => ({ state: 'unknown', why: expect.stringContaining(words) });

  const hung = [ask('hangs'), ask('hangs', 100_000), ask('hangs', 100_000)];
  expect(await ask('throws')).toEqual(unknown('it broke'));
  expect(await ask('answers')).toEqual({ state: 'known' });
  expect(await ask('answers', 9 * 2 ** 20)).toEqual(unknown('over 8 MiB'));
  await clock.advance(5000);
  for (const plan of await Promise.all(hung)) expect(plan).toEqual(unknown('over 5s'));
  expect(await ask('answers', 100_000)).toEqual({ state: 'known' });
});

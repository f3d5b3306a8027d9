import { expect, it } from 'vitest';
import { ThreadPool } from '../../../src/runtime/thread-pool.js';
import { FakeClock } from '../../support/fake-clock.js';
import { moduleOf } from '../../support/module.js';
import { defer } from '../../support/scope.js';

const code = `
  export function obey(order) {
    if (order === 'hangs') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    if (order === 'grows') for (const held = []; ; ) held.push(new Array(10_000).fill(0.5));
    if (order !== 'answers') throw new Error('it broke');
    return 'answered';
  }`;

function start({ isWarm = false, module = moduleOf(code) } = {}) {
  const clock = new FakeClock();
  const pool = new ThreadPool<string, string>({ clock, module, name: 'obey', timeoutMs: 8000, isWarm });
  defer(() => pool.close());
  const run = (order: string, length = 0, startMs?: number) =>
    pool.run(order, length, startMs).catch((error: unknown) => error);
  return { clock, run };
}

it.for([{ isWarm: true }, { isWarm: false }])(
  'answers others while one small call and many large ones hang, and ends those at the deadline, with %j',
  async (options) => {
    const { clock, run } = start(options);
    const hung = [run('hangs'), ...Array.from({ length: 5 }, () => run('hangs', 100_000))];
    expect(await Promise.all([run('answers'), run('answers')])).toEqual(['answered', 'answered']);
    await clock.advance(8000);
    for (const error of await Promise.all(hung)) expect(error).toMatchObject({ limit: 'time' });
    expect(await run('answers', 100_000)).toBe('answered');
  },
);

it('gives a later call only the time that is left', async () => {
  const { clock, run } = start();
  const startMs = clock.elapsedMs();
  await clock.advance(7000);
  const hung = run('hangs', 0, startMs);
  await clock.advance(1000);
  expect(await hung).toMatchObject({ limit: 'time', message: 'it took over 8s' });
});

it('ends a call that needs too much memory, and goes on', async () => {
  const { run } = start();
  expect(await run('grows')).toMatchObject({ limit: 'memory' });
  expect(await run('answers')).toBe('answered');
});

it('reports a fault, and goes on', async () => {
  const { run } = start();
  expect(await run('throws')).toMatchObject({ message: 'it broke' });
  expect(await run('answers')).toBe('answered');
});

it('reports a module that cannot be loaded', async () => {
  const { run } = start({ module: moduleOf("throw new Error('no start');") });
  expect(await run('answers')).toMatchObject({ message: 'no start' });
});

import { expect, it } from 'vitest';
import type { Case } from '../../../src/webhook/judge.js';
import { Judges } from '../../../src/webhook/judges.js';
import { FakeClock } from '../../support/fake-clock.js';
import { defer } from '../../support/scope.js';

/** Does what the subject's name says. */
const script = new URL(
  `data:text/javascript,${encodeURIComponent(`
    import { parentPort } from 'node:worker_threads';
    parentPort.on('message', ({ subject: { envelope: { name } } }) => {
      if (name === 'hangs') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
      if (name === 'grows') for (const held = []; ; ) held.push(new Array(10_000).fill(0.5));
      if (name !== 'answers') throw new Error('it broke');
      parentPort.postMessage({ problems: [], isFinal: true });
    });`)}`,
);
const answered = { judgement: { problems: [], isFinal: true } };

function start() {
  const clock = new FakeClock();
  const judges = new Judges({ clock, script, timeoutMs: 8000 });
  defer(() => judges.close());
  const ask = (name: string, text = '') => {
    const subject: Case['subject'] = { form: 'source', envelope: { namespace: 'cp', name, text, findings: [] } };
    return judges.judge({ subject, siblings: [], settings: { targetNamespace: 'target' } });
  };
  return { clock, ask };
}

it('answers others while one small case and many large ones hang, and ends those at the deadline', async () => {
  const { clock, ask } = start();
  const hung = [ask('hangs'), ...Array.from({ length: 5 }, () => ask('hangs', 'x'.repeat(100_000)))];
  expect(await Promise.all([ask('answers'), ask('answers')])).toEqual([answered, answered]);
  await clock.advance(8000);
  for (const outcome of await Promise.all(hung)) expect(outcome.cutShort?.by).toBe('time');
  expect(await ask('answers', 'x'.repeat(100_000))).toEqual(answered);
});

it('ends a case that needs too much memory, and goes on', async () => {
  const { ask } = start();
  expect(await ask('grows')).toMatchObject({ cutShort: { by: 'memory' } });
  expect(await ask('answers')).toEqual(answered);
});

it('reports a fault, and goes on', async () => {
  const { ask } = start();
  expect(await ask('throws')).toEqual({ cutShort: { by: 'fault', cause: 'it broke' } });
  expect(await ask('answers')).toEqual(answered);
});

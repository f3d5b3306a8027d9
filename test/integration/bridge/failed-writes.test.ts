import { describe, expect, test } from 'vitest';
import { defer, eventually, hosted, newPair, tunedText, valueIn } from '../../support/index.js';
import { intercept } from './interceptor.js';
import {
  convergedPair,
  documents,
  drift,
  hostedName,
  logged,
  net,
  untilEvent,
  untilLogged,
  untilValues,
} from './scenery.js';

const vm = hostedName('vm', 'workers');

describe.concurrent('an object that the server refuses as invalid', () => {
  test('is tried and reported once, keeps its last good version, and stops no other', async () => {
    const pair = await convergedPair();
    const invalid = tunedText({ value: 1, priority: -1 });
    const controller = pair.run();
    for (const value of ['1', '2', '3']) {
      await pair.putSource({ text: documents(invalid, tunedText({ name: 'vm', value })) });
      await untilValues(pair, { [net]: '4096', [vm]: value });
    }
    await pair.putSource({ text: invalid });
    await untilValues(pair, { [net]: '4096' });
    await untilEvent(pair, 'TunedRefused');
    await pair.settle();
    expect((await pair.writes()).filter((write) => write.endsWith(net))).toHaveLength(1);
    expect(logged(controller, 'TunedRefused')).toHaveLength(1);
    const refusals = (await pair.events()).filter(({ reason }) => reason === 'TunedRefused');
    expect(refusals).toMatchObject([{ message: expect.stringMatching(/line 1: .*last good.*priority/) }]);

    await pair.putSource({ text: tunedText({ value: 1 }) });
    await untilValues(pair, { [net]: '1' });
  });

  test.for(['the operator', 'us'])('keeps what %s made under its old name, when it was also renamed', async (maker) => {
    const pair = await (maker === 'us' ? newPair() : convergedPair());
    await pair.putSource();
    const controller = pair.run();
    await untilValues(pair, { [net]: '4096' });
    await pair.putSource({ text: tunedText({ name: 'vm', priority: -1 }) });
    await untilLogged(controller, 'TunedRefused');
    await pair.settle();
    expect(await pair.values()).toEqual({ [net]: '4096' });

    await pair.putSource({ text: tunedText({ name: 'vm' }) });
    await untilValues(pair, { [vm]: '4096' });
  });

  test('keeps the old Tuned when its note names a source that has since been renamed', async () => {
    const pair = await newPair();
    await pair.putSource({ name: 'former' });
    await pair.sync();
    await pair.putSource({ text: tunedText({ name: 'vm', priority: -1 }) });
    await pair.deleteSource('former');
    expect((await pair.sync()).code).toBe(1);
    expect(await pair.values()).toEqual({ [net]: '4096' });
  });

  test('makes sync exit 1 after one try', async () => {
    const pair = await convergedPair();
    await pair.putSource({ text: tunedText({ priority: -1 }) });
    const { code, stdout } = await pair.sync();
    expect(code).toBe(1);
    expect(stdout).toContain('as invalid');
    expect(await pair.writes()).toEqual([`update ${net}`]);
  });
});

describe.concurrent('any other failed write', () => {
  test.for([
    [500, 'WriteFailed'],
    [403, 'WriteFailed'],
    [429, 'Throttled'],
  ] as const)('is retried until it works, and reported once: HTTP %d', async ([code, reason]) => {
    const pair = await newPair();
    await pair.putSource();
    let refusals = 0;
    const kubeconfig = await intercept(hosted, ({ method }) =>
      method === 'POST' && refusals++ < 3 ? code : undefined,
    );
    const controller = pair.run('--hosted-kubeconfig', kubeconfig);
    await untilValues(pair, { [net]: '4096' });
    expect(logged(controller, reason)).toHaveLength(1);
  });

  test('holds up no other pool', async () => {
    const pair = await convergedPair();
    await pair.putSource({ text: tunedText({ value: 1 }) });
    const kubeconfig = await intercept(hosted, ({ path }) => (path.endsWith(net) ? 500 : undefined));
    await untilLogged(pair.run('--hosted-kubeconfig', kubeconfig), 'WriteFailed');
    await pair.settle();
    expect(await pair.values()).toEqual({ [net]: '4096' });
  });

  test('makes sync give up with exit 1', async () => {
    const pair = await newPair();
    await pair.putSource();
    const kubeconfig = await intercept(hosted, ({ method }) => (method === 'POST' ? 500 : undefined));
    const { code, stdout } = await pair.sync('--hosted-kubeconfig', kubeconfig);
    expect(code).toBe(1);
    expect(stdout).toContain(`cannot create ${net}`);
  });
});

test('a writer that keeps undoing ours is reported once and answered ever more slowly', async () => {
  const pair = await convergedPair();
  let undoing = true;
  const watch = await hosted.admin.watch('Tuned', pair.namespace, {
    onEvent: ({ object }) => {
      if (undoing && object.metadata.name === net && valueIn(object) === '4096') void drift(pair);
    },
  });
  defer(() => watch.stop());
  const controller = pair.run();
  await drift(pair);
  await untilEvent(pair, 'Contested');
  await eventually(async () => (await pair.writes()).length >= 8, { timeoutMs: 60_000 });
  undoing = false;

  const times = (await hosted.writes({ namespace: pair.namespace })).map((one) =>
    Date.parse(one.requestReceivedTimestamp),
  );
  expect((times[7] ?? 0) - (times[6] ?? 0)).toBeGreaterThanOrEqual(400);
  expect(logged(controller, 'Contested')).toHaveLength(1);
  await untilValues(pair, { [net]: '4096' });
});

import { describe, expect, test } from 'vitest';
import { eventually, hosted, newPair, type Pair, tunedText } from '../../support/index.js';
import { beforeFirst, intercept } from './interceptor.js';
import { convergedPair, createAsOperator, net, patchTuned } from './scenery.js';

const helm = { 'app.kubernetes.io/managed-by': 'Helm' };

async function syncRacing(pair: Pair, method: string, act: () => Promise<unknown>, ...codes: number[]): Promise<void> {
  const { code } = await pair.sync('--hosted-kubeconfig', await intercept(hosted, beforeFirst(method, act)));
  expect(code).toBe(0);
  await eventually(async () => {
    const writes = await hosted.writes({ namespace: pair.namespace });
    expect(writes.map((write) => write.responseStatus?.code)).toEqual(codes);
  });
}

describe.concurrent('when someone else writes between our read and our write', () => {
  test('an update is made again, on top of theirs', async () => {
    const pair = await convergedPair();
    await pair.putSource({ text: tunedText({ value: 1 }) });
    await syncRacing(
      pair,
      'PUT',
      () => patchTuned(pair, net, { metadata: { annotations: { theirs: 'a' } } }),
      409,
      200,
    );
    expect(await pair.values()).toEqual({ [net]: '1' });
    expect((await pair.tuned(net))?.metadata.annotations).toMatchObject({ theirs: 'a' });
  });

  test('a create becomes an update', async () => {
    const pair = await newPair();
    await pair.putSource({ text: tunedText({ value: 1 }) });
    await syncRacing(pair, 'POST', () => createAsOperator(pair), 409, 200);
    expect(await pair.values()).toEqual({ [net]: '1' });
  });

  test('a delete spares a new object of the same name', async () => {
    const pair = await newPair();
    await pair.createTuned({ metadata: { name: 'taken' } });
    const replace = async () => {
      await hosted.admin.delete('Tuned', `${pair.namespace}/taken`);
      await pair.createTuned({ metadata: { name: 'taken', labels: helm } });
    };
    await syncRacing(pair, 'DELETE', replace, 409);
    expect(await pair.tuned('taken')).toBeDefined();
  });

  test('a delete spares an object that has just been given an owner', async () => {
    const pair = await newPair();
    await pair.createTuned({ metadata: { name: 'taken' } });
    await syncRacing(pair, 'DELETE', () => patchTuned(pair, 'taken', { metadata: { labels: helm } }), 409);
    expect(await pair.tuned('taken')).toBeDefined();
  });
});

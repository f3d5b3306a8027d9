import { describe, expect, test } from 'vitest';
import { eventually, hosted, newPair, tunedText } from '../../support/index.js';
import { convergedPair, net, patchTuned, poolLabel, untilLogged, untilValues, withMetadata } from './scenery.js';

const deferred = 'tuned.openshift.io/deferred';
const note = { 'tunebridge.dev/source': 'tuned-workers' };

describe.concurrent('a hosted Tuned', () => {
  test("has exactly the manifest's labels and the pool's", async () => {
    const pair = await newPair();
    const untilLabels = (labels: object) =>
      eventually(async () => expect((await pair.tuned(net))?.metadata.labels).toEqual(labels));
    await pair.putSource({ text: withMetadata(`labels: {team: a, ${poolLabel}: other}`) });
    pair.run();
    await pair.settle();
    await untilLabels({ team: 'a', [poolLabel]: 'workers' });
    await patchTuned(pair, net, { metadata: { labels: { extra: 'b', [poolLabel]: null } } });
    await untilLabels({ team: 'a', [poolLabel]: 'workers' });
    await pair.putSource();
    await untilLabels({ [poolLabel]: 'workers' });
  });

  test('loses our annotations with the manifest, across a restart, and keeps what others added', async () => {
    const pair = await newPair();
    await pair.putSource({ text: withMetadata(`annotations: {why: a, ${deferred}: always}`) });
    await pair.sync();
    const theirs = { annotations: { theirs: 'b' }, finalizers: ['example.com/hold'] };
    expect((await patchTuned(pair, net, { metadata: theirs })).metadata.annotations).toMatchObject({
      why: 'a',
      [deferred]: 'always',
    });
    await pair.putSource();
    await pair.sync();
    const metadata = (await pair.tuned(net))?.metadata;
    expect(metadata?.annotations).toEqual({ theirs: 'b', ...note });
    expect(metadata?.finalizers).toEqual(theirs.finalizers);
  });

  test('gets our note only in a write that is needed anyway, such as removing deferred', async () => {
    const pair = await convergedPair();
    await patchTuned(pair, net, { metadata: { annotations: { theirs: 'b' } } });
    pair.run();
    await pair.settle();
    expect(await pair.writes()).toEqual([]);
    await patchTuned(pair, net, { metadata: { annotations: { [deferred]: 'always' } } });
    await eventually(async () =>
      expect((await pair.tuned(net))?.metadata.annotations).toEqual({ theirs: 'b', ...note }),
    );
  });

  test('that a finalizer holds is deleted once, and made again if it is wanted by the time it goes', async () => {
    const pair = await convergedPair();
    await patchTuned(pair, net, { metadata: { finalizers: ['example.com/hold'] } });
    await pair.deleteSource();
    const controller = pair.run();
    await eventually(async () => (await pair.tuned(net))?.metadata.deletionTimestamp !== undefined);
    await pair.settle();
    await pair.putSource();
    await untilLogged(controller, 'TunedTerminating');
    expect(await pair.writes()).toEqual([`delete ${net}`]);
    await patchTuned(pair, net, { metadata: { finalizers: null } });
    await untilValues(pair, { [net]: '4096' });
  });

  test('loses a field that leaves the manifest, even if another manager applied it', async () => {
    const pair = await convergedPair();
    const metadata = { name: net, namespace: pair.namespace };
    await hosted.admin.apply({
      apiVersion: 'tuned.openshift.io/v1',
      kind: 'Tuned',
      metadata,
      spec: { managementState: 'Unmanaged' },
    });
    await pair.putSource({ text: tunedText() });
    await pair.sync();
    expect((await pair.tuned(net))?.spec).not.toHaveProperty('managementState');
  });
});

import { describe, expect, test } from 'vitest';
import type { Manifest } from '../../../hack/lib/objects.js';
import { eventually, management, newPair, sourceConfigMap, tunedText } from '../../support/index.js';
import {
  convergedPair,
  createAsOperator,
  documents,
  hostedName,
  logged,
  net,
  poolAnnotation,
  untilEvent,
  untilLogged,
  untilValues,
} from './scenery.js';

const good = tunedText({ value: 1 });
const typo = good.replace('recommend', 'recomend');
const sourceOf = (text: string, pool = 'workers') => sourceConfigMap({ namespace: '', pool, text });
const inPool = (source: Manifest, annotations: object) => ({
  ...source,
  metadata: { ...source.metadata, annotations },
});

const aliases = Array.from({ length: 9 }, (_, i) => `a${i + 1}: &a${i + 1} [${`*a${i},`.repeat(9)}]`).join('\n');

/** Each breaks a source whose pool has its name, and says what the Event must mention. */
const texts: Record<string, [text: string, mention: string]> = {
  syntax: [`${good}oops: [`, 'never closed'],
  type: [good.replace('priority: 20', 'priority: "20"'), 'priority'],
  kind: [good.replace('kind: Tuned', 'kind: Tunned'), 'Tunned'],
  'one-of-many': [documents(good, 'just words\n', tunedText({ name: 'vm' })), 'line 15'],
  'near-miss': [typo, '"recommend"'],
  separator: [`${good}${tunedText({ name: 'vm' })}`, '"---"'],
  size: [`${good}#${'x'.repeat(512 * 1024)}`, '512 KiB'],
  documents: [documents(...Array.from({ length: 501 }, (_, i) => tunedText({ name: `n${i}` }))), '500 documents'],
  nesting: [`${good}deep: ${'['.repeat(65)}${']'.repeat(65)}`, '64 levels'],
  aliases: [`${good}a0: &a0 x\n${aliases}`, 'aliases expand'],
};
const breakages: [pool: string, source: Manifest, mention: string][] = [
  ...Object.entries(texts).map(([pool, [text, mention]]): [string, Manifest, string] => [
    pool,
    sourceOf(text, pool),
    mention,
  ]),
  ['key', { ...sourceOf('', 'key'), data: { tunning: good } }, 'rename "tunning"'],
];

describe.concurrent('an unreadable source', () => {
  test('of any kind keeps what the operator made, also after a restart, while others sync and prune', async () => {
    const pair = await newPair();
    const kept: Record<string, string> = {};
    for (const [pool] of breakages) {
      await pair.putSource({ pool });
      kept[(await createAsOperator(pair, pool)).metadata.name] = '4096';
    }
    let controller = pair.run();
    await pair.settle();
    for (const [, source] of breakages) await pair.put(source);
    await eventually(async () => {
      const events = await pair.events();
      for (const [pool, , mention] of breakages) {
        const own = events.filter((event) => event.involvedObject.name === `tuned-${pool}`);
        expect(own.map((event) => event.message).join()).toContain(mention);
      }
    });

    for (const restart of [false, true]) {
      if (restart) {
        await controller.kill();
        controller = pair.run();
      }
      await pair.putSource();
      await untilValues(pair, { ...kept, [net]: '4096' });
      await pair.deleteSource();
      await createAsOperator(pair, 'gone');
      await untilValues(pair, kept);
      await eventually(() => logged(controller, 'LimitExceeded').length === 4);
      await pair.settle();
    }
    expect((await pair.writes()).filter((write) => Object.keys(kept).some((name) => write.endsWith(name)))).toEqual([]);
  });

  test.for([
    ['has lost its annotation', inPool(sourceOf(good), {}), 'MissingPool'],
    [
      'was given another pool by the same edit',
      inPool(sourceOf('oops: ['), { [poolAnnotation]: 'x' }),
      'InvalidSyntax',
    ],
  ] as const)('that %s keeps what the operator made, while others sync', async ([, source, reason]) => {
    const pair = await convergedPair();
    await pair.put(source);
    await untilLogged(pair.run(), reason);
    await pair.putSource({ pool: 'infra' });
    await untilValues(pair, { [net]: '4096', [hostedName('net', 'infra')]: '4096' });
    await pair.deleteSource('tuned-infra');
    await pair.settle();
    expect(await pair.writes()).not.toContain(`delete ${net}`);

    await pair.putSource({ text: good });
    await untilValues(pair, { [net]: '1' });
  });

  test('prunes once it is deleted', async () => {
    const pair = await convergedPair();
    await pair.put(inPool(sourceOf(typo), {}));
    await untilLogged(pair.run(), 'TunedKept');
    await pair.deleteSource();
    await untilValues(pair, {});
  });

  test('gets one log line and one Event, with the line, the cause and the fix', async () => {
    const pair = await convergedPair();
    const { metadata } = await pair.putSource({ text: typo });
    const controller = pair.run();
    const message = expect.stringMatching(/\/tuned-workers, line 11: .*"recomend".*"recommend"/);
    await untilEvent(pair, 'MisspeltField');

    for (const value of ['1', '2']) {
      await pair.putSource({ name: 'sibling', text: tunedText({ name: 'vm', value }) });
      await untilValues(pair, { [net]: '4096', [hostedName('vm', 'workers')]: value });
    }
    expect(logged(controller, 'MisspeltField')).toMatchObject([{ level: 'error', line: 11, msg: message }]);
    await controller.kill();
    pair.run();
    await pair.settle();
    // Unlike run, sync ends only when its Events have been sent.
    await pair.sync();
    expect(await pair.events()).toMatchObject([
      { type: 'Warning', count: 1, message, involvedObject: { kind: 'ConfigMap', uid: metadata.uid } },
    ]);
    const writes = await management.writes({ namespace: pair.namespace, resource: 'events' });
    expect(writes.filter(({ objectRef }) => objectRef?.name?.startsWith(metadata.name))).toHaveLength(1);
  });
});

describe.concurrent('a readable source', () => {
  test('has an unknown field dropped with a warning, and numbers made strings', async () => {
    const pair = await newPair();
    await pair.putSource({ text: `${good}    colour: blue\n    match: [{label: cores, value: 64}]\n` });
    expect((await pair.sync()).code).toBe(0);
    expect((await pair.tuned(net))?.spec.recommend).toEqual([
      { profile: 'net', priority: 20, match: [{ label: 'cores', value: '64' }] },
    ]);
    expect(await pair.events()).toContainEqual(expect.objectContaining({ message: expect.stringContaining('colour') }));
  });

  test('at the limits arrives whole, and loses nothing while the worker thread parses it', async () => {
    const pair = await newPair();
    const body = documents(...Array.from({ length: 500 }, (_, i) => tunedText({ name: `n${i}` })));
    const atLimit = (text: string) => `${text}#`.padEnd(512 * 1024, 'x');
    await pair.putSource({ text: atLimit(body) });
    expect((await pair.sync()).code).toBe(0);
    expect(await pair.tuneds()).toHaveLength(500);

    pair.run();
    await pair.settle();
    await pair.putSource({ text: atLimit(body.replace('4096', '1')) });
    const first = hostedName('n0', 'workers');
    await eventually(async () => (await pair.writes()).length > 500, { timeoutMs: 60_000 });
    await pair.settle();
    expect((await pair.writes()).slice(500)).toEqual([`update ${first}`]);
  });
});

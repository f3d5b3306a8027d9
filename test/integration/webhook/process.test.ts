import { once } from 'node:events';
import { renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import {
  freePort,
  management,
  sourceConfigMap,
  startTunebridge,
  tempFolder,
  tunebridge,
  tunedText,
  uniqueNamespace,
} from '../../support/index.js';
import { begin, newServing, reviewOf, type Serving, send } from '../../support/webhook.js';
import { soon } from '../deploy/release.js';

const review = (text?: string) => reviewOf(sourceConfigMap({ namespace: 'cp', text }));

/** With no kubeconfig, unless the flags give one. */
async function start({ folder, ca }: Pick<Serving, 'folder' | 'ca'>, ...flags: string[]) {
  const port = await freePort();
  const listener = [`--port=${port}`, '--bind-address=127.0.0.1', `--cert-dir=${folder}`];
  const child = startTunebridge(['webhook', ...listener, '--check-timeout=1m', ...flags]);
  const logged = (words: string) => soon(() => child.stderr.includes(words));
  await logged('serving on port');
  const verdict = async (body: string, trusted = ca) =>
    JSON.parse((await send({ port, ca: trusted }, body)).body).response;
  return { child, logged, verdict, to: { port, ca } };
}

it.for<[string, () => string[]]>([
  ['no kubeconfig', () => []],
  ['a cache that cannot fill', () => ['--kubeconfig', management.kubeconfigFile({ token: 'not-a-known-token' })]],
])('judges a source alone with %s', async ([, flags]) => {
  const { verdict, to } = await start(await newServing(), ...flags());
  expect(await verdict(review())).toEqual({ uid: 'the-uid', allowed: true });
  expect(await verdict(review(tunedText({ value: 'many' })))).toMatchObject({ allowed: false });
  expect(await send(to, reviewOf({ data: {} }))).toEqual({
    code: 400,
    body: expect.stringContaining('object.metadata'),
  });
});

it('tells a caller from another address nothing that is stored, though it has no path digests', async () => {
  const namespace = await uniqueNamespace(management);
  await management.admin.create(sourceConfigMap({ namespace, name: 'stored' }));
  const { to } = await start(await newServing(), '--kubeconfig', management.kubeconfigFile(), '-n', namespace);
  const rival = reviewOf(sourceConfigMap({ namespace, name: 'mine', text: tunedText({ value: 1 }) }));
  await soon(async () => (await send(to, rival)).body.includes('stored'));
  const stranger = { ...to, localAddress: '127.0.0.2' };
  expect(JSON.parse((await send(stranger, rival)).body).response).toEqual({ uid: 'the-uid', allowed: true });
  expect(await send({ ...stranger, path: '/mutate-controlplane' }, rival)).toMatchObject({ code: 403 });
});

it('denies a source that it cannot check in time', async () => {
  const { verdict } = await start(await newServing(), '--check-timeout=1ms');
  expect(await verdict(review('- a\n'.repeat(100_000)))).toMatchObject({
    allowed: false,
    status: { code: 504, message: expect.stringContaining('could not be checked') },
  });
});

it('follows a swap of symlinks, and keeps its certificate while a pair is half written', async () => {
  const [first, second, third] = await Promise.all([newServing(), newServing(), newServing()]);
  const folder = tempFolder('mount');
  symlinkSync(first.folder, join(folder, '..data'));
  for (const file of ['tls.crt', 'tls.key']) symlinkSync(join('..data', file), join(folder, file));
  const { verdict, logged } = await start({ ...first, folder });

  symlinkSync(second.folder, join(folder, '..data_tmp'));
  renameSync(join(folder, '..data_tmp'), join(folder, '..data'));
  await soon(() => verdict(review(), second.ca));

  writeFileSync(join(folder, 'tls.crt'), third.cert);
  await logged('they are not a pair');
  expect(await verdict(review(), second.ca)).toMatchObject({ allowed: true });
  writeFileSync(join(folder, 'tls.key'), third.key);
  await soon(() => verdict(review(), third.ca));
});

it('answers a request in flight after SIGTERM, and then exits 0', async () => {
  const { child, logged, to } = await start(await newServing());
  const { request, reply } = begin({ ...to, headers: { expect: '100-continue' } });
  await once(request, 'continue');
  const exited = child.stop();
  await logged('stopping');
  request.end(review());
  expect(JSON.parse((await reply).body).response.allowed).toBe(true);
  expect(await exited).toBe(0);
});

it.for<[string[], string]>([
  [[], 'cannot use tls.crt and tls.key'],
  [['--port=https'], 'from 1 to 65535'],
  [['--ignore=UnknownSysctls'], 'UnknownSysctl"'],
])('exits 2 with an empty folder and %j', async ([flags, words]) => {
  expect(await tunebridge(['webhook', '--cert-dir', tempFolder('empty'), ...flags])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(words),
  });
});

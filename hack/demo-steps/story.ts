import assert from 'node:assert/strict';
import { stringify } from 'yaml';
import type { ApiServer } from '../lib/api-server.js';
import { eventually } from '../lib/eventually.js';
import { spawnTunebridge } from '../lib/tunebridge.js';
import { kubeconfigSecret, sourceConfigMap, tunedText, valueIn } from '../lib/tuning.js';
import { heading, NAMESPACE, PATIENCE, type Stage, say, show, TARGET_NAMESPACE } from './stage.js';

const WORKERS = `${TARGET_NAMESPACE}/net-f7a0cdac`;
const GPU = `${TARGET_NAMESPACE}/net-473bf115`;

/** Each step checks what it claims, and throws if that does not come true. */
export async function tellStory(stage: Stage): Promise<void> {
  const { management, hosted } = stage;
  const { blue, green, red } = hosted;
  const source = (pool: string, text: string) => sourceConfigMap({ namespace: NAMESPACE, pool, text });
  const holds = (servers: readonly ApiServer[], key: string, value: string | undefined) =>
    eventually(async () => {
      for (const { admin } of servers) assert.equal(valueIn(await admin.find('Tuned', key)), value);
    }, PATIENCE);

  heading('1. Register three hosted clusters, each with a labelled Secret, and start one controller');
  for (const [name, server] of Object.entries(hosted)) {
    await management.admin.create(kubeconfigSecret({ namespace: NAMESPACE, name, kubeconfig: server.kubeconfig() }));
    const metadata = { name: 'default', namespace: TARGET_NAMESPACE };
    await server.admin.create({ apiVersion: 'tuned.openshift.io/v1', kind: 'Tuned', metadata, spec: {} });
  }
  say('$ tunebridge run --leader-elect &');
  spawnTunebridge(['run', '--leader-elect'], { env: { KUBECONFIG: stage.kubeconfig }, keepChars: 100_000 });

  heading('2. Create: a labelled ConfigMap becomes a Tuned in every cluster');
  say(stringify(source('workers', tunedText()), { indentSeq: false }));
  await management.admin.apply(source('workers', tunedText()));
  await management.admin.apply(source('gpu', tunedText({ value: 1024 })));
  await holds([blue, green, red], WORKERS, '4096');
  await holds([blue, green, red], GPU, '1024');
  say('ok: blue, green and red have net-f7a0cdac, and net-473bf115 from a second source for the pool gpu');

  heading('3. Edit: preview it on one cluster, then apply it');
  const edited = source('workers', tunedText({ value: 8192 }));
  const preview = await show(
    stage,
    ['diff', '--hosted-kubeconfig', blue.kubeconfigFile(), '--cluster', 'blue', '-f', '-'],
    1,
    stringify(edited),
  );
  assert.match(preview, /^\+.*somaxconn=8192$/m);
  await management.admin.apply(edited);
  await holds([blue, green, red], WORKERS, '8192');
  say('ok: all three have somaxconn=8192');

  heading('4. Drift: someone changes the Tuned in blue by hand');
  const drifted = await blue.admin.mergePatch('Tuned', WORKERS, {
    spec: { profile: [{ name: 'net', data: 'somaxconn=1' }] },
  });
  assert.equal(valueIn(drifted), '1');
  await holds([blue], WORKERS, '8192');
  say('ok: somaxconn=1 is back to 8192');

  heading('5. Typo: "recomend:" reaches the ConfigMap');
  await management.admin.apply(source('workers', tunedText({ value: 2 }).replace('recommend:', 'recomend:')));
  const message = await eventually(async () => {
    const events = await management.admin.list('v1/Event', NAMESPACE);
    return events.find((event) => event.reason === 'MisspeltField')?.message ?? false;
  }, PATIENCE);
  say(`Warning Event: ${message}`);

  heading('6. Prune: the gpu source is deleted on purpose, while the typo is still there');
  await management.admin.delete('ConfigMap', `${NAMESPACE}/tuned-gpu`);
  await holds([blue, green, red], GPU, undefined);
  for (const { admin } of [blue, green, red]) {
    assert.equal(valueIn(await admin.find('Tuned', WORKERS)), '8192');
    assert.ok(await admin.find('Tuned', `${TARGET_NAMESPACE}/default`));
  }
  say('ok: net-473bf115 is gone; the workers\' tuning has survived the typo, and "default" is untouched');

  heading('7. Outage: red goes down, and the typo is fixed');
  await red.kill();
  await management.admin.apply(source('workers', tunedText({ value: 16_384 })));
  await holds([blue, green], WORKERS, '16384');
  say('ok: blue and green have somaxconn=16384\n');
  await eventually(async () => {
    const statuses = await management.admin.list('ConfigMap', NAMESPACE, { labelSelector: 'tunebridge.dev/status' });
    const states = statuses.map((status) => JSON.parse(status.data['status.json']).state);
    assert.deepEqual(states, ['Synced', 'Synced', 'Unknown']);
  }, PATIENCE);
  assert.match(await show(stage, ['status'], 1), /red +Unknown/);
}

import { expect, it } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { GateCaches } from '../../../src/gate/caches.js';
import { KubeClient } from '../../../src/kube/client.js';
import { loadAccess } from '../../../src/kube/kubeconfig.js';
import { systemClock as clock } from '../../../src/runtime/clock.js';
import { createLogger } from '../../../src/runtime/logger.js';
import { newNode } from '../../support/agent.js';
import { defer, eventually, uniqueNamespace, withNodes } from '../../support/index.js';
import { newWorkload } from './scene.js';

async function watch(namespace: string, targetNamespace: string, token?: string) {
  const { endpoint } = await loadAccess({ kubeconfig: withNodes.kubeconfigFile({ token }) }, {});
  const client = new KubeClient(endpoint, { clock });
  const caches = new GateCaches({ client, clock, logger: createLogger('silent'), namespace, targetNamespace });
  const watching = new AbortController();
  defer(() => client.close());
  defer(() => watching.abort());
  caches.group.start(watching.signal);
  return caches;
}

it("wakes only a node's own pods when it or its Profile changes", async () => {
  const namespace = await uniqueNamespace(withNodes);
  const [node, other] = await Promise.all([
    newNode(new ScratchHost(), { namespace }),
    newNode(new ScratchHost(), { namespace }),
  ]);
  const db = await newWorkload(node);
  const { metadata, spec } = await withNodes.admin.get('Pod', db.key);
  await withNodes.admin.create({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { namespace: db.namespace, name: 'elsewhere', labels: metadata.labels },
    spec: { ...spec, nodeName: other.name },
  });
  const caches = await watch(db.namespace, namespace);
  await eventually(() => caches.group.isFilled);
  const woken: (string | undefined)[] = [];
  caches.on('change', (key) => woken.push([...caches.podsByKey.get(key)][0]?.name));
  caches.resync();
  expect(woken.splice(0)).toHaveLength(2);

  const profile = { metadata: { namespace, name: node.name }, spec: { config: { tunedProfile: 'main' } } };
  await withNodes.admin.create({ apiVersion: 'tuned.openshift.io/v1', kind: 'Profile', ...profile });
  await eventually(() => expect(woken).toEqual([db.name]));
  await withNodes.admin.mergePatch('Node', other.name, { metadata: { labels: { gpu: 'true' } } });
  await eventually(() => expect(woken).toEqual([db.name, 'elsewhere']));
});

it('does not take a refused watch for an empty one', async () => {
  const node = await newNode(new ScratchHost());
  const db = await newWorkload(node);
  const caches = await watch(db.namespace, node.namespace, db.token);
  expect(caches.objectsOf(node.name)).toBe('filling');
  await eventually(() => expect([caches.seesPods, caches.objectsOf(node.name)]).toEqual([true, 'failed']));
});

it('never exits 0 on a signal unless it is a sidecar, and exits 2 without a boot ID', async () => {
  const node = await newNode(new ScratchHost());
  const db = await newWorkload(node);
  await db.patch({ annotations: { 'tunebridge.dev/gate': 'closed' } });
  const lost = db.wait(['--host-root', node.host.path('/nowhere')]);
  const waiters = [db.wait(), db.wait(['--ready-file', node.host.path('/open')])];
  await eventually(() => waiters.every(({ stdout }) => stdout.includes('annotated tunebridge.dev/gate=closed')));
  expect(await Promise.all(waiters.map((one) => one.stop()))).toEqual([1, 0]);
  expect([await lost.exited, lost.stderr]).toEqual([2, expect.stringContaining('check --host-root')]);
});

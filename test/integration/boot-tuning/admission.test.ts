import { beforeAll, expect, it } from 'vitest';
import { installOtherCrd } from '../../../hack/lib/crds.js';
import { eventually } from '../../../hack/lib/eventually.js';
import type { Manifest } from '../../../hack/lib/objects.js';
import { spawnTunebridge } from '../../../hack/lib/tunebridge.js';
import { clusterLabel, statusKey, statusLabel } from '../../../src/api/names.js';
import { sourceConfigMap as generatedConfigMap, ledgerConfigMap } from '../../../src/fleet/layer-objects.js';
import { statusNameFor } from '../../../src/fleet/statuses.js';
import type { ConfigMapContent } from '../../../src/kube/configmaps.js';
import { joinFile } from '../../../src/mutator/boot-tuning/block.js';
import { workerPoolLabel } from '../../../src/mutator/boot-tuning/pool-inputs.js';
import { type Holding, layersOf } from '../../../src/rollout/ledger.js';
import { flatten } from '../../../src/tuned/layers/stack.js';
import {
  type ApiServer,
  freePort,
  needProgram,
  ownServer,
  runProcess,
  sourceConfigMap,
  tunedText,
  uniqueNamespace,
} from '../../support/index.js';
import { fileScope } from '../../support/scope.js';
import { newServing } from '../../support/webhook.js';

const crd = { group: 'extensions.gardener.cloud', version: 'v1alpha1', kind: 'OperatingSystemConfig' };
const own = 'net.core.somaxconn = 32768\n';
let server: ApiServer;

beforeAll(async () => {
  server = await ownServer();
  const [{ ca, folder }, port] = await Promise.all([newServing(), freePort(), installOtherCrd(server, crd)]);
  const child = spawnTunebridge(['webhook', `--port=${port}`, '--bind-address=127.0.0.1', `--cert-dir=${folder}`], {
    env: { KUBECONFIG: server.kubeconfigFile({ token: server.tokens.admin }) },
  });
  fileScope.defer(() => child.kill());
  const resources = { apiGroups: [crd.group], apiVersions: [crd.version], resources: ['operatingsystemconfigs'] };
  await server.admin.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: 'tunebridge' },
    webhooks: [
      {
        name: 'controlplane.tunebridge.dev',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        clientConfig: { url: `https://127.0.0.1:${port}/mutate-controlplane`, caBundle: btoa(ca) },
        rules: [{ ...resources, operations: ['CREATE', 'UPDATE'] }],
      },
    ],
  });
});

/** Writes the pool's files whole, as Gardener does, and gives the kernel settings file that was stored. */
async function rewrite(namespace: string): Promise<string> {
  const file = { path: '/etc/sysctl.d/99-k8s-general.conf', content: { inline: { encoding: 'b64', data: btoa(own) } } };
  const { spec } = await server.admin.apply({
    apiVersion: `${crd.group}/${crd.version}`,
    kind: crd.kind,
    metadata: { namespace, name: 'workers', labels: { [workerPoolLabel]: 'workers' } },
    spec: { type: 'debian', purpose: 'reconcile', files: [file] },
  });
  return atob(spec.files[0].content.inline.data);
}

async function blockBecomes(namespace: string, ...lines: string[]): Promise<void> {
  await eventually(async () => expect(await rewrite(namespace)).toBe(joinFile(own, lines)), { timeoutMs: 60_000 });
}

function configMapOf(namespace: string, { data, ...metadata }: ConfigMapContent): Manifest {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, ...metadata }, data };
}

it('follows a source, keeps the block while one is unreadable, and removes it with the last key', async () => {
  const namespace = await uniqueNamespace(server);
  const put = (name: string, text: string) => server.admin.apply(sourceConfigMap({ namespace, name, text }));
  await put('net', tunedText({ value: 1000 }));
  await blockBecomes(namespace, 'net.core.somaxconn = 1000');

  // One watch brings both in this order, so no request sees the second alone.
  await put('broken', 'spec: [');
  await put('net', tunedText({ value: 2000 }));
  await eventually(() => expect(warningsFor(namespace)).resolves.toContain('the source broken cannot be read'));
  expect(await rewrite(namespace)).toBe(joinFile(own, ['net.core.somaxconn = 1000']));

  await server.admin.delete('ConfigMap', `${namespace}/broken`);
  await blockBecomes(namespace, 'net.core.somaxconn = 2000');
  await put('net', '');
  await blockBecomes(namespace);
});

it("takes a rollout's value only once it has finished", async () => {
  const namespace = await uniqueNamespace(server);
  const to = { cluster: 'blue', generator: undefined };
  const hold = async (holding: Holding, swappiness: string) => {
    const holdings = { baseline: holding };
    const keys = flatten([...layersOf(holdings), { name: 'global', sysctls: { 'vm.swappiness': swappiness } }], 'ALL');
    const ledger = ledgerConfigMap(to, { version: 1, cluster: 'blue', holdings, problems: [] });
    for (const draft of [ledger, generatedConfigMap(to, 'ALL', { keys, tuneds: [] })])
      await server.admin.apply(configMapOf(namespace, draft));
  };
  const [before, after] = ['1000', '2000'].map((value) => ({ sysctls: { 'net.core.somaxconn': value } }));
  const trial = { content: after, givenAt: '2026-01-01T00:00:00Z', witnesses: '' };

  await hold({ uid: 'u', stable: before, trial }, '1');
  await blockBecomes(namespace, 'net.core.somaxconn = 1000', 'vm.swappiness = 1');
  await hold({ uid: 'u', stable: after }, '2');
  await blockBecomes(namespace, 'net.core.somaxconn = 2000', 'vm.swappiness = 2');
});

it('counts a narrowed source only while its cluster is the only one in the namespace', async () => {
  const namespace = await uniqueNamespace(server);
  const register = (cluster: string) => {
    const status = { name: statusNameFor(cluster), labels: { [statusLabel]: 'true' }, annotations: {}, data: {} };
    return server.admin.create(configMapOf(namespace, status));
  };
  await register('blue');
  await server.admin.create(sourceConfigMap({ namespace, text: tunedText(), labels: { [clusterLabel]: 'blue' } }));
  await blockBecomes(namespace, 'net.core.somaxconn = 4096');
  await register('red');
  await blockBecomes(namespace);
});

it.for<[string, object]>([
  ['does not say so yet', { pools: [{ name: 'workers', state: 'Synced', sources: ['net'], tuneds: 1 }] }],
  ['is paused', { state: 'Paused' }],
  ['has a delete held', { problems: [{ severity: 'error', reason: 'PruneHeld', message: '' }] }],
])('keeps the block when a source goes, while its cluster %s', async ([words, standing]) => {
  const namespace = await uniqueNamespace(server);
  const publish = (more: object) => {
    const fixed = { version: 1, namespace, name: 'blue', since: '2026-01-01T00:00:00Z', mode: 'write', pools: [] };
    const status = {
      ...fixed,
      target: { namespace },
      controller: { name: 'a' },
      state: 'Synced',
      problems: [],
      ...more,
    };
    const metadata = { name: statusNameFor('blue'), labels: { [statusLabel]: 'true' }, annotations: {} };
    return server.admin.apply(configMapOf(namespace, { ...metadata, data: { [statusKey]: JSON.stringify(status) } }));
  };
  await server.admin.create(sourceConfigMap({ namespace, name: 'net', text: tunedText() }));
  await blockBecomes(namespace, 'net.core.somaxconn = 4096');

  await publish(standing);
  await server.admin.delete('ConfigMap', `${namespace}/net`);
  await eventually(() => expect(warningsFor(namespace)).resolves.toContain(`the cluster blue ${words}`));
  expect(await rewrite(namespace)).toBe(joinFile(own, ['net.core.somaxconn = 4096']));
  await publish({});
  await blockBecomes(namespace);
});

async function warningsFor(namespace: string): Promise<string> {
  const kubeconfig = server.kubeconfigFile({ token: server.tokens.admin });
  const words = ['-n', namespace, 'annotate', 'operatingsystemconfig', 'workers', 'a=b', '--dry-run=server'];
  return (await runProcess(await needProgram('kubectl'), ['--kubeconfig', kubeconfig, ...words])).stderr;
}

import { createHash } from 'node:crypto';
import { expect, it } from 'vitest';
import { renderChart, type Values } from '../../../hack/lib/manifests.js';
import type { Manifest } from '../../../hack/lib/objects.js';
import { management, needProgram, uniqueName } from '../../support/index.js';
import { RESTRICTED } from '../deploy/release.js';

const pem = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n';
const given = { enabled: true, secretName: 'tls', caBundle: pem };

async function render(values: Values, options?: Parameters<typeof renderChart>[2]) {
  const all = await renderChart(await needProgram('helm'), values, options);
  const own = all.filter(({ metadata }) => metadata.labels['app.kubernetes.io/component'] === 'webhook');
  const one = (kind: string): Manifest => own.findLast((manifest) => manifest.kind === kind)!;
  return { all, own, one };
}

it('is off unless it is enabled', async () => {
  expect((await render({})).own).toEqual([]);
});

it('is accepted with every option, and its pod under the restricted level', async () => {
  const namespace = uniqueName();
  await management.admin.createNamespace(namespace, RESTRICTED);
  const values = {
    webhook: { ...given, openshift: true, ignore: ['UnknownSysctl', 'RemovedSysctl'], failurePolicy: 'Ignore' },
    watchNamespace: namespace,
    shards: [{ name: 'webhook', selector: 'a=b' }],
    podLabels: { 'app.kubernetes.io/component': 'other' },
  };
  const { all, own, one } = await render(values, { namespace, release: 'r'.repeat(53) });
  for (const manifest of all) {
    // The server is shared, and must call no webhook.
    const dryRun = manifest.webhooks ? 'All' : undefined;
    await management.admin.create(manifest, { fieldValidation: 'Strict', dryRun });
  }
  const { metadata, spec } = one('Deployment').spec.template;
  await management.admin.create({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { ...metadata, namespace, name: 'a' },
    spec,
  });

  expect(metadata.labels).toMatchObject(one('Service').spec.selector);
  const flags = ['--openshift', '--ignore=UnknownSysctl,RemovedSysctl', `--namespace=${namespace}`];
  expect(spec.containers[0].args).toEqual(expect.arrayContaining(flags));
  expect(own.filter(({ kind }) => kind.startsWith('Cluster'))).toEqual([]);
  expect(one('Role').rules).toEqual([{ apiGroups: [''], resources: ['configmaps'], verbs: ['list', 'watch'] }]);
  const hook = {
    failurePolicy: 'Ignore',
    clientConfig: {
      service: { namespace, name: one('Service').metadata.name, port: one('Service').spec.ports[0].port },
    },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
  };
  expect(one('ValidatingWebhookConfiguration').webhooks).toMatchObject([hook, hook, hook, hook, hook]);
});

it('has secret paths that are random unless a token is given, and tells the pods only their digests', async () => {
  const pathsWith = async (token: string) => {
    const mutator = { enabled: true };
    const { own, one } = await render({ watchNamespace: 'shoot', webhook: { ...given, token, mutator } });
    const paths: string[] = own.flatMap(({ webhooks = [] }) => webhooks).map((hook) => hook.clientConfig.service.path);
    const secret = paths
      .filter((path) => path.lastIndexOf('/') > 0)
      .toSorted()
      .toReversed();
    const digests = secret.map((path) => createHash('sha256').update(path).digest('hex'));
    expect(one('Deployment').spec.template.spec.containers[0].args).toContain(`--path-digests=${digests.join()}`);
    return secret;
  };
  const token = 't'.repeat(32);
  expect(new Set([...(await pathsWith('')), ...(await pathsWith('')), ...(await pathsWith(token))]).size).toBe(6);
  expect(await pathsWith(token)).toEqual(await pathsWith(token));
});

it('mounts the certificate that it asks of cert-manager, and has its authority injected', async () => {
  const { one } = await render({ webhook: { enabled: true, certManager: true } });
  const { metadata, spec } = one('Certificate');
  expect(spec.dnsNames).toEqual([`${one('Service').metadata.name}.tunebridge.svc`]);
  expect(one('Deployment').spec.template.spec.volumes[0].secret.secretName).toBe(spec.secretName);
  expect(one('ValidatingWebhookConfiguration').metadata.annotations).toEqual({
    'cert-manager.io/inject-ca-from': `tunebridge/${metadata.name}`,
  });
});

it('has a mutator only if it is asked for, which fails closed and restarts for a new config', async () => {
  expect((await render({ webhook: given })).one('MutatingWebhookConfiguration')).toBeUndefined();
  const term = { key: 'a', operator: 'Exists' };
  const mutator = {
    enabled: true,
    namespaceSelector: { matchExpressions: [term] },
    ensurerConfig: 'text',
    allowProgramKeys: true,
  };
  const { one } = await render({ watchNamespace: 'shoot', webhook: { ...given, failurePolicy: 'Ignore', mutator } });
  const matchExpressions = [{ operator: 'NotIn', values: ['tunebridge'] }, { operator: 'In', values: ['shoot'] }, term];
  const hook = { sideEffects: 'None', timeoutSeconds: 10, namespaceSelector: { matchExpressions } };
  const guard = { ...hook, failurePolicy: 'Fail', clientConfig: { service: { path: '/guard-controlplane' } } };
  expect(one('MutatingWebhookConfiguration').webhooks).toMatchObject([
    { ...guard, reinvocationPolicy: 'IfNeeded' },
    { ...hook, failurePolicy: 'Ignore', reinvocationPolicy: 'IfNeeded' },
  ]);
  expect(one('ValidatingWebhookConfiguration').webhooks.at(-1)).toMatchObject(guard);
  const checksum = createHash('sha256').update('text').digest('hex');
  expect(one('Deployment').spec.template.spec.containers[0].args).toContain('--allow-program-keys');
  expect(one('Deployment').spec.template.metadata.annotations).toEqual({ 'checksum/ensurer-config': checksum });
});

it.for<[Values, string, string]>([
  [{}, '768Mi', '1536Mi'],
  [{ memoryLimit: '2Gi' }, '768Mi', '2Gi'],
  [{ memoryLimit: '' }, '768Mi', '768Mi'],
])("makes room for the mutator's threads in the webhook alone (%#)", async ([mutator, ...limits]) => {
  const { all } = await render({
    watchNamespace: 'shoot',
    webhook: { ...given, mutator: { enabled: true, ...mutator } },
  });
  const containers = all
    .filter(({ kind }) => kind === 'Deployment')
    .map(({ spec }) => spec.template.spec.containers[0]);
  expect(containers.map((container) => container.resources.limits.memory)).toEqual(limits);
});

it.for([pem, btoa(pem)])('takes the authority as PEM or in base64 (%#)', async (caBundle) => {
  const { one } = await render({ webhook: { ...given, caBundle } });
  expect(one('ValidatingWebhookConfiguration').webhooks[0].clientConfig.caBundle).toBe(btoa(pem));
});

it.for<[Values, string]>([
  [{ enabled: true }, 'needs a certificate'],
  [{ ...given, caBundle: '' }, 'needs a certificate'],
  [{ ...given, certManager: true }, 'set either it'],
  [{ ...given, caBundle: './ca.crt' }, 'caBundle'],
  [{ ...given, failurePolicy: 'Deny' }, 'failurePolicy'],
  [{ ...given, token: 'short' }, 'token'],
  [{ mutator: { enabled: true } }, 'set webhook.enabled too'],
  [{ ...given, mutator: { enabled: true } }, 'every namespace'],
  [
    {
      ...given,
      mutator: { enabled: true, namespaceSelector: { matchExpressions: [{ key: 'a', operator: 'DoesNotExist' }] } },
    },
    'every namespace',
  ],
])('refuses values that cannot work (%#)', async ([webhook, message]) => {
  await expect(render({ webhook })).rejects.toThrow(message);
});

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import once from 'lodash/once.js';
import { beforeAll, beforeEach, expect, it } from 'vitest';
import { parse } from 'yaml';
import { CHART, renderChart } from '../../../hack/lib/manifests.js';
import type { Manifest } from '../../../hack/lib/objects.js';
import { spawnTunebridge } from '../../../hack/lib/tunebridge.js';
import { kubeletConfigPath } from '../../../src/api/os-config.js';
import { type Ensurer, startMutator } from '../../../src/index.js';
import {
  type ApiServer,
  defer,
  freePort,
  installOtherCrd,
  needProgram,
  ownServer,
  runProcess,
  tempFolder,
  tunebridge,
} from '../../support/index.js';
import {
  deployment,
  etcd,
  fileText,
  inlineFile,
  kubeletUnitText,
  osc,
  patched,
  reviewFor,
  service,
} from '../../support/mutator.js';
import { fileScope } from '../../support/scope.js';
import { newServing, send } from '../../support/webhook.js';
import { deployFile, RESTRICTED, soon } from '../deploy/release.js';

const selected = { 'shoot.gardener.cloud/provider': 'metal' };
const ensurerConfig = `${deployFile('examples/gardener/ensurer.yaml')}  config: {allowedUnsafeSysctls: [net.*]}
kubeScheduler: {env: {set: [{name: A, value: b}]}}
kubeApiServerService: {spec: {sessionAffinity: ClientIP}}
etcdMain: {spec: {replicas: 3}}
etcdEvents: {spec: {replicas: 5}}
`;
const oscKind = 'extensions.gardener.cloud/v1alpha1/OperatingSystemConfig';
const validatingKind = 'admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration';
let server: ApiServer;

/** Installs the chart with the example's values, and runs its container as a process on the loopback address. */
const install = once(async (helm: string) => {
  const [{ ca, folder }, port] = [await newServing(), await freePort()];
  await server.admin.createNamespace('tunebridge', { ...RESTRICTED, ...selected });
  await server.admin.createNamespace('shoot', selected);
  const { mutator } = parse(deployFile('examples/gardener/values.yaml')).webhook;
  const webhook = { enabled: true, secretName: 'tls', caBundle: ca, mutator: { ...mutator, ensurerConfig } };
  const manifests = await renderChart(helm, { webhook, installCrds: false });
  for (const hook of manifests.flatMap(({ webhooks = [] }) => webhooks)) {
    hook.clientConfig = {
      caBundle: hook.clientConfig.caBundle,
      url: `https://127.0.0.1:${port}${hook.clientConfig.service.path}`,
    };
    // The longest that there is, for a loaded machine.
    hook.timeoutSeconds = 30;
  }
  for (const manifest of manifests) await server.admin.create(manifest, { fieldValidation: 'Strict' });

  const { spec } = (await server.admin.get('Deployment', 'tunebridge/tunebridge-webhook')).spec.template;
  const [{ args, volumeMounts }] = spec.containers;
  const { data } = await server.admin.get('ConfigMap', `tunebridge/${spec.volumes[1].configMap.name}`);
  for (const [name, text] of Object.entries<string>(data)) writeFileSync(join(folder, name), text);
  const mounted = args.map((arg: string) =>
    arg.replace(volumeMounts[0].mountPath, folder).replace(volumeMounts[1].mountPath, folder),
  );
  const token = await server.serviceAccountToken('tunebridge', spec.serviceAccountName);
  const local = [
    `--port=${port}`,
    '--bind-address=127.0.0.1',
    `--health-probe-bind-address=127.0.0.1:${await freePort()}`,
  ];
  const child = spawnTunebridge([...mounted, ...local], { env: { KUBECONFIG: server.kubeconfigFile({ token }) } });
  fileScope.defer(() => child.kill());
  await soon(async () => (await tryOut(etcd('etcd-main'))).spec.replicas === 3);
  return { child, to: { port, ca } };
});

beforeAll(async () => {
  server = await ownServer();
  const [group, version] = ['extensions.gardener.cloud', 'v1alpha1'];
  const cluster = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `clusters.${group}` },
    spec: {
      group,
      scope: 'Cluster',
      names: { kind: 'Cluster', plural: 'clusters' },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
        },
      ],
    },
  };
  await Promise.all([
    server.admin.create(cluster),
    installOtherCrd(server, { group, version, kind: 'OperatingSystemConfig' }),
    installOtherCrd(server, { group: 'druid.gardener.cloud', version, kind: 'Etcd' }),
  ]);
});
beforeEach(async () => {
  await install(await needProgram('helm'));
});

function tryOut(object: Manifest) {
  return server.admin.create(object, { dryRun: 'All' });
}

async function containerOf(name: string, container: object) {
  return (await tryOut(deployment(name, container))).spec.template.spec.containers[0];
}

it.for([['kube-apiserver'], ['kube-controller-manager', '--cloud-provider=external']])(
  'leaves the cloud of %s to an external provider',
  async ([name = '', ...flags]) => {
    const { command } = await containerOf(name, {
      command: ['/bin', '--cloud-provider=aws', '--cloud-config=/a', '--v=2'],
    });
    expect(command).toEqual(['/bin', ...flags, '--v=2']);
  },
);

it('changes the scheduler, the konnectivity server, the Service and both Etcds', async () => {
  expect((await containerOf('kube-scheduler', {})).env).toEqual([{ name: 'A', value: 'b' }]);
  const { ports } = await containerOf('konnectivity-server', {
    ports: [{ name: 'agent', containerPort: 8132, hostPort: 8132 }],
  });
  expect(ports).toEqual([{ name: 'agent', containerPort: 8132, protocol: 'TCP' }]);
  expect((await tryOut(service('kube-apiserver'))).spec.sessionAffinity).toBe('ClientIP');
  expect((await tryOut(etcd('etcd-events'))).spec.replicas).toBe(5);
});

it('gives no patch to a caller that is not the API server', async () => {
  const { to } = await install('');
  const { webhooks } = await server.admin.get(validatingKind, 'tunebridge-webhook.tunebridge');
  const validatorsSecret = webhooks[1].clientConfig.url.split('/').at(-1);
  for (const path of ['/mutate-controlplane', `/mutate-controlplane/${validatorsSecret}`])
    expect(await send({ ...to, path }, reviewFor(etcd('etcd-main')))).toMatchObject({ code: 403 });
});

it('refuses an object that the mutator has not seen, and does not show its path', async () => {
  const kind = validatingKind.replace('Validating', 'Mutating');
  const { webhooks } = await server.admin.get(kind, 'tunebridge-webhook.tunebridge');
  const [guard, mutator] = webhooks;
  const put = (hooks: unknown[]) => server.admin.mergePatch(kind, 'tunebridge-webhook.tunebridge', { webhooks: hooks });
  const url = mutator.clientConfig.url.replace(/:\d+/, `:${await freePort()}`);
  await put([guard, { ...mutator, clientConfig: { ...mutator.clientConfig, url } }]);
  const refusal = await soon(() =>
    tryOut(etcd('etcd-main'))
      .then(() => undefined, String)
      .then((text) => text ?? false),
  );
  await put(webhooks);
  await soon(() => tryOut(etcd('etcd-main')));
  expect(refusal).toContain('Etcd shoot/etcd-main: the mutator did not answer');
  expect(refusal).not.toContain('/mutate-controlplane');
});

it.for([undefined, { team: 'a' }])('leaves the annotations %j as they were', async (annotations) => {
  const { metadata, ...rest } = etcd('etcd-main');
  expect((await tryOut({ ...rest, metadata: { ...metadata, annotations } })).metadata.annotations).toEqual(annotations);
});

it('leaves unknown fields as they were', async () => {
  const body = { ...etcd('etcd-main'), spec: { replicas: 1, unknown: { empty: [], list: [{}] } } };
  expect((await tryOut(body)).spec).toEqual({ ...body.spec, replicas: 3 });
});

it('changes an OperatingSystemConfig, and makes no new generation when Gardener rewrites it', async () => {
  const spec = {
    units: [{ name: 'kubelet.service', content: kubeletUnitText }],
    files: [inlineFile(kubeletConfigPath, 'maxPods: 110 # ours\n', 'b64')],
  };
  const created = await server.admin.create(osc(spec));
  expect(created.spec.units[0].content).toBe(kubeletUnitText.replace('=aws', '=external'));
  expect(fileText(created, kubeletConfigPath)).toBe('maxPods: 110 # ours\nallowedUnsafeSysctls: ["net.*"]\n');
  const rewritten = await server.admin.mergePatch(oscKind, 'shoot/pool', { spec });
  expect(rewritten).toMatchObject({ spec: created.spec, metadata: { generation: 1 } });

  const files = [inlineFile(kubeletConfigPath, 'a: [')];
  await expect(server.admin.mergePatch(oscKind, 'shoot/pool', { spec: { files } })).rejects.toThrow(
    `denied the request: OperatingSystemConfig shoot/pool: ${kubeletConfigPath}: line`,
  );
});

it("gives a provider's hook the Cluster that is named like the namespace", async () => {
  const [{ ca, folder }, port] = [await newServing(), await freePort()];
  const ensurer: Ensurer = { ensureEtcd: async (object, { cluster }) => ({ ...object, spec: (await cluster()).spec }) };
  const kubeconfig = server.kubeconfigFile({ token: server.tokens.admin });
  const mutator = await startMutator({
    ensurers: [ensurer],
    certDir: folder,
    port,
    bindAddress: '127.0.0.1',
    kubeconfig,
  });
  defer(() => mutator.close());
  const ask = async (object: Manifest) =>
    JSON.parse((await send({ port, ca, path: '/mutate-controlplane' }, reviewFor(object))).body).response;

  const cluster = {
    apiVersion: 'extensions.gardener.cloud/v1alpha1',
    kind: 'Cluster',
    metadata: { name: 'shoot' },
    spec: { region: 'north' },
  };
  await soon(() => server.admin.apply(cluster));
  expect(patched(etcd('etcd-main'), await ask(etcd('etcd-main'))).spec).toEqual(cluster.spec);
  const fromElsewhere = { port, ca, path: '/mutate-controlplane', localAddress: '127.0.0.2' };
  expect(await send(fromElsewhere, reviewFor(etcd('etcd-main')))).toMatchObject({ code: 403 });
  expect((await ask(etcd('etcd-main', 'other'))).status.message).toMatch(
    /cannot read the Cluster "other": .*not found/,
  );
});

it('keeps its secret paths across an upgrade', async () => {
  const helm = await needProgram('helm');
  const values = { watchNamespace: 'elsewhere', webhook: { enabled: true, secretName: 'tls', caBundle: 'AAAA' } };
  const kubeconfig = server.kubeconfigFile({ token: server.tokens.admin });
  const args = ['upgrade', '--install', 'other', CHART, '--values=-', '-n', 'elsewhere', '--kubeconfig', kubeconfig];
  await server.admin.createNamespace('elsewhere');
  const upgrade = async () => {
    const input = JSON.stringify({ ...values, installCrds: false });
    expect(await runProcess(helm, args, { input })).toMatchObject({ code: 0 });
    return (await server.admin.get(validatingKind, 'other-tunebridge-webhook.elsewhere')).webhooks;
  };
  expect(await upgrade()).toEqual(await upgrade());
});

it('exits with 2 for a faulty config file', async () => {
  const file = join(tempFolder('config'), 'ensurer.yaml');
  writeFileSync(file, ensurerConfig.replace('kubelet:', 'kublet:'));
  const stderr = expect.stringMatching(/ensurer.yaml, line \d+: unknown field "kublet"; did you mean "kubelet"/);
  expect(await tunebridge(['webhook', '--cert-dir=none', `--ensurer-config=${file}`])).toMatchObject({
    code: 2,
    stderr,
  });
});

it('holds up only its own objects while it is down', async () => {
  await server.admin.create({
    ...etcd('etcd-main'),
    metadata: { namespace: 'shoot', name: 'etcd-main', finalizers: ['a.b/c'] },
  });
  await (await install('')).child.kill();
  await expect(tryOut(deployment('kube-apiserver'))).rejects.toThrow(/failed calling webhook.*\/guard-controlplane\?/);

  const provision = { ...osc({ purpose: 'provision' }), metadata: { namespace: 'shoot', generateName: 'a' } };
  const elsewhere = ['default', 'tunebridge'].map((namespace) => service('kube-apiserver', namespace));
  for (const object of [deployment('other'), service('kube-scheduler'), etcd('other'), provision, ...elsewhere])
    await tryOut(object);
  const kind = 'druid.gardener.cloud/v1alpha1/Etcd';
  await server.admin.mergePatch(kind, 'shoot/etcd-main', { status: { ready: true } }, { subresource: 'status' });
  await server.admin.delete(kind, 'shoot/etcd-main');
  await server.admin.mergePatch(kind, 'shoot/etcd-main', { metadata: { finalizers: null } });
  expect(await server.admin.find(kind, 'shoot/etcd-main')).toBeUndefined();
});

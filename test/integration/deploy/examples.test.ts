/** @module-tag slow */
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pickBy from 'lodash/pickBy.js';
import { beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { DEPLOY, HOSTED_CHART, renderChart } from '../../../hack/lib/manifests.js';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { started, TestNode } from '../../support/agent.js';
import { argoCdConfig } from '../../support/argocd.js';
import {
  type ApiServer,
  defer,
  needProgram,
  noteCredential,
  ownServer,
  runProcess,
  startControllerManager,
  tempFolder,
  valueIn,
} from '../../support/index.js';
import { capiCluster, controlPlane, installPlatformCrds, secret } from './platforms.js';
import { deployFile, install, place, soon, startPod, statusOf, TARGET_NAMESPACE } from './release.js';

const KEY = 'net.core.somaxconn';

/** It is both the management cluster and the hosted one, so that the files are used with the names that they have. */
let server: ApiServer;

beforeAll(async () => {
  server = await ownServer({ crds: true, flags: ['--enable-admission-plugins=NodeRestriction'] });
  await installPlatformCrds(server);
  for (const name of ['argocd', 'clusters', 'clusters-example', TARGET_NAMESPACE])
    await server.admin.createNamespace(name);
});

async function kubectl(...args: string[]): Promise<void> {
  const env = { KUBECONFIG: server.kubeconfigFile() };
  expect(await runProcess(await needProgram('kubectl'), args, { env, cwd: DEPLOY })).toMatchObject({ code: 0 });
}

async function expectTuningToArrive(example: string, cluster = 'example'): Promise<void> {
  const release = await install(server, parse(deployFile(`examples/${example}/values.yaml`)));
  const { namespace = '' } = (await place(server, parse(deployFile(`examples/${example}/source.yaml`)))).metadata;
  defer(async () => {
    await server.admin.request('DELETE', `/apis/tuned.openshift.io/v1/namespaces/${TARGET_NAMESPACE}/tuneds`);
    await server.admin.request(
      'DELETE',
      `/api/v1/namespaces/${namespace}/configmaps?labelSelector=tunebridge.dev/status`,
    );
  });
  await startPod(server, release.deployments[0]);

  await soon(async () => {
    expect(await statusOf(server, namespace, cluster)).toMatchObject({ state: 'Synced', problems: [] });
    expect((await server.admin.list('Tuned', TARGET_NAMESPACE)).map(valueIn)).toEqual(['8192']);
  });
}

/** Joins a node that has only these labels, as its kubelet may, and runs the agent with the example's values. */
async function expectNodeToBeTuned(example: string, labels: object, cluster = 'example'): Promise<void> {
  const node = new TestNode(server, TARGET_NAMESPACE, example, 'workers', new ScratchHost({ [KEY]: 128 }));
  const file = join(tempFolder('node'), 'node.json');
  const status = { conditions: [{ type: 'Ready', status: 'True' }] };
  writeFileSync(file, JSON.stringify({ apiVersion: 'v1', kind: 'Node', metadata: { name: example, labels }, status }));
  await kubectl(
    'create',
    '-f',
    file,
    `--as=system:node:${example}`,
    '--as-group=system:nodes',
    '--as-group=system:masters',
  );
  defer(() => server.admin.delete('Node', example));

  const values = parse(deployFile(`examples/${example}/hosted-values.yaml`));
  const manifests = await renderChart(await needProgram('helm'), values, { chart: HOSTED_CHART });
  const { args } = manifests.find(({ kind }) => kind === 'DaemonSet')!.spec.template.spec.containers[0];
  await started(node.start(args.find((arg: string) => arg.startsWith('--nodepool-label='))));
  await node.holds(KEY, 8192);
  const tuned = { problems: [], pools: [{ name: 'workers', nodes: { current: 1 } }] };
  await soon(async () => expect(await statusOf(server, 'clusters', cluster)).toMatchObject(tuned));
}

it('has a test for each example', () => {
  expect(readdirSync(join(DEPLOY, 'examples')).toSorted()).toEqual([
    'argocd',
    'cluster-api',
    'gardener',
    'gate',
    'hypershift',
    'kamaji',
    'secret',
  ]);
});

it("tunes one of Argo CD's clusters", async () => {
  const config = argoCdConfig(server);
  const metadata = { namespace: 'argocd', name: 'example', labels: { 'argocd.argoproj.io/secret-type': 'cluster' } };
  await place(server, { apiVersion: 'v1', kind: 'Secret', metadata, stringData: { server: server.url, config } });
  await expectTuningToArrive('argocd');
});

it('tunes a HyperShift cluster', async () => {
  const namespace = 'clusters-example';
  await place(
    server,
    secret({ namespace, name: 'service-network-admin-kubeconfig' }, { kubeconfig: server.kubeconfig() }),
  );
  await place(server, controlPlane({ namespace, name: 'example' }));
  await expectTuningToArrive('hypershift');
});

it('tunes a Cluster API cluster', async () => {
  for (const object of capiCluster({ namespace: 'clusters', name: 'example' }, server.kubeconfig())) {
    await place(server, object);
  }
  await kubectl('apply', '-f', 'examples/cluster-api/namespace.yaml');
  await expectTuningToArrive('cluster-api');

  const patch = parse(deployFile('examples/cluster-api/machine-deployment.patch.yaml'));
  const copiedToNodes = pickBy(patch.spec.template.metadata.labels, (_, key) =>
    key.startsWith('node.cluster.x-k8s.io/'),
  );
  await expectNodeToBeTuned('cluster-api', copiedToNodes);
});

it('tunes a Kamaji cluster through its Service', async () => {
  const name = 'example-admin-kubeconfig';
  const keys = { 'admin.conf': server.kubeconfig({ token: 'wrong' }), 'admin.svc': server.kubeconfig() };
  await place(server, secret({ namespace: 'clusters', name }, keys));
  await kubectl('patch', 'secret', '-n', 'clusters', name, '--patch-file', 'examples/kamaji/registration.patch.yaml');
  await expectTuningToArrive('kamaji', name);

  const [flag] = parse(deployFile('examples/kamaji/join.yaml')).nodeRegistration.kubeletExtraArgs;
  expect(flag.name).toBe('node-labels');
  await expectNodeToBeTuned('kamaji', Object.fromEntries([flag.value.split('=')]), name);
});

it('tunes a cluster with the token that Kubernetes issues for the hosted account', async () => {
  const caFile = join(tempFolder('ca'), 'ca.crt');
  writeFileSync(caFile, server.ca);
  await startControllerManager(server, [
    '--controllers=serviceaccount-token',
    `--service-account-private-key-file=${join(server.details.folder, 'service-accounts.key')}`,
    `--root-ca-file=${caFile}`,
  ]);
  await kubectl('apply', '-f', 'hosted/account.yaml', '-f', 'hosted/role-write.yaml');
  const issued = await soon(async () => {
    const { data } = await server.admin.get('Secret', `${TARGET_NAMESPACE}/tunebridge-token`);
    return data?.token !== undefined && data;
  });

  const TOKEN = Buffer.from(issued.token, 'base64').toString();
  noteCredential(TOKEN);
  const variables: Record<string, string> = { SERVER: server.url, CA: issued['ca.crt'], TOKEN };
  const text = deployFile('examples/secret/registration.yaml').replace(
    /\$\{(\w+)\}/g,
    (_, name) => variables[name] ?? '',
  );
  await place(server, parse(text));
  await expectTuningToArrive('secret');
});

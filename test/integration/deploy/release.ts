import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { CHART, DEPLOY, parseManifests, type Values } from '../../../hack/lib/manifests.js';
import type { Manifest } from '../../../hack/lib/objects.js';
import {
  type ApiEndpoint,
  defer,
  eventually,
  freePort,
  type IsolatedProcess,
  type KubeObject,
  needProgram,
  runProcess,
  startTunebridge,
  uniqueName,
} from '../../support/index.js';

export const TARGET_NAMESPACE = 'openshift-cluster-node-tuning-operator';
export const RESTRICTED = { 'pod-security.kubernetes.io/enforce': 'restricted' };

export interface Release {
  readonly namespace: string;
  readonly notes: string;
  /** The ServiceAccount's name in the audit log. */
  readonly user: string;
  readonly deployments: readonly KubeObject[];
}

export interface Pod {
  readonly process: IsolatedProcess;
  /** Asks as a kubelet or Prometheus would, by the name of a container port. */
  get(probe: { readonly port: string; readonly path: string }): Promise<Response>;
}

export function deployFile(path: string): string {
  return readFileSync(join(DEPLOY, path), 'utf8');
}

/** Runs `helm install` into a new restricted namespace. */
export async function install(server: ApiEndpoint, values: Values): Promise<Release> {
  const helm = await needProgram('helm');
  const namespace = uniqueName('release');
  await server.admin.createNamespace(namespace, RESTRICTED);
  const where = ['--namespace', namespace, '--kubeconfig', server.kubeconfigFile({ token: server.tokens.admin })];
  const input = JSON.stringify(values);
  const installed = await runProcess(helm, ['install', 'tunebridge', CHART, '--values', '-', ...where], { input });
  expect(installed).toMatchObject({ code: 0 });

  // The authoriser learns of roles through a watch, and a request that came sooner would be refused.
  const user = `system:serviceaccount:${namespace}:tunebridge`;
  await soon(() => isAllowed(server, user, { namespace: values.watchNamespace, resource: 'secrets', verb: 'list' }));
  const leases = { namespace, group: 'coordination.k8s.io', resource: 'leases', verb: 'get' };
  if (!values.dryRun) await soon(() => isAllowed(server, user, leases));
  return { namespace, user, notes: installed.stdout, deployments: await server.admin.list('Deployment', namespace) };
}

/**
 * Runs a Deployment's container as a process, with its arguments, its environment and its ServiceAccount's token.
 * Only the listeners' addresses change, since the process has no network of its own. Resolves when it is ready.
 */
export async function startPod(server: ApiEndpoint, deployment: Manifest | undefined): Promise<Pod> {
  const namespace = deployment?.metadata.namespace ?? '';
  const { serviceAccountName, containers } = deployment?.spec.template.spec ?? {};
  const [container] = containers;
  const token = await server.serviceAccountToken(namespace, serviceAccountName);

  let args: string[] = container.args;
  const addresses = new Map<string, string>();
  for (const { name, containerPort } of container.ports) {
    const address = `127.0.0.1:${await freePort()}`;
    addresses.set(name, address);
    args = args.map((arg) => arg.replace(`=:${containerPort}`, `=${address}`));
  }
  const env = Object.fromEntries(container.env.map(({ name, value }: Record<string, string>) => [name, value]));
  // That library is the image's.
  delete env.LD_PRELOAD;
  const pod: Pod = {
    process: startTunebridge(args, { env: { ...env, KUBECONFIG: server.kubeconfigFile({ token, namespace }) } }),
    get: ({ port, path }) => fetch(`http://${addresses.get(port)}${path}`),
  };
  for (const probe of [container.startupProbe, container.livenessProbe, container.readinessProbe]) {
    await soon(async () => (await pod.get(probe.httpGet)).ok);
  }
  return pod;
}

/** Applies deploy/hosted under another target namespace, and waits until the server honours the Role. */
export async function prepareHosted(server: ApiEndpoint, role: 'write' | 'observe', namespace: string) {
  const text = `${deployFile('hosted/account.yaml')}---\n${deployFile(`hosted/role-${role}.yaml`)}`;
  for (const manifest of parseManifests(text.replaceAll(TARGET_NAMESPACE, namespace))) {
    await server.admin.apply(manifest, { fieldValidation: 'Strict' });
  }
  const user = `system:serviceaccount:${namespace}:tunebridge`;
  await soon(() =>
    isAllowed(server, user, { namespace, group: 'tuned.openshift.io', resource: 'tuneds', verb: 'list' }),
  );
  await soon(() => isAllowed(server, user, { resource: 'nodes', verb: 'list' }));
  const token = await server.serviceAccountToken(namespace, 'tunebridge');
  return { namespace, user, kubeconfig: server.kubeconfig({ token }) };
}

export async function isAllowed(server: ApiEndpoint, user: string, resourceAttributes: object): Promise<boolean> {
  const review = { apiVersion: 'authorization.k8s.io/v1', kind: 'SubjectAccessReview', metadata: {} };
  return (await server.admin.create({ ...review, spec: { user, resourceAttributes } })).status.allowed;
}

/** Creates an object that is deleted when the test ends, since a later test's controller would see it. */
export async function place(server: ApiEndpoint, manifest: Manifest): Promise<KubeObject> {
  const { apiVersion, kind, metadata } = manifest;
  const created = await server.admin.create(manifest);
  const [type, key] = [`${apiVersion}/${kind}`, `${metadata.namespace}/${metadata.name}`];
  defer(async () => (await server.admin.find(type, key)) && server.admin.delete(type, key));
  return created;
}

export async function statusOf(server: ApiEndpoint, namespace: string, cluster: string): Promise<any> {
  const configMap = await server.admin.find('ConfigMap', `${namespace}/tunebridge-status-${cluster}`);
  return configMap && JSON.parse(configMap.data['status.json']);
}

export function soon<T>(condition: () => T | Promise<T>): Promise<T> {
  return eventually(condition, { timeoutMs: 60_000 });
}

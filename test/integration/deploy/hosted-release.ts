import { expect } from 'vitest';
import { noteCredential } from '../../../hack/lib/credentials.js';
import { HOSTED_CHART, type Values } from '../../../hack/lib/manifests.js';
import type { TestNode } from '../../support/agent.js';
import {
  type ApiEndpoint,
  type KubeObject,
  needProgram,
  runProcess,
  startTunebridge,
  uniqueName,
} from '../../support/index.js';
import { isAllowed, soon } from './release.js';

export const AGENT = 'tunebridge-agent';
/** Admission plugins ask the authoriser about these, which leaves nothing in the audit log. */
const ASKED_BY_ADMISSION = ['use securitycontextconstraints', 'delete profiles'];

export const userIn = (namespace: string): string => `system:serviceaccount:${namespace}:${AGENT}`;

export async function helm(server: ApiEndpoint, args: readonly string[], input?: string) {
  const where = ['--namespace', 'kube-system', '--kubeconfig', server.kubeconfigFile({ token: server.tokens.admin })];
  return runProcess(await needProgram('helm'), [...args, ...where], { input });
}

/** Installs or upgrades the server's one release. */
export function deploy(server: ApiEndpoint, values: Values) {
  return helm(
    server,
    ['upgrade', '--install', 'hosted', HOSTED_CHART, '--reset-values', '--values', '-'],
    JSON.stringify(values),
  );
}

/** Deploys, and waits until the server honours the roles. Gives them as `verb resource`. */
export async function deployAgent(server: ApiEndpoint, targetNamespace: string, agent: Values): Promise<Set<string>> {
  expect(await deploy(server, { targetNamespace, agent })).toMatchObject({ code: 0, stderr: '' });
  const selectors = { labelSelector: 'app.kubernetes.io/component=agent' };
  const roles = await Promise.all(['Role', 'ClusterRole'].map((kind) => server.admin.list(kind, undefined, selectors)));
  const granted = new Set<string>();
  for (const { metadata, rules } of roles.flat()) {
    for (const { apiGroups, resources, resourceNames, verbs } of rules) {
      expect([apiGroups.length, resources.length]).toEqual([1, 1]);
      const [resource, subresource] = resources[0].split('/');
      const what = {
        namespace: metadata.namespace,
        group: apiGroups[0],
        resource,
        subresource,
        name: resourceNames?.[0],
      };
      for (const verb of verbs) {
        await soon(() => isAllowed(server, userIn(targetNamespace), { ...what, verb }));
        granted.add(`${verb} ${resources[0]}`);
      }
    }
  }
  return granted;
}

/** A pod of the DaemonSet on the node, and the token that a kubelet would get for it. */
export async function podOn({
  server,
  namespace,
  name: nodeName,
}: TestNode): Promise<{ pod: KubeObject; token: string }> {
  const { template } = (await server.admin.get('DaemonSet', `${namespace}/${AGENT}`)).spec;
  const metadata = { ...template.metadata, namespace, name: uniqueName('agent') };
  const pod = await server.admin.create({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata,
    spec: { ...template.spec, nodeName },
  });
  const boundObjectRef = { apiVersion: 'v1', kind: 'Pod', name: metadata.name };
  const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec: { boundObjectRef } };
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${pod.spec.serviceAccountName}/token`;
  const { status } = await server.admin.request('POST', path, { body });
  noteCredential(status.token);
  return { pod, token: status.token };
}

/** Runs the pod's first container as a process, with the node's scratch host in place of /host. */
export async function runPodOn(node: TestNode, ...extraArgs: string[]) {
  const { pod, token } = await podOn(node);
  const [container] = pod.spec.initContainers ?? pod.spec.containers;
  expect(container.args).toContain('--host-root=/host');
  const args = container.args.map((arg: string) => arg.replaceAll('=/host', `=${node.host.root}`));
  const env: Record<string, string> = { KUBECONFIG: node.server.kubeconfigFile({ token, namespace: node.namespace }) };
  for (const { name, value, valueFrom } of container.env) {
    env[name] = valueFrom?.fieldRef.fieldPath === 'spec.nodeName' ? pod.spec.nodeName : value;
  }
  const earlier = (await requestsOf(node)).length;
  const agent = startTunebridge([...args, ...extraArgs], { env });
  return { container, agent, expectToUse: (granted: Set<string>) => expectExactFit(node, granted, earlier) };
}

/** A watch is logged again when it ends, which may be in the next agent's time. */
async function requestsOf({ server, namespace }: TestNode) {
  const entries = await server.audit({ user: userIn(namespace) });
  return entries.filter(
    ({ verb, stage, responseStatus }) =>
      verb !== 'watch' || stage === 'ResponseStarted' || responseStatus?.code === 403,
  );
}

/** No request was refused, and no permission went unused. */
async function expectExactFit(node: TestNode, granted: Set<string>, earlier: number): Promise<void> {
  await soon(async () => {
    const requests = (await requestsOf(node)).slice(earlier);
    const used = requests.map(
      ({ verb, objectRef: to }) => `${verb} ${[to?.resource, to?.subresource].filter(Boolean).join('/')}`,
    );
    expect(new Set([...used, ...ASKED_BY_ADMISSION])).toEqual(granted);
    expect(requests.filter(({ responseStatus }) => responseStatus?.code === 403)).toEqual([]);
  });
}

import { expect } from 'vitest';
import { parse } from 'yaml';
import { parseManifests } from '../../../hack/lib/manifests.js';
import type { TestNode } from '../../support/agent.js';
import { type ApiEndpoint, type KubeObject, startTunebridge, uniqueNamespace } from '../../support/index.js';
import { deployFile, isAllowed, soon } from '../deploy/release.js';

/** A namespace with the example's Role, and the example's pod in it. The tests play its kubelet. */
export class Workload {
  readonly name = 'database-0';
  readonly key: string;
  readonly user: string;
  uid = '';

  constructor(
    readonly server: ApiEndpoint,
    readonly node: TestNode,
    readonly namespace: string,
    readonly token: string,
  ) {
    this.key = `${namespace}/${this.name}`;
    this.user = `system:serviceaccount:${namespace}:database`;
  }

  get configMapKey(): string {
    return `${this.namespace}/tunebridge-gate-${this.uid}`;
  }

  async create(metadata: object = {}): Promise<void> {
    const { template } = parse(deployFile('examples/gate/statefulset.yaml')).spec;
    const pod = await this.server.admin.create({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { ...template.metadata, namespace: this.namespace, name: this.name, ...metadata },
      spec: { ...template.spec, nodeName: this.node.name, terminationGracePeriodSeconds: 0 },
    });
    this.uid = pod.metadata.uid;
  }

  patch(metadata: object): Promise<KubeObject> {
    return this.server.admin.mergePatch('Pod', this.key, { metadata });
  }

  setStatus(status: object): Promise<KubeObject> {
    return this.server.admin.mergePatch('Pod', this.key, { status }, { subresource: 'status' });
  }

  run(containerID: string): Promise<KubeObject> {
    const state = { running: { startedAt: new Date().toISOString() } };
    return this.setStatus({
      initContainerStatuses: [
        { name: 'tuning', containerID, state, image: 'i', imageID: '', ready: false, restartCount: 0 },
      ],
    });
  }

  wait(flags: readonly string[] = [], server?: string) {
    const { token, namespace, name, node } = this;
    const [{ args }] = parse(deployFile('examples/gate/statefulset.yaml')).spec.template.spec.initContainers;
    const own = args.map((arg: string) => arg.replace('$(POD_NAME)', name));
    const env = { KUBECONFIG: this.server.kubeconfigFile({ token, namespace, server }) };
    return startTunebridge([...own, '--host-root', node.host.root, ...flags], { env });
  }

  /** Waits until its ConfigMap has these fields. */
  shows(fields: object): Promise<KubeObject> {
    return soon(async () => {
      const configMap = await this.server.admin.get('ConfigMap', this.configMapKey);
      expect(JSON.parse(configMap.data['gate.json'])).toMatchObject(fields);
      return configMap;
    });
  }

  async isTold(words: string): Promise<void> {
    await soon(async () => {
      const events = await this.server.admin.list('v1/Event', this.namespace);
      const own = events.filter(({ involvedObject }) => involvedObject.uid === this.uid);
      expect(own.map(({ reason, message }) => `${reason} ${message}`).join('\n')).toContain(words);
    });
  }

  async hasNoConfigMap(): Promise<void> {
    await soon(async () => expect(await this.server.admin.list('ConfigMap', this.namespace)).toEqual([]));
  }
}

export async function newWorkload(node: TestNode): Promise<Workload> {
  const { server } = node;
  const namespace = await uniqueNamespace(server);
  for (const manifest of parseManifests(deployFile('examples/gate/role.yaml'))) {
    await server.admin.create({ ...manifest, metadata: { ...manifest.metadata, namespace } });
  }
  const workload = new Workload(server, node, namespace, await server.serviceAccountToken(namespace, 'database'));
  await soon(() => isAllowed(server, workload.user, { namespace, resource: 'pods', verb: 'list' }));
  await soon(() => workload.create());
  return workload;
}

/** What a user has asked for, as `verb resource`, and how each request was answered. */
export async function usesOf(server: ApiEndpoint, user: string) {
  const entries = await server.audit({ user });
  return { entries, used: new Set(entries.map(({ verb, objectRef }) => `${verb} ${objectRef?.resource}`)) };
}

export function grantsOf(roles: readonly KubeObject[]): Set<string> {
  const rules: { verbs: string[]; resources: string[] }[] = roles.flatMap((role) => role.rules);
  return new Set(
    rules.flatMap(({ verbs, resources }) => verbs.flatMap((verb) => resources.map((one) => `${verb} ${one}`))),
  );
}

import { redactCredentials } from '../../hack/lib/credentials.js';
import type { ApiEndpoint } from '../../hack/lib/endpoint.js';
import { eventually } from '../../hack/lib/eventually.js';
import type { KubeObject } from '../../hack/lib/objects.js';
import { NoPrivateKernel, type PrivateKernel, startPrivateKernel } from '../../hack/lib/private-kernel.js';
import type { ScratchHost } from '../../hack/lib/scratch-host.js';
import type { IsolatedProcess } from '../../hack/lib/tunebridge.js';
import { until } from './fleet.js';
import { startTunebridge } from './processes.js';
import { defer } from './scope.js';
import { uniqueName, uniqueNamespace, withNodes } from './servers.js';
import { orSkip } from './skip.js';

const POOL_LABEL = 'hypershift.openshift.io/nodePool';

/**
 * Only for tests that change the host behind the agent's back. Checks this frequent take processor time from every
 * other test, and would hide an event that the agent has missed.
 */
export const FREQUENT_CHECKS = ['--verify-interval', '100ms'] as const;

/**
 * Waits until an agent has loaded, so that the next wait is for its behaviour alone. Loading takes half a second of
 * processor time, and on a busy machine all that a test run starts at once may share a tenth of a core.
 */
export async function started(agent: IsolatedProcess): Promise<IsolatedProcess> {
  await until(() => !agent.running || agent.logs().length > 0);
  if (!agent.running) throw new Error(`the agent exited while starting:\n${redactCredentials(agent.lastLines())}`);
  return agent;
}

export interface TunedOptions {
  readonly name?: string;
  readonly profile?: string;
  readonly priority?: number;
  readonly match?: readonly object[];
  readonly annotations?: Readonly<Record<string, string>>;
  readonly pool?: string;
}

/** A Ready Node with a host of its own, and the namespace that its agent watches. */
export class TestNode {
  constructor(
    readonly server: ApiEndpoint,
    readonly namespace: string,
    readonly name: string,
    readonly pool: string,
    readonly host: ScratchHost,
  ) {}

  /** A flag that is given again, later, wins. */
  args(...flags: string[]): string[] {
    const { server, namespace, name, host } = this;
    const place = ['--node-name', name, '--host-root', host.root, '-n', namespace];
    return ['agent', '--kubeconfig', server.kubeconfigFile(), ...place, ...flags];
  }

  start(...flags: string[]) {
    return startTunebridge(this.args(...flags));
  }

  /** Puts a Tuned straight into the hosted cluster, with one profile and one rule. */
  async tune(data: string, options: TunedOptions = {}): Promise<KubeObject> {
    const { name = 'main', profile = name, priority = 20, match, annotations, pool = this.pool } = options;
    const labels = { 'hypershift.openshift.io/nodePoolName': pool };
    return this.server.admin.apply({
      apiVersion: 'tuned.openshift.io/v1',
      kind: 'Tuned',
      metadata: { namespace: this.namespace, name, labels, annotations },
      spec: { profile: [{ name: profile, data }], recommend: [{ profile, priority, match }] },
    });
  }

  untune(name = 'main'): Promise<void> {
    return this.server.admin.delete('Tuned', `${this.namespace}/${name}`);
  }

  node(): Promise<KubeObject> {
    return this.server.admin.get('Node', this.name);
  }

  profile(): Promise<KubeObject> {
    return this.server.admin.get('Profile', `${this.namespace}/${this.name}`);
  }

  /** Waits until the Profile's conditions, as `Applied=True/AsExpected Degraded=…` and then their messages, have each text. */
  reports(...texts: string[]): Promise<KubeObject> {
    return eventually(async () => {
      const profile = await this.profile();
      const conditions: Record<string, string>[] = profile.status?.conditions ?? [];
      const heads = conditions.map(({ type, status, reason }) => `${type}=${status}/${reason}`);
      const said = [heads.join(' '), ...conditions.map(({ message }) => message)].join('\n');
      const missing = texts.find((text) => !said.includes(text));
      if (missing !== undefined) throw new Error(`no "${missing}" in: ${said}`);
      return profile;
    });
  }

  async holds(name: string, value: string | number | undefined): Promise<void> {
    await eventually(() => {
      const found = this.host.read(name);
      if (found !== (value === undefined ? undefined : String(value)))
        throw new Error(`${name} is ${found}, not ${value}`);
      return true;
    });
  }

  /** The agent's writes to its Profile and Node, as `verb resource`. */
  async writes(): Promise<string[]> {
    const entries = await this.server.writes();
    return entries
      .filter(({ objectRef }) => objectRef?.name === this.name)
      .map(
        ({ verb, objectRef }) => `${verb} ${[objectRef?.resource, objectRef?.subresource].filter(Boolean).join('/')}`,
      );
  }
}

export interface NodeOptions {
  readonly server?: ApiEndpoint;
  readonly namespace?: string;
  /** Nodes belong to the whole server, so by default each has a pool that no other test uses. */
  readonly pool?: string;
}

export async function newNode(host: ScratchHost, options: NodeOptions = {}): Promise<TestNode> {
  const { server = withNodes, namespace = await uniqueNamespace(server), pool = uniqueName('pool') } = options;
  const name = uniqueName('node');
  await server.admin.create({
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name, labels: { [POOL_LABEL]: pool, 'kubernetes.io/os': 'linux', 'kubernetes.io/hostname': name } },
    status: { conditions: [{ type: 'Ready', status: 'True' }] },
  });
  defer(() => server.admin.delete('Node', name).catch(() => {}));
  return new TestNode(server, namespace, name, pool, host);
}

/** If the machine allows none, the calling test is skipped; under CI=true, it fails. */
export async function needPrivateKernel(server: ApiEndpoint = withNodes): Promise<PrivateKernel> {
  const kernel = await orSkip(startPrivateKernel(server.port), NoPrivateKernel, 'needs a private namespace');
  defer(() => kernel.stop());
  return kernel;
}

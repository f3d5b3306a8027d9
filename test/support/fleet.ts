import { expect } from 'vitest';
import type { ApiEndpoint } from '../../hack/lib/endpoint.js';
import { eventually } from '../../hack/lib/eventually.js';
import type { KubeObject } from '../../hack/lib/objects.js';
import type { IsolatedProcess } from '../../hack/lib/tunebridge.js';
import { kubeconfigSecret, type RegistrationOptions, tunedText, valueIn } from '../../hack/lib/tuning.js';
import type { ClusterStatus } from '../../src/api/status.js';
import { hostedName } from '../../src/source/hosted-name.js';
import { Pair } from './pair.js';
import { startTunebridge, tunebridge } from './processes.js';
import { hosted as sharedHosted, management as sharedManagement, uniqueName } from './servers.js';

/** The hosted name of the Tuned in a default source. */
export const NET = hostedName('net', 'workers');

/** As `eventually`, with room for a Lease to run out or a back-off to end on a busy machine. */
export function until<T>(condition: () => T | Promise<T>): Promise<T> {
  return eventually(condition, { timeoutMs: 80_000 });
}

export function logged(process: IsolatedProcess, text: string): Promise<boolean> {
  return until(() => process.logs().some(({ msg }) => msg.includes(text)));
}

/** Waits until the target holds just these Tuneds, with these values. */
export function holds(target: Pair, values: Readonly<Record<string, string | undefined>>): Promise<void> {
  return until(async () => expect(await target.values()).toStrictEqual(values));
}

export function reasonsIn(status: Pick<ClusterStatus, 'problems'>): string[] {
  return status.problems.map((problem) => problem.reason);
}

export interface Registering extends Partial<Omit<RegistrationOptions, 'namespace' | 'name'>> {
  /** By default a new one. */
  readonly target?: Pair;
}

/** A management namespace with sources and registered clusters. Each cluster is a hosted namespace, shown as a `Pair`. */
export class Fleet {
  readonly sources: Pair;
  #barriers = 0;

  constructor(
    readonly management: ApiEndpoint,
    readonly hosted: ApiEndpoint,
    readonly namespace: string,
  ) {
    this.sources = new Pair(management, hosted, namespace);
  }

  /** A flag that is given again, later, wins. */
  flags(): string[] {
    return ['--kubeconfig', this.management.kubeconfigFile({ namespace: this.namespace }), '-n', this.namespace];
  }

  run(...flags: string[]) {
    return startTunebridge(['run', ...this.flags(), ...flags]);
  }

  command(name: 'sync' | 'diff' | 'status', ...flags: string[]) {
    return tunebridge([name, ...this.flags(), ...flags]);
  }

  async newTarget(): Promise<Pair> {
    const namespace = uniqueName('target');
    await this.hosted.admin.createNamespace(namespace);
    return new Pair(this.management, this.hosted, namespace);
  }

  /** Creates or wholly replaces the cluster's Secret. */
  async register(name: string, options: Registering = {}): Promise<Pair> {
    const { admin } = this.management;
    const { target = await this.newTarget(), kubeconfig = this.hosted.kubeconfig(), labels } = options;
    const settings = { 'target-namespace': target.namespace, ...options.settings };
    const secret = kubeconfigSecret({ namespace: this.namespace, name, kubeconfig, labels, settings });
    await ((await admin.find('Secret', this.key(name))) ? admin.replace(secret) : admin.create(secret));
    return target;
  }

  unregister(name: string): Promise<void> {
    return this.management.admin.delete('Secret', this.key(name));
  }

  key(name: string): string {
    return `${this.namespace}/${name}`;
  }

  /** Sets the value in the default source. */
  edit(value: number): Promise<KubeObject> {
    return this.sources.putSource({ text: tunedText({ value }) });
  }

  statusConfigMap(name: string): Promise<KubeObject | undefined> {
    return this.management.admin.find('ConfigMap', this.key(`tunebridge-status-${name}`));
  }

  async status(name: string): Promise<ClusterStatus | undefined> {
    const configMap = await this.statusConfigMap(name);
    return configMap && JSON.parse(configMap.data['status.json']);
  }

  /** Waits until the stored status, by which a rollout goes, has the pool's one node as up to date. */
  countsCurrent(name: string, pool: string): Promise<void> {
    return until(async () =>
      expect((await this.status(name))?.pools.find((one) => one.name === pool)).toMatchObject({
        nodes: { current: 1 },
      }),
    );
  }

  /** Waits for the state, with a problem of this reason if one is given. */
  reaches(name: string, state: ClusterStatus['state'], reason?: string): Promise<ClusterStatus> {
    return until(async () => {
      const status = await this.status(name);
      if (status?.state === state && (reason === undefined || reasonsIn(status).includes(reason))) return status;
      throw new Error(`${name} is not ${state} ${reason ?? ''}: ${JSON.stringify(status)}`);
    });
  }

  gone(name: string): Promise<boolean> {
    return until(async () => (await this.statusConfigMap(name)) === undefined);
  }

  /** As `Pair.settle`, through a cluster that is being written to. */
  async settle(target: Pair, rounds = 3): Promise<void> {
    for (let round = 0; round < rounds; round++) {
      const value = String(++this.#barriers);
      await this.sources.putSource({ pool: 'barrier', text: tunedText({ name: 'barrier', value }) });
      await until(async () => valueIn(await target.tuned(hostedName('barrier', 'barrier'))) === value);
    }
  }

  /** Registers a cluster and removes it again. Status that was due before has by then been written. */
  async settleStatus(options: Pick<Registering, 'labels'> = {}): Promise<void> {
    const name = uniqueName('barrier');
    await this.register(name, { ...options, settings: { mode: 'write', paused: 'true' } });
    await this.reaches(name, 'Paused');
    await this.unregister(name);
    await this.gone(name);
  }

  /** The controller's writes to one cluster's status. */
  async statusWrites(name: string): Promise<number> {
    const writes = await this.management.writes({ namespace: this.namespace, resource: 'configmaps' });
    return writes.filter((entry) => entry.objectRef?.name === `tunebridge-status-${name}`).length;
  }
}

export interface FleetOptions {
  readonly management?: ApiEndpoint;
  readonly hosted?: ApiEndpoint;
  /** The namespace's. */
  readonly labels?: Readonly<Record<string, string>>;
}

export async function newFleet(options: FleetOptions = {}): Promise<Fleet> {
  const { management = sharedManagement, hosted = sharedHosted, labels } = options;
  const namespace = uniqueName();
  await management.admin.createNamespace(namespace, labels);
  return new Fleet(management, hosted, namespace);
}

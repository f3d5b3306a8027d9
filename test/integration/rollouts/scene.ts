import { expect } from 'vitest';
import { installFleetTuningCrd } from '../../../hack/lib/crds.js';
import { createNode, type ReportOptions, report } from '../../../hack/lib/stand-in-agent.js';
import { followTuneds } from '../../../hack/lib/stand-in-fleet.js';
import { trialAnnotation } from '../../../src/api/names.js';
import type { Problem } from '../../../src/api/problem.js';
import { sysctlsOf } from '../../../src/tuned/layers/stack.js';
import { layeredKeysOf } from '../../../src/tuned/layers/tuned.js';
import { type Fleet, newFleet, until } from '../../support/fleet.js';
import { type ApiEndpoint, type ApiServer, defer, type KubeObject, ownServer, type Pair } from '../../support/index.js';

type Strings = Readonly<Record<string, string>>;

export const FLEET_TUNING = 'tunebridge.dev/v1alpha1/FleetTuning';
export const KEY = 'vm.swappiness';
export const RATIO = 'vm.dirty_ratio';
const SHARED_NODE = 'worker';

/** It plays the management cluster and every hosted one. Those share a Node, and each has its own Profile for it. */
export async function rolloutServer(crdFolder?: string): Promise<ApiServer> {
  const server = await ownServer({ crds: true });
  await Promise.all([installFleetTuningCrd(server, crdFolder), createNode(server.admin, SHARED_NODE)]);
  return server;
}

/** A hosted cluster whose node has a stand-in for the agent. */
export interface Tenant {
  readonly target: Pair;
  /** The keys of the generated Tuneds that it holds. */
  keys(): Promise<Strings>;
  gets(keys: Strings): Promise<void>;
  /** From now on it reports this outcome, or nothing at all. */
  answer(outcome: ReportOptions['outcome'] | 'nothing'): void;
}

/** A rollout is Ready a moment before its last write, which takes the trial's mark from the hosted Tuneds. */
export async function trialsHaveEnded(...targets: Pair[]): Promise<void> {
  await until(async () => {
    const tuneds = await Promise.all(targets.map((target) => target.tuneds()));
    expect(tuneds.flat().filter(({ metadata }) => metadata.annotations?.[trialAnnotation])).toEqual([]);
  });
}

/** A namespace of clusters. Its FleetTunings select no others, so tests that each run a controller can share a server. */
export class Scene {
  readonly #applied = new Set<string>();

  constructor(readonly fleet: Fleet) {
    // Every later controller on the server would have to read them, and ask after their Leases.
    defer(() => Promise.allSettled(Array.from(this.#applied, (name) => this.admin.delete(FLEET_TUNING, name))));
  }

  get admin() {
    return this.fleet.management.admin;
  }

  /** The name of its main FleetTuning. */
  get name(): string {
    return this.fleet.namespace;
  }

  register(name: string, labels: Strings = {}, target?: Pair): Promise<Pair> {
    return this.fleet.register(name, { target, labels: { scene: this.name, ...labels } });
  }

  async addCluster(name: string, labels?: Strings): Promise<Tenant> {
    const { admin } = this;
    const [target, node] = [await this.fleet.newTarget(), await admin.get('Node', SHARED_NODE)];
    let outcome: Parameters<Tenant['answer']>[0] = 'applied';
    const speak = async () => {
      if (outcome !== 'nothing') await report(admin, target.namespace, [node], { outcome, features: ['defaults'] });
    };
    await speak();
    const follower = await followTuneds(admin, target.namespace, speak);
    defer(() => follower.stop());
    await this.register(name, labels, target);
    const keys = async () => sysctlsOf((await target.tuneds()).flatMap(({ spec }) => layeredKeysOf(spec)));
    return {
      target,
      keys,
      gets: (wanted) => until(async () => expect(await keys()).toEqual(wanted)),
      answer(next) {
        outcome = next;
        follower.prompt(target.namespace);
      },
    };
  }

  /** Creates or replaces a FleetTuning's spec. By default each cluster is a wave, with no soak. */
  apply(sysctls: Strings, spec: Record<string, object> = {}, name = this.name): Promise<KubeObject> {
    const rollout = { waves: [1, 2, 3], soak: '0s', ...spec.rollout };
    this.#applied.add(name);
    return this.admin.apply({
      apiVersion: 'tunebridge.dev/v1alpha1',
      kind: 'FleetTuning',
      metadata: { name },
      spec: {
        ...spec,
        clusterSelector: { matchLabels: { scene: this.name }, ...spec.clusterSelector },
        sysctls,
        rollout,
      },
    });
  }

  async rollOut(sysctls: Strings, spec?: Record<string, object>, name?: string): Promise<KubeObject> {
    await this.apply(sysctls, spec, name);
    return this.shows('Ready', 'RolledOut', name);
  }

  tuning(name = this.name): Promise<KubeObject> {
    return this.admin.get(FLEET_TUNING, name);
  }

  /** Waits until a condition is true of the current generation, with these words in its reason or message. */
  shows(type: string, words: string, name?: string): Promise<KubeObject> {
    return until(async () => {
      const tuning = await this.tuning(name);
      const { observedGeneration, conditions = [] } = tuning.status;
      const found = conditions.find((one: Strings) => one.type === type && one.status === 'True');
      const isCurrent = observedGeneration === tuning.metadata.generation;
      if (isCurrent && `${found?.reason}: ${found?.message}`.includes(words)) return tuning;
      throw new Error(`not ${type} with "${words}": ${JSON.stringify(tuning.status)}`);
    });
  }

  /** Waits for a problem in a cluster's status. */
  reports(cluster: string, reason: string): Promise<Problem> {
    return until(async () => {
      const status = await this.fleet.status(cluster);
      const problem = status?.problems.find((one) => one.reason === reason);
      if (problem === undefined) throw new Error(`no ${reason} in ${JSON.stringify(status)}`);
      return problem;
    });
  }

  putScope(sysctls: string, nodepool?: string): Promise<KubeObject> {
    const metadata = { name: `scope-${nodepool ?? 'global'}`, labels: { 'tunebridge.dev/sysctls': 'true' } };
    const data = { version: '1', scope: nodepool === undefined ? 'global' : 'nodepool', nodepool, sysctls };
    return this.fleet.sources.put({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data });
  }

  generated(kind: 'source' | 'ledger'): Promise<KubeObject[]> {
    return this.admin.list('ConfigMap', this.fleet.namespace, { labelSelector: `tunebridge.dev/generated=${kind}` });
  }
}

export async function newScene(server: ApiServer, hosted: ApiEndpoint = server): Promise<Scene> {
  return new Scene(await newFleet({ management: server, hosted }));
}

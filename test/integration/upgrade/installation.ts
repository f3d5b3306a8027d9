import { statSync } from 'node:fs';
import { expect } from 'vitest';
import { installFleetTuningCrd } from '../../../hack/lib/crds.js';
import { MissingProgram } from '../../../hack/lib/programs.js';
import { getRelease } from '../../../hack/lib/released.js';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { MAIN } from '../../../hack/lib/tunebridge.js';
import { FREQUENT_CHECKS, newNode, type TestNode } from '../../support/agent.js';
import { logged, until } from '../../support/fleet.js';
import {
  type IsolatedProcess,
  ownServer,
  type Pair,
  startProcess,
  uniqueName,
  withNodes,
} from '../../support/index.js';
import { orSkip } from '../../support/skip.js';
import { FLEET_TUNING, newScene, type Scene } from '../rollouts/scene.js';

export type Component = 'controller' | 'agent';
export type Files = Readonly<Record<string, string>>;

export const MODPROBE_LOG = '/modprobe.log';
const CLUSTER = 'hosted';
const BARRIER = 'barrier';

/** A controller with one hosted cluster, and the agent of that cluster's one node. Both start as released. */
export class Installation {
  readonly #running = new Map<Component, IsolatedProcess>();

  constructor(
    readonly scene: Scene,
    readonly target: Pair,
    readonly node: TestNode,
  ) {}

  start(component: Component, main: string): void {
    const args = {
      controller: ['run', '--kubeconfig', this.scene.fleet.management.kubeconfigFile()],
      // The script stands in for modprobe, which would act on this machine's kernel.
      agent: this.node.args(...FREQUENT_CHECKS, '--host-exec', `sh ${this.node.host.path('/record.sh')}`),
    };
    this.#running.set(component, startProcess(process.execPath, [main, ...args[component]]));
  }

  logs(component: Component, text: string): Promise<boolean> {
    return logged(this.#running.get(component)!, text);
  }

  /** Replaces a component by today's build, and resolves once that has acted on all that it found. */
  async upgrade(component: Component): Promise<void> {
    expect(await this.#running.get(component)?.stop()).toBe(0);
    await (component === 'controller' ? this.#takeOverFleet() : this.#takeOverNode());
  }

  /** Waits until the controller shows the node as having applied the content that it has now. */
  nodeIsCurrent(): Promise<void> {
    return until(async () => {
      const status = await this.scene.fleet.status(CLUSTER);
      const pool = status?.pools.find(({ name }) => name === this.node.pool);
      expect(pool).toMatchObject({ state: 'Synced', nodes: { current: 1 } });
    });
  }

  /** Every write changes this, also one that leaves the content as it was or that is undone at once. */
  async traces(files: readonly string[]) {
    const { scene, target, node } = this;
    const generated = [...(await scene.generated('source')), ...(await scene.generated('ledger'))];
    const writes = await withNodes.writes({ namespace: target.namespace, resource: 'tuneds' });
    const { metadata, status } = await scene.tuning();
    return {
      tunedWrites: writes
        .map(({ verb, objectRef }) => `${verb} ${objectRef?.name}`)
        .filter((write) => !write.includes(BARRIER)),
      generated: generated.map(({ metadata: { name, resourceVersion } }) => `${name} ${resourceVersion}`),
      fleetTuning: [metadata.generation, status],
      node: (await node.node()).metadata.resourceVersion,
      files: files.map((name) => [name, node.host.read(name), statSync(node.host.path(name)).ctimeMs]),
    };
  }

  /** Sends news that concerns no node through the rollouts, and then through the bridge. */
  async #takeOverFleet(): Promise<void> {
    const { scene, target } = this;
    await installFleetTuningCrd(scene.fleet.management);
    this.start('controller', MAIN);
    const idle = uniqueName(BARRIER);
    await scene.apply({}, { clusterSelector: { matchLabels: { scene: 'none' } } }, idle);
    await until(async () => (await scene.tuning(idle)).status?.observedGeneration === 1);
    await scene.admin.delete(FLEET_TUNING, idle);
    await scene.fleet.settle(target);
  }

  /** An agent reports only after a whole pass. Its report must be the released agent's, to the letter. */
  async #takeOverNode(): Promise<void> {
    const { node } = this;
    const report = async () => {
      const { metadata, spec, status } = await node.profile();
      return { annotations: metadata.annotations, spec, status };
    };
    const released = await report();
    const annotations = { 'tunebridge.dev/content-hash': null, 'tunebridge.dev/report': null };
    await withNodes.admin.mergePatch('Profile', `${node.namespace}/${node.name}`, { metadata: { annotations } });
    this.start('agent', MAIN);
    await until(async () => expect(await report()).toEqual(released));
    // A periodic check must leave things alone too, and it is what finds a new disk.
    node.host.write('/sys/block/new/queue/nr_requests', 0);
    await until(() => node.host.read('/sys/block/new/queue/nr_requests') !== '0');
  }
}

export async function installRelease(files: Files): Promise<Installation> {
  const release = await orSkip(getRelease(), MissingProgram, 'needs the released commit');
  // A server of its own, since every controller on a server drives all its FleetTunings.
  const management = await ownServer();
  await installFleetTuningCrd(management, release.crds);
  const scene = await newScene(management, withNodes);
  const target = await scene.register(CLUSTER);
  const host = new ScratchHost(files);
  host.write('/record.sh', `echo "$@" >>'${host.path(MODPROBE_LOG)}'`);
  const installation = new Installation(scene, target, await newNode(host, { namespace: target.namespace }));
  installation.start('controller', release.main);
  installation.start('agent', release.main);
  return installation;
}

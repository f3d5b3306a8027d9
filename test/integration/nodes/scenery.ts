import { expect } from 'vitest';
import { createNode, type NodeOptions, POOL_LABEL } from '../../../hack/lib/stand-in-agent.js';
import type { PoolNodes } from '../../../src/api/status.js';
import { assemble } from '../../../src/cli/common/assemble.js';
import type { BridgeFlags } from '../../../src/cli/common/flags.js';
import { Manager } from '../../../src/controller/manager/manager.js';
import { loadAccess } from '../../../src/kube/kubeconfig.js';
import { createLogger } from '../../../src/runtime/logger.js';
import { FakeClock } from '../../support/fake-clock.js';
import { type Fleet, newFleet, type Registering, until } from '../../support/fleet.js';
import { type ApiEndpoint, defer, type KubeObject, type Pair, uniqueName } from '../../support/index.js';

/** The cluster `blue`, with a pool of its own, since all of a server's clusters share its Nodes. */
export class Scene {
  readonly pool = uniqueName('pool');
  readonly clock = new FakeClock({ ticks: true });

  constructor(
    readonly fleet: Fleet,
    readonly target: Pair,
  ) {}

  /** Runs a controller in this process. */
  async start(flags: Partial<BridgeFlags> = {}) {
    const { management, namespace } = this.fleet;
    const all: BridgeFlags = {
      namespace,
      kubeconfig: management.kubeconfigFile(),
      targetNamespace: 'unused',
      nodepoolLabel: POOL_LABEL,
      prune: 'all',
      pruneWindow: 3_600_000,
      mode: 'auto',
      discover: ['secrets'],
      ...flags,
    };
    const base = { command: 'run', logger: createLogger('silent'), clock: this.clock } as const;
    const assembly = await assemble(all, await loadAccess(all, {}), base);
    const { informers, layers } = assembly.caches;
    const manager = new Manager({ ...assembly, identity: { name: 'tunebridge' } });
    const watching = new AbortController();
    informers.start(watching.signal);
    await informers.filled(watching.signal);
    manager.start();
    layers.fleetTunings.start(watching.signal);
    const stop = async (): Promise<void> => {
      if (watching.signal.aborted) return;
      await manager.drain();
      manager.stop();
      watching.abort();
      await assembly.close();
    };
    defer(stop);
    /** `blue`'s, once there is one that is about its present inputs. */
    const snapshot = () =>
      until(() => manager.snapshots.current(this.fleet.key('blue')) ?? Promise.reject(new Error('no snapshot yet')));
    return { stop, snapshot };
  }

  addNodes(names: readonly string[], options: NodeOptions = {}): Promise<KubeObject[]> {
    const { admin } = this.fleet.hosted;
    return Promise.all(names.map((name) => createNode(admin, `${this.pool}-${name}`, { pool: this.pool, ...options })));
  }

  put(text: string): Promise<KubeObject> {
    return this.fleet.sources.putSource({ name: 'source', pool: this.pool, text });
  }

  /** Sets the pool's source, and waits for its Tuned. */
  async deliver(text: string): Promise<void> {
    const versions = async () => (await this.target.tuneds()).map(({ metadata }) => metadata.resourceVersion).join();
    const before = await versions();
    await this.put(text);
    await until(async () => (await versions()) !== before);
  }

  counts(expected: Partial<Record<keyof PoolNodes, unknown>>): Promise<void> {
    return until(async () => expect((await this.fleet.status('blue'))?.pools[0]?.nodes).toMatchObject(expected));
  }
}

export async function newScene(hosted: ApiEndpoint, registering?: Registering): Promise<Scene> {
  const fleet = await newFleet({ hosted });
  return new Scene(fleet, await fleet.register('blue', registering));
}

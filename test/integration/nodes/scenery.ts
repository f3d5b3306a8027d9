import { expect } from 'vitest';
import { createNode, type NodeOptions, POOL_LABEL } from '../../../hack/lib/stand-in-agent.js';
import type { PoolNodes } from '../../../src/api/status.js';
import { assemble } from '../../../src/cli/common/assemble.js';
import type { BridgeFlags } from '../../../src/cli/common/flags.js';
import { Controller } from '../../../src/controller/controller.js';
import { LayerCaches } from '../../../src/controller/generator/caches.js';
import { loadAccess } from '../../../src/kube/kubeconfig.js';
import { type Cancel, type Clock, systemClock } from '../../../src/runtime/clock.js';
import { createLogger } from '../../../src/runtime/logger.js';
import { type Fleet, newFleet, type Registering, until } from '../../support/fleet.js';
import { type ApiEndpoint, defer, type KubeObject, type Pair, uniqueName } from '../../support/index.js';

/** Real time, which a test can skip. Short timers keep their pace, so that no request or ping times out in a skip. */
class SkippingClock implements Clock {
  readonly #long = new Set<() => void>();
  #skippedMs = 0;

  elapsedMs(): number {
    return systemClock.elapsedMs() + this.#skippedMs;
  }

  date(): Date {
    return systemClock.date();
  }

  after(delayMs: number, callback: () => void): Cancel {
    if (delayMs <= 20_000) return systemClock.after(delayMs, callback);
    const dueAtMs = this.elapsedMs() + delayMs;
    let cancel: Cancel | undefined;
    const arm = (): void => {
      cancel?.();
      cancel = systemClock.after(Math.max(0, dueAtMs - this.elapsedMs()), () => {
        this.#long.delete(arm);
        callback();
      });
    };
    this.#long.add(arm);
    arm();
    return () => {
      this.#long.delete(arm);
      cancel?.();
    };
  }

  skip(ms: number): void {
    this.#skippedMs += ms;
    for (const arm of this.#long) arm();
  }
}

/** The cluster `blue`, with a pool of its own, since all of a server's clusters share its Nodes. */
export class Scene {
  readonly pool = uniqueName('pool');
  readonly clock = new SkippingClock();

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
      mode: 'auto',
      discover: ['secrets'],
      ...flags,
    };
    const base = { command: 'run', logger: createLogger('silent'), clock: this.clock } as const;
    const assembly = await assemble(all, await loadAccess(all, {}), base);
    const layers = new LayerCaches(assembly.context, assembly.caches, namespace);
    const controller = new Controller({ ...assembly, layers, identity: { name: 'tunebridge' } });
    const watching = new AbortController();
    assembly.caches.start(watching.signal);
    await assembly.caches.filled(watching.signal);
    controller.start();
    layers.fleetTunings.start(watching.signal);
    const stop = async (): Promise<void> => {
      if (watching.signal.aborted) return;
      await controller.drain();
      controller.stop();
      watching.abort();
      await assembly.close();
    };
    defer(stop);
    /** What `blue`'s status would be made from, once there is a verdict. */
    const verdict = () =>
      until(
        () =>
          [...controller.members()].find(({ bridge }) => bridge.cluster.name === 'blue')?.facts()?.report ??
          Promise.reject(new Error('no verdict yet')),
      );
    return { stop, verdict };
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

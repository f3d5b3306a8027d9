import type { Problem } from '../../api/problem.js';
import { isSameData } from '../../api/stored.js';
import type { Roster } from '../../fleet/cluster.js';
import { Directory } from '../../fleet/directory.js';
import type { FleetTuningObject } from '../../fleet/layer-objects.js';
import { asApiError } from '../../kube/errors.js';
import type { Service } from '../../kube/leadership.js';
import { keyOf } from '../../kube/resource.js';
import type { Cancel } from '../../runtime/clock.js';
import { KeyedQueue, type Result } from '../../runtime/keyed-queue.js';
import { announce } from '../announce.js';
import type { Context } from '../context.js';
import type { StatusRecords } from '../status/records.js';
import { clusterKeyOf, type LayerCaches, type LayerEvent } from './caches.js';
import { Generator } from './generator.js';
import { Inputs } from './inputs.js';
import { Rollouts } from './rollouts.js';

export interface LayersControllerOptions {
  readonly context: Context;
  readonly roster: Roster;
  readonly layers: LayerCaches;
  readonly records: StatusRecords;
  /** This controller's name in FleetTunings and in what it generates. Shards share it. */
  readonly name: string;
  readonly shardName: string;
  /** Ends the watches that it starts. */
  readonly signal: AbortSignal;
}

/** News of many clusters within this time makes one step of each rollout. */
const batchMs = 500;
/** A conflict passes once the cache has caught up, so only a run of them is reported. */
const conflictsExcused = 5;

/** While it is started, generates every cluster's layers and drives every rollout. Only one process of a fleet may start it. */
export class LayersController implements Service {
  readonly #options: LayersControllerOptions;
  readonly #generator: Generator;
  readonly #rollouts: Rollouts;
  readonly #scopeProblems = new Map<string, readonly Problem[]>();
  /** By cluster, why its layers cannot be written. */
  readonly #failures = new Map<string, string>();
  #queues: { readonly clusters: KeyedQueue; readonly rollouts: KeyedQueue } | undefined;
  #awakeSinceMs = 0;
  #cancelBatch: Cancel | undefined;

  constructor(options: LayersControllerOptions) {
    const { context, roster, layers: caches, records, signal } = options;
    this.#options = options;
    const onChange = (key?: string): void => (key === undefined ? this.#touchAll() : this.#touch(key));
    const inputs = new Inputs(
      caches,
      new Directory({ client: context.management, clock: context.clock, roster, signal, onChange }),
    );
    this.#rollouts = new Rollouts({
      ...options,
      caches,
      inputs,
      awakeSinceMs: () => this.#awakeSinceMs,
      failureOf: (key) => this.#failures.get(key),
      onGrant: (key) => this.#queues?.clusters.add(key),
    });
    this.#generator = new Generator({
      ...options,
      caches,
      inputs,
      grantFor: (tuning, key) => this.#rollouts.grantFor(tuning, key),
    });
    roster.onChange((namespace, name) => this.#touch(keyOf({ namespace, name })));
    roster.onRelabel((key) => this.#touch(key));
    caches.listen((event) => this.#hear(event));
    records.onChange(() => {
      if ([...caches.fleetTunings.store.values()].some(({ status }) => status?.progress?.phase === 'Progressing'))
        this.#stepSoon();
    });
  }

  start(): void {
    const { logger } = this.#options.context;
    const generate = async (key: string): Promise<Result> => {
      const result = await this.#generator.reconcile(key);
      if (this.#failures.delete(key)) this.#stepSoon();
      return result;
    };
    this.#queues = {
      clusters: this.#queueOf(8, generate, (cluster, why) => {
        logger.error({ cluster }, `cannot write the cluster's layers, and will keep trying: ${why}`);
        this.#failures.set(cluster, `its layers cannot be written: ${why}`);
        this.#stepSoon();
      }),
      rollouts: this.#queueOf(
        2,
        (name) => this.#rollouts.reconcile(name),
        (fleetTuning, why) =>
          logger.error({ fleetTuning }, `cannot store the rollout's progress, and will keep trying: ${why}`),
      ),
    };
    this.#wake();
  }

  async drain(): Promise<void> {
    const queues = Object.values(this.#queues ?? {});
    this.#queues = undefined;
    this.#cancelBatch?.();
    this.#cancelBatch = undefined;
    await Promise.all(queues.map((queue) => queue.close()));
  }

  stop(): void {
    void this.drain();
  }

  #hear(event: LayerEvent): void {
    if (this.#queues === undefined) return;
    switch (event.kind) {
      case 'health':
        return this.#wake();
      case 'generated':
        return this.#touch(event.key);
      case 'scope':
        return this.#scopeChanged(event.namespace);
      case 'fleetTuning': {
        const { before, after } = event;
        if (before !== undefined && before.uid !== after?.uid) this.#rollouts.revoke(before.uid);
        if (after !== undefined && after.generation !== before?.generation) this.#queues.rollouts.add(after.name);
        if (isSameData(ordersOf(before), ordersOf(after))) this.#stepSoon();
        else this.#touchAll();
      }
    }
  }

  /** After a start or an outage, nothing that was decided before is acted on, and no silence so far counts. */
  #wake(): void {
    const { context, roster } = this.#options;
    this.#awakeSinceMs = context.clock.date().getTime();
    this.#rollouts.revoke();
    for (const namespace of new Set(roster.all().map((cluster) => cluster.namespace))) this.#announceScopes(namespace);
    this.#touchAll();
  }

  #scopeChanged(namespace: string): void {
    for (const name of this.#options.roster.namesIn(namespace)) this.#touch(keyOf({ namespace, name }));
    this.#announceScopes(namespace);
  }

  #announceScopes(namespace: string): void {
    const { context, layers } = this.#options;
    const announced = announce(this.#scopeProblems.get(namespace) ?? [], layers.scopesIn(namespace).problems, {
      ...context,
      subjectsOf: ({ source }) =>
        layers
          .scopeObjectsIn(namespace)
          .filter((object) => keyOf(object) === source)
          .map(({ name, uid, resourceVersion }) => ({
            apiVersion: 'v1',
            kind: 'ConfigMap',
            namespace,
            name,
            uid,
            resourceVersion,
          })),
    });
    if (announced.length > 0) this.#scopeProblems.set(namespace, announced);
    else this.#scopeProblems.delete(namespace);
  }

  #touch(key: string): void {
    this.#queues?.clusters.add(key);
    this.#stepSoon();
  }

  #touchAll(): void {
    const { roster, layers } = this.#options;
    if (this.#queues === undefined) return;
    for (const key of [...roster.all().map(keyOf), ...Array.from(layers.generated.store.values(), clusterKeyOf)])
      this.#queues.clusters.add(key);
    this.#stepSoon();
  }

  #stepSoon(): void {
    const { context, layers } = this.#options;
    if (this.#queues === undefined) return;
    this.#cancelBatch ??= context.clock.after(batchMs, () => {
      this.#cancelBatch = undefined;
      for (const { name } of layers.fleetTunings.store.values()) this.#queues?.rollouts.add(name);
    });
  }

  /** Its keys wait while the caches are stale, and return with the next change of health. A run of failures is told once. */
  #queueOf(
    concurrency: number,
    reconcile: (key: string) => Promise<Result>,
    onFailing: (key: string, why: string) => void,
  ): KeyedQueue {
    const { context, layers } = this.#options;
    const failures = new Map<string, number>();
    const queue = new KeyedQueue({
      concurrency,
      clock: context.clock,
      observer: context.telemetry?.queue,
      reconcile: async (key) => {
        const result = layers.isCurrent ? await reconcile(key) : {};
        failures.delete(key);
        return result;
      },
      onError: (error, key) => {
        const { kind, message, retryAfterMs } = asApiError(error);
        if (retryAfterMs !== undefined) queue.pause(retryAfterMs);
        const before = failures.get(key) ?? 0;
        if (kind === 'cancelled' || before >= conflictsExcused) return;
        const count = kind === 'conflict' ? before + 1 : conflictsExcused;
        failures.set(key, count);
        if (count === conflictsExcused) onFailing(key, message);
      },
    });
    return queue;
  }
}

/** The part of a FleetTuning from which every cluster's holding follows. */
function ordersOf(tuning: FleetTuningObject | undefined): object {
  const { controller, lastGood, progress } = tuning?.status ?? {};
  return { uid: tuning?.uid, controller, lastGood: lastGood?.id, phase: progress?.phase };
}

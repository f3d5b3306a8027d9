import clamp from 'lodash/clamp.js';
import type { Problem } from '../../api/problem.js';
import { isSameData } from '../../api/stored.js';
import type { Fleet } from '../../fleet/cluster.js';
import type { FleetTuningObject, ScopeObject } from '../../fleet/layer-objects.js';
import { FleetMetadata } from '../../fleet/metadata.js';
import { configMapReference } from '../../kube/configmaps.js';
import { asApiError } from '../../kube/errors.js';
import type { Service } from '../../kube/leadership.js';
import { leasePollMs } from '../../kube/lease-reader.js';
import { keyOf } from '../../kube/resource.js';
import { layersUndelivered } from '../../rollout/generate.js';
import { Batch } from '../../runtime/batch.js';
import type { Cancel } from '../../runtime/clock.js';
import { KeyedQueue, type Result } from '../../runtime/keyed-queue.js';
import { announce } from '../announce.js';
import type { PruneRecords } from '../prune/records.js';
import { ApprovalCache } from './approvals.js';
import { clusterKeyOf } from './caches.js';
import { CheckRunner } from './checks.js';
import { LayerGenerator } from './generator.js';
import { spendHotfixes } from './hotfixes.js';
import type { PrometheusAddress } from './prometheus.js';
import { RolloutObserver } from './rollout-observer.js';
import { type Grants, RolloutDriver, type RolloutDriverOptions } from './rollouts.js';

interface LayersControllerOptions extends Omit<RolloutDriverOptions, 'observer' | 'checks' | 'approvals'> {
  readonly fleet: Fleet;
  readonly prunes: PruneRecords;
  readonly prometheus?: PrometheusAddress;
  /** Ends the watches that it starts. */
  readonly signal: AbortSignal;
}

/** News of many clusters within this time makes one step of each rollout. */
const batchMs = 500;
/** A step judges only what has changed, but counts all. So a batch lasts this many times as long as its steps, up to a limit. */
const restFactor = 4;
const maxBatchMs = 5000;
/** A conflict passes once the cache has caught up, so only a run of them is reported. */
const conflictsExcused = 5;

/**
 * While it is started, generates every cluster's layers and drives every rollout. Only one process of a fleet may start
 * it. The two halves never call each other: it carries grants from the rollouts to the generator, and write errors back.
 */
export class LayersController implements Service {
  readonly #options: LayersControllerOptions;
  readonly #generator: LayerGenerator;
  readonly #observer: RolloutObserver;
  readonly #driver: RolloutDriver;
  readonly #checks: CheckRunner;
  /** To find a namespace's problems takes all its scopes, so a burst of edits does that once. */
  readonly #announcements: Batch<string>;
  readonly #scopeProblems = new Map<string, readonly Problem[]>();
  readonly #writeErrors = new Map<string, string>();
  /** By cluster, what its status last said of idle and overridden keys, if it said anything. */
  readonly #effects = new Map<string, string>();
  #queues: { readonly clusters: KeyedQueue; readonly rollouts: KeyedQueue } | undefined;
  /** Replaced after a start or an outage: nothing that was decided before is acted on, and no silence so far counts. */
  #awake = { sinceMs: 0, grants: new Map<string, Grants>() };
  #cancelBatch: Cancel | undefined;

  constructor(options: LayersControllerOptions) {
    const { context, fleet, layers, statuses, signal } = options;
    const onChange = (key?: string): void => (key === undefined ? this.#enqueueAll() : this.#enqueue(key));
    const directory = new FleetMetadata({ client: context.management, clock: context.clock, fleet, signal, onChange });
    const approvals = new ApprovalCache(context, signal, (name) =>
      name === undefined ? this.#stepSoon() : this.#queues?.rollouts.add(name),
    );
    this.#options = options;
    this.#announcements = new Batch(context.clock, batchMs, (namespace) => this.#announceScopes(namespace));
    this.#generator = new LayerGenerator({ ...options, directory });
    this.#checks = new CheckRunner(options.prometheus, context.clock, (name) => this.#queues?.rollouts.add(name));
    this.#observer = new RolloutObserver({ ...options, directory, writeErrors: this.#writeErrors });
    this.#driver = new RolloutDriver({ ...options, approvals, checks: this.#checks, observer: this.#observer });

    // Until it is started there is nothing to tell: its start goes over everything.
    const onScopes = (namespace: string, ...versions: (ScopeObject | undefined)[]): void => {
      if (this.#queues === undefined) return;
      for (const key of layers.scopeIndex.concernedBy(namespace, ...versions)) this.#enqueue(key);
      this.#announcements.add(namespace);
    };
    fleet.on('change', (namespace, name, hasComeOrGone) => {
      if (hasComeOrGone && layers.scopeIndex.hasOwn({ namespace, name })) onScopes(namespace);
      for (const key of hasComeOrGone ? fleet.atLimitOfTelling(namespace) : []) this.#enqueue(key);
      // Whether none, one or more are observed decides what their neighbours' sources must look like.
      const observed = fleet.observedIn(namespace).size > 2 ? new Set<string>() : fleet.observedIn(namespace);
      for (const one of observed.has(name) && this.#queues ? fleet.namesIn(namespace) : [name, ...observed])
        this.#enqueue(keyOf({ namespace, name: one }));
    });
    options.prunes.on('approve', (key) => this.#enqueue(key));
    options.prunes.on('change', (key) => this.#observer.forget(key));
    fleet.on('relabel', (key) => this.#enqueue(key));
    layers.on('health', () => this.#wake());
    layers.on('generated', (key) => this.#enqueue(key));
    layers.on('scope', onScopes);
    layers.on('fleetTuning', (before, after) => {
      const name = (after ?? before)?.name ?? '';
      if (after?.generation !== before?.generation) this.#queues?.rollouts.add(name);
      if (after === undefined || !isSameData(identityOf(before), identityOf(after))) return this.#enqueueAll();
      if (!isSameData(decisionsOf(before), decisionsOf(after)))
        for (const key of this.#observer.forgetRollout(after)) this.#queues?.clusters.add(key);
      this.#stepSoon();
    });
    statuses.on('change', (key) => {
      this.#observer.forget(key);
      // A status shows the layers that a cluster came with, and the pool that a move may be waiting for.
      const cluster = fleet.registered(key);
      const holds = cluster ? Object.values(options.prunes.of(cluster).held) : [];
      if (statuses.get(key)?.head?.inheritedLayers || holds.some(({ cause }) => cause === 'move')) this.#enqueue(key);
      const isUndelivered = cluster && layers.problemsOf(cluster).some(({ reason }) => reason === layersUndelivered);
      if (this.#noteEffects(key) || isUndelivered || layers.tunings().some(followsNodes)) this.#stepSoon();
    });
  }

  start(): void {
    const { logger } = this.#options.context;
    const clusters = this.#newQueue(8, this.#generate, (cluster, why) => {
      logger.error({ cluster }, `cannot write the cluster's layers, and will keep trying: ${why}`);
      this.#writeErrors.set(cluster, `its layers cannot be written: ${why}`);
      this.#reobserve(cluster);
    });
    const rollouts = this.#newQueue(2, this.#step, (fleetTuning, why) => {
      logger.error({ fleetTuning }, `cannot store the rollout's progress, and will keep trying: ${why}`);
    });
    this.#queues = { clusters, rollouts };
    this.#wake();
  }

  async drain(): Promise<void> {
    const queues = Object.values(this.#queues ?? {});
    this.#queues = undefined;
    this.#cancelBatch?.();
    this.#cancelBatch = undefined;
    await Promise.all(queues.map((queue) => queue.close()));
    this.#checks.forgetAll();
    this.#observer.forgetAll();
  }

  stop(): void {
    void this.drain();
  }

  readonly #generate = async (key: string): Promise<Result> => {
    if (!(await this.#options.claims.mayGenerate(key))) return { requeueAfterMs: leasePollMs };
    const spending = await spendHotfixes(key, this.#options);
    const result = await this.#generator.reconcile(key, this.#awake.grants);
    if (this.#writeErrors.delete(key)) this.#reobserve(key);
    return { ...result, ...spending };
  };

  /** The step may fail the wave, so the last one's grants end before it begins. */
  readonly #step = async (name: string): Promise<Result> => {
    const awake = this.#awake;
    awake.grants.delete(name);
    const { grants, ...result } = await this.#driver.reconcile(name, awake.sinceMs);
    if (grants !== undefined) awake.grants.set(name, grants);
    for (const key of grants?.byCluster.keys() ?? []) this.#queues?.clusters.add(key);
    return result;
  };

  #wake(): void {
    const { context, fleet } = this.#options;
    this.#awake = { sinceMs: context.clock.date().getTime(), grants: new Map() };
    for (const namespace of new Set(fleet.all().map((cluster) => cluster.namespace))) this.#announceScopes(namespace);
    this.#enqueueAll();
  }

  #announceScopes(namespace: string): void {
    const { context, layers } = this.#options;
    if (this.#queues === undefined) return;
    const scopes = layers.scopeIndex.in(namespace);
    const announced = announce(this.#scopeProblems.get(namespace) ?? [], layers.scopeIndex.problemsIn(namespace), {
      ...context,
      subjectsOf: ({ source }) => scopes.filter((scope) => keyOf(scope) === source).map(configMapReference),
    });
    if (announced.length > 0) this.#scopeProblems.set(namespace, announced);
    else this.#scopeProblems.delete(namespace);
  }

  /** Returns whether that has changed. It is all that a finished rollout needs to hear of nodes. */
  #noteEffects(key: string): boolean {
    const { head, overrides = [] } = this.#options.statuses.get(key) ?? {};
    const idle =
      head?.rollCall?.nodes?.flatMap((group) => (group.idle ? [[group.pool, group.idle, group.unexcused]] : [])) ?? [];
    const before = this.#effects.get(key);
    if (idle.length + overrides.length === 0) return this.#effects.delete(key);
    this.#effects.set(key, JSON.stringify([head?.rollCall?.about, idle, overrides]));
    return this.#effects.get(key) !== before;
  }

  #enqueue(key: string): void {
    this.#queues?.clusters.add(key);
    this.#reobserve(key);
  }

  #reobserve(key: string): void {
    this.#observer.forget(key);
    this.#stepSoon();
  }

  #enqueueAll(): void {
    const { fleet, layers } = this.#options;
    this.#observer.forgetAll();
    if (this.#queues === undefined) return;
    for (const key of [...fleet.all().map(keyOf), ...Array.from(layers.generated.store.values(), clusterKeyOf)])
      this.#queues.clusters.add(key);
    this.#stepSoon();
  }

  #stepSoon(): void {
    const { context, layers } = this.#options;
    if (this.#queues === undefined) return;
    this.#cancelBatch ??= context.clock.after(clamp(restFactor * this.#driver.stepMs, batchMs, maxBatchMs), () => {
      this.#cancelBatch = undefined;
      for (const { name } of layers.tunings()) this.#queues?.rollouts.add(name);
    });
  }

  /** Its keys wait while the caches are stale, and return with the next change of health. A run of failures is told once. */
  #newQueue(
    concurrency: number,
    reconcile: (key: string) => Promise<Result>,
    onFailing: (key: string, why: string) => void,
  ): KeyedQueue {
    const { context, layers } = this.#options;
    const failures = new Map<string, number>();
    return new KeyedQueue({
      concurrency,
      clock: context.clock,
      observer: context.telemetry?.queue,
      reconcile: async (key) => {
        const result = layers.isCurrent ? await reconcile(key) : {};
        failures.delete(key);
        return result;
      },
      onError: (error, key) => {
        const { kind, message } = asApiError(error);
        const before = failures.get(key) ?? 0;
        if (kind === 'cancelled' || before >= conflictsExcused) return;
        const count = kind === 'conflict' ? before + 1 : conflictsExcused;
        failures.set(key, count);
        if (count === conflictsExcused) onFailing(key, message);
      },
    });
  }
}

/** Whether news of nodes can change its status: it is being judged, a cluster may catch up, or its pools may come or go. */
function followsNodes({ spec, status }: FleetTuningObject): boolean {
  const { phase, passedOver } = status?.progress ?? {};
  return (
    phase === 'Progressing' || passedOver !== undefined || (typeof spec !== 'string' && spec.nodePools !== undefined)
  );
}

/** What any cluster may go by, even one that the FleetTuning does not select. */
function identityOf(tuning: FleetTuningObject | undefined): unknown[] {
  return [tuning?.uid, typeof tuning?.spec, tuning?.status?.controller];
}

/** The part of a FleetTuning from which its clusters' holdings follow. */
function decisionsOf(tuning: FleetTuningObject | undefined): unknown[] {
  const { lastGood, progress } = tuning?.status ?? {};
  const { attempt, phase, harmed, cause } = progress ?? {};
  return [lastGood, attempt, phase, harmed, cause];
}

import type { Problem } from '../api/problem.js';
import type { RollCall } from '../api/roll-call.js';
import type { PoolStatus } from '../api/status.js';
import type { Cluster } from '../fleet/cluster.js';
import type { ObjectReference } from '../kube/events.js';
import { keyOf } from '../kube/resource.js';
import { type Addressed, ClusterView } from '../plan/cluster-view.js';
import type { Change } from '../plan/model.js';
import { KeyedQueue, type Result } from '../runtime/keyed-queue.js';
import type { Logger } from '../runtime/logger.js';
import { type Audience, announce } from './announce.js';
import type { Context } from './context.js';
import { type Hold, type Pass, resultOf } from './hold.js';
import { HostedCluster } from './hosted-cluster.js';
import { withNodes } from './nodes/census.js';
import { digestOfGenerated, generatedIn, withLayers } from './nodes/generated.js';
import { NodeSide } from './nodes/node-side.js';
import { fieldsOf } from './onlookers.js';
import { PoolReports } from './pool-reports.js';
import type { Demand } from './rollout-demand.js';
import type { Catalog } from './sources/catalog.js';
import type { Recipient } from './sources/source-set.js';
import { observeSettleMs, type Strategy, strategyFor } from './strategy.js';
import type { Outcome } from './writer.js';

/** What the rest of the fleet has to say to one bridge, and hears from it. */
export interface Supervisor {
  /** Problems of the whole cluster that the bridge cannot see for itself. */
  problems(): readonly Problem[];
  holdOn(change: Change): Hold | undefined;
  /** Whether another registration leads to the same place. */
  hasRival(): boolean;
  demand(): Demand;
  /** The hosted cluster has been listed and identified, and its pools are about to be looked at. */
  onReady(): void;
  onOutcome(outcome: Outcome): void;
  /** `report()` may have changed. */
  onReport(): void;
}

export interface BridgeReport {
  /** Whether the hosted cluster can be seen. If not, nothing is known of its pools. */
  readonly isSeen: boolean;
  readonly pools: readonly PoolStatus[];
  readonly problems: readonly Problem[];
  readonly rollCall?: RollCall;
}

const poolsAtOnce = 16;
/** The queue's one key that is not a pool. */
const locateKey = 'target-namespace';

/** Keeps one hosted cluster equal to its sources. It has its own connection and queue, so its troubles hold up no other. */
export class Bridge implements Recipient {
  readonly cluster: Cluster;
  readonly view: ClusterView;
  /** Absent while the cluster is paused, or its registration is unusable. */
  readonly hosted: HostedCluster | undefined;
  readonly #context: Context;
  readonly #catalog: Catalog;
  readonly #supervisor: Supervisor;
  readonly #logger: Logger;
  readonly #audience: Audience;
  readonly #reports: PoolReports;
  readonly #queue: KeyedQueue;
  readonly #strategy: Strategy | undefined;
  /** Only `run` follows nodes. */
  readonly #nodes: NodeSide | undefined;
  /** Pools that have not been looked at since the cluster was last found ready. */
  readonly #unvisited = new Set<string>();
  readonly #editedAtMs = new Map<string, number>();
  #clusterProblems: readonly Problem[] = [];
  /** Until then, the differences that the first look at an observed cluster found are too young to report. */
  #verdictDueAtMs = -Infinity;
  /** The roll call outlasts the layers, so that their removal can be followed to the nodes too. */
  #hasHadLayers = false;
  #stopping = false;

  constructor(cluster: Cluster, context: Context, catalog: Catalog, supervisor: Supervisor) {
    const { settings, endpoint, namespace } = cluster;
    this.cluster = cluster;
    this.#context = context;
    this.#catalog = catalog;
    this.#supervisor = supervisor;
    this.#logger = context.logger.child({ cluster: keyOf(cluster) });
    this.#audience = {
      logger: this.#logger,
      events: context.events,
      subjectsOf: (problem) => this.#subjectsOf(problem),
    };
    this.#reports = new PoolReports(this.#audience, (name) => catalog.sourcesOf(namespace).problemsOf(name));
    this.view = new ClusterView({ targetNamespace: settings.targetNamespace, prune: settings.prune });
    this.#queue = new KeyedQueue({
      concurrency: poolsAtOnce,
      clock: context.clock,
      observer: context.telemetry?.queue,
      reconcile: (key) => (key === locateKey ? this.#locate() : this.reconcile(key)),
      onError: (err) => this.#logger.error({ err }, 'a pass failed'),
    });
    if (endpoint === undefined || (settings.paused && settings.mode === 'write')) return;

    this.hosted = new HostedCluster({
      ...context,
      endpoint,
      targetNamespace: settings.targetNamespace,
      keepSpecs: context.command === 'diff',
      onRequest: (method, code) => context.telemetry?.requested?.('hosted', method, code),
      onTuned: (before, after) => {
        const key = this.view.setPresent(before, after);
        if (this.hosted?.isReady) this.#enqueue([key]);
        this.#nodes?.invalidate();
      },
      onCondition: () => {
        if (this.hosted?.needsLocating) this.#enqueue([locateKey]);
        this.reportCluster();
      },
    });
    this.#strategy = strategyFor({
      cluster,
      context,
      view: this.view,
      hosted: this.hosted,
      logger: this.#logger,
      sourcesAreCurrent: () => catalog.isCurrent,
      isStopping: () => this.#stopping,
      restrain: (change) => supervisor.holdOn(change),
      onOutcome: (outcome) => this.#record(outcome),
    });
    if (context.command !== 'run') return;
    this.#nodes = new NodeSide({
      cluster,
      context,
      catalog,
      view: this.view,
      hosted: this.hosted,
      audience: this.#audience,
      hasRival: () => supervisor.hasRival(),
      callsRoll: () => this.#callsRoll,
      isAwaited: () => supervisor.demand() === 'urgent',
      onReport: () => supervisor.onReport(),
    });
  }

  /** Whether `report()` is a verdict. It is not while the first look at the cluster, or at a source, is under way. */
  get isSettled(): boolean {
    const looking = this.hosted !== undefined && !this.hosted.isReady && this.hosted.accessProblem === undefined;
    // A cluster that cannot be seen is Unknown whatever a review finds, so that verdict does not wait.
    const reviewing =
      this.hosted?.accessProblem === undefined && this.#catalog.sourcesOf(this.cluster.namespace).isReviewing;
    const counting = this.#nodes?.isSettled === false;
    return !looking && !reviewing && !counting && !this.view.isReading && this.#unvisited.size === 0;
  }

  get isObserved(): boolean {
    return this.cluster.settings.mode === 'observe';
  }

  report(): BridgeReport {
    const isSeen = this.hosted?.isReady ?? false;
    const generated = generatedIn(this.view);
    const pools = this.#reports.pools().map((pool) => withLayers(pool, generated));
    const nodes = isSeen ? this.#nodes?.report() : undefined;
    return {
      isSeen,
      pools: pools.map((pool) =>
        isSeen ? withNodes(pool, nodes?.pools.get(pool.name)) : { ...pool, state: 'Unknown' },
      ),
      problems: [...this.#clusterProblems, ...this.#reports.problems(isSeen), ...(nodes?.problems ?? [])],
      rollCall: this.#callsRoll ? { about: digestOfGenerated(generated), nodes: nodes?.groups } : undefined,
    };
  }

  setSource(name: string, addressed: Addressed | undefined): void {
    const keys = this.view.setSource(name, addressed);
    const isReady = this.hosted?.isReady;
    this.#hasHadLayers ||= this.view.hasGenerated;
    // Either way there is no verdict for now, and the pass that ends the wait must say so even if nothing has changed.
    if (!isReady || addressed?.source.reading.state === 'unread') for (const key of keys) this.#unvisited.add(key);
    if (isReady && this.#context.telemetry?.arrived !== undefined) {
      for (const key of keys) this.#editedAtMs.set(key, this.#editedAtMs.get(key) ?? this.#context.clock.elapsedMs());
    }
    this.#enqueue(keys);
    this.#nodes?.invalidate();
  }

  reviewed(name: string | undefined): void {
    this.#nodes?.invalidate();
    const key = name === undefined ? undefined : this.view.keyOfSource(name);
    if (key === undefined) return this.#supervisor.onReport();
    this.#unvisited.add(key);
    this.#enqueue([key]);
  }

  /** Looks at everything again, because something that the supervisor says has changed. */
  revisit(): string[] {
    const keys = [...new Set([...this.view.keys(), ...this.#reports.keys(), ...this.#unvisited])];
    for (const key of keys) this.#unvisited.add(key);
    this.#enqueue(keys);
    this.reportCluster();
    return keys;
  }

  /** Takes up the problems of the whole cluster as they are now. */
  reportCluster(): void {
    const problems = [...this.cluster.problems, ...(this.hosted?.problems ?? []), ...this.#supervisor.problems()];
    this.#clusterProblems = announce(this.#clusterProblems, problems, this.#audience);
    this.#nodes?.invalidate();
    this.#supervisor.onReport();
  }

  /** One pass over one pool. Under `run` only the queue calls this. */
  async reconcile(key: string): Promise<Result> {
    const sources = this.view.sources(key);
    // The key returns when the text has been parsed.
    if (sources.some(({ source }) => source.reading.state === 'unread')) return {};
    const wasReady = this.hosted?.isReady;
    const pass = wasReady ? await this.#strategy?.reconcile(key) : undefined;
    if (this.#stopping) return {};

    this.#noteArrival(key, pass);
    const changed = this.#reports.file(key, sources, pass);
    // A status without them would call the cluster healthy for a moment, at every restart.
    const result = resultOf(pass?.holds ?? []);
    const isEarly = result.requeueAfterMs !== undefined && this.#context.clock.elapsedMs() < this.#verdictDueAtMs;
    if ((!isEarly && this.#unvisited.delete(key)) || changed) this.#supervisor.onReport();
    return result;
  }

  /** Lets writes in flight finish, and starts no other. */
  async drain(): Promise<void> {
    this.#stopping = true;
    await Promise.all([this.#queue.close(), this.#nodes?.close()]);
  }

  /** Stops at once. A write that is cut off either happened whole or did not happen. */
  close(): void {
    void this.drain();
    this.hosted?.close();
  }

  get #callsRoll(): boolean {
    return this.#hasHadLayers || ['standing', 'urgent'].includes(this.#supervisor.demand());
  }

  #enqueue(keys: readonly string[]): void {
    if (this.#context.command === 'run') for (const key of keys) this.#queue.add(key);
  }

  async #locate(): Promise<Result> {
    if (!this.hosted?.needsLocating) return {};
    await this.hosted.locate();
    if (this.#stopping) return {};
    if (!this.hosted.isReady) {
      this.reportCluster();
      return { retry: true };
    }
    if (this.#clusterProblems.length > 0) this.#logger.info('the hosted cluster is ready');
    if (this.isObserved) this.#verdictDueAtMs = this.#context.clock.elapsedMs() + observeSettleMs;
    this.#supervisor.onReady();
    this.revisit();
    return {};
  }

  #record(outcome: Outcome): void {
    const { change } = outcome;
    if (outcome.state === 'written') {
      // A rollout must hear of a failure while it is still handing out its change.
      if (this.#supervisor.demand() !== 'urgent') this.#context.rush.noteEdit();
      this.hosted?.expectEcho();
      this.#logger.info(fieldsOf(change), `${change.verb}d Tuned ${change.name}`);
    } else if (outcome.state === 'failed' && outcome.error.kind === 'throttled') {
      this.#queue.pause(outcome.error.retryAfterMs ?? 0);
    }
    this.#context.telemetry?.wrote?.(outcome);
    this.#supervisor.onOutcome(outcome);
  }

  #noteArrival(key: string, pass: Pass | undefined): void {
    const editedAtMs = this.#editedAtMs.get(key);
    if (editedAtMs === undefined || pass?.undone.some((change) => change.verb !== 'delete')) return;
    this.#editedAtMs.delete(key);
    if (pass?.wrote) this.#context.telemetry?.arrived?.(this.#context.clock.elapsedMs() - editedAtMs);
  }

  /** A hosted object that no source declares gets no Event: the cluster's owner could make any number of those. */
  #subjectsOf({ source, tuned }: Problem): ObjectReference[] {
    const { namespace, registration } = this.cluster;
    const sources = this.#catalog.sourcesOf(namespace);
    if (source !== undefined) return sources.referenceTo(source.slice(namespace.length + 1));
    if (tuned !== undefined) return [];
    if (registration !== undefined) return [registration];
    return this.view.sources().flatMap(({ source: one }) => (one.isGenerated ? [] : sources.referenceTo(one.name)));
  }
}

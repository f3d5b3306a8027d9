import { type Cluster, noteFor } from '../../fleet/cluster.js';
import { keyOf } from '../../kube/resource.js';
import { type AddressedSource, ClusterView, type Strays } from '../../plan/cluster-view.js';
import { KeyedQueue, type Result } from '../../runtime/keyed-queue.js';
import { LazyMap, LazySet } from '../../runtime/lazy-collections.js';
import type { Logger } from '../../runtime/logger.js';
import type { InTurn } from '../../runtime/start-limiter.js';
import type { ControllerContext } from '../context.js';
import { HostedCluster } from '../hosted/cluster.js';
import { type AgentInstall, AgentInstaller } from '../install/installer.js';
import { MachineConfigReconciler } from '../machine-config/reconciler.js';
import { Pools } from '../pools/pools.js';
import type { SourceSubscriber } from '../sources/namespace.js';
import type { Snapshot, Snapshots } from '../status/snapshots.js';
import { Adoption } from './adoption.js';
import type { Caches } from './caches.js';
import { observeSettleMs, PoolReconciler, type PoolResult } from './pass.js';
import { heldIn, Pause } from './pause.js';
import { RefreshTimer } from './refresh-timer.js';
import { ClusterReporter, isPaused, isSameReport } from './report.js';
import { untuningOf } from './untuning.js';

/** What FleetTunings ask of every cluster's status: no roll call, one, or one without delay. */
export type RolloutActivity = 'unknown' | 'none' | 'idle' | 'active';

export interface ClusterControllerOptions {
  readonly context: ControllerContext;
  readonly caches: Caches;
  readonly snapshots: Snapshots;
  readonly rollouts: () => RolloutActivity;
  /** For a cluster that has just been paused, its last controller's `held`. */
  readonly held?: string;
  /** Called when the cluster has been identified, before any write to it. */
  readonly onReady?: () => void;
  /** Spreads out a fleet's reconnects, and its first lists of nodes. */
  readonly inTurn?: InTurn;
  readonly agentInstall?: AgentInstall;
}

export const poolsAtOnce = 64;
/** The queue's one key that is not a pool. */
const locateKey = 'target-namespace';

/**
 * The owner of one hosted cluster. Events queue the pools that they concern, `reconcile` makes a pass over one pool, and
 * `refresh` publishes a snapshot. It has its own connection and queue, so its troubles hold up no other cluster.
 */
export class ClusterController implements SourceSubscriber {
  readonly cluster: Cluster;
  readonly view: ClusterView;
  /** Absent while its registration is unusable, or it is paused. Only `diff` looks into a paused cluster. */
  readonly hosted: HostedCluster | undefined;
  readonly installer: AgentInstaller | undefined;
  readonly #options: ClusterControllerOptions;
  readonly #key: string;
  readonly #logger: Logger;
  readonly #queue: KeyedQueue;
  readonly #timer: RefreshTimer;
  readonly #stopping = new AbortController();
  readonly #adoption: Adoption | undefined;
  readonly #reconciler: PoolReconciler | undefined;
  readonly #machineConfigs: MachineConfigReconciler | undefined;
  readonly #reporter: ClusterReporter;
  readonly #pause: Pause | undefined;
  /** Keys that have had no pass since the cluster was last found ready. There is no snapshot until they have. */
  readonly #unvisited = new LazySet<string>();
  readonly #awaitingNodes = new LazySet<string>();
  readonly #editedAtMs = new LazyMap<string, number>();
  /** Until then, the differences that the first passes over an observed cluster found are too young to report. */
  #settledAtMs = -Infinity;
  #revision: number;
  #snapshot: Snapshot | undefined;
  /** The roll call outlasts the layers, so that their removal can be followed to the nodes too. */
  #hasHadLayers = false;
  /** Likewise, the nodes are still followed when the last source has gone. */
  #hasHadSources: boolean;
  #isClosed = false;

  constructor(cluster: Cluster, options: ClusterControllerOptions) {
    const { context, caches, snapshots } = options;
    const { endpoint, settings } = cluster;
    this.cluster = cluster;
    this.view = new ClusterView(settings.targetNamespace, settings.mode === 'observe');
    this.#options = options;
    this.#key = keyOf(cluster);
    this.#logger = context.logger.child({ cluster: this.#key });
    this.#revision = snapshots.outdate(this.#key);
    const stored = caches.statuses?.recall(cluster);
    this.#hasHadSources =
      settings.untuned ||
      stored?.firstSourceAt !== undefined ||
      stored?.state === 'Syncing' ||
      stored?.state === 'Degraded';
    this.#timer = new RefreshTimer(context, () => this.#refreshOnceSettled());
    this.#queue = new KeyedQueue({
      concurrency: poolsAtOnce,
      clock: context.clock,
      observer: context.telemetry?.queue,
      reconcile: async (key) => (key === locateKey ? this.#locate() : ((await this.reconcile(key))?.next ?? {})),
      onError: (err) => this.#logger.error({ err }, 'a pass failed'),
    });
    if (cluster.registration !== undefined && context.adoptionDelayMs > 0)
      this.#adoption = new Adoption(context.clock, context.adoptionDelayMs, stored?.firstSourceAt);

    const parts = { cluster, context, caches, view: this.view, logger: this.#logger, stopping: this.#stopping.signal };
    this.#reporter = new ClusterReporter(parts);
    if (endpoint !== undefined && (!isPaused(cluster) || context.command === 'diff')) {
      const hosted = new HostedCluster({
        context,
        endpoint,
        targetNamespace: settings.targetNamespace,
        inTurn: options.inTurn,
        onTuned: (before, after) => this.#enqueue([this.view.setPresent(before, after)]),
        onNode: () => {
          for (const key of this.#awaitingNodes) this.#queue.add(key);
          this.#refreshSoon(options.rollouts() === 'active');
        },
        onCondition: () => {
          if (hosted.needsLocating && context.command === 'run') this.#queue.add(locateKey);
          this.invalidate();
        },
      });
      this.hosted = hosted;
      this.#reconciler = new PoolReconciler({ ...parts, hosted, adoption: this.#adoption });
      if (context.command === 'run' && settings.mode === 'write') {
        const [observe, onResult] = [() => this.#observePools(), () => this.invalidate()];
        this.#machineConfigs = new MachineConfigReconciler({ ...parts, caches, hosted, observe, onResult });
        const { agentInstall, inTurn } = options;
        if (agentInstall !== undefined && !settings.refusesAgent)
          this.installer = new AgentInstaller({
            ...parts,
            ...agentInstall,
            hosted,
            inTurn,
            stored: stored?.agent,
            onChange: onResult,
          });
      }
    }
    caches.sources.subscribe(cluster, this);
    if (isPaused(cluster) && context.command === 'run') this.#pause = new Pause(this.view, options.held, stored);
    this.invalidate();
  }

  setSource(name: string, addressed: AddressedSource | undefined): void {
    const { clock, telemetry } = this.#options.context;
    const isWithheld = this.#isUntuned && !addressed?.source.isGenerated;
    const keys = this.view.setSource(name, isWithheld ? undefined : addressed);
    this.#hasHadLayers ||= this.view.hasGenerated;
    this.#hasHadSources ||= this.view.hasSources;
    if (this.hosted?.isReady && telemetry?.arrived !== undefined)
      for (const key of keys) this.#editedAtMs.set(key, this.#editedAtMs.get(key) ?? clock.elapsedMs());
    this.#enqueue(keys);
    // Layers are no sign that the admin's sources have arrived.
    if (addressed && !addressed.misdirected && !addressed.source.isGenerated && this.#adoption?.sourceArrived())
      this.resync();
  }

  setStrays(strays: Strays, changed: readonly string[]): void {
    if (this.#isUntuned) return;
    const keys = this.view.setStrays(strays, changed);
    if (keys.length > 0 || this.#reporter.tellsOfAllStrays) this.#enqueue(keys);
  }

  /** Queues every pool, because something that the guards go by has changed. Returns their keys. */
  resync(): string[] {
    const keys = [
      ...new Set([
        ...this.view.keys(),
        ...this.#reporter.keys(),
        ...(this.#reconciler?.storedKeys() ?? []),
        ...this.#unvisited,
      ]),
    ];
    if (this.hosted?.isReady) for (const key of keys) this.#unvisited.add(key);
    this.#enqueue(keys);
    return keys;
  }

  /** Something that a snapshot is made from has changed. */
  invalidate(): void {
    if (this.#isClosed) return;
    this.#revision = this.#options.snapshots.outdate(this.#key);
    if (this.#options.context.command === 'run')
      this.hosted?.followNodes(this.#hasHadSources || this.#callsRoll || this.installer !== undefined);
    this.installer?.nodesChanged();
    this.#refreshSoon(true);
  }

  /** Call when the hosted cluster has been listed and identified. */
  ready(): void {
    const { context, caches } = this.#options;
    if (this.cluster.settings.mode === 'observe') this.#settledAtMs = context.clock.elapsedMs() + observeSettleMs;
    this.#adoption?.listed(this.hosted?.tuneds.values() ?? [], noteFor(this.cluster));
    caches.clashes.locate(this.cluster, this.hosted?.namespaceUid);
    this.#options.onReady?.();
  }

  /** One pass over one pool. There is none while the cluster cannot be seen or a text is being parsed: the key returns. */
  async reconcile(key: string): Promise<PoolResult | undefined> {
    const { context, rollouts } = this.#options;
    if (!this.hosted?.isReady || this.view.isParsing(key)) return undefined;
    const result = await this.#reconciler?.reconcile(key);
    if (result === undefined || this.#isClosed) return undefined;

    if (result.pauseMs > 0) this.#queue.pause(result.pauseMs);
    // A rollout must hear of a failure while it is still handing out its change.
    if (rollouts() !== 'active') for (const _ of result.written) context.background.noteWrite();
    if (result.awaitsNodes) this.#awaitingNodes.add(key);
    else this.#awaitingNodes.delete(key);
    this.#noteArrival(key, result);
    this.#reporter.record(key, result);
    // A status without such differences would call the cluster healthy for a moment, at every restart.
    if (result.next.requeueAfterMs === undefined || context.clock.elapsedMs() >= this.#settledAtMs)
      this.#unvisited.delete(key);
    this.invalidate();
    return result;
  }

  /** Takes a snapshot, and publishes it unless a first list, pass or review is still under way. */
  refresh(): Snapshot {
    const { context, caches, snapshots, rollouts } = this.#options;
    const startMs = context.clock.elapsedMs();
    const pools = this.#observePools();
    const pause = this.#pause?.review();
    const ofKernelArguments = this.#machineConfigs?.review(pools) ?? [];
    const agent = this.installer?.review();
    const {
      report,
      isComplete,
      dueInMs: reportDueInMs,
    } = this.#reporter.report(this.hosted, pools, this.#callsRoll, [
      ...ofKernelArguments,
      ...(pause?.problems ?? []),
      ...(agent?.problems ?? []),
      ...untuningOf(this.cluster, this.hosted, pools),
    ]);
    const snapshot: Snapshot = {
      cluster: this.cluster,
      revision: this.#revision,
      targetUid: this.hosted?.namespaceUid ?? caches.clashes.uidOf(this.#key),
      firstSourceAt: this.#adoption?.firstSourceAt,
      pausedWith: pause?.pausedWith,
      agent: agent?.status,
      ...report,
    };

    const isVisiting = this.hosted?.isReady && this.#unvisited.size > 0;
    const isBusy = isVisiting || this.#machineConfigs?.isTrying || this.installer?.settlingMs;
    if (isComplete && !isBusy && rollouts() !== 'unknown') snapshots.publish(this.#key, snapshot);
    this.#timer.charge(!isSameReport(snapshot, this.#snapshot), context.clock.elapsedMs() - startMs);
    this.#snapshot = snapshot;
    const dueInMs = Math.min(reportDueInMs, agent?.dueInMs ?? Infinity);
    if (dueInMs < Infinity) this.#refreshSoon(rollouts() === 'active', dueInMs);
    return snapshot;
  }

  /** A digest of the Tuneds that the cluster holds, if it can be seen. */
  held(): string | undefined {
    return this.hosted?.isReady ? heldIn(this.view, this.cluster.settings.prune) : undefined;
  }

  /** Lets writes in flight finish, starts no other, and publishes how things then stand. */
  async drain(): Promise<void> {
    this.#stopping.abort();
    await Promise.all([this.#queue.close(), this.#machineConfigs?.drain(), this.installer?.drain()]);
    if (this.#timer.isSet) this.refresh();
  }

  /** Stops at once. A write that is cut off either happened whole or did not happen. */
  close(): void {
    this.#isClosed = true;
    this.#timer.cancel();
    void this.drain();
    this.hosted?.close();
    this.#options.caches.sources.unsubscribe(this.cluster);
    this.#options.snapshots.withdraw(this.#key);
  }

  get #isUntuned(): boolean {
    return this.cluster.settings.untuned === true && this.cluster.settings.mode === 'write';
  }

  get #callsRoll(): boolean {
    return this.#hasHadLayers || ['idle', 'active'].includes(this.#options.rollouts());
  }

  #observePools(): Pools {
    return new Pools(
      this.view,
      this.hosted?.tuneds.values() ?? [],
      this.hosted?.nodes?.nodes() ?? [],
      this.cluster.settings,
    );
  }

  /** A single pass has no use for the queue or the timer: it calls `reconcile` and `refresh` itself. */
  #enqueue(keys: readonly string[]): void {
    if (this.#options.context.command === 'run' && this.hosted?.isReady)
      for (const key of keys) if (!this.view.isParsing(key)) this.#queue.add(key);
    this.invalidate();
  }

  #refreshOnceSettled(): void {
    const settlingMs = this.installer?.settlingMs ?? 0;
    if (settlingMs === 0) this.refresh();
    else if (settlingMs < Infinity) this.#refreshSoon(true, settlingMs);
  }

  #refreshSoon(isUrgent: boolean, notBeforeMs?: number): void {
    if (this.#options.context.command === 'run' && !this.#isClosed) this.#timer.soon(isUrgent, notBeforeMs);
  }

  async #locate(): Promise<Result> {
    if (!this.hosted?.needsLocating) return {};
    const hadProblem = this.hosted.accessProblem !== undefined;
    await this.hosted.locate();
    if (this.#stopping.signal.aborted) return {};
    if (!this.hosted.isReady) {
      this.invalidate();
      return { retry: true };
    }
    if (hadProblem) this.#logger.info('the hosted cluster is ready');
    this.ready();
    this.resync();
    return {};
  }

  #noteArrival(key: string, { written, undelivered }: PoolResult): void {
    const { clock, telemetry } = this.#options.context;
    const editedAtMs = this.#editedAtMs.get(key);
    if (editedAtMs === undefined || undelivered.length > 0) return;
    this.#editedAtMs.delete(key);
    if (written.length > 0) telemetry?.arrived?.(clock.elapsedMs() - editedAtMs);
  }
}

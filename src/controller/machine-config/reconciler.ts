import isEqual from 'lodash/isEqual.js';
import { isError, type Problem } from '../../api/problem.js';
import type { Cluster, Fleet } from '../../fleet/cluster.js';
import { asApiError } from '../../kube/errors.js';
import type { InformerGroup } from '../../kube/informer-group.js';
import { namespaces } from '../../kube/resource.js';
import { KeyedQueue, type Result } from '../../runtime/keyed-queue.js';
import type { Logger } from '../../runtime/logger.js';
import { type Rate, TokenBucket } from '../../runtime/token-bucket.js';
import type { ControllerContext } from '../context.js';
import type { HostedCluster } from '../hosted/cluster.js';
import { maxInheritingPools, type Pools } from '../pools/pools.js';
import type { SourceCache } from '../sources/cache.js';
import type { MachineConfigs } from './cache.js';
import { type AgreedArguments, decide, type MachineConfigWrite, type Naming } from './decide.js';
import { configMapNameFor, poolOfConfigMap } from './format.js';
import { blocked, failed, held, type Obstacle, uncarried, unnamed, waiting } from './problems.js';
import type { Road, Roadblock } from './road.js';

export interface MachineConfigReconcilerOptions {
  readonly cluster: Cluster;
  readonly context: ControllerContext;
  readonly caches: {
    readonly informers: InformerGroup;
    readonly fleet: Fleet;
    readonly sources: SourceCache;
    readonly clashes: { problemOf(cluster: Cluster): Problem | undefined };
    readonly machineConfigs?: MachineConfigs;
  };
  readonly logger: Logger;
  readonly hosted: HostedCluster;
  readonly stopping: AbortSignal;
  /** The cluster as it is now. */
  readonly observe: () => Pools;
  /** A write has been tried, so `review` has news. */
  readonly onResult: () => void;
}

/** A write that has been wanted, without a break, since `dueAtMs` was set. */
interface Intent {
  readonly write: MachineConfigWrite;
  readonly tuneds: readonly string[];
  readonly dueAtMs: number;
  isTried: boolean;
  failure?: Problem;
}

interface PoolState {
  readonly budget: TokenBucket;
  agreed?: AgreedArguments;
  intent?: Intent;
}

const waitMs = 60_000;
/** For each pool. It bounds what its nodes, or a rival writer, can make us write. */
const writeRate: Rate = { perSecond: 1 / 30, burst: 10 };

/** Keeps the MachineConfigs of one cluster's pools. It stores no time, so a restart only makes a write wait longer. */
export class MachineConfigReconciler {
  readonly #options: MachineConfigReconcilerOptions;
  #queue: KeyedQueue | undefined;
  /** As of the last review. Absent without `--machine-configs`. */
  #road: Road | Roadblock | undefined;
  #states = new Map<string, PoolState>();

  constructor(options: MachineConfigReconcilerOptions) {
    this.#options = options;
  }

  /** Whether a first list, or a write that is due, has an outcome that is not known yet. */
  get isTrying(): boolean {
    const isDue = ({ intent }: PoolState): boolean => intent !== undefined && !intent.write.waits && !intent.isTried;
    return this.#road === 'filling' || [...this.#states.values()].some(isDue);
  }

  /** Decides for every pool, queues what is to be written, and says what is not. */
  review(pools: Pools): Problem[] {
    const { cluster, context, caches, hosted } = this.#options;
    const road = caches.machineConfigs?.roadOf(cluster);
    this.#road = road;
    const obstacle = this.#obstacle();
    const problems = hosted.isReady ? uncarried(pools, obstacle, (node) => hosted.nodes?.profileOf(node)) : [];
    const isSure = hosted.isReady && caches.informers.isHealthy && obstacle !== 'shared';
    if (typeof road !== 'object' || !isSure || caches.clashes.problemOf(cluster)) {
      // This calls off every write, and the minute of those that wait.
      for (const state of this.#states.values()) state.intent = undefined;
      return problems;
    }
    const [named, hasRoom] = [new Set(pools.names()), road.pools().length < maxInheritingPools];
    // A pool that only Nodes name is the hosted cluster's word, and must not make us write without bound.
    const isReal = (pool: string): boolean =>
      named.has(pool) || (road.namingOf ? road.namingOf(pool).byOwnPool !== undefined : hasRoom);
    const relevant = pools
      .withProfiles()
      .filter((pool) => isReal(pool) && (pools.nodesOf(pool).length > 0 || pools.wantsArguments(pool)));
    const stateOf = (pool: string): PoolState =>
      this.#states.get(pool) ?? { budget: new TokenBucket(writeRate, context.clock) };
    this.#states = new Map([...relevant, ...road.pools()].map((pool) => [pool, stateOf(pool)]));
    for (const [pool, state] of this.#states) {
      const naming = road.namingOf?.(pool);
      const problem = this.#decide(pool, state, pools, road, naming);
      if (problem !== undefined) problems.push(problem);
      // Only once it exists, since naming one that does not would stop the pool.
      if (naming?.byOwnPool === false && road.get(pool)?.kernelArguments.length && pools.wantsArguments(pool))
        problems.push(unnamed(pool, road.namespace));
    }
    return problems;
  }

  /** Resolves when the writes in flight have finished. */
  async drain(): Promise<void> {
    await this.#queue?.close();
  }

  /** Why no MachineConfig carries this cluster's kernel arguments to its nodes, if none does. */
  #obstacle(): Obstacle | undefined {
    const { cluster, caches } = this.#options;
    const { namespace, name, registration } = cluster;
    const road = this.#road;
    if (road === undefined) return 'off';
    // With --hosted-kubeconfig, only a source that is narrowed to another cluster shows that there is one.
    if (registration === undefined)
      return caches.sources.in(namespace).narrowedAwayFrom(name, 1).length > 0 ? 'shared' : undefined;
    if (caches.fleet.countIn(namespace) > 1) return 'shared';
    if (typeof road === 'string') return road === 'filling' ? undefined : road;
    return registration.kind === 'HostedControlPlane' ? undefined : 'platform';
  }

  #decide(pool: string, state: PoolState, pools: Pools, road: Road, naming: Naming | undefined): Problem | undefined {
    const { context, hosted } = this.#options;
    const present = road.get(pool);
    const tuneds = pools.declaredIn(pool);
    const watch = hosted.nodes;
    // Without Profiles the Nodes' annotations are enough, but while they are loading, more is about to be known.
    const isSeen = watch !== undefined && watch.seesNodes && !watch.isFilling;
    const decision = decide({
      present,
      tuneds,
      naming,
      agreed: state.agreed,
      delivery: pools.deliveryOf(pool),
      content: pools.contentOf(pool),
      isDoubtful: this.#isDoubtful(pool, pools, road),
      nodes: isSeen ? pools.nodesOf(pool).map((node) => ({ node, profile: watch.profileOf(node.name) })) : undefined,
    });
    if (decision.verb === 'keep' || decision.verb === 'leave') state.intent = undefined;
    if (decision.verb === 'leave')
      return present || naming?.byOwnPool || pools.wantsArguments(pool) ? held(pool, decision) : undefined;
    if (decision.verb === 'keep') {
      state.agreed = { tuneds, kernelArguments: present?.kernelArguments ?? [] };
      return undefined;
    }
    if (!isEqual(state.intent?.write, decision)) {
      const dueAtMs = context.clock.elapsedMs() + (decision.waits ? waitMs : 0);
      state.intent = { write: decision, tuneds, dueAtMs, isTried: false };
      this.#enqueue(pool);
    }
    return (
      state.intent?.failure ?? (decision.waits ? waiting(pool, decision, naming?.isByAnyPool() ?? true) : undefined)
    );
  }

  #isDoubtful(pool: string, pools: Pools, road: Road): boolean {
    const { namespace } = this.#options.cluster;
    const sources = this.#options.caches.sources.in(namespace);
    const misspellings = pools.misspellingsOf(pool, road.get(pool)?.tuneds ?? []);
    return (
      // A pool with a MachineConfig has had nodes, so its name is no slip.
      misspellings.some((other) => road.get(other) === undefined) ||
      pools.mayLackSource(pool) ||
      pools.sourcesOf(pool).some(({ name }) => sources.problemsOf(name).some(isError))
    );
  }

  /** Most clusters never write a MachineConfig, and so never pay for a queue. */
  #enqueue(pool: string): void {
    const { context, logger, stopping } = this.#options;
    if (stopping.aborted) return;
    this.#queue ??= new KeyedQueue({
      concurrency: 2,
      clock: context.clock,
      reconcile: (key) => this.#reconcile(key),
      onError: (err) =>
        logger.error({ err }, 'a MachineConfig could not be checked; if this lasts, report it as a bug'),
    });
    this.#queue.add(pool);
  }

  async #reconcile(pool: string): Promise<Result> {
    const { context, onResult } = this.#options;
    const state = this.#states.get(pool);
    const [intent, road] = [state?.intent, this.#road];
    if (state === undefined || intent === undefined || typeof road !== 'object') return {};
    const leftMs = Math.max(intent.dueAtMs - context.clock.elapsedMs(), state.budget.spend(0));
    try {
      return leftMs > 0 ? { requeueAfterMs: leftMs } : await this.#write(pool, state, intent, road);
    } catch (thrown) {
      const error = asApiError(thrown);
      // After a conflict, the watch is about to say who wrote first.
      if (error.kind !== 'conflict' && error.kind !== 'cancelled') intent.failure = failed(pool, intent.write, error);
      return { retry: error.kind !== 'invalid' };
    } finally {
      intent.isTried = true;
      onResult();
    }
  }

  async #write(pool: string, state: PoolState, intent: Intent, road: Road): Promise<Result> {
    const { context, caches, logger, stopping, observe } = this.#options;
    const { verb, kernelArguments } = intent.write;
    intent.failure = await this.#objection(pool, intent.write, road);
    if (intent.failure !== undefined || !road.isKnown() || !caches.sources.isCurrent) return { retry: true };
    if (stopping.aborted) return {};
    // Anything may have changed while we asked. Nothing is awaited between this review and the write.
    this.review(observe());
    if (this.#states.get(pool)?.intent !== intent) return {};

    const fields = { verb, pool, kernelArguments };
    if (context.dryRun) {
      logger.info({ ...fields, dryRun: true }, `would ${verb} ConfigMap ${configMapNameFor(pool)}`);
      return {};
    }
    state.budget.spend(1);
    const present = road.get(pool);
    if (verb !== 'delete')
      await road.writer.put(road.namespace, road.configMapFor(pool, kernelArguments, intent.tuneds), present);
    else if (present !== undefined) await road.writer.delete(present);
    if (state.intent === intent) state.intent = undefined;
    logger.info(fields, `${verb}d ConfigMap ${configMapNameFor(pool)}`);
    return {};
  }

  async #objection(pool: string, { verb }: MachineConfigWrite, road: Road): Promise<Problem | undefined> {
    const { namespace } = this.#options.cluster;
    const other = verb === 'create' ? await road.writer.find(road.namespace, configMapNameFor(pool)) : undefined;
    if (other !== undefined && poolOfConfigMap(other.name, other.labels, road.label) === undefined) {
      const cause =
        "a ConfigMap of that name lacks a MachineConfig's labels, and so is somebody else's; rename or delete it";
      return blocked(pool, cause, 'error');
    }
    const found = await this.#options.context.management.get(namespaces, namespace);
    return found?.terminating ? blocked(pool, `the namespace "${namespace}" is being deleted`, 'warning') : undefined;
  }
}

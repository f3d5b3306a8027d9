import isEqual from 'lodash/isEqual.js';
import type { Problem } from '../../api/problem.js';
import { asApiError } from '../../kube/errors.js';
import { namespaces } from '../../kube/namespaces.js';
import { type Agreement, decide, type Write } from '../../nodes/decide.js';
import { configMapNameFor } from '../../nodes/machine-config.js';
import { KeyedQueue, type Result } from '../../runtime/keyed-queue.js';
import type { Logger } from '../../runtime/logger.js';
import { type Rate, TokenBucket } from '../../runtime/token-bucket.js';
import type { Context } from '../context.js';
import { blocked, failed, held, waiting } from './argument-problems.js';
import type { MachineConfigs } from './machine-configs.js';
import type { Pools } from './pools.js';
import type { NodeWatch } from './watch.js';

export interface KeeperOptions {
  readonly namespace: string;
  readonly context: Context;
  readonly configs: MachineConfigs;
  readonly logger: Logger;
  readonly sourcesAreCurrent: () => boolean;
  readonly isDoubtful: (pools: Pools, pool: string) => boolean;
  /** Has `review` or `suspend` called at once, with everything as it is now. */
  readonly look: () => void;
}

/** A write that has been wanted, without a break, since `dueAtMs` was set. */
interface Intent {
  readonly write: Write;
  readonly tuneds: readonly string[];
  readonly dueAtMs: number;
  isTried: boolean;
  failure?: Problem;
}

interface Track {
  readonly budget: TokenBucket;
  agreed?: Agreement;
  intent?: Intent;
}

const waitMs = 60_000;
/** For each pool. It bounds what its nodes, or a rival writer, can make us write. */
const writeRate: Rate = { perSecond: 1 / 30, burst: 10 };

/** Carries out `decide` for each pool of one cluster. It stores no time, so a restart only makes a write wait longer. */
export class Keeper {
  readonly #options: KeeperOptions;
  readonly #queue: KeyedQueue;
  #tracks = new Map<string, Track>();
  #stopping = false;

  constructor(options: KeeperOptions) {
    this.#options = options;
    this.#queue = new KeyedQueue({
      concurrency: 2,
      clock: options.context.clock,
      reconcile: (pool) => this.#reconcile(pool),
      onError: (err) => options.logger.error({ err }, 'a pass over a MachineConfig failed'),
    });
  }

  /** Whether a write is due whose outcome is not known yet. */
  get isTrying(): boolean {
    return [...this.#tracks.values()].some(({ intent }) => intent && !intent.write.waits && !intent.isTried);
  }

  /** Decides for every pool, queues what is to be written, and says what is not. */
  review(pools: Pools, watch: NodeWatch | undefined): Problem[] {
    const { namespace, configs, context } = this.#options;
    const relevant = pools
      .names()
      .filter((pool) => pools.isAuthored(pool) && (pools.nodesOf(pool).length > 0 || pools.wantsArguments(pool)));
    const fresh = (): Track => ({ budget: new TokenBucket(writeRate, context.clock) });
    this.#tracks = new Map(
      [...relevant, ...configs.poolsIn(namespace)].map((pool) => [pool, this.#tracks.get(pool) ?? fresh()]),
    );
    return [...this.#tracks].flatMap(([pool, track]) => this.#reviewPool(pool, track, pools, watch) ?? []);
  }

  /** Calls off every write, and the minute of those that wait. */
  suspend(): void {
    for (const track of this.#tracks.values()) track.intent = undefined;
  }

  /** Lets writes in flight finish, and starts no other. */
  drain(): Promise<void> {
    this.#stopping = true;
    return this.#queue.close();
  }

  #reviewPool(pool: string, track: Track, pools: Pools, watch: NodeWatch | undefined): Problem | undefined {
    const { namespace, configs, context, isDoubtful } = this.#options;
    const present = configs.get(namespace, pool);
    const tuneds = pools.declaredIn(pool);
    // Without Profiles the Nodes' annotations are enough, but while they are loading, more is about to be known.
    const isSeen = watch !== undefined && watch.seesNodes && !watch.isFilling;
    const decision = decide({
      present,
      tuneds,
      agreed: track.agreed,
      delivery: pools.deliveryOf(pool),
      content: pools.contentOf(pool),
      isDoubtful: isDoubtful(pools, pool),
      nodes: isSeen ? pools.nodesOf(pool).map((node) => ({ node, profile: watch.profileOf(node.name) })) : undefined,
    });
    if (decision.verb === 'keep' || decision.verb === 'leave') track.intent = undefined;
    if (decision.verb === 'leave') return present || pools.wantsArguments(pool) ? held(pool, decision) : undefined;
    if (decision.verb === 'keep') {
      track.agreed = { tuneds, kernelArguments: present?.kernelArguments ?? [] };
      return undefined;
    }
    if (!isEqual(track.intent?.write, decision)) {
      const dueAtMs = context.clock.elapsedMs() + (decision.waits ? waitMs : 0);
      track.intent = { write: decision, tuneds, dueAtMs, isTried: false };
      this.#queue.add(pool);
    }
    return track.intent?.failure ?? (decision.waits ? waiting(pool, decision) : undefined);
  }

  async #reconcile(pool: string): Promise<Result> {
    const { context, look } = this.#options;
    const track = this.#tracks.get(pool);
    const intent = track?.intent;
    if (track === undefined || intent === undefined) return {};
    const leftMs = Math.max(intent.dueAtMs - context.clock.elapsedMs(), track.budget.spend(0));
    try {
      return leftMs > 0 ? { requeueAfterMs: leftMs } : await this.#carryOut(pool, track, intent);
    } catch (thrown) {
      const error = asApiError(thrown);
      // After a conflict, the watch is about to say who wrote first.
      if (error.kind !== 'conflict' && error.kind !== 'cancelled') intent.failure = failed(pool, intent.write, error);
      return { retry: error.kind !== 'invalid' };
    } finally {
      intent.isTried = true;
      look();
    }
  }

  async #carryOut(pool: string, track: Track, intent: Intent): Promise<Result> {
    const { namespace, context, configs, logger, sourcesAreCurrent, look } = this.#options;
    const { verb, kernelArguments } = intent.write;
    intent.failure = await this.#obstacle(pool, intent.write);
    if (intent.failure !== undefined || !configs.isCurrent || !sourcesAreCurrent()) return { retry: true };
    // Anything may have changed while we asked. Nothing is awaited between this look and the write.
    look();
    if (this.#stopping || this.#tracks.get(pool)?.intent !== intent) return {};

    const fields = { verb, pool, kernelArguments };
    if (context.dryRun) {
      logger.info({ ...fields, dryRun: true }, `would ${verb} ConfigMap ${configMapNameFor(pool)}`);
      return {};
    }
    track.budget.spend(1);
    if (verb === 'delete') await configs.delete(namespace, pool);
    else await configs.put(namespace, pool, { kernelArguments, tuneds: intent.tuneds });
    if (track.intent === intent) track.intent = undefined;
    logger.info(fields, `${verb}d ConfigMap ${configMapNameFor(pool)}`);
    return {};
  }

  async #obstacle(pool: string, { verb }: Write): Promise<Problem | undefined> {
    const { namespace, context, configs } = this.#options;
    if (verb === 'create' && (await configs.isTaken(namespace, pool))) {
      const cause =
        "a ConfigMap of that name lacks a MachineConfig's labels, and so is somebody else's; rename or delete it";
      return blocked(pool, cause, 'error');
    }
    const found = await context.management.get(namespaces, namespace);
    return found?.terminating ? blocked(pool, `the namespace "${namespace}" is being deleted`, 'warning') : undefined;
  }
}

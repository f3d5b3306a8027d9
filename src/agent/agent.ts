import { isSameData } from '../api/stored.js';
import type { KubeClient } from '../kube/client.js';
import { asApiError } from '../kube/errors.js';
import type { Informer } from '../kube/informer.js';
import { InformerGroup } from '../kube/informer-group.js';
import type { Service } from '../kube/leadership.js';
import { KeyedQueue, type QueueObserver, type Result } from '../runtime/keyed-queue.js';
import type { AgentContext } from './context.js';
import type { NodeReconciler } from './reconciler.js';
import type { AgentSnapshot } from './snapshot.js';
import { type OwnProfile, ProfileWriter, profileNamed } from './status-writer.js';
import type { NodeWatcher } from './watcher.js';

interface AgentOptions {
  readonly context: AgentContext;
  readonly client: KubeClient;
  readonly nodeName: string;
  readonly namespace: string;
  readonly watcher: NodeWatcher;
  readonly reconciler: NodeReconciler;
  readonly verifyIntervalMs: number;
  readonly observer?: QueueObserver;
}

/** The agent's loop. Tuning and reporting are separate keys, so that a silent API server never delays a repair. */
export class Agent implements Service {
  readonly #options: AgentOptions;
  readonly #queue: KeyedQueue;
  readonly #caches: InformerGroup;
  readonly #watching = new AbortController();
  readonly #profiles: Informer<OwnProfile>;
  readonly #writer: ProfileWriter;
  #snapshot: AgentSnapshot | undefined;
  #lastFailure: string | undefined;

  constructor(options: AgentOptions) {
    const { context, client, nodeName, namespace, watcher, observer } = options;
    const { clock, logger } = context;
    this.#options = options;
    this.#queue = new KeyedQueue({
      concurrency: 2,
      clock,
      observer,
      reconcile: (key) => (key === 'tune' ? this.#tune() : this.#report()),
      onError: (err) => logger.error({ err }, 'a pass failed'),
    });
    const report = (): void => this.#queue.add('report');
    this.#caches = new InformerGroup(client, clock, logger);
    this.#profiles = this.#caches.add({ collection: profileNamed(namespace, nodeName), onChange: report });
    this.#writer = new ProfileWriter({
      ...context,
      client,
      namespace,
      nodes: watcher.node.store,
      profiles: this.#profiles.store,
    });
    this.#caches.on('health', report);
    watcher.on('node', report);
    watcher.on('inputs', () => this.#queue.add('tune'));
  }

  start(): void {
    this.#queue.add('tune');
    this.#caches.start(this.#watching.signal);
  }

  /** Lets the pass that is under way finish. It undoes nothing. */
  drain(): Promise<void> {
    return this.#queue.close();
  }

  stop(): void {
    void this.drain();
    this.#watching.abort();
  }

  async #tune(): Promise<Result> {
    const { reconciler, watcher, verifyIntervalMs } = this.#options;
    const snapshot = await reconciler.reconcile(watcher.inputs);
    // The writer knows a repair by its being given the same snapshot again.
    if (!isSameData(snapshot && gistOf(snapshot), this.#snapshot && gistOf(this.#snapshot))) this.#snapshot = snapshot;
    this.#queue.add('report');
    return { requeueAfterMs: verifyIntervalMs };
  }

  async #report(): Promise<Result> {
    if (this.#snapshot === undefined || this.#profiles.health.phase !== 'current') return {};
    try {
      const result = await this.#writer.write(this.#snapshot);
      this.#lastFailure = undefined;
      return result;
    } catch (error) {
      const { kind, message, retryAfterMs } = asApiError(error);
      const isNews = kind !== 'conflict' && kind !== 'cancelled' && kind !== this.#lastFailure;
      if (isNews) this.#options.context.logger.error(`cannot report, and will keep trying: ${message}`);
      this.#lastFailure = kind;
      return retryAfterMs === undefined ? { retry: true } : { requeueAfterMs: retryAfterMs };
    }
  }
}

/** Without the Node's version, which our own reports change. */
function gistOf({ inputs, ...rest }: AgentSnapshot): object {
  return { ...rest, tuneds: inputs.tuneds.map(({ name, resourceVersion }) => [name, resourceVersion]) };
}

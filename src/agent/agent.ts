import { isSameData } from '../api/stored.js';
import type { KubeClient } from '../kube/client.js';
import { asApiError } from '../kube/errors.js';
import type { Informer } from '../kube/informer.js';
import { InformerGroup } from '../kube/informer-group.js';
import type { Service } from '../kube/leadership.js';
import { KeyedQueue, type QueueObserver, type Result } from '../runtime/keyed-queue.js';
import type { AgentContext } from './context.js';
import { type OwnProfile, profileNamed } from './own-profile.js';
import { Reporter } from './reporter.js';
import type { Sight } from './sight.js';
import type { Outcome, Tuner } from './tuner.js';

export interface AgentOptions {
  readonly context: AgentContext;
  readonly client: KubeClient;
  readonly nodeName: string;
  readonly namespace: string;
  readonly sight: Sight;
  readonly tuner: Tuner;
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
  readonly #reporter: Reporter;
  #outcome: Outcome | undefined;
  #lastFailure: string | undefined;

  constructor(options: AgentOptions) {
    const { context, client, nodeName, namespace, sight, observer } = options;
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
    this.#reporter = new Reporter({
      ...context,
      client,
      namespace,
      nodes: sight.node.store,
      profiles: this.#profiles.store,
    });
    this.#caches.onHealth(report);
    sight.onNode(report);
    sight.onView(() => this.#queue.add('tune'));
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
    const { tuner, sight, verifyIntervalMs } = this.#options;
    const outcome = await tuner.pass(sight.view);
    const isSame =
      outcome !== undefined && this.#outcome !== undefined && isSameData(gistOf(outcome), gistOf(this.#outcome));
    if (!isSame) this.#outcome = outcome;
    this.#queue.add('report');
    return { requeueAfterMs: verifyIntervalMs };
  }

  async #report(): Promise<Result> {
    if (this.#outcome === undefined || this.#profiles.health.phase !== 'current') return {};
    try {
      const result = await this.#reporter.report(this.#outcome);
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
function gistOf({ view, ...rest }: Outcome): object {
  return { ...rest, tuneds: view.tuneds.map(({ name, resourceVersion }) => [name, resourceVersion]) };
}

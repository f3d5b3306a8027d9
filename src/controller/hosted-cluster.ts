import type { Problem } from '../api/problem.js';
import { type ClientOptions, KubeClient } from '../kube/client.js';
import type { Endpoint } from '../kube/endpoint.js';
import { asApiError } from '../kube/errors.js';
import { Informer } from '../kube/informer.js';
import { namespaces } from '../kube/namespaces.js';
import type { Collection } from '../kube/resource.js';
import type { ChangeHandler } from '../kube/store.js';
import type { PresentTuned } from '../plan/model.js';
import type { Cancel } from '../runtime/clock.js';
import { type Rate, TokenBucket } from '../runtime/token-bucket.js';
import { accessProblem, missingNamespaceProblem } from './failures.js';
import { tunedCapacity, tunedsIn } from './resources.js';

export interface HostedClusterOptions extends ClientOptions {
  readonly endpoint: Endpoint;
  readonly targetNamespace: string;
  readonly keepSpecs: boolean;
  readonly onTuned: ChangeHandler<PresentTuned>;
  /** `isReady` or `problems` may have changed. */
  readonly onCondition: () => void;
}

/** Far above what people and operators cause. The echoes of our own writes are refunded. */
const eventRate: Rate = { perSecond: 50, burst: 1000 };
const floodMemoryMs = 60_000;

/** What is known of one hosted cluster: its Tuneds, and whether that knowledge is good enough to act on. */
export class HostedCluster {
  readonly client: KubeClient;
  readonly tuneds: Collection<PresentTuned>;
  readonly informer: Informer<PresentTuned>;
  readonly #options: HostedClusterOptions;
  readonly #budget: TokenBucket;
  readonly #stop = new AbortController();
  #accessProblem: Problem | undefined;
  #located = false;
  #namespaceUid: string | undefined;
  #cancelFlood: Cancel | undefined;
  #onAnswer: (() => void) | undefined;

  constructor(options: HostedClusterOptions) {
    const { endpoint, targetNamespace, keepSpecs, clock, onTuned, onCondition } = options;
    this.#options = options;
    this.#budget = new TokenBucket(eventRate, clock);
    this.client = new KubeClient(endpoint, options);
    this.tuneds = tunedsIn(targetNamespace, keepSpecs);
    this.informer = new Informer({
      client: this.client,
      collection: this.tuneds,
      clock,
      capacity: tunedCapacity,
      meter: { budget: this.#budget, onFlood: () => this.#flooded() },
      onChange: onTuned,
      onHealth: (health) => {
        this.#onAnswer?.();
        this.#located = false;
        if (health.phase === 'failed')
          this.#accessProblem = accessProblem(health.error, this.client.server, targetNamespace);
        onCondition();
      },
    });
  }

  /** The cache is current, and `locate` has not confirmed the target namespace since. */
  get needsLocating(): boolean {
    return this.informer.health.phase === 'current' && !this.#located;
  }

  get isReady(): boolean {
    return this.informer.health.phase === 'current' && this.#located;
  }

  /** Why it is not ready, once that is known. */
  get accessProblem(): Problem | undefined {
    return this.#accessProblem;
  }

  get problems(): Problem[] {
    const message = `its Tuneds change more than ${eventRate.perSecond} times a second, so we follow them slowly; find the writer and stop it`;
    const flood: Problem = { severity: 'error', reason: 'EventFlood', message };
    return [this.#accessProblem, this.#cancelFlood && flood].filter((problem) => problem !== undefined);
  }

  /** The target namespace's UID, which is the same by whatever address the cluster is reached. */
  get namespaceUid(): string | undefined {
    return this.#namespaceUid;
  }

  /** Watches until it is closed. Resolves when the first attempt has ended, one way or the other. */
  watch(): Promise<void> {
    return new Promise((resolve) => {
      this.#onAnswer = resolve;
      void this.informer.run(this.#stop.signal).then(resolve);
    });
  }

  /** Lists once, in place of watching. A failure shows in `problems`. */
  async look(): Promise<void> {
    await this.informer.fill(this.#stop.signal).catch(() => {});
    this.#located = false;
    if (this.needsLocating) await this.locate();
  }

  async locate(): Promise<void> {
    const { targetNamespace } = this.#options;
    try {
      this.#namespaceUid = (await this.client.get(namespaces, targetNamespace, this.#stop.signal))?.uid;
      this.#accessProblem = undefined;
    } catch (thrown) {
      const error = asApiError(thrown);
      // Without this permission the bridge still works, and learns of a missing namespace from its first write.
      if (error.kind === 'forbidden') this.#accessProblem = undefined;
      else if (error.kind === 'not-found') this.#accessProblem = missingNamespaceProblem(targetNamespace);
      else this.#accessProblem = accessProblem(error, this.client.server, targetNamespace);
    }
    this.#located = this.#accessProblem === undefined;
  }

  /** A write of ours is about to come back as an event. */
  expectEcho(): void {
    this.#budget.spend(-1.1);
  }

  close(): void {
    this.#stop.abort();
    this.#cancelFlood?.();
    this.client.close();
  }

  #flooded(): void {
    const wasCalm = this.#cancelFlood === undefined;
    this.#cancelFlood?.();
    this.#cancelFlood = this.#options.clock.after(floodMemoryMs, () => {
      this.#cancelFlood = undefined;
      this.#options.onCondition();
    });
    if (wasCalm) this.#options.onCondition();
  }
}

import type { Problem } from '../../api/problem.js';
import { KubeClient } from '../../kube/client.js';
import type { Endpoint } from '../../kube/endpoint.js';
import { asApiError } from '../../kube/errors.js';
import { Informer } from '../../kube/informer.js';
import type { Collection } from '../../kube/resource.js';
import { namespaces } from '../../kube/resource.js';
import type { ChangeHandler, Store } from '../../kube/store.js';
import type { PresentTuned } from '../../plan/model.js';
import type { InTurn } from '../../runtime/start-limiter.js';
import type { Rate } from '../../runtime/token-bucket.js';
import type { ControllerContext } from '../context.js';
import { EventMeter } from './event-meter.js';
import { NodeWatch } from './node-watch.js';
import { accessProblem, missingNamespaceProblem } from './problems.js';
import { tunedCapacity, tunedsIn } from './tuneds.js';

/**
 * @reference clusters Limits on one cluster
 * Each cluster has its own connection and queue, so one that is down or slow holds up no other.
 *
 * | Of | Limit |
 * |---|---|
 * | Writes at once | 64 pools, and 4 Tuneds of each. A 429 pauses the cluster for as long as it asks, up to 30 s |
 * | A reply | 16 MiB, also once inflated |
 * | Tuneds | About 10,000. Bursts of 1,000 changes, then 50 a second; the excess is read late, and reported |
 * | Nodes and Profiles | About 10,000 of each. Bursts of 20,000 changes, then 200 a second. Past either, nodes count as unseen |
 * | Changes of status that nodes cause | Bursts of 30, then one every 5 s |
 *
 * Name lookups share one pool of 64 threads in the image, so many DNS servers that hang can delay other clusters.
 */

export interface HostedClusterOptions {
  readonly context: ControllerContext;
  readonly endpoint: Endpoint;
  readonly targetNamespace: string;
  readonly inTurn?: InTurn;
  readonly onTuned: ChangeHandler<PresentTuned>;
  /** A Node or a Profile has changed. */
  readonly onNode: () => void;
  /** What can be seen, or the reason why not, may have changed. */
  readonly onCondition: () => void;
}

/** Far above what people and operators cause. The echoes of our own writes are refunded. */
const eventRate: Rate = { perSecond: 50, burst: 1000 };

/** What is known of one hosted cluster: its Tuneds and nodes, and whether that knowledge is good enough to act on. */
export class HostedCluster {
  readonly client: KubeClient;
  readonly targetNamespace: string;
  readonly collection: Collection<PresentTuned>;
  readonly tuneds: Store<PresentTuned>;
  readonly #options: HostedClusterOptions;
  readonly #informer: Informer<PresentTuned>;
  readonly #meter: EventMeter;
  readonly #stop = new AbortController();
  #nodes: NodeWatch | undefined;
  #accessProblem: Problem | undefined;
  #located = false;
  #namespaceUid: string | undefined;

  constructor(options: HostedClusterOptions) {
    const { context, endpoint, targetNamespace, inTurn, onTuned, onCondition } = options;
    const { clock, tlsContexts, mayWrite, telemetry } = context;
    this.#options = options;
    this.targetNamespace = targetNamespace;
    this.client = new KubeClient(endpoint, {
      clock,
      tlsContexts,
      mayWrite,
      inTurn,
      onRequest: (method, code) => telemetry?.requested?.('hosted', method, code),
    });
    this.collection = tunedsIn(targetNamespace, context.command !== 'run');
    this.#meter = new EventMeter(eventRate, clock, onCondition);
    this.#informer = new Informer({
      client: this.client,
      collection: this.collection,
      clock,
      capacity: tunedCapacity,
      meter: this.#meter,
      onChange: onTuned,
      onHealth: (health) => {
        this.#located = false;
        if (health.phase === 'failed')
          this.#accessProblem = accessProblem(health.error, this.client.server, targetNamespace);
        onCondition();
      },
    });
    this.tuneds = this.#informer.store;
  }

  /** The cache is current, and `locate` has not confirmed the target namespace since. */
  get needsLocating(): boolean {
    return this.#informer.health.phase === 'current' && !this.#located;
  }

  get isReady(): boolean {
    return this.#informer.health.phase === 'current' && this.#located;
  }

  /** Why it is not ready, once that is known. */
  get accessProblem(): Problem | undefined {
    return this.#accessProblem;
  }

  get problems(): Problem[] {
    const message = `its Tuneds change more than ${eventRate.perSecond} times a second, so the controller follows them slowly; find the writer and stop it`;
    const flood: Problem = { severity: 'error', reason: 'EventFlood', message };
    return [this.#accessProblem, this.#meter.isFlooded ? flood : undefined].filter((problem) => problem !== undefined);
  }

  /** The target namespace's UID, which is the same by whatever address the cluster is reached. */
  get namespaceUid(): string | undefined {
    return this.#namespaceUid;
  }

  /** Absent unless they are followed and the cluster is ready. */
  get nodes(): NodeWatch | undefined {
    return this.isReady ? this.#nodes : undefined;
  }

  /** Starts or ends the watch of Nodes and Profiles. A cluster that cannot be seen has none. */
  followNodes(isWanted: boolean): void {
    const { context, inTurn, onNode: onChange, onCondition: onHealth } = this.#options;
    const { client, targetNamespace } = this;
    if (!isWanted || this.#accessProblem !== undefined) {
      this.#nodes?.close();
      this.#nodes = undefined;
    } else if (this.isReady) {
      this.#nodes ??= new NodeWatch({ clock: context.clock, client, targetNamespace, inTurn, onChange, onHealth });
    }
  }

  /** Watches until it is closed. Resolves when the first attempt has ended, one way or the other. */
  watch(): Promise<void> {
    return this.#informer.attempt(this.#stop.signal);
  }

  /** Lists once, in place of watching. A failure shows in `problems`. */
  async list(): Promise<void> {
    await this.#informer.fill(this.#stop.signal).catch(() => {});
    this.#located = false;
    if (this.needsLocating) await this.locate();
  }

  async locate(): Promise<void> {
    const { targetNamespace } = this;
    try {
      this.#namespaceUid = (await this.client.get(namespaces, targetNamespace, this.#stop.signal))?.uid;
      this.#accessProblem = undefined;
    } catch (thrown) {
      const error = asApiError(thrown);
      // Without this permission everything else still works, and we learn of a missing namespace from its first write.
      if (error.kind === 'forbidden') this.#accessProblem = undefined;
      else if (error.kind === 'not-found') this.#accessProblem = missingNamespaceProblem(targetNamespace);
      else this.#accessProblem = accessProblem(error, this.client.server, targetNamespace);
    }
    this.#located = this.#accessProblem === undefined;
  }

  /** A write of ours is about to come back as an event. */
  expectEcho(): void {
    this.#meter.budget.spend(-1.1);
  }

  close(): void {
    this.#stop.abort();
    this.#meter.close();
    this.#nodes?.close();
    this.client.close();
  }
}

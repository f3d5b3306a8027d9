import { type Block, type Clearance, clearanceNameOf, overrideAnnotation } from '../api/gate.js';
import type { KubeClient } from '../kube/client.js';
import { ApiError, unless } from '../kube/errors.js';
import type { EventRecorder } from '../kube/events.js';
import type { Service } from '../kube/leadership.js';
import type { Sighting } from '../nodes/settle.js';
import type { Clock } from '../runtime/clock.js';
import { KeyedQueue, type QueueObserver, type Result } from '../runtime/keyed-queue.js';
import type { Logger } from '../runtime/logger.js';
import { assess, clearanceOf } from './assess.js';
import type { GateCaches } from './caches.js';
import { configMapOf, configMapsIn, holds, type Stored } from './configmap.js';
import type { Facts } from './facts.js';
import { Notices } from './notices.js';
import type { GatedPod } from './pod.js';

export interface GateOptions {
  readonly client: Pick<KubeClient, 'get' | 'create' | 'replace' | 'delete'>;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly caches: Omit<GateCaches, 'group'>;
  readonly events: Pick<EventRecorder, 'record'>;
  readonly nodePoolLabel: string;
  readonly observer?: QueueObserver;
}

/** What is remembered of a pod between two passes. */
interface Memory {
  readonly notices: Notices;
  sighting?: Sighting;
  /** The gate has come to a verdict of its own, and no longer relies on the last leader's. */
  hasJudged?: true;
}

const blind: Block = {
  reason: 'NodeUnseen',
  message: "the gate cannot watch Nodes, Profiles or Tuneds; see the gate's log",
};

const held: Block = {
  reason: 'Held',
  message: `the pod is annotated ${overrideAnnotation}=closed; remove that to let it go on`,
};

/** Keeps one ConfigMap for each pod that opted in, which says how its node stands. */
export class Gate implements Service {
  readonly #options: GateOptions;
  readonly #memories = new Map<string, Memory>();
  #queue: KeyedQueue | undefined;

  constructor(options: GateOptions) {
    this.#options = options;
  }

  start(): void {
    const { clock, logger, caches, observer } = this.#options;
    const queue = new KeyedQueue({
      concurrency: 8,
      clock,
      observer,
      reconcile: (key) => this.#reconcile(key).catch((error: unknown) => this.#failed(key, error)),
      onError: (err, key) => logger.error({ err, key }, 'a pass failed'),
    });
    this.#queue = queue;
    caches.follow((key) => queue.add(key));
  }

  async drain(): Promise<void> {
    await this.#queue?.close();
  }

  stop(): void {
    void this.drain();
    this.#memories.clear();
  }

  async #reconcile(key: string): Promise<Result> {
    const { caches, events } = this.#options;
    if (!caches.seesPods) return {};
    const pod = caches.podOf(key);
    const isWanted = pod?.nodeName !== undefined && pod.phase !== 'finished';
    const all = caches.storedFor(key);
    const stored = all.find(({ name, isImmutable }) => isWanted && name === clearanceNameOf(pod.uid) && !isImmutable);
    // These go first, since they may hold the quota that the wanted one needs.
    for (const surplus of all) if (surplus !== stored) await this.#delete(surplus);
    // A terminating pod starts no container, and its ConfigMap is the garbage collector's.
    if (!isWanted || pod.phase === 'terminating') {
      this.#memories.delete(key);
      return {};
    }
    const memory = this.#memories.get(key) ?? { notices: new Notices(events) };
    this.#memories.set(key, memory);
    return this.#keep(pod, pod.nodeName, stored, memory);
  }

  async #keep(pod: GatedPod, nodeName: string, stored: Stored | undefined, memory: Memory): Promise<Result> {
    const { caches, clock } = this.#options;
    const last = typeof stored?.clearance === 'object' ? stored.clearance : undefined;
    const isHeld = pod.override === 'closed';
    if (last !== undefined && !isHeld) memory.notices.saw(last);
    const facts = caches.factsOf(nodeName);
    if (typeof facts === 'string') {
      memory.sighting = undefined;
      if (facts === 'failed') memory.notices.waits(pod, [blind]);
      return {};
    }

    let clearance = this.#judge(pod, facts, memory);
    // Whatever lets a container go on rests on a reading that is newer than its ID.
    if (clearance.blocking.length === 0 && pod.run?.state !== 'ended' && !holds(stored, clearance)) {
      clearance = this.#judge(pod, await caches.freshFactsOf(nodeName), memory);
    }
    const settlesInMs = (memory.sighting?.believedFromMs ?? 0) - clock.elapsedMs();
    const isSettling = clearance.blocking.some(({ reason }) => reason === 'Settling');
    const result = isSettling ? { requeueAfterMs: settlesInMs } : {};
    // A new leader has timed nothing yet, which is no news about the node.
    if (isSettling && !memory.hasJudged && last !== undefined && last.containerId === pod.run?.id) return result;
    memory.hasJudged = true;
    if (!holds(stored, clearance)) {
      await this.#write(pod, stored, clearance);
      memory.notices.waits(pod, isHeld ? [held, ...clearance.blocking] : clearance.blocking);
    }
    return result;
  }

  #judge(pod: GatedPod, facts: Facts, memory: Memory): Clearance {
    const { nodePoolLabel, clock } = this.#options;
    const assessment = assess(facts, { nodePoolLabel, nowMs: clock.elapsedMs(), last: memory.sighting });
    memory.sighting = assessment.sighting;
    return clearanceOf(pod, assessment);
  }

  async #write(pod: GatedPod, stored: Stored | undefined, clearance: Clearance): Promise<void> {
    const { client, caches, logger } = this.#options;
    const into = configMapsIn(pod.namespace);
    const wanted = configMapOf(pod, clearance);
    const replace = ({ resourceVersion }: Stored): Promise<Stored | undefined> =>
      client.replace(into, { ...wanted, metadata: { ...wanted.metadata, resourceVersion } });
    // One that has lost its labels is in no cache, and still holds the name and its share of the quota.
    const present = stored ?? (await unless('not-found', client.get(into, wanted.metadata.name)));
    if (present?.isImmutable) await this.#delete(present);
    const written = await (present === undefined || present.isImmutable
      ? client.create(into, wanted)
      : replace(present));
    if (written !== undefined) caches.configMaps.written(written);
    const blocking = clearance.blocking.map(({ reason }) => reason);
    logger.info(
      { pod: `${pod.namespace}/${pod.name}`, blocking },
      blocking.length === 0 ? 'nothing blocks' : 'blocked',
    );
  }

  async #delete(stored: Stored): Promise<void> {
    const { client, caches } = this.#options;
    await unless('not-found', client.delete(configMapsIn(stored.namespace), stored));
    caches.configMaps.deleted(stored);
  }

  #failed(key: string, error: unknown): Result {
    if (!(error instanceof ApiError)) throw error;
    const { kind, message, retryAfterMs } = error;
    // The pod is about to go with its namespace.
    if (kind === 'forbidden' && message.includes('is being terminated')) return {};
    if (retryAfterMs !== undefined) this.#queue?.pause(retryAfterMs);
    if (kind === 'conflict' || kind === 'cancelled') return { retry: true };
    const pod = this.#options.caches.podOf(key);
    const words = `the gate cannot keep the pod's ConfigMap, and will try again: ${message}`;
    this.#options.logger.warn({ pod: pod === undefined ? key : `${pod.namespace}/${pod.name}` }, words);
    if (pod !== undefined && (kind === 'forbidden' || kind === 'invalid')) {
      this.#memories.get(key)?.notices.waits(pod, [{ reason: 'Refused', message: words }]);
    }
    return { retry: true };
  }
}

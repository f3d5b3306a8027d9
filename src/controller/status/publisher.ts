import type { Fleet } from '../../fleet/cluster.js';
import { asApiError } from '../../kube/errors.js';
import { Batch } from '../../runtime/batch.js';
import { KeyedQueue, type Result } from '../../runtime/keyed-queue.js';
import type { ControllerContext } from '../context.js';
import { abandonedStatus, statusOf } from './document.js';
import { type ControllerName, isSameController, nobody, type StatusRecord, type StatusRecords } from './records.js';
import type { Snapshots } from './snapshots.js';

/**
 * @reference status The status ConfigMap
 * `run` writes [a cluster's status](formats.md#a-clusters-status) only when it changes, at most about once a second. A burst of
 * edits can hold it back for about 13 s. It has room for 1,000 pools in 600 kB, 100 layered keys of each, and 100 problems
 * in 200 kB, errors first. It goes with the registration; with `--hosted-kubeconfig`, delete it yourself.
 */

export interface PublisherOptions {
  readonly context: ControllerContext;
  readonly fleet: Fleet;
  readonly statuses: StatusRecords;
  readonly controller: ControllerName;
  readonly snapshots: Snapshots;
}

/** Changes within this time make one write. It also keeps status behind the hosted writes that it tells of. */
const batchMs = 1000;
/** How long a cluster that has left our shard is given to be taken up by another. */
const handOverMs = 15_000;

/** Keeps the status of each cluster that we hold true, lets go of one that leaves our shard, and removes it with its registration. */
export class StatusPublisher {
  readonly #options: PublisherOptions;
  readonly #queue: KeyedQueue;
  readonly #batch: Batch<string>;
  /** Clusters whose turn has come and found no current snapshot. A stream of edits must not keep them from their next. */
  readonly #awaited = new Set<string>();
  readonly #leftAtMs = new Map<string, number>();
  readonly #failing = new Set<string>();

  constructor(options: PublisherOptions) {
    const { clock, logger } = options.context;
    this.#options = options;
    this.#batch = new Batch(options.context.background, batchMs, (key) => this.#queue.add(key));
    this.#queue = new KeyedQueue({
      concurrency: 4,
      clock,
      reconcile: (key) => this.#publish(key),
      onError: (error, key) => {
        const { kind, message } = asApiError(error);
        if (kind === 'conflict' || kind === 'cancelled' || this.#failing.has(key)) return;
        this.#failing.add(key);
        logger[kind === 'throttled' ? 'warn' : 'error'](
          { cluster: key },
          `cannot write the status ConfigMap, and will keep trying: ${message}`,
        );
      },
    });
  }

  touch(key: string): void {
    if (this.#awaited.delete(key)) return this.#queue.add(key);
    this.#batch.add(key);
  }

  /** Writes what is waiting, without the usual delay. */
  async flush(): Promise<void> {
    this.#batch.release();
    await this.#queue.idle();
  }

  close(): void {
    this.#batch.close();
    void this.#queue.close();
  }

  async #publish(key: string): Promise<Result> {
    const { context, fleet, statuses, controller, snapshots } = this.#options;
    const record = statuses.get(key);
    if (fleet.serving(key) === undefined) {
      const result = await this.#retire(key, record);
      this.#failing.delete(key);
      return result;
    }
    this.#leftAtMs.delete(key);
    const snapshot = snapshots.current(key);
    if (snapshot === undefined) {
      // The stored status stands until there is one that is about the present inputs.
      this.#awaited.add(key);
      return {};
    }
    const status = statusOf(snapshot, controller, statuses.recall(snapshot.cluster), context.clock.date());
    await statuses.put(status, snapshot.cluster.registration);
    this.#failing.delete(key);
    return {};
  }

  /** Its own controller retires a status. One that names nobody is left to any that sees where its cluster is registered. */
  async #retire(key: string, record: StatusRecord | undefined): Promise<Result> {
    const { context, fleet, statuses, controller } = this.#options;
    const nowMs = context.clock.elapsedMs();
    const leftAtMs = this.#leftAtMs.get(key) ?? nowMs;
    this.#leftAtMs.delete(key);
    if (record?.head === undefined) return {};
    const { name } = record.head.controller;
    const isLeftToUs = name === nobody.name && record.isRegistered && !fleet.mayBeOutside(key);
    if (name !== controller.name && !isLeftToUs) return {};

    const elsewhere = fleet.registered(key);
    if (elsewhere === undefined) {
      await statuses.writer.delete(record);
    } else if (record.holder !== undefined) {
      if (isSameController(record.holder, controller)) await statuses.assign(record, nobody);
    } else if (nowMs - leftAtMs < handOverMs) {
      this.#leftAtMs.set(key, leftAtMs);
      return { requeueAfterMs: leftAtMs + handOverMs - nowMs };
    } else {
      const status = abandonedStatus({ ...record.head, namespace: record.namespace }, context.clock.date());
      await statuses.put(status, elsewhere.registration);
    }
    return {};
  }
}

import type { Cluster } from '../../fleet/cluster.js';
import { asApiError } from '../../kube/errors.js';
import { keyOf } from '../../kube/resource.js';
import { countdown, sleep } from '../../runtime/clock.js';
import type { ControllerContext } from '../context.js';
import { claimOf, isBareClaim } from './document.js';
import { syncAnswerMs } from './holder-probe.js';
import { type ControllerName, type StatusRecord, type StatusRecords, untouched } from './records.js';

export interface LoanOptions {
  readonly context: Pick<ControllerContext, 'clock' | 'logger'>;
  readonly statuses: StatusRecords;
  /** The borrower. */
  readonly controller: ControllerName;
}

/** Whoever asks whether we run waits longer than this, so a frozen or cut-off borrower has stopped before another starts. */
const goodForMs = syncAnswerMs - 2000;
const renewMs = 1500;
/** A claim that stays hides that the cluster's own controller is down, so it is worth waiting out a busy server. */
const maxReturns = 10;

/** A `sync`'s claim on one status. It needs no Lease: it is good for seconds at a time, and ends with the status as it was. */
export class Loan {
  readonly #options: LoanOptions;
  readonly #key: string;
  /** Absent if there was no report to keep. */
  readonly #formerText: string | undefined;
  readonly #ended = new AbortController();
  readonly #renewing: Promise<void>;
  #leftMs: () => number;

  /** Fails unless the stored status is exactly this version. */
  static async of(record: StatusRecord, options: LoanOptions): Promise<Loan> {
    const { namespace, head } = record;
    const leftMs = countdown(options.context.clock, goodForMs);
    const text = await options.statuses.assign(record, options.controller);
    const key = keyOf({ namespace, name: head?.name ?? '' });
    return new Loan(key, head && isBareClaim(head) ? undefined : text, leftMs, options);
  }

  /** Fails if the cluster has a status. */
  static async ofNew(cluster: Cluster, targetUid: string | undefined, options: LoanOptions): Promise<Loan> {
    const { context, statuses, controller } = options;
    const leftMs = countdown(context.clock, goodForMs);
    await statuses.put(claimOf(cluster, controller, context.clock.date(), targetUid), cluster.registration);
    return new Loan(keyOf(cluster), undefined, leftMs, options);
  }

  private constructor(key: string, formerText: string | undefined, leftMs: () => number, options: LoanOptions) {
    this.#options = options;
    this.#key = key;
    this.#formerText = formerText;
    this.#leftMs = leftMs;
    this.#renewing = this.#renew();
  }

  get isGood(): boolean {
    return this.#leftMs() > 0;
  }

  /** Call it only when the writes under it have ended. */
  async end(): Promise<void> {
    const { context, statuses, controller } = this.#options;
    this.#ended.abort();
    await this.#renewing;
    for (let attempt = 1; ; attempt++) {
      try {
        await statuses.revise(this.#key, controller, () => this.#formerText);
        return;
      } catch (error) {
        const { kind, message, retryAfterMs = 0 } = asApiError(error);
        if (kind !== 'throttled' || attempt === maxReturns) {
          const outcome = `cannot give up the claim on the status, so it will run out: ${message}`;
          return context.logger.warn({ cluster: this.#key }, outcome);
        }
        await sleep(context.clock, retryAfterMs);
      }
    }
  }

  /** It writes only to answer somebody who has touched the status. */
  async #renew(): Promise<void> {
    const { context, statuses, controller } = this.#options;
    const { signal } = this.#ended;
    for (;;) {
      await sleep(context.clock, renewMs, signal);
      if (signal.aborted) return;
      const leftMs = countdown(context.clock, goodForMs);
      const isOurs = await statuses.revise(this.#key, controller, untouched).catch(() => undefined);
      if (isOurs !== undefined) this.#leftMs = isOurs ? leftMs : () => 0;
    }
  }
}

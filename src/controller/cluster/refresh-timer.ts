import type { Cancel } from '../../runtime/clock.js';
import { type Rate, TokenBucket } from '../../runtime/token-bucket.js';
import type { ControllerContext } from '../context.js';

const batchMs = 200;
/** A snapshot that differs from the last costs one token, and so do each 100 ms of making them. */
const snapshotRate: Rate = { perSecond: 0.2, burst: 30 };
const workMsPerToken = 100;
/** The most that the budget may delay an urgent snapshot. */
const urgentDelayMs = 500;

/** Decides how soon one cluster gets its next snapshot, so that restless nodes cost little work and few writes. */
export class RefreshTimer {
  readonly #context: Pick<ControllerContext, 'clock' | 'background'>;
  readonly #refresh: () => void;
  readonly #budget: TokenBucket;
  #next: { readonly dueAtMs: number; readonly cancel: Cancel } | undefined;

  constructor(context: Pick<ControllerContext, 'clock' | 'background'>, refresh: () => void) {
    this.#context = context;
    this.#refresh = refresh;
    this.#budget = new TokenBucket(snapshotRate, context.clock);
  }

  get isSet(): boolean {
    return this.#next !== undefined;
  }

  /** It never postpones one that is due sooner. */
  soon(isUrgent: boolean, notBeforeMs = 0): void {
    const { clock, background } = this.#context;
    const debtMs = Math.min(this.#budget.spend(0), isUrgent ? urgentDelayMs : Infinity);
    const delayMs = batchMs + Math.max(debtMs, notBeforeMs);
    const dueAtMs = clock.elapsedMs() + delayMs;
    if (this.#next !== undefined && this.#next.dueAtMs <= dueAtMs + batchMs) return;
    this.cancel();
    const cancel = background.after(delayMs, () => {
      this.#next = undefined;
      this.#refresh();
    });
    this.#next = { dueAtMs, cancel };
  }

  /** An urgent snapshot that did not wait for a debt to be paid adds none. */
  charge(hasChanged: boolean, workMs: number): void {
    if (this.#budget.spend(0) === 0) this.#budget.spend(Number(hasChanged) + workMs / workMsPerToken);
  }

  cancel(): void {
    this.#next?.cancel();
    this.#next = undefined;
  }
}

import type { Cancel, Clock } from '../../runtime/clock.js';
import type { Rush } from '../../runtime/rush.js';
import { type Rate, TokenBucket } from '../../runtime/token-bucket.js';

const batchMs = 200;
/** A look that changes the report costs one token, and so do each 100 ms of looking. */
const lookRate: Rate = { perSecond: 0.2, burst: 30 };
const workMsPerToken = 100;
/** The most that the budget may add while a rollout waits. */
const awaitedDelayMs = 500;

export interface LookTimerOptions {
  readonly clock: Clock;
  readonly rush: Rush;
  /** Whether a rollout may be waiting for the next look. */
  readonly isAwaited: () => boolean;
  readonly look: () => void;
}

/** Decides how soon one cluster's nodes are looked at, so that restless nodes cost little work and few writes. */
export class LookTimer {
  readonly #options: LookTimerOptions;
  readonly #budget: TokenBucket;
  #next: { readonly dueAtMs: number; readonly cancel: Cancel } | undefined;

  constructor(options: LookTimerOptions) {
    this.#options = options;
    this.#budget = new TokenBucket(lookRate, options.clock);
  }

  soon(): void {
    const { clock, rush, isAwaited, look } = this.#options;
    const delayMs = batchMs + Math.min(this.#budget.spend(0), isAwaited() ? awaitedDelayMs : Infinity);
    const dueAtMs = clock.elapsedMs() + delayMs;
    if (this.#next !== undefined && this.#next.dueAtMs <= dueAtMs + batchMs) return;
    this.cancel();
    const cancel = rush.after(delayMs, () => {
      this.#next = undefined;
      look();
    });
    this.#next = { dueAtMs, cancel };
  }

  charge(hasChanged: boolean, workMs: number): void {
    // A rollout runs up no debt for later.
    if (this.#options.isAwaited() && this.#budget.spend(0) > 0) return;
    this.#budget.spend(Number(hasChanged) + workMs / workMsPerToken);
  }

  cancel(): void {
    this.#next?.cancel();
    this.#next = undefined;
  }
}

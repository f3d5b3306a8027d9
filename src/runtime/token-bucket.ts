import type { Clock } from './clock.js';

export interface Rate {
  readonly perSecond: number;
  readonly burst: number;
}

/** Meters work that has already arrived: spending always succeeds, and says how long the spender must then rest. */
export class TokenBucket {
  readonly #rate: Rate;
  readonly #clock: Clock;
  #tokens: number;
  #countedAtMs: number;

  constructor(rate: Rate, clock: Clock) {
    this.#rate = rate;
    this.#clock = clock;
    this.#tokens = rate.burst;
    this.#countedAtMs = clock.elapsedMs();
  }

  /** Returns the milliseconds until the debt is paid, or 0 if there is none. A negative cost is a refund. */
  spend(cost: number): number {
    const nowMs = this.#clock.elapsedMs();
    const earned = ((nowMs - this.#countedAtMs) / 1000) * this.#rate.perSecond;
    this.#countedAtMs = nowMs;
    this.#tokens = Math.min(this.#rate.burst, this.#tokens + earned) - cost;
    return Math.max(0, (-this.#tokens / this.#rate.perSecond) * 1000);
  }
}

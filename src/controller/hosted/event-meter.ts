import type { Cancel, Clock } from '../../runtime/clock.js';
import { type Rate, TokenBucket } from '../../runtime/token-bucket.js';

const floodMemoryMs = 60_000;

/** The budget of a watch on a cluster whose owner is not trusted. It remembers for a minute that it was spent. */
export class EventMeter {
  readonly budget: TokenBucket;
  readonly #clock: Clock;
  readonly #onChange: () => void;
  #cancelCalm: Cancel | undefined;

  /** `onChange` is called when `isFlooded` changes. */
  constructor(rate: Rate, clock: Clock, onChange: () => void) {
    this.budget = new TokenBucket(rate, clock);
    this.#clock = clock;
    this.#onChange = onChange;
  }

  get isFlooded(): boolean {
    return this.#cancelCalm !== undefined;
  }

  onFlood(): void {
    const wasFlooded = this.isFlooded;
    this.#cancelCalm?.();
    this.#cancelCalm = this.#clock.after(floodMemoryMs, () => {
      this.#cancelCalm = undefined;
      this.#onChange();
    });
    if (!wasFlooded) this.#onChange();
  }

  close(): void {
    this.#cancelCalm?.();
  }
}

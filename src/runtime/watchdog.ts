import type { Clock } from './clock.js';
import type { QueueObserver } from './keyed-queue.js';

/** Every request has a deadline and every batch a budget. Together they end a pass in under six minutes, whatever a server does. */
const stuckAfterMs = 600_000;

/** Knows how long each pass has been running, and so whether the controller itself has hung. */
export class Watchdog implements QueueObserver {
  readonly #clock: Clock;
  /** Oldest first. */
  readonly #running = new Set<{ readonly sinceMs: number }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** For the liveness probe. */
  get fault(): string | undefined {
    return (this.agesMs()[0] ?? 0) > stuckAfterMs ? 'a pass is stuck' : undefined;
  }

  /** Of the passes that are running, longest first. */
  agesMs(): number[] {
    const nowMs = this.#clock.elapsedMs();
    return [...this.#running].map(({ sinceMs }) => nowMs - sinceMs);
  }

  queued(): void {}

  started(): () => void {
    const pass = { sinceMs: this.#clock.elapsedMs() };
    this.#running.add(pass);
    return () => void this.#running.delete(pass);
  }
}

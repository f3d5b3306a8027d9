import { setImmediate } from 'node:timers/promises';
import type { Cancel, Clock } from '../../src/runtime/clock.js';

/** Time that moves only when the test says so. */
export class FakeClock implements Clock {
  readonly #timers = new Set<{ readonly atMs: number; readonly callback: () => void }>();
  #nowMs = 0;

  /** How long each timer has left, soonest first. */
  get pendingMs(): number[] {
    return [...this.#timers].map(({ atMs }) => atMs - this.#nowMs).toSorted((a, b) => a - b);
  }

  elapsedMs(): number {
    return this.#nowMs;
  }

  date(): Date {
    return new Date(Date.UTC(2025, 0, 1) + this.#nowMs);
  }

  after(delayMs: number, callback: () => void): Cancel {
    const timer = { atMs: this.#nowMs + delayMs, callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }

  /** Moves the time at once, for code that reads it and sets no timer. */
  skip(byMs: number): void {
    if (this.#timers.size > 0) throw new Error('no timer was expected');
    this.#nowMs += byMs;
  }

  /** Fires the timers that fall due, in order, and lets promises settle around each. */
  async advance(byMs = 0): Promise<void> {
    const endMs = this.#nowMs + byMs;
    for (;;) {
      await setImmediate();
      const [next] = [...this.#timers].filter(({ atMs }) => atMs <= endMs).toSorted((a, b) => a.atMs - b.atMs);
      if (next === undefined) break;
      this.#timers.delete(next);
      this.#nowMs = Math.max(this.#nowMs, next.atMs);
      next.callback();
    }
    this.#nowMs = endMs;
  }
}

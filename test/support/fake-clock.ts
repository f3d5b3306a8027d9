import { setImmediate } from 'node:timers/promises';
import { type Cancel, type Clock, systemClock } from '../../src/runtime/clock.js';

interface Timer {
  readonly atMs: number;
  readonly delayMs: number;
  readonly callback: () => void;
  /** Of the real timer behind it, while the clock ticks. */
  cancel?: Cancel;
}

/** No deadline of a request or a ping is longer, so none of them runs out in a skip. */
const shortMs = 20_000;

/** Time that moves when the test says so. With `ticks` it also follows real time, for a test with real servers. */
export class FakeClock implements Clock {
  readonly #ticks: boolean;
  readonly #timers = new Set<Timer>();
  #movedMs = 0;

  constructor({ ticks = false } = {}) {
    this.#ticks = ticks;
  }

  /** How long each timer has left, soonest first. */
  get pendingMs(): number[] {
    return [...this.#timers].map(({ atMs }) => atMs - this.#nowMs).toSorted((a, b) => a - b);
  }

  get #nowMs(): number {
    return this.#movedMs + (this.#ticks ? systemClock.elapsedMs() : 0);
  }

  elapsedMs(): number {
    return this.#nowMs;
  }

  date(): Date {
    return this.#ticks ? systemClock.date() : new Date(Date.UTC(2025, 0, 1) + this.#nowMs);
  }

  after(delayMs: number, callback: () => void): Cancel {
    const timer = { atMs: this.#nowMs + delayMs, delayMs, callback };
    this.#timers.add(timer);
    if (this.#ticks) this.#arm(timer, delayMs);
    return () => this.#drop(timer);
  }

  /** Moves the time at once. On a clock that ticks, long timers come closer. On any other, no timer may be set. */
  skip(byMs: number): void {
    if (!this.#ticks && this.#timers.size > 0) throw new Error('no timer was expected');
    this.#movedMs += byMs;
    for (const timer of this.#timers) if (timer.delayMs > shortMs) this.#arm(timer, timer.atMs - this.#nowMs);
  }

  /** For a clock that does not tick: fires the timers that fall due, in order, and lets promises settle around each. */
  async advance(byMs = 0): Promise<void> {
    const endMs = this.#movedMs + byMs;
    for (;;) {
      await setImmediate();
      const [next] = [...this.#timers].filter(({ atMs }) => atMs <= endMs).toSorted((a, b) => a.atMs - b.atMs);
      if (next === undefined) break;
      this.#drop(next);
      this.#movedMs = Math.max(this.#movedMs, next.atMs);
      next.callback();
    }
    this.#movedMs = endMs;
  }

  #arm(timer: Timer, delayMs: number): void {
    timer.cancel?.();
    timer.cancel = systemClock.after(Math.max(0, delayMs), () => {
      this.#drop(timer);
      timer.callback();
    });
  }

  #drop(timer: Timer): void {
    this.#timers.delete(timer);
    timer.cancel?.();
  }
}

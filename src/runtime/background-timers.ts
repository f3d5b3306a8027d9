import type { Cancel, Clock } from './clock.js';
import { TimeSlice } from './time-slice.js';

/** This many writes within the window are a burst. */
const burstWrites = 5;
const windowMs = 100;
/** Long enough for an edit in each of a thousand clusters. */
const maxYieldMs = 6000;

interface Job {
  readonly callback: () => void;
  /** From then on it waits for no burst. */
  readonly latestMs: number;
}

/** Timers for work that only reports. They give way while writes are pouring out, so that edits arrive first. */
export class BackgroundTimers {
  readonly #clock: Clock;
  readonly #slice: TimeSlice;
  /** The times of the latest few writes, oldest first. */
  readonly #latestMs: number[] = [];
  /** Likewise oldest first. */
  readonly #due = new Set<Job>();
  #isRunning = false;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#slice = new TimeSlice(clock);
  }

  noteWrite(): void {
    if (this.#latestMs.push(this.#clock.elapsedMs()) > burstWrites) this.#latestMs.shift();
  }

  /** As the clock's `after`, but waits out a burst, for a few seconds at most. Many that are due at once take turns. */
  after(delayMs: number, callback: () => void): Cancel {
    const job = { callback, latestMs: this.#clock.elapsedMs() + delayMs + maxYieldMs };
    const cancel = this.#clock.after(delayMs, () => {
      this.#due.add(job);
      if (!this.#isRunning) this.#run();
    });
    return () => {
      cancel();
      this.#due.delete(job);
    };
  }

  readonly #run = (): void => {
    this.#isRunning = true;
    for (const job of this.#due) {
      const nowMs = this.#clock.elapsedMs();
      const isBurst = nowMs - (this.#latestMs.at(-burstWrites) ?? -Infinity) < windowMs;
      if (isBurst && nowMs < job.latestMs) return void this.#clock.after(windowMs, this.#run);
      if (!this.#slice.take()) return void setImmediate(this.#run);
      this.#due.delete(job);
      job.callback();
    }
    this.#isRunning = false;
  };
}

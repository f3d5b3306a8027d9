import { type Cancel, type Clock, sleep } from './clock.js';
import { TimeSlice } from './time-slice.js';

/** This many writes within the window are a burst. */
const burstWrites = 5;
const windowMs = 100;
/** A busy server stalls for a moment now and then, which does not end a burst. */
const stallMs = 300;
/** Bursts that follow each other within this time count as one, or work that gives way to each might never be done. */
const restMs = 1000;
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
  /** When writes were first and last found to be pouring out, in the latest burst. */
  #burst = { fromMs: -Infinity, toMs: -Infinity };
  /** Oldest first. */
  readonly #due = new Set<Job>();
  #isRunning = false;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#slice = new TimeSlice(clock);
  }

  noteWrite(): void {
    const nowMs = this.#clock.elapsedMs();
    if (this.#latestMs.push(nowMs) > burstWrites) this.#latestMs.shift();
    if (nowMs - (this.#latestMs.at(-burstWrites) ?? -Infinity) >= windowMs) return;
    const { fromMs, toMs } = this.#burst;
    this.#burst = { fromMs: nowMs - toMs < restMs ? fromMs : nowMs, toMs: nowMs };
  }

  /** For each step of long work that a timer has begun. It waits out a burst, unless that has lasted too long. */
  async giveWay(): Promise<void> {
    while (this.#yieldsUntil(this.#burst.fromMs + maxYieldMs)) await sleep(this.#clock, windowMs);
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

  #yieldsUntil(latestMs: number): boolean {
    return this.#clock.elapsedMs() < Math.min(this.#burst.toMs + stallMs, latestMs);
  }

  readonly #run = (): void => {
    this.#isRunning = true;
    for (const job of this.#due) {
      if (this.#yieldsUntil(job.latestMs)) return void this.#clock.after(windowMs, this.#run);
      if (!this.#slice.take()) return void setImmediate(this.#run);
      this.#due.delete(job);
      job.callback();
    }
    this.#isRunning = false;
  };
}

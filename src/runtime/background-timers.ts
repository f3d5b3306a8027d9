import type { Cancel, Clock } from './clock.js';

/** This many writes within the window are a burst. */
const burstWrites = 5;
const windowMs = 100;
/** Long enough for an edit in each of a thousand clusters. */
const maxYieldMs = 6000;

/** Timers for work that only reports. They give way while writes are pouring out, so that edits arrive first. */
export class BackgroundTimers {
  readonly #clock: Clock;
  /** The times of the latest few writes, oldest first. */
  readonly #latestMs: number[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  noteWrite(): void {
    if (this.#latestMs.push(this.#clock.elapsedMs()) > burstWrites) this.#latestMs.shift();
  }

  /** As the clock's `after`, but waits out a burst, for a few seconds at most. */
  after(delayMs: number, callback: () => void): Cancel {
    const clock = this.#clock;
    const latestMs = clock.elapsedMs() + delayMs + maxYieldMs;
    const fire = (): void => {
      const nowMs = clock.elapsedMs();
      const isOn = nowMs - (this.#latestMs.at(-burstWrites) ?? -Infinity) < windowMs;
      if (isOn && nowMs < latestMs) cancel = clock.after(windowMs, fire);
      else callback();
    };
    let cancel = clock.after(delayMs, fire);
    return () => cancel();
  }
}

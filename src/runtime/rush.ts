import type { Cancel, Clock } from './clock.js';

/** This many edits within the window are a rush. */
const rushEdits = 5;
const windowMs = 100;
const maxYieldMs = 3000;

/** Tells when edits are pouring in, so that work which only reports can give way to the work that delivers them. */
export class Rush {
  readonly #clock: Clock;
  /** The times of the latest few edits, oldest first. */
  readonly #latestMs: number[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  noteEdit(): void {
    if (this.#latestMs.push(this.#clock.elapsedMs()) > rushEdits) this.#latestMs.shift();
  }

  /** As the clock's `after`, but waits out a rush, for a few seconds at most. */
  after(delayMs: number, callback: () => void): Cancel {
    const clock = this.#clock;
    const latestMs = clock.elapsedMs() + delayMs + maxYieldMs;
    const fire = (): void => {
      const nowMs = clock.elapsedMs();
      const isOn = nowMs - (this.#latestMs.at(-rushEdits) ?? -Infinity) < windowMs;
      if (isOn && nowMs < latestMs) cancel = clock.after(windowMs, fire);
      else callback();
    };
    let cancel = clock.after(delayMs, fire);
    return () => cancel();
  }
}

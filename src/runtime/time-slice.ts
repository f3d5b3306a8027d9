import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock } from './clock.js';

const sliceMs = 10;

/** Cuts work on a whole fleet into pieces, between which the event loop renews Leases, answers probes and carries edits. */
export class TimeSlice {
  readonly #clock: Clock;
  /** Absent until work begins in this turn of the event loop. */
  #endsAtMs: number | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Whether this turn has time for another piece. It always has for the first. */
  take(): boolean {
    const nowMs = this.#clock.elapsedMs();
    if (this.#endsAtMs !== undefined) return nowMs < this.#endsAtMs;
    this.#endsAtMs = nowMs + sliceMs;
    setImmediate(() => {
      this.#endsAtMs = undefined;
    });
    return true;
  }

  /** Resolves in the first turn that has. */
  async wait(): Promise<void> {
    while (!this.take()) await nextTurn();
  }
}

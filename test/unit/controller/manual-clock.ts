import type { Clock } from '../../../src/runtime/clock.js';

/** A clock that moves only when told to, for code that reads the time and sets no timer. */
export class ManualClock implements Clock {
  nowMs = 1000;

  elapsedMs(): number {
    return this.nowMs;
  }

  date(): Date {
    return new Date(this.nowMs);
  }

  after(): never {
    throw new Error('no timer was expected');
  }
}

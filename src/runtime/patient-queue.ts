import PQueue from 'p-queue';
import type { Clock } from './clock.js';

export interface QueuePace {
  readonly concurrency: number;
  /** How long a task keeps its slot before it has made any progress, and after the last. */
  readonly firstPatienceMs: number;
  readonly patienceMs: number;
}

/** Runs a few tasks at a time. One that stalls runs on without its slot, so it keeps no other waiting. */
export class PatientQueue {
  readonly #clock: Clock;
  readonly #patience: QueuePace;
  readonly #slots: PQueue;

  constructor(clock: Clock, patience: QueuePace) {
    this.#clock = clock;
    this.#patience = patience;
    this.#slots = new PQueue({ concurrency: patience.concurrency });
  }

  async add<T>(task: (onProgress: () => void) => Promise<T>): Promise<T> {
    const free = await new Promise<() => void>((take) => {
      void this.#slots.add(() => new Promise<void>(take));
    });
    let cancel = this.#clock.after(this.#patience.firstPatienceMs, free);
    try {
      return await task(() => {
        cancel();
        cancel = this.#clock.after(this.#patience.patienceMs, free);
      });
    } finally {
      cancel();
      free();
    }
  }
}

import PQueue from 'p-queue';

/**
 * Spreads out the start of many connections. A task gives up its slot after a moment even if it has
 * not finished, so hung servers slow the others' start a little, and can never stop it.
 */
export class StartLimiter {
  readonly #slots = new PQueue({ concurrency: 32, timeout: 500, interval: 100, intervalCap: 50 });

  /** Resolves when the task does. */
  add(task: () => Promise<void>): Promise<void> {
    return new Promise((resolve, reject) => {
      // The only rejection here is the slot's timeout.
      this.#slots.add(() => Promise.resolve().then(task).then(resolve, reject)).catch(() => {});
    });
  }
}

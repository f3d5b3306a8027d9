import { setImmediate as nextTurn } from 'node:timers/promises';

import PQueue from 'p-queue';
import type { Clock } from '../../runtime/clock.js';
import { messageOf } from '../../runtime/errors.js';
import { WorkerThread } from '../../runtime/worker-thread.js';
import { readTuning, type TuningReading } from '../../source/tuning.js';

/** A longer text could hold the event loop for more than about 10 ms. */
const maxInlineLength = 4096;
/** How much parsing one turn of the event loop may do before it lets other work in. */
const turnBudgetMs = 4;

/** Parses tuning text without stalling the event loop: short texts a few at a time, long ones on another thread. */
export class Parser {
  readonly #clock: Clock;
  readonly #short = new PQueue({ concurrency: 1 });
  readonly #long = new PQueue({ concurrency: 1 });
  readonly #thread: WorkerThread<string, TuningReading>;
  #spentMs = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#thread = new WorkerThread(new URL('./parse-worker.js', import.meta.url), clock);
  }

  /** The reading, if it can be had at once. */
  now(text: string): TuningReading | undefined {
    if (text.length > maxInlineLength || this.#spentMs >= turnBudgetMs) return undefined;
    if (this.#spentMs === 0) {
      setImmediate(() => {
        this.#spentMs = 0;
      });
    }
    const startMs = this.#clock.elapsedMs();
    const reading = readTuning(text);
    this.#spentMs += Math.max(this.#clock.elapsedMs() - startMs, 0.01);
    return reading;
  }

  /** Calls back with the reading, unless the text is no longer wanted when its turn comes. Shorter texts go first. */
  later(text: string, isWanted: () => boolean, onRead: (reading: TuningReading) => void): void {
    const isShort = text.length <= maxInlineLength;
    const task = async (): Promise<void> => {
      const reading = isWanted() ? await (isShort ? this.#inTurn(text) : this.#inWorker(text)) : undefined;
      if (reading !== undefined && isWanted()) onRead(reading);
    };
    void (isShort ? this.#short : this.#long).add(task, { priority: -text.length });
  }

  async idle(): Promise<void> {
    await Promise.all([this.#short.onIdle(), this.#long.onIdle()]);
  }

  close(): void {
    this.#thread.close();
  }

  async #inTurn(text: string): Promise<TuningReading> {
    for (;;) {
      const reading = this.now(text);
      if (reading !== undefined) return reading;
      await nextTurn();
    }
  }

  async #inWorker(text: string): Promise<TuningReading> {
    try {
      return await this.#thread.ask(text);
    } catch (cause) {
      const message = `the text could not be parsed (${messageOf(cause)}); make it smaller`;
      return { state: 'unreadable', names: [], findings: [{ severity: 'error', reason: 'LimitExceeded', message }] };
    }
  }
}

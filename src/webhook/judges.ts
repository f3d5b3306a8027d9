import sumBy from 'lodash/sumBy.js';
import type { Clock } from '../runtime/clock.js';
import { type CutShort, ThreadPool } from '../runtime/thread-pool.js';
import type { Case, Judgement } from './judge.js';

export interface Outcome {
  /** The last one that was reached. */
  readonly judgement?: Judgement;
  /** Why it is missing or not final. */
  readonly cutShort?: CutShort;
}

export interface JudgesOptions {
  readonly clock: Clock;
  /** For one case, its wait for a thread included. */
  readonly timeoutMs: number;
  readonly script?: URL;
}

/** Judges cases on other threads, each within a deadline and a memory limit. */
export class Judges {
  readonly #threads: ThreadPool<Case, Judgement>;

  constructor({ script = new URL('./judge-worker.js', import.meta.url), ...options }: JudgesOptions) {
    // A thread is slow to load the rules.
    this.#threads = new ThreadPool({ ...options, script, isEager: true });
  }

  /** Never rejects. */
  async judge(matter: Case): Promise<Outcome> {
    const length = sumBy([matter.subject.envelope, ...matter.siblings], ({ text = '' }) => text.length);
    const { answer, cutShort } = await this.#threads.ask(matter, length, ({ isFinal }) => isFinal);
    return { judgement: answer, cutShort };
  }

  close(): Promise<void> {
    return this.#threads.close();
  }
}

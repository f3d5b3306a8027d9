import { Worker } from 'node:worker_threads';
import sumBy from 'lodash/sumBy.js';
import PQueue from 'p-queue';
import type { Clock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import type { Case, Judgement } from './judge.js';

export interface Outcome {
  /** The last one that was reached. */
  readonly judgement?: Judgement;
  /** Why it is missing or not final. */
  readonly cutShort?: { readonly by: 'time' | 'memory' | 'fault'; readonly cause: string };
}

export interface JudgesOptions {
  readonly clock: Clock;
  /** For one case, its wait for a thread included. */
  readonly timeoutMs: number;
  readonly script?: URL;
}

const maxThreads = 3;
const heapLimitMb = 192;
/** Cases with more text than this take turns on one thread, which leaves the others to ordinary ones. */
const largeLength = 64 * 1024;

/** Judges cases on other threads, each within a deadline and a memory limit. */
export class Judges {
  readonly #options: JudgesOptions;
  readonly #small = new PQueue({ concurrency: maxThreads - 1 });
  readonly #large = new PQueue({ concurrency: 1 });
  readonly #threads = new Set<Worker>();
  readonly #idle: Worker[] = [];

  constructor(options: JudgesOptions) {
    this.#options = options;
    this.#idle.push(this.#spawn());
  }

  /** Never rejects. */
  async judge(matter: Case): Promise<Outcome> {
    const { clock, timeoutMs } = this.#options;
    const length = sumBy([matter.subject.envelope, ...matter.siblings], ({ text = '' }) => text.length);
    const deadline = new AbortController();
    const { signal } = deadline;
    const cancel = clock.after(timeoutMs, () => deadline.abort());
    let judgement: Judgement | undefined;
    const hear = (): Promise<void> =>
      this.#hear(matter, signal, (reached) => {
        judgement = reached;
      });
    try {
      await (length > largeLength ? this.#large : this.#small).add(hear, { signal, priority: -length });
      return { judgement };
    } catch (error) {
      if (signal.aborted) return { judgement, cutShort: { by: 'time', cause: `it took over ${timeoutMs / 1000}s` } };
      if (error instanceof Error && 'code' in error && error.code === 'ERR_WORKER_OUT_OF_MEMORY')
        return { judgement, cutShort: { by: 'memory', cause: `it needed over ${heapLimitMb} MiB` } };
      return { judgement, cutShort: { by: 'fault', cause: messageOf(error) } };
    } finally {
      cancel();
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#threads].map((thread) => thread.terminate()));
  }

  async #hear(matter: Case, signal: AbortSignal, onJudgement: (judgement: Judgement) => void): Promise<void> {
    const thread = this.#takeThread();
    try {
      await new Promise<void>((resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason));
        thread.once('error', reject).on('message', (judgement: Judgement) => {
          onJudgement(judgement);
          if (!judgement.isFinal) return;
          thread.off('error', reject).removeAllListeners('message');
          resolve();
        });
        thread.postMessage(matter);
      });
      this.#idle.push(thread);
    } catch (error) {
      void thread.terminate();
      throw error;
    }
  }

  #takeThread(): Worker {
    const thread = this.#idle.pop() ?? this.#spawn();
    // A thread is slow to load the rules, so the next case finds one that has begun to.
    if (this.#idle.length === 0 && this.#threads.size < maxThreads) this.#idle.push(this.#spawn());
    return thread;
  }

  #spawn(): Worker {
    const script = this.#options.script ?? new URL('./judge-worker.js', import.meta.url);
    const thread = new Worker(script, { resourceLimits: { maxOldGenerationSizeMb: heapLimitMb } });
    const forget = (): void => {
      this.#threads.delete(thread);
      if (this.#idle.includes(thread)) this.#idle.splice(this.#idle.indexOf(thread), 1);
    };
    this.#threads.add(thread);
    return thread.on('error', forget).on('exit', forget);
  }
}

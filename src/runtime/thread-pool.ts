import { Worker } from 'node:worker_threads';
import pull from 'lodash/pull.js';
import PQueue from 'p-queue';
import type { Clock } from './clock.js';
import { codeOf, messageOf } from './errors.js';

export interface ThreadPoolOptions {
  readonly clock: Clock;
  readonly script: URL;
  /** For one question, its wait for a thread included. */
  readonly timeoutMs: number;
  /** Keeps a spare thread, which has begun to load its script by the time it is needed. Else none starts until then. */
  readonly isEager?: boolean;
}

export interface CutShort {
  readonly by: 'time' | 'memory' | 'fault';
  readonly cause: string;
}

export type Reply<Answer> =
  | { readonly answer: Answer; readonly cutShort?: undefined }
  /** With the last answer that was reached. */
  | { readonly answer?: Answer; readonly cutShort: CutShort };

const maxThreads = 3;
const heapLimitMb = 192;
/** Questions with more text than this take turns on one thread, which leaves the others to ordinary ones. */
const largeLength = 64 * 1024;

/** Answers questions on other threads, each within a deadline and a memory limit. */
export class ThreadPool<Question, Answer> {
  readonly #options: ThreadPoolOptions;
  readonly #small = new PQueue({ concurrency: maxThreads - 1 });
  readonly #large = new PQueue({ concurrency: 1 });
  readonly #threads = new Set<Worker>();
  readonly #idle: Worker[] = [];

  constructor(options: ThreadPoolOptions) {
    this.#options = options;
    this.#keepSpare();
  }

  /** Never rejects. Questions with less text go first. A thread may send several answers, until one `isFinal`. */
  async ask(
    question: Question,
    length: number,
    isFinal: (answer: Answer) => boolean = () => true,
  ): Promise<Reply<Answer>> {
    const { clock, timeoutMs } = this.#options;
    const deadline = new AbortController();
    const { signal } = deadline;
    const cancel = clock.after(timeoutMs, () => deadline.abort());
    let last: Answer | undefined;
    const hear = (answer: Answer): boolean => {
      last = answer;
      return isFinal(answer);
    };
    try {
      const queue = length > largeLength ? this.#large : this.#small;
      return { answer: await queue.add(() => this.#run(question, signal, hear), { signal, priority: -length }) };
    } catch (error) {
      const cutShort: CutShort = signal.aborted
        ? { by: 'time', cause: `it took over ${timeoutMs / 1000}s` }
        : failureOf(error);
      return { answer: last, cutShort };
    } finally {
      cancel();
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#threads].map((thread) => thread.terminate()));
  }

  async #run(question: Question, signal: AbortSignal, isFinal: (answer: Answer) => boolean): Promise<Answer> {
    const thread = this.#idle.pop() ?? this.#spawn();
    this.#keepSpare();
    try {
      const final = await new Promise<Answer>((resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason));
        thread.once('error', reject).on('message', (answer: Answer) => {
          if (!isFinal(answer)) return;
          thread.off('error', reject).removeAllListeners('message');
          resolve(answer);
        });
        thread.postMessage(question);
      });
      this.#idle.push(thread);
      return final;
    } catch (error) {
      void thread.terminate();
      throw error;
    }
  }

  #keepSpare(): void {
    if (this.#options.isEager && this.#idle.length === 0 && this.#threads.size < maxThreads)
      this.#idle.push(this.#spawn());
  }

  #spawn(): Worker {
    const thread = new Worker(this.#options.script, { resourceLimits: { maxOldGenerationSizeMb: heapLimitMb } });
    const forget = (): void => {
      this.#threads.delete(thread);
      pull(this.#idle, thread);
    };
    this.#threads.add(thread);
    return thread.on('error', forget).on('exit', forget);
  }
}

function failureOf(error: unknown): CutShort {
  return codeOf(error) === 'ERR_WORKER_OUT_OF_MEMORY'
    ? { by: 'memory', cause: `it needed over ${heapLimitMb} MiB` }
    : { by: 'fault', cause: messageOf(error) };
}

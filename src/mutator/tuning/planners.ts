import { Worker } from 'node:worker_threads';
import pull from 'lodash/pull.js';
import sumBy from 'lodash/sumBy.js';
import PQueue from 'p-queue';
import type { Clock } from '../../runtime/clock.js';
import { messageOf } from '../../runtime/errors.js';
import type { Plan, Question } from './plan.js';

export interface PlannersOptions {
  readonly clock: Clock;
  /** For one pool, its wait for a thread included. */
  readonly timeoutMs: number;
  readonly script?: URL;
}

const heapLimitMb = 192;
/** Pools with more text than this take turns on one thread, which leaves the others to ordinary ones. */
const largeLength = 64 * 1024;
/** The text is copied to the other thread on the one that serves every request. */
const maxLength = 8 * 2 ** 20;

/** Plans blocks on other threads, each within a deadline and a memory limit. No thread starts until one is needed. */
export class Planners {
  readonly #options: PlannersOptions;
  readonly #small = new PQueue({ concurrency: 2 });
  readonly #large = new PQueue({ concurrency: 1 });
  readonly #threads = new Set<Worker>();
  readonly #idle: Worker[] = [];

  constructor(options: PlannersOptions) {
    this.#options = options;
  }

  /** Never rejects. */
  async plan(question: Question): Promise<Plan> {
    const { clock, timeoutMs } = this.#options;
    const length = lengthOf(question);
    if (length > maxLength)
      return { state: 'unknown', why: `its sources are over ${maxLength / 2 ** 20} MiB in all; remove some` };
    const deadline = new AbortController();
    const { signal } = deadline;
    const cancel = clock.after(timeoutMs, () => deadline.abort());
    try {
      const queue = length > largeLength ? this.#large : this.#small;
      return await queue.add(() => this.#ask(question, signal), { signal, priority: -length });
    } catch (error) {
      const cause = signal.aborted ? `it took over ${timeoutMs / 1000}s` : messageOf(error);
      return { state: 'unknown', why: `its sources could not be resolved (${cause}); if this lasts, simplify them` };
    } finally {
      cancel();
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#threads].map((thread) => thread.terminate()));
  }

  async #ask(question: Question, signal: AbortSignal): Promise<Plan> {
    const thread = this.#idle.pop() ?? this.#spawn();
    try {
      const plan = await new Promise<Plan>((resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason));
        thread.once('error', reject).once('message', (answer: Plan) => {
          thread.off('error', reject);
          resolve(answer);
        });
        thread.postMessage(question);
      });
      this.#idle.push(thread);
      return plan;
    } catch (error) {
      void thread.terminate();
      throw error;
    }
  }

  #spawn(): Worker {
    const script = this.#options.script ?? new URL('./plan-worker.js', import.meta.url);
    const thread = new Worker(script, { resourceLimits: { maxOldGenerationSizeMb: heapLimitMb } });
    const forget = (): void => {
      this.#threads.delete(thread);
      pull(this.#idle, thread);
    };
    this.#threads.add(thread);
    return thread.on('error', forget).on('exit', forget);
  }
}

function lengthOf({ clusters }: Question): number {
  const texts = clusters.flatMap(({ sources, generated, ledger }) => [
    ...sources.map(({ text }) => text),
    generated?.text,
    ledger,
  ]);
  return sumBy(texts, (text = '') => text.length);
}

import { Worker } from 'node:worker_threads';
import type { Cancel, Clock } from './clock.js';

const idleMs = 10_000;
/** Past this the thread dies, where the whole process would otherwise be killed. */
const heapLimitMb = 256;

/** A thread that answers each message with one message. It starts when it is needed, and ends when it has been idle. */
export class WorkerThread<Question, Answer> {
  readonly #script: URL;
  readonly #clock: Clock;
  #worker: Worker | undefined;
  #cancelRetirement: Cancel | undefined;

  constructor(script: URL, clock: Clock) {
    this.#script = script;
    this.#clock = clock;
  }

  /** Ask one question at a time. It rejects if the thread dies, as when it runs out of memory. */
  ask(question: Question): Promise<Answer> {
    this.#cancelRetirement?.();
    this.#worker ??= new Worker(this.#script, { resourceLimits: { maxOldGenerationSizeMb: heapLimitMb } });
    const worker = this.#worker;
    return new Promise((resolve, reject) => {
      const onMessage = (answer: Answer): void => {
        worker.off('error', onFailure).off('exit', onFailure);
        this.#cancelRetirement = this.#clock.after(idleMs, () => this.close());
        resolve(answer);
      };
      const onFailure = (cause: unknown): void => {
        if (this.#worker === worker) this.close();
        reject(cause instanceof Error ? cause : new Error('its thread ended'));
      };
      worker.once('message', onMessage).once('error', onFailure).once('exit', onFailure).postMessage(question);
    });
  }

  close(): void {
    this.#cancelRetirement?.();
    void this.#worker?.terminate();
    this.#worker = undefined;
  }
}

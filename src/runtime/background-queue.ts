import PQueue from 'p-queue';
import { ThreadPool, type ThreadPoolOptions } from './thread-pool.js';

/** More text than this could hold the event loop for more than about 10 ms. */
export const maxInlineLength = 4096;

export interface BackgroundWork<Input, Output> extends Pick<ThreadPoolOptions, 'clock' | 'module' | 'name'> {
  /** The same function, for this thread. */
  readonly run: (input: Input) => Output;
  /** Resolves when other work has had its share of the event loop. */
  readonly giveWay: () => Promise<void>;
  /** What stands for the output of a call that failed. */
  readonly recover: (error: unknown, input: Input) => Output;
}

/** Calls a pure function without stalling the event loop: on short inputs between other work, on long ones in a thread. */
export class BackgroundQueue<Input, Output> {
  readonly #work: BackgroundWork<Input, Output>;
  readonly #short = new PQueue({ concurrency: 1 });
  readonly #long = new PQueue({ concurrency: 1 });
  readonly #thread: ThreadPool<Input, Output>;

  constructor(work: BackgroundWork<Input, Output>) {
    this.#work = work;
    this.#thread = new ThreadPool({ ...work, heapLimitMb: 256 });
  }

  /** Calls back unless the output is no longer wanted. Shorter inputs go first, so that long ones hold up no others. */
  add(input: Input, length: number, isWanted: () => boolean, onDone: (output: Output) => void): void {
    const { run, giveWay, recover } = this.#work;
    const isShort = length <= maxInlineLength;
    const task = async (): Promise<void> => {
      await giveWay();
      if (!isWanted()) return;
      let output: Output;
      try {
        output = isShort ? run(input) : await this.#thread.run(input, length);
      } catch (error) {
        if (!isWanted()) return;
        output = recover(error, input);
      }
      if (isWanted()) onDone(output);
    };
    void (isShort ? this.#short : this.#long).add(task, { priority: -length });
  }

  async idle(): Promise<void> {
    await Promise.all([this.#short.onIdle(), this.#long.onIdle()]);
  }

  close(): void {
    void this.#thread.close();
  }
}

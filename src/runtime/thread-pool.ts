import PQueue from 'p-queue';
import type { Piscina } from 'piscina';
import type { Clock } from './clock.js';
import { codeOf } from './errors.js';

export interface ThreadPoolOptions {
  readonly clock: Clock;
  /** The threads call the function `name` of this module. It takes and returns plain data. */
  readonly module: URL;
  readonly name: string;
  /** Past this a thread dies, where the whole process would otherwise be killed. */
  readonly heapLimitMb?: number;
  /** For one call, its wait for a thread included. By default there is none. */
  readonly timeoutMs?: number;
  /** Keeps threads that have the module loaded. Else they start on need, and end when they have been idle. */
  readonly isWarm?: boolean;
}

/** A call was ended by force. Its message can follow "because". */
export class ThreadLimitError extends Error {
  readonly limit: 'time' | 'memory';

  constructor(limit: 'time' | 'memory', message: string) {
    super(message);
    this.limit = limit;
  }
}

const maxThreads = 3;
const idleMs = 10_000;
/** Inputs with more text than this take turns on one thread, which leaves the others to ordinary ones. */
const largeLength = 64 * 1024;

/** Calls one function on other threads, within a deadline and a memory limit. */
export class ThreadPool<Input, Output> {
  readonly #options: ThreadPoolOptions & { readonly heapLimitMb: number };
  readonly #small = new PQueue({ concurrency: maxThreads - 1 });
  readonly #large = new PQueue({ concurrency: 1 });
  #threads: Promise<Piscina<Input, Output>> | undefined;

  constructor({ heapLimitMb = 192, ...options }: ThreadPoolOptions) {
    this.#options = { ...options, heapLimitMb };
    if (options.isWarm) this.#threads = this.#start();
  }

  /** Inputs with less text go first. Calls with one `startMs` share a deadline. */
  async run(input: Input, length: number, startMs: number = this.#options.clock.elapsedMs()): Promise<Output> {
    const { clock, module, name, timeoutMs, heapLimitMb } = this.#options;
    const deadline = new AbortController();
    const { signal } = deadline;
    const cancel =
      timeoutMs === undefined
        ? undefined
        : clock.after(Math.max(startMs + timeoutMs - clock.elapsedMs(), 0), () =>
            deadline.abort(new ThreadLimitError('time', `it took over ${timeoutMs / 1000}s`)),
          );
    const call = async (): Promise<Output> => {
      this.#threads ??= this.#start();
      return (await this.#threads).run(input, { filename: module.href, name, signal });
    };
    try {
      return await (length > largeLength ? this.#large : this.#small).add(call, { signal, priority: -length });
    } catch (error) {
      signal.throwIfAborted();
      if (codeOf(error) !== 'ERR_WORKER_OUT_OF_MEMORY') throw error;
      throw new ThreadLimitError('memory', `it needed over ${heapLimitMb} MiB`);
    } finally {
      cancel?.();
    }
  }

  async close(): Promise<void> {
    await (await this.#threads)?.destroy();
  }

  async #start(): Promise<Piscina<Input, Output>> {
    const { module, name, isWarm, heapLimitMb } = this.#options;
    // It takes megabytes, and most controllers never need a thread.
    const { Piscina } = await import('piscina');
    const threads = new Piscina<Input, Output>({
      // Two, so that one is ready while a large input has the other.
      ...(isWarm ? { filename: module.href, name, minThreads: 2 } : { minThreads: 0 }),
      maxThreads,
      idleTimeout: idleMs,
      resourceLimits: { maxOldGenerationSizeMb: heapLimitMb },
      // A thread that waits on atomics blocks its event loop, and so collects no garbage while it is idle.
      atomics: 'disabled',
      recordTiming: false,
    });
    // This is the death of a thread that had no call. The next call starts another.
    return threads.on('error', () => {});
  }
}

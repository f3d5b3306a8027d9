export type Cancel = () => void;

export interface Clock {
  /** Milliseconds on a scale that never steps back. Only differences mean anything. */
  elapsedMs(): number;
  /** The wall clock, for timestamps that others read. */
  date(): Date;
  after(delayMs: number, callback: () => void): Cancel;
}

/** Node fires a longer timer at once. */
const maxDelayMs = 2 ** 31 - 1;

export const systemClock: Clock = {
  elapsedMs: () => performance.now(),
  date: () => new Date(),
  after(delayMs, callback) {
    const timer = setTimeout(callback, Math.min(Math.ceil(delayMs), maxDelayMs));
    return () => clearTimeout(timer);
  },
};

/** Resolves after the delay, or as soon as the signal aborts. Never rejects. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted || delayMs <= 0) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = (): void => {
      cancel();
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const cancel = clock.after(delayMs, wake);
    signal?.addEventListener('abort', wake);
  });
}

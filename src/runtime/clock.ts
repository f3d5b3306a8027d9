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

/** Tells what is left of a right that others time too. The steady clock stands still while a machine sleeps, so both count. */
export function countdown(clock: Clock, durationMs: number): () => number {
  const [steadyMs, wallMs] = [clock.elapsedMs(), clock.date().getTime()];
  return () => durationMs - Math.max(clock.elapsedMs() - steadyMs, clock.date().getTime() - wallMs);
}

/** Gives up on `run`, and aborts its signal, when `outer` aborts or the delay has passed. `late` gives the error for that. */
export async function withDeadline<T>(
  clock: Clock,
  delayMs: number,
  late: () => Error,
  outer: AbortSignal,
  run: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  outer.throwIfAborted();
  const attempt = new AbortController();
  const abort = (): void => attempt.abort(outer.reason);
  const cancel = clock.after(delayMs, () => attempt.abort(late()));
  outer.addEventListener('abort', abort);
  try {
    return await new Promise((resolve, reject) => {
      attempt.signal.addEventListener('abort', () => reject(attempt.signal.reason));
      run(attempt.signal).then(resolve, reject);
    });
  } finally {
    cancel();
    outer.removeEventListener('abort', abort);
  }
}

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
const firstDelayMs = 100;
export const maxBackoffMs = 30_000;

/** The wait after a run of failures: it doubles up to the cap, less a random part so that a fleet does not retry in step. */
export function backoffMs(failures: number, capMs: number = maxBackoffMs): number {
  const ceilingMs = Math.min(capMs, firstDelayMs * 2 ** (failures - 1));
  return ceilingMs * (0.5 + Math.random() / 2);
}

/** Keeps each key's answer for a while, also one that is still on its way. */
export function memoizeFor<T>(clock: Clock, maxAgeMs: number, ask: (key: string) => T): (key: string) => T {
  const answers = new Map<string, { readonly atMs: number; readonly answer: T }>();
  return (key) => {
    const known = answers.get(key);
    if (known !== undefined && clock.elapsedMs() - known.atMs < maxAgeMs) return known.answer;
    const answer = ask(key);
    answers.set(key, { atMs: clock.elapsedMs(), answer });
    return answer;
  };
}

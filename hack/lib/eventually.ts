import { setTimeout as sleep } from 'node:timers/promises';
import clamp from 'lodash/clamp.js';

export interface EventuallyOptions {
  readonly timeoutMs?: number;
  /** By default a fifth of the time so far, within bounds, since polling would take much of a test run's processor time. */
  readonly intervalMs?: number;
}

/**
 * Polls until `condition` neither throws nor returns false, and gives what it returned.
 * The deadline holds even when an attempt never ends; the error then has the last failure as its cause.
 */
export async function eventually<T>(
  condition: () => T | Promise<T>,
  { timeoutMs = 20_000, intervalMs }: EventuallyOptions = {},
): Promise<T> {
  const startMs = performance.now();
  const pauseMs = (): number => intervalMs ?? clamp((performance.now() - startMs) / 5, 80, 400);
  let timer: NodeJS.Timeout | undefined;
  const deadline = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), timeoutMs);
  });
  const attempt = async () => ({ value: await condition() });
  let failure: unknown = new Error('the first attempt did not end');

  try {
    do {
      try {
        const result = await Promise.race([attempt(), deadline]);
        if (result === undefined) break;
        if (result.value !== false) return result.value;
        failure = new Error(`still false: ${condition.toString()}`);
      } catch (error) {
        failure = error;
      }
    } while (await Promise.race([sleep(pauseMs(), true), deadline]));
  } finally {
    clearTimeout(timer);
  }
  const reason = failure instanceof Error ? failure.message : String(failure);
  throw new Error(`not met within ${timeoutMs} ms: ${reason}`, { cause: failure });
}

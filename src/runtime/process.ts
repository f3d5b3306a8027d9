import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';

/**
 * A controller is sized by its peak, which a burst of edits sets. So V8 is told to:
 * - collect at a fifth above what is live, where it would wait for four times as much;
 * - keep the young generation from growing to 32 MiB or more;
 * - not guess from the start, when the caches fill, that whatever the same code makes later will last too.
 *
 * Buffers are cut from smaller pools, since the few bytes that each socket keeps hold on to a whole one.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=20');
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--no-allocation-site-pretenuring');
  Buffer.poolSize = 1024;
}

/**
 * Lets the young generation grow up to `limitBytes`. Then what lasts only for a request or two dies there, which costs
 * nothing. V8 reads its own flag for that limit only at its start, so growth is switched on and off instead.
 */
export function growYoungGeneration(limitBytes: () => number): void {
  let mayGrow = false;
  new PerformanceObserver(() => {
    const { space_size: bytes = 0 } = getHeapSpaceStatistics().find((one) => one.space_name === 'new_space') ?? {};
    if (mayGrow === 2 * bytes <= limitBytes()) return;
    mayGrow = !mayGrow;
    setFlagsFromString(`--semi-space-growth-factor=${mayGrow ? 2 : 1}`);
  }).observe({ entryTypes: ['gc'] });
}

/**
 * Has V8 compact its pages, and collect more often. That halves the speed of a burst of work, so it pays only where the
 * process is one of many.
 */
export function keepHeapCompact(): void {
  setFlagsFromString('--optimize-for-size');
}

/**
 * For a process that runs on every node and mostly sleeps, where V8's compilers cost more memory than they save time.
 * Call it before loading the command's code, which is enough to bring them on, and to grow the young generation.
 */
export function favourMemoryOverSpeed(): void {
  keepHeapSmall();
  keepHeapCompact();
  for (const flag of ['--no-sparkplug', '--no-maglev', '--no-turbofan']) setFlagsFromString(flag);
}

/** Aborts on the first SIGTERM or SIGINT. A second one ends the process in the default way. */
export function shutdownSignal(): AbortSignal {
  const shutdown = new AbortController();
  const stop = (): void => {
    process.off('SIGTERM', stop).off('SIGINT', stop);
    shutdown.abort();
  };
  process.on('SIGTERM', stop).on('SIGINT', stop);
  return shutdown.signal;
}

export function aborted(signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => signal.addEventListener('abort', () => resolve(), { once: true }));
}

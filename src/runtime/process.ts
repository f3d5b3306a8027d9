import { setFlagsFromString } from 'node:v8';

/**
 * Left alone, V8 lets the heap grow to four times what is live before it collects, and a burst of
 * edits then sets the process's peak. A controller is sized by its peak, so it collects sooner.
 * Nor may V8 guess from the start, when the caches fill, that whatever the same code makes later will last too.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=20');
  setFlagsFromString('--no-allocation-site-pretenuring');
}

/**
 * For a process that runs on every node and mostly sleeps. The young generation would grow to 32 MiB or more and stay
 * there, and V8's compilers cost more memory than they save time. Call it before loading the command's code,
 * which is enough to bring on both.
 */
export function favourMemoryOverSpeed(): void {
  const heap = ['--optimize-for-size', '--semi-space-growth-factor=1'];
  const compilers = ['--no-sparkplug', '--no-maglev', '--no-turbofan'];
  for (const flag of [...heap, ...compilers]) setFlagsFromString(flag);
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

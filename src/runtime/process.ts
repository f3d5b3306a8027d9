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

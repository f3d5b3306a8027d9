const firstDelayMs = 100;
export const maxBackoffMs = 30_000;

/** The wait after a run of failures: it doubles up to the cap, less a random part so that a fleet does not retry in step. */
export function backoffMs(failures: number, capMs: number = maxBackoffMs): number {
  const ceilingMs = Math.min(capMs, firstDelayMs * 2 ** (failures - 1));
  return ceilingMs * (0.5 + Math.random() / 2);
}

const unitsMs: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
/** Go's limit, of about 292 years. */
const maxMs = 2 ** 63 / 1e6;
const term = /(\d+(?:\.\d*)?|\.\d+)(ms|s|m|h)/g;
const whole = new RegExp(`^(?:${term.source})+$`);

/** Reads a duration as kubectl does (`0`, `30s`, `1m30s`), giving milliseconds. */
export function parseDuration(text: string): number | undefined {
  if (text === '0') return 0;
  if (!whole.test(text)) return undefined;
  const terms = [...text.matchAll(term)];
  const ms = terms.reduce((sum, [, count, unit]) => sum + Number(count) * (unitsMs[unit ?? ''] ?? 0), 0);
  return ms <= maxMs ? ms : undefined;
}

/** A duration in its largest whole unit, as in kubectl's AGE column. */
export function formatDuration(durationMs: number): string {
  if (durationMs > 0 && durationMs < 1000) return `${Math.round(durationMs)}ms`;
  const seconds = Math.max(0, Math.floor(durationMs / 1000));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m`;
  if (seconds < 172_800) return `${Math.floor(seconds / 3600)}h`;
  return `${Math.floor(seconds / 86_400)}d`;
}

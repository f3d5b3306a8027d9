import { eventually } from '../../../hack/lib/eventually.js';

/** As `eventually`, at the pace of an emulated machine. */
export function slowly<T>(condition: () => T | Promise<T>, intervalMs = 1000): Promise<T> {
  return eventually(condition, { timeoutMs: 8 * 60_000, intervalMs });
}

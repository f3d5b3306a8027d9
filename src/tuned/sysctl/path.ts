/**
 * The file that TuneD opens for a key, relative to /proc/sys. Every dot and slash swap, so that a key can name an
 * interface such as `eth0.100`. The swap is its own inverse. It does not check the key.
 */
export function sysctlPath(key: string): string {
  return key.replace(/[./]/g, (separator) => (separator === '.' ? '/' : '.'));
}

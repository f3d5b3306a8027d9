/** The lines between these, in a sysctl.d file, are written by our mutator. */
export const blockMarkers = { begin: '# BEGIN tunebridge', end: '# END tunebridge' } as const;

export interface ConfEntry {
  /** Counted from 1. */
  readonly line: number;
  /** In TuneD's spelling, whichever separator the file uses. It may hold globs. */
  readonly key: string;
  /** Absent if the line has no `=`. With a leading `-`, such a line keeps a key out of the globs. */
  readonly value?: string;
  /** It starts with `-`, so a kernel that lacks it is no fault. */
  readonly isOptional: boolean;
  readonly isOurs: boolean;
}

/** Reads a file in the format of sysctl.conf(5) and sysctl.d(5). */
export function parseSysctlConf(text: string): ConfEntry[] {
  let isOurs = false;
  return text.split(/\r\n?|\n/).flatMap((raw, index) => {
    const line = raw.trim();
    if (line === blockMarkers.begin) isOurs = true;
    if (line === blockMarkers.end) isOurs = false;
    if (line === '' || line.startsWith('#') || line.startsWith(';')) return [];
    const equals = line.indexOf('=');
    const name = (equals === -1 ? line : line.slice(0, equals)).replace(/^-/, '').trim();
    const value = equals === -1 ? undefined : line.slice(equals + 1).trim();
    return { line: index + 1, key: dottedKey(name), value, isOptional: line.startsWith('-'), isOurs };
  });
}

/** sysctl takes a key whose first separator is a slash as a path. */
export function dottedKey(name: string): string {
  return /^[^.]*\//.test(name) ? sysctlPath(name.replace(/^\/+/, '')) : name;
}

const procSys = '/proc/sys/';

export function pathOfSysctl(key: string): string {
  return procSys + sysctlPath(key);
}

/** `undefined` for a path that is not a sysctl's. */
export function sysctlAt(path: string): string | undefined {
  return path.startsWith(procSys) ? sysctlPath(path.slice(procSys.length)) : undefined;
}
/**
 * The file that TuneD opens for a key, relative to /proc/sys. Every dot and slash swap, so that a key can name an
 * interface such as `eth0.100`. The swap is its own inverse. It does not check the key.
 */
export function sysctlPath(key: string): string {
  return key.replace(/[./]/g, (separator) => (separator === '.' ? '/' : '.'));
}

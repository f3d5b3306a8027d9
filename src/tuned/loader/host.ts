import { posix } from 'node:path';

/** What a profile may ask of its node. A fact that is absent could not be read, and nothing stands in for it. */
export interface HostFacts {
  /** As the kernel lists them, such as `0-3,8`. */
  readonly onlineCpus?: string;
  readonly presentCpus?: string;
  readonly isolatedCpus?: string;
  readonly numaNodes?: string;
  /** By package number, its CPUs in ascending order, and its devices for `[uncore]`. */
  readonly sockets?: Readonly<Record<string, readonly number[]>>;
  readonly uncores?: Readonly<Record<string, readonly string[]>>;
  /** The generation of an Intel processor, such as `skylake`. */
  readonly pmuName?: string;
  readonly cpuinfo?: string;
  /** System, host name, release, version and machine, separated by spaces. */
  readonly uname?: string;
  readonly isVirtual?: boolean;
  /** What the kernel was booted with. It is empty if that cannot be read. */
  readonly cmdline: string;
  /** The file at a host path under `variablesFolder`, if the node has one. */
  readonly variableFile: (path: string) => VariableFile | undefined;
  /** Those that came with the stock profiles of the agent's image. */
  readonly imageVariableFiles?: Readonly<Record<string, string>>;
}

/** A text, or why the bytes are none. `null` marks a file that was not read. */
export type VariableFile = string | { readonly fault: string } | null;

/** The only folder that `[variables] include=` can read from, so that a Tuned cannot copy out the node's secrets. */
export const variablesFolder = '/etc/tuned';

/** How a file of the agent's image is named, beside the node's at the same path. */
export function inImage(path: string): string {
  return `image:${path}`;
}

/** The text of a file of variables, or else why the agent has none. With `mayExist`, TuneD might read one. */
export function variableFileAt(written: string, host?: HostFacts): string | { why?: string; mayExist: boolean } {
  const path = posix.normalize(written);
  if (!path.startsWith(`${variablesFolder}/`))
    return { why: `the agent reads such files only under ${variablesFolder}`, mayExist: true };
  if (host === undefined) return { mayExist: true };
  const file = host.variableFile(path);
  if (file === undefined) return { why: 'the node has no such file', mayExist: false };
  if (typeof file === 'string') return file;
  return { why: file?.fault ?? `it is unreadable, too large, or leads out of ${variablesFolder}`, mayExist: true };
}

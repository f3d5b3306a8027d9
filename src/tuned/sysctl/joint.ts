/** What the checks of several settings at once share. */
import type { Finding } from '../../api/problem.js';
import { sysctlFinding } from './findings.js';

export interface JointFinding {
  /** The keys that it is about, the likeliest to be mended first. */
  readonly keys: readonly string[];
  readonly finding: Finding;
}

/** By a sysctl's key, or a path under `/sys`. */
export type Values = ReadonlyMap<string, string>;

export function joint(keys: readonly string[], ...finding: Parameters<typeof sysctlFinding>): JointFinding {
  return { keys, finding: sysctlFinding(...finding) };
}

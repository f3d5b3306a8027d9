import { codeOf, messageOf } from '../runtime/errors.js';
import { excerpt } from '../text/findings.js';
import type { Remark } from '../tuning/model.js';

const noPermission = 'permission is denied; the key is read-only, or the agent is not privileged';
const causes: Readonly<Record<string, string>> = {
  EINVAL: 'the kernel refuses the value; check its range and form',
  ERANGE: 'the kernel refuses the value; check its range',
  EACCES: noPermission,
  EPERM: noPermission,
  EROFS: 'the file system is read-only; mount it writable for the agent',
};

export function warning(key: string, text: string): Remark {
  return { severity: 'warning', key, message: `${excerpt(key, 200)}: ${text}` };
}

/** `cause` is something thrown, or words. */
export function failure(key: string, text: string, cause: unknown): Remark {
  return { ...warning(key, `${text}: ${causeOf(cause)}`), severity: 'error' };
}

export function causeOf(error: unknown): string {
  return causes[codeOf(error) ?? ''] ?? messageOf(error);
}

/** How a part of the host stands after one pass over it. */
export interface Enforcement {
  readonly remarks: readonly Remark[];
  /** Under `--dry-run`, what a real pass would have changed. */
  readonly differences: readonly string[];
}

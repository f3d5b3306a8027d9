import { checkSysctlsTogether, zeroedBy } from '../../tuned/sysctl/cancelling.js';
import { pathOfSysctl, sysctlAt } from '../../tuned/sysctl/conf.js';
import type { Assignment, Remark } from '../../tuning/model.js';
import { refusalOf } from '../../tuning/refusals.js';
import { failure, warning } from '../remarks.js';
import type { FileRecord } from '../state.js';
import type { Kernel } from './files.js';

/** One file, and what it should hold. */
export interface Target extends Assignment {
  readonly value: string;
  /** A layer's value as it was written, which `value` may stand in for. */
  readonly layered?: string;
}

export interface Targets {
  /** In the order of writing. */
  readonly wanted: readonly Target[];
  /**
   * Whether the tuning names this file, or may. It is then not restored, even if we cannot say what it should hold,
   * unless what it holds is a layer's that has gone.
   */
  readonly names: (path: string, record: Pick<FileRecord, 'key' | 'layered'>) => boolean;
  /** Keys that are not written, because a later one cancels them. */
  readonly cancelled: readonly string[];
  readonly remarks: readonly Remark[];
}

/** Follows each assignment's globs and links to the files that it means on this node. */
export async function findTargets(
  assignments: readonly Assignment[],
  kernel: Kernel,
  allowsProgramKeys: boolean,
): Promise<Targets> {
  const byPath = new Map<string, Assignment>();
  const lostKeys = new Set<string>();
  const remarks: Remark[] = [];
  for (const assignment of assignments) {
    try {
      const paths = await kernel.find(assignment.path);
      if (paths.length === 0) remarks.push(warning(assignment.key, 'it matches no file on this node'));
      for (const path of paths) {
        byPath.delete(path);
        byPath.set(path, { ...assignment, path });
      }
    } catch (error) {
      lostKeys.add(assignment.key);
      remarks.push(failure(assignment.key, 'it is not written', error));
    }
  }

  const allowed = [...byPath.values()].flatMap(({ value, ...rest }): Target[] => {
    if (value === undefined) return [];
    // Asked again here, because a glob or a link can hide the file, and a stored tuning can outlive the flag.
    const refusal = refusalOf(rest.path, value, allowsProgramKeys);
    if (refusal === undefined) return [{ ...rest, value, layered: rest.layer === undefined ? undefined : value }];
    remarks.push(failure(rest.key, 'it is not written', refusal));
    return [];
  });

  // Enforcing both of two such keys would flip the kernel between them at every check.
  const conflicts = checkSysctlsTogether(allowed.map(({ path, value }) => ({ key: sysctlAt(path) ?? path, value })));
  remarks.push(
    ...conflicts.map(({ cancelled, finding }) => warning(cancelled, `it is skipped, because ${finding.message}`)),
  );
  const wanted = allowed.filter(({ path }) => !conflicts.some(({ cancelled }) => cancelled === sysctlAt(path)));
  const names: Targets['names'] = (path, { key, layered }) =>
    lostKeys.has(key) || (layered === undefined ? byPath.has(path) : byPath.get(path)?.value !== undefined);
  return { wanted, names, cancelled: conflicts.map(({ cancelled }) => cancelled), remarks };
}

/** The file that writing this one zeroes. The two are saved and restored together. */
export function partnerOf(path: string): string | undefined {
  const partner = zeroedBy(sysctlAt(path) ?? '');
  return partner === undefined ? undefined : pathOfSysctl(partner);
}

/** Which ids on this node a back end's assignments come to. */
import partition from 'lodash/partition.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { hasWildcard, wildcardPattern } from '../../tuned/wildcard.js';
import { hasValue, type IsNamed, type PassReport, type WriteTarget } from './backend.js';
import type { PassContext } from './pass-context.js';

export async function planTargets(
  pass: PassContext,
  assignments: readonly Assignment[],
  undecided: ReadonlySet<string>,
): Promise<{ targets: WriteTarget[]; isNamed: IsNamed }> {
  const { backend, report } = pass;
  const byId = new Map<string, Assignment>();
  const lostKeys = new Set(undecided);
  // As in sysctl.d, a key that is written out beats any glob.
  for (const assignment of partition(assignments, isLayerGlob).flat()) {
    try {
      for (const target of await findOnNode(pass, assignment)) {
        noteOverruled(byId.get(target.id), target, report);
        byId.delete(target.id);
        byId.set(target.id, target);
      }
    } catch (error) {
      lostKeys.add(assignment.key);
      report.fail(assignment.key, 'it is not written', error);
    }
  }
  const found = [...byId.values()];
  const planned = (await backend.plan?.(found, report, undecided)) ?? found;
  for (const one of planned) byId.set(one.id, one);

  // What a layer wrote does not outlast the layer for the sake of a value that is not known.
  const names: IsNamed = (id, { key, layered }) =>
    lostKeys.has(key) || (layered === undefined ? byId.has(id) : byId.get(id)?.value !== undefined);
  return {
    targets: planned.filter(hasValue).map((one) => (one.layer === undefined ? one : { ...one, layered: one.value })),
    isNamed: (id, record) => names(id, record) || names(backend.partnerOf?.(id)?.id ?? id, record),
  };
}

/** Only the node shows that two keys lead to one place, as they do for CPUs that share a policy. */
function noteOverruled(earlier: Assignment | undefined, later: Assignment, { overruled }: PassReport): void {
  if (!earlier?.isOptional || (earlier.layer ?? later.layer) !== undefined || later.value === undefined) return;
  if (earlier.key !== later.key && earlier.value !== later.value && !overruled.has(earlier.key))
    overruled.set(earlier.key, { by: later.key, subject: earlier.subject });
}

/** The assignment, for each id that it stands for on this node. */
async function findOnNode({ backend, report }: PassContext, assignment: Assignment): Promise<Assignment[]> {
  const { key, isOptional, except = [] } = assignment;
  const ids = (await backend.find?.(assignment.id)) ?? [assignment.id];
  const isGlob = isLayerGlob(assignment);
  if (ids.length === 0 && (isGlob || isOptional)) report.lack(key, assignment.id);
  else if (ids.length === 0) report.warn(key, 'it matches nothing on this node; check its spelling, or remove it');
  if (!isGlob) return ids.map((id) => (id === assignment.id ? assignment : { ...assignment, id }));
  const excluded = except.map(wildcardPattern);
  // An interface may be gone by the time that it is read.
  return ids.flatMap((id) => (excluded.some((one) => one.test(id)) ? [] : { ...assignment, id, isOptional: true }));
}

export function isLayerGlob({ layer, key }: Assignment): boolean {
  return layer !== undefined && hasWildcard(key);
}

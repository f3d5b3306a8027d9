import difference from 'lodash/difference.js';
import type { TargetState } from '../api/fleet-tuning.js';
import { idsIn, type NodeGroup } from '../api/roll-call.js';
import type { Trial } from './ledger.js';
import { affectedNodes, type RolloutTarget } from './targets.js';

export interface Standing {
  readonly state: TargetState;
  readonly message: string;
}

/** How a cluster has taken the revision. A node counts only by what the changed keys did there. */
export function judgeTrial(target: RolloutTarget, trial: Trial): Standing {
  if (typeof target.nodes === 'string') return { state: 'Waiting', message: target.nodes };
  const healthyBefore = new Set(idsIn(trial.witnesses));
  const upBefore = new Set([...healthyBefore, ...idsIn(trial.degraded ?? '')]);
  const groups = affectedNodes(target).filter((group) => changedOn(group, target).length > 0);
  const has = ({ ids }: NodeGroup, some: ReadonlySet<string>): boolean => idsIn(ids).some((id) => some.has(id));
  const blame = (state: TargetState, what: string, { example, ids }: NodeGroup): Standing => {
    // The example may be of a node that was in trouble before.
    const isAlike = idsIn(ids).every((id) => upBefore.has(id));
    return {
      state,
      message: `a node ${what}${example === undefined ? '' : ` (${isAlike ? '' : 'as is '}${example})`}`,
    };
  };

  for (const group of groups) {
    const key = (group.failing ?? group.named)?.find((one) => target.changeTo(group.pool).effective.includes(one));
    if (key !== undefined) return blame('Failed', `is Degraded by ${key}`, group);
    if (group.health === 'degraded' && has(group, healthyBefore) && isSuspect(group, target.layer))
      return blame('Failed', 'that was healthy is Degraded', group);
    if (group.health === 'notReady' && has(group, upBefore)) return blame('Failed', 'that was up is not Ready', group);
  }
  const late = groups.find((group) => has(group, upBefore) && owesReport(group, target.layer));
  if (late !== undefined) return blame('Waiting', 'has not reported this revision', late);
  // One that was in trouble, and has come out of it, may be about to fall back. Nothing would count that against the revision.
  const isAsBefore = (group: NodeGroup): boolean => has(group, group.health === 'healthy' ? healthyBefore : upBefore);
  if (groups.some((group) => isConclusive(group) && isAsBefore(group) && hasEveryKey(group, target)))
    return { state: 'Passed', message: 'its nodes have applied this revision' };
  return { state: 'Unproven', message: 'no node that was steady shows that every changed key is in effect' };
}

/**
 * How the nodes stand before a trial. What an abandoned revision degraded is not earlier trouble, or any edit would
 * get the same fault past them.
 */
export function nodesBefore(target: RolloutTarget): Pick<Trial, 'witnesses' | 'degraded'> {
  const idsOf = (wanted: NodeGroup['health']): string[] =>
    affectedNodes(target).flatMap(({ health, ids }) => (health === wanted ? idsIn(ids) : []));
  const degraded = difference(idsOf('degraded'), idsIn(target.trial?.witnesses ?? ''));
  const witnesses = difference([...idsOf('healthy'), ...idsOf('degraded')], degraded);
  return { witnesses: witnesses.join(' '), degraded: degraded.join(' ') || undefined };
}

/** Whether the cluster, given the revision, could show that it works. */
export function mayProve(target: RolloutTarget): boolean {
  if (typeof target.nodes === 'string') return true;
  return affectedNodes(target).some(
    (group) => (isConclusive(group) || group.health === 'behind') && hasEveryKey(group, target),
  );
}

/** Whether there are nodes, and none has said anything of this revision. Nothing may be running there to apply it. */
export function isUnheard(targets: readonly RolloutTarget[]): boolean {
  const nodes = targets.flatMap(affectedNodes);
  return nodes.length > 0 && !nodes.some(({ health }) => health === 'healthy' || health === 'degraded');
}

/**
 * Whether the layer may be why these nodes turned Degraded. Where their agent names the failing keys, and has named
 * none that changed, it is only if nothing else could be: a removal can uncover a bad value.
 */
function isSuspect({ changed = [], failing, leaving }: NodeGroup, layer: string): boolean {
  if (failing !== undefined) return changed.length === 1 && changed[0] === layer;
  return (changed.length === 0 && !leaving) || changed.includes(layer);
}

/** One that is behind only on somebody else's change has reported this revision already. */
export function owesReport({ health, changed }: NodeGroup, layer: string): boolean {
  return health === 'noProfile' || (health === 'behind' && (changed?.includes(layer) ?? true));
}

/** Whether it is known of every key of the layers how it fares on these nodes. */
function isConclusive({ health, failing }: NodeGroup): boolean {
  return health === 'healthy' || failing !== undefined;
}

function hasEveryKey(group: NodeGroup, target: RolloutTarget): boolean {
  const { effective, overridden } = target.changeTo(group.pool);
  return overridden.length === 0 && changedOn(group, target).length === effective.length;
}

/** The keys whose value changes on these nodes. An idle one, such as a default that yields, changes nothing. */
function changedOn({ pool, idle = [] }: NodeGroup, { changeTo }: RolloutTarget): string[] {
  const { effective, uncovered } = changeTo(pool);
  return difference(effective, difference(idle, uncovered));
}

import difference from 'lodash/difference.js';
import intersection from 'lodash/intersection.js';
import minBy from 'lodash/minBy.js';
import sumBy from 'lodash/sumBy.js';
import type { TargetState } from '../api/fleet-tuning.js';
import { deferral, idsIn, type NodeGroup } from '../api/roll-call.js';
import { isSameAttempt, type RolloutAttempt } from '../api/trial.js';
import { isKeyOfWhole } from '../tuned/layers/stack.js';
import type { Trial } from './ledger.js';
import { affectedNodes, type RolloutTarget } from './targets.js';

/**
 * @reference rollouts How a node is judged
 * A node counts only by what the revision changed there.
 *
 * | A node that | Counts |
 * |---|---|
 * | Has applied the changed keys, and is as healthy as before, or Degraded only by other keys | For the revision |
 * | Has started or ceased to run a changed profile, and is healthy | For it, even if it has joined since |
 * | Is Degraded by a changed key, was Ready and no longer is, or was cut off | Against it |
 * | Was down or absent before, or has recovered since | Not for it, since it may flap |
 * | Was in trouble before, or is broken by a change to another source or layer | Not against it |
 * | Is gone, or goes down while cordoned, tainted for removal by an autoscaler or being deleted | Not against it |
 * | Skips a changed key, has it overridden, or has a profile to which a changed default yields | Not for it |
 * | Selects no changed profile | Not for it. Against it only if it turns Degraded on this change |
 * | Awaits a reboot for the revision's kernel arguments, or has the change deferred | The wave waits, with no timeout. Once the node is down, it must be back within `timeout`, cordoned or not |
 * | Is paused | Neither way, and no wave waits for it |
 *
 * NTO and the agent of 0.1.0 do not list the keys that fail, so there a Degraded node proves nothing. It counts against
 * the revision if its errors name a changed key that is not optional, or if it was healthy and did not turn Degraded on
 * somebody else's change. When in doubt, the revision is blamed.
 */

export interface Standing {
  readonly state: TargetState;
  readonly message: string;
  /** It is `Waiting` only for reboots, which is no silence. `downSinceMs` is there while a node is in the middle of its own. */
  readonly reboot?: { readonly downSinceMs?: number };
}

/** How a cluster has taken the revision. A node counts only by what the change did there. */
export function judgeTrial(target: RolloutTarget, trial: Trial): Standing {
  if (typeof target.nodes === 'string') return { state: 'Waiting', message: target.nodes };
  const healthyBefore = new Set(idsIn(trial.witnesses));
  const upBefore = new Set([...healthyBefore, ...idsIn(trial.degraded ?? '')]);
  const all = affectedNodes(target).flatMap((group) => byEffect(underAttempt(group, target.attempt), target, trial));
  const groups = all.filter((group) => group.isRetuned || changedOn(group, target).length > 0);
  const has = ({ ids }: NodeGroup, some: ReadonlySet<string>): boolean => idsIn(ids).some((id) => some.has(id));
  const blame = (state: TargetState, what: string, { example }: NodeGroup, as = ''): Standing => ({
    state,
    message: `a node ${what}${example === undefined ? '' : ` (${as}${example})`}`,
  });
  // A group's nodes are alike now, but its example may be of one that was in trouble before.
  const worsened = (what: string, group: NodeGroup): Standing =>
    blame('Failed', what, group, idsIn(group.ids).every((id) => upBefore.has(id)) ? '' : 'as is ');

  const cutOff = all.find(({ undone }) => undone?.some((one) => isSameAttempt(one, target.attempt)));
  if (cutOff !== undefined) return blame('Failed', 'was cut off, and undid this revision', cutOff);
  for (const group of groups) {
    const key = (group.failing ?? group.named)?.find((one) => target.changeTo(group.pool).effective.includes(one));
    if (key !== undefined) return blame('Failed', `is Degraded by ${key}`, group);
    if (group.health === 'degraded' && has(group, healthyBefore) && isSuspect(group, target.layer))
      return worsened('that was healthy is Degraded', group);
    if (group.health === 'notReady' && has(group, upBefore) && !isRebooting(group))
      return worsened('that was up is not Ready', group);
  }
  // A rule that our agent skips, or a second text for a profile, harms nodes that take nothing from its Tuned.
  const exposed = all.filter((group) => groups.includes(group) || target.changeTo(group.pool).tuneds);
  const harmed = exposed.find(
    (group) =>
      !groups.includes(group) &&
      group.health === 'degraded' &&
      has(group, healthyBefore) &&
      group.changed?.includes(target.layer),
  );
  if (harmed !== undefined) return worsened('that was healthy is Degraded', harmed);
  const late = exposed.find((group) => has(group, upBefore) && owesReport(group, target.layer) && !isRebooting(group));
  if (late !== undefined) return blame('Waiting', 'has not reported this revision', late);

  // One that was in trouble, and has come out of it, may be about to fall back. Nothing would count that against the revision.
  const isAsBefore = (group: JudgedGroup): boolean =>
    group.isNew || has(group, group.health === 'healthy' ? healthyBefore : upBefore);
  const isProven = groups.some(
    (group) => isConclusive(group) && isAsBefore(group) && hasEveryKey(group, target) && hasTuneds(group, target),
  );
  const awaiting = groups.filter(
    (group) => group.owesReboot && (has(group, upBefore) || (!isProven && !isRebooting(group))),
  );
  if (awaiting.length > 0) return awaitingReboot(awaiting);
  if (isProven) return { state: 'Passed', message: 'its nodes have applied this revision' };
  const what = all.some(({ pool }) => target.changeTo(pool).tuneds)
    ? 'runs a changed profile, and has every changed key'
    : 'shows that every changed key is in effect';
  return { state: 'Unproven', message: `no node that was steady ${what}` };
}

/** Nodes that are alike, also in what a change of whole Tuneds has done to them. */
interface JudgedGroup extends NodeGroup {
  /** They take something else from the layer's Tuneds than they did. */
  readonly isRetuned?: boolean;
  /** And that is not in force until they have rebooted. */
  readonly owesReboot?: boolean;
  /** They have joined since, as when a platform replaces nodes to give them kernel arguments. */
  readonly isNew?: boolean;
}

function byEffect(
  group: NodeGroup,
  { layer, changeTo, desired }: RolloutTarget,
  { before = [] }: Trial,
): JudgedGroup[] {
  const { tuneds } = changeTo(group.pool);
  if (tuneds === undefined) return [group];
  const runs = group.runs?.[layer];
  const split = before.map((was) => ({ was, ids: intersection(idsIn(group.ids), idsIn(was.ids)) }));
  const joined = { was: undefined, ids: difference(idsIn(group.ids), ...split.map(({ ids }) => ids)) };
  return [...split, joined].flatMap(({ was, ids }): JudgedGroup | [] => {
    if (ids.length === 0) return [];
    // A newcomer is retuned if it has what no node had.
    const isOther = was
      ? was.runs !== runs
      : (runs !== undefined || desired?.tuneds === undefined) && before.every((one) => one.runs !== runs);
    const isRetuned = isOther && (runs !== undefined || tuneds === 'rules') && !group.idle?.some(isKeyOfWhole);
    const owesReboot =
      isRetuned && group.awaits !== undefined && (group.awaits === deferral || group.awaits !== was?.awaits);
    return { ...group, ids: ids.join(' '), isRetuned, owesReboot, isNew: isRetuned && was === undefined };
  });
}

function isRebooting({ owesReboot, quietSince }: JudgedGroup): boolean {
  return owesReboot === true && quietSince !== undefined;
}

function awaitingReboot(groups: readonly JudgedGroup[]): Standing {
  const down = minBy(groups.filter(isRebooting), 'quietSince');
  if (down?.quietSince !== undefined) {
    const message = `a node that awaited a reboot has not come back (${down.example})`;
    return { state: 'Waiting', message, reboot: { downSinceMs: Date.parse(down.quietSince) } };
  }
  const count = sumBy(groups, ({ ids }) => idsIn(ids).length);
  const why = groups.every(({ awaits }) => awaits === deferral)
    ? 'to which this revision is deferred'
    : "for this revision's kernel arguments";
  const message = `${count === 1 ? '1 node awaits' : `${count} nodes await`} a reboot ${why}; tunebridge reboots none`;
  return { state: 'Waiting', message, reboot: {} };
}

/** The agent does not say which profile an error is from, so only a healthy node speaks for one. */
function hasTuneds({ pool, health, isRetuned, owesReboot }: JudgedGroup, { changeTo }: RolloutTarget): boolean {
  return changeTo(pool).tuneds === undefined || (isRetuned === true && !owesReboot && health === 'healthy');
}

/** Nodes that still refuse an earlier attempt have yet to hear of this one, though its content may be the same. */
function underAttempt(group: NodeGroup, { fleetTuning, attempt }: RolloutAttempt): NodeGroup {
  const isLate = group.undone?.some((one) => one.fleetTuning === fleetTuning && one.attempt !== attempt);
  return isLate ? { pool: group.pool, ids: group.ids, health: 'behind' } : group;
}

/**
 * How the nodes stand before a trial. What an abandoned revision degraded is not earlier trouble, or any edit would
 * get the same fault past them.
 */
export function nodesBefore(target: RolloutTarget): Pick<Trial, 'witnesses' | 'degraded' | 'before'> {
  const idsOf = (wanted: NodeGroup['health']): string[] =>
    affectedNodes(target).flatMap(({ health, ids }) => (health === wanted ? idsIn(ids) : []));
  const degraded = difference(idsOf('degraded'), idsIn(target.trial?.witnesses ?? ''));
  const witnesses = difference([...idsOf('healthy'), ...idsOf('degraded')], degraded);
  return { witnesses: witnesses.join(' '), degraded: degraded.join(' ') || undefined, before: tunedsBefore(target) };
}

/** As under the stable content, so an abandoned revision's record stands. */
function tunedsBefore({ nodes, layer, changeTo, trial }: RolloutTarget): Trial['before'] {
  if (typeof nodes === 'string') return trial?.before;
  const recorded = trial?.before?.flatMap(({ ids }) => idsIn(ids)) ?? [];
  const others = nodes.flatMap(({ pool, ids, runs, awaits }) => {
    const left = changeTo(pool).tuneds ? difference(idsIn(ids), recorded) : [];
    return left.length === 0 ? [] : { ids: left.join(' '), runs: runs?.[layer], awaits };
  });
  return others.length === 0 ? trial?.before : [...(trial?.before ?? []), ...others];
}

/** Whether the cluster, given the revision, could show that it works. */
export function mayProve(target: RolloutTarget): boolean {
  if (typeof target.nodes === 'string') return true;
  const mayRun = ({ pool, runs }: NodeGroup): boolean =>
    target.changeTo(pool).tuneds !== 'texts' || runs?.[target.layer] !== undefined;
  return affectedNodes(target).some(
    (group) => (isConclusive(group) || group.health === 'behind') && hasEveryKey(group, target) && mayRun(group),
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
function isSuspect({ changed = [], failing, leaving, isRetuned }: JudgedGroup, layer: string): boolean {
  if (failing !== undefined && !isRetuned) return changed.length === 1 && changed[0] === layer;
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

import difference from 'lodash/difference.js';
import type { Progress, TargetState } from '../api/fleet-tuning.js';
import { idsIn, type NodeGroup } from '../api/roll-call.js';
import { isSameContent, type Trial } from './ledger.js';
import { type RolloutPlan, waveSizes } from './plan.js';
import { affectedNodes, type RolloutTarget } from './targets.js';

interface Health {
  readonly state: TargetState;
  readonly message: string;
  /** What the cluster may be given now. */
  readonly grant?: Trial;
}

export type TargetStatus = Health & { readonly target: RolloutTarget };

/** How every target stands in the current wave. */
export interface WaveStatus {
  readonly sizes: readonly number[];
  readonly targets: readonly TargetStatus[];
}

interface Admission {
  readonly now: string;
  /** A node that is behind may be about to catch up, so its cluster's witnesses are not chosen yet. */
  readonly awaitsLateNodes: boolean;
}

/**
 * Checks the clusters that have the revision, and fills what is left of the wave with the next in order. A place is
 * taken by a cluster that has passed, or still may.
 */
export function waveStatus(all: RolloutTarget[], plan: RolloutPlan, progress: Progress, when: Admission): WaveStatus {
  const sizes = waveSizes(plan, all.filter(({ isReturning }) => !isReturning).length);
  const liveKeys = new Set(all.flatMap(({ pools, changeTo }) => pools.flatMap((pool) => changeTo(pool).effective)));
  const started = all.map((target): Health | undefined => {
    const { key, trial, desired } = target;
    if (progress.passedOver?.includes(key)) return { state: 'PassedOver', message: 'it failed or was silent' };
    return trial && isSameContent(trial.content, desired) ? checkWitnesses(target, trial, liveKeys) : undefined;
  });

  const taken = started.filter((health) => health?.state === 'Passed' || health?.state === 'Waiting');
  let places = (sizes[progress.wave - 1] ?? all.length) - taken.length;
  const targets = all.map((target, index): TargetStatus => {
    if (started[index] !== undefined) return { target, ...started[index] };
    if (places <= 0 && !target.isReturning) return { target, state: 'Pending', message: 'its wave has not come' };
    const { message, witnesses } = admit(target, when);
    if (witnesses !== '') places--;
    const grant = witnesses === undefined ? undefined : { content: target.desired, givenAt: when.now, witnesses };
    return { target, state: 'Waiting', message: target.writeError ?? message, grant };
  });
  return { sizes, targets };
}

/**
 * Chooses the nodes that can pass or fail the revision, if it can be given now. What an abandoned revision degraded is
 * not earlier trouble, or any edit would get the same fault past them.
 */
function admit(target: RolloutTarget, { awaitsLateNodes }: Admission): { message: string; witnesses?: string } {
  if (target.isReturning) return { message: 'it is going back to its last good tuning', witnesses: '' };
  if (typeof target.nodes === 'string') return { message: target.nodes };
  const nodes = affectedNodes(target);
  if (awaitsLateNodes && nodes.some(({ health }) => health === 'behind'))
    return { message: 'its nodes are still applying an earlier change' };
  const former = new Set(idsIn(target.trial?.witnesses ?? ''));
  const witnesses = nodes.flatMap(({ health, ids }) =>
    idsIn(ids).filter((id) => health === 'healthy' || (health === 'degraded' && former.has(id))),
  );
  return { message: 'it is being given this revision', witnesses: witnesses.join(' ') };
}

/**
 * How a cluster has taken the revision. Only its witnesses count. One of them can fail it if any changed key is in
 * effect there, but vouches for it only if that is so of all the `liveKeys`: those that take effect anywhere.
 */
function checkWitnesses(target: RolloutTarget, trial: Trial, liveKeys: ReadonlySet<string>): Health {
  const { nodes, changeTo } = target;
  const witnesses = new Set(idsIn(trial.witnesses));
  if (witnesses.size === 0)
    return { state: 'Unproven', message: 'it had no healthy node on which the change takes effect' };
  if (typeof nodes === 'string') return { state: 'Waiting', message: nodes };

  const groups = nodes
    .filter(({ pool, idle = [] }) => difference(changeTo(pool).effective, idle).length > 0)
    .filter(({ ids }) => idsIn(ids).some((id) => witnesses.has(id)));
  const describe = ({ example, ids }: NodeGroup, what: string): string => {
    // The example may be of a node that was in trouble before.
    const isOfWitness = idsIn(ids).every((id) => witnesses.has(id));
    return `a node that was healthy ${what}${example === undefined ? '' : ` (${isOfWitness ? '' : 'as is '}${example})`}`;
  };
  const failed = groups.find(({ health }) => health === 'degraded' || health === 'notReady');
  if (failed !== undefined)
    return {
      state: 'Failed',
      message: describe(failed, failed.health === 'degraded' ? 'is Degraded' : 'is not Ready'),
    };
  const late = groups.find(({ health }) => health !== 'healthy');
  if (late !== undefined) return { state: 'Waiting', message: describe(late, 'has not reported this revision') };

  const vouches = ({ pool, idle = [] }: NodeGroup): boolean => {
    const { effective, overridden } = changeTo(pool);
    return !effective.some((key) => idle.includes(key)) && !overridden.some((key) => liveKeys.has(key));
  };
  if (groups.some(vouches)) return { state: 'Passed', message: 'its nodes have applied this revision' };
  return { state: 'Unproven', message: 'each node that was healthy skips or overrides a changed key, or is gone' };
}

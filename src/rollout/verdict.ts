import difference from 'lodash/difference.js';
import type { Standing } from '../api/fleet-tuning.js';
import { idsIn, type NodeGroup } from '../api/roll-call.js';
import type { Trial } from './ledger.js';
import type { Member } from './members.js';

export interface Verdict {
  readonly standing: Standing;
  readonly message: string;
}

/** The nodes on which the revision changes something. */
export function nodesInScope({ sight, changeTo }: Member): NodeGroup[] {
  return sight.state === 'seen' ? sight.nodes.filter(({ pool }) => changeTo(pool).effective.length > 0) : [];
}

/**
 * The nodes that can pass or fail the revision, if it is given now. What an abandoned revision degraded is not earlier
 * trouble, or any edit would get the same fault past them.
 */
export function witnessesOf(member: Member): string {
  const former = new Set(idsIn(member.formerWitnesses));
  return nodesInScope(member)
    .flatMap(({ health, ids }) =>
      idsIn(ids).filter((id) => health === 'healthy' || (health === 'degraded' && former.has(id))),
    )
    .join(' ');
}

/**
 * How a cluster has taken the revision. Only its witnesses count. One of them can fail it if any changed key is in
 * effect there, but vouches for it only if that is so of all the `liveKeys`: those that take effect anywhere.
 */
export function judge(member: Member, trial: Trial, liveKeys: ReadonlySet<string>): Verdict {
  const { sight, changeTo } = member;
  if (trial.witnesses === '')
    return { standing: 'Unproven', message: 'it had no healthy node on which the change takes effect' };
  if (sight.state === 'unseen') return { standing: 'Waiting', message: sight.why };

  const witnesses = new Set(idsIn(trial.witnesses));
  const groups = nodesInScope(member)
    .filter(({ pool, idle = [] }) => difference(changeTo(pool).effective, idle).length > 0)
    .filter(({ ids }) => idsIn(ids).some((id) => witnesses.has(id)));
  const describe = ({ example, ids }: NodeGroup, what: string): string => {
    // The example may be of a node that was in trouble before.
    const isOfWitness = idsIn(ids).every((id) => witnesses.has(id));
    return `a node that was healthy ${what}${example === undefined ? '' : ` (${isOfWitness ? '' : 'as is '}${example})`}`;
  };

  const failed = groups.find(({ health }) => health === 'degraded' || health === 'notReady');
  if (failed !== undefined) {
    return {
      standing: 'Failed',
      message: describe(failed, failed.health === 'degraded' ? 'is Degraded' : 'is not Ready'),
    };
  }
  const late = groups.find(({ health }) => health !== 'healthy');
  if (late !== undefined) return { standing: 'Waiting', message: describe(late, 'has not reported this revision') };

  const vouches = ({ pool, idle = [] }: NodeGroup): boolean => {
    const { effective, overridden } = changeTo(pool);
    return !effective.some((key) => idle.includes(key)) && !overridden.some((key) => liveKeys.has(key));
  };
  if (groups.some(vouches)) return { standing: 'Passed', message: 'its nodes have applied this revision' };
  return { standing: 'Unproven', message: 'each node that was healthy skips or overrides a changed key, or is gone' };
}

import partition from 'lodash/partition.js';
import sortBy from 'lodash/sortBy.js';
import type { Progress } from '../api/fleet-tuning.js';
import { perObject } from '../text/interner.js';
import { judgeTrial, mayProve, nodesBefore, type Standing } from './evidence.js';
import type { Trial } from './ledger.js';
import type { StageStatus } from './stages.js';
import { affectedNodes, currentTrial, type RolloutTarget } from './targets.js';

/**
 * @reference rollouts A cluster's standing
 * | Standing | The cluster |
 * |---|---|
 * | `Pending` | Is in a later wave or a held one, or the wave failed before its turn |
 * | `Waiting` | Has a node that is yet to report the revision. Or it is unreachable or paused, its shard is down, or its layers cannot be written. It gets nothing while its nodes cannot be seen |
 * | `Passed` | Has a node that counts for the revision, and none against |
 * | `Failed` | Has a node that counts against it |
 * | `Unproven` | Has the change, and no node that counts either way |
 * | `PassedOver` | Failed or stayed silent, within `maxFailedClusters`. The next cluster takes its place. If it failed, it is rolled back at once, and stays so until the next revision or `rollout resume` |
 *
 * `status.summary` counts each standing, and names up to ten clusters that have not passed.
 */

export interface TargetStatus extends Standing {
  readonly target: RolloutTarget;
  /** What the cluster may be given now. */
  readonly grant?: Trial;
}

/** How every target stands in the current wave. */
export interface WaveStatus {
  readonly stages: readonly StageStatus[];
  /** The one that the wave is in. */
  readonly stage: StageStatus;
  readonly targets: readonly TargetStatus[];
}

interface Admission extends Pick<WaveStatus, 'stages' | 'stage'> {
  readonly now: string;
  /** A node that is behind may be about to catch up, and until then it is not known how it stood before. */
  readonly awaitsLateNodes: boolean;
}

const judge = perObject((target: RolloutTarget): Standing | undefined => {
  const trial = currentTrial(target);
  return trial && judgeTrial(target, trial);
});

/**
 * Judges the clusters that have the revision, and fills what is left of the wave with its stage's next in order.
 * Those that could prove nothing come last, so that the first wave is a real test wherever one can be had.
 */
export function waveStatus(all: RolloutTarget[], progress: Progress, when: Admission): WaveStatus {
  const { stages, stage } = when;
  const standings = new Map(all.map((target) => [target, standingOf(target, progress)]));
  const [queue, reached] = partition(stage.targets, (target) => standings.get(target) === undefined);
  const taken = reached.filter((target) => standings.get(target)?.state !== 'PassedOver');
  const places = Math.max(0, (stage.sizes[progress.wave - 1] ?? all.length) - taken.length);
  const admitted = new Set(places === 0 ? [] : sortBy(queue, (target) => !mayProve(target)).slice(0, places));

  const targets = all.map((target): TargetStatus => {
    const standing = standings.get(target);
    if (standing !== undefined) return { target, ...standing };
    if (!admitted.has(target) && !target.isReturning)
      return { target, state: 'Pending', message: 'its wave has not come' };
    const { message, grant } = admit(target, when);
    return { target, state: 'Waiting', message: target.writeError ?? message, grant };
  });
  return { stages, stage, targets };
}

/** Whether its turn has come, and it has not been given the revision yet. */
export function isNext({ target, state }: TargetStatus): boolean {
  return state === 'Waiting' && !target.isReturning && currentTrial(target) === undefined;
}

/** Whether it has the revision, and is judged by it. */
export function isTrying({ target, state }: TargetStatus): boolean {
  return state !== 'PassedOver' && !target.isReturning && currentTrial(target) !== undefined;
}

/** Of a cluster whose turn has come. One that was passed over for its silence may yet turn out to be harmed. */
function standingOf(target: RolloutTarget, { passedOver, harmed }: Progress): Standing | undefined {
  if (harmed?.includes(target.key))
    return { state: 'PassedOver', message: 'the revision harmed it, so it keeps what it had before' };
  const standing = judge(target);
  const isLeftBehind = passedOver?.includes(target.key) && standing?.state !== 'Failed';
  return isLeftBehind ? { state: 'PassedOver', message: 'it was silent, or kept falling silent' } : standing;
}

function admit(target: RolloutTarget, { now, awaitsLateNodes }: Admission): Pick<TargetStatus, 'message' | 'grant'> {
  const grant = { content: target.desired, givenAt: now, ...nodesBefore(target) };
  if (target.isReturning) return { message: 'it is going back to its last good tuning', grant };
  if (typeof target.nodes === 'string') return { message: target.nodes };
  if (awaitsLateNodes && affectedNodes(target).some(({ health }) => health === 'behind'))
    return { message: 'its nodes are still applying an earlier change' };
  return { message: 'it is being given this revision', grant };
}

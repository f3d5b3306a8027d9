import uniqBy from 'lodash/uniqBy.js';
import type { Progress } from '../api/fleet-tuning.js';
import { currentTrial, type RolloutTarget, shardIsChanging, statusIsOld } from './targets.js';

/** A long soak may well see a cluster drop out once or twice. */
const flapsFrom = 3;
/** A cluster that flaps keeps coming back to the front of the list, so the list can be short. */
const maxInterruptions = 20;

/** Of a cluster that is waited for. If that is only for somebody else's change to its layers, or for a new leader, the soak goes on. */
export function breaksSoak(target: RolloutTarget): boolean {
  return currentTrial(target) === undefined || (target.nodes !== statusIsOld && target.nodes !== shardIsChanging);
}

/** The record, once these clusters have broken the soak. */
export function interruptedBy(
  waiting: readonly RolloutTarget[],
  { interruptions = [] }: Progress,
  now: string,
): Progress['interruptions'] {
  const latest = waiting
    .filter((target) => currentTrial(target) !== undefined)
    .map(({ key }) => {
      const { count = 0, since = now } = interruptions.find(({ cluster }) => cluster === key) ?? {};
      return { cluster: key, count: count + 1, since };
    });
  const all = uniqBy([...latest, ...interruptions], 'cluster');
  return all.length === 0 ? undefined : all.slice(0, maxInterruptions);
}

/** When a cluster that flaps began to. It gets no new timeout for answering now and then. */
export function flappingSince({ key }: RolloutTarget, { interruptions }: Progress): string | undefined {
  return interruptions?.find(({ cluster, count }) => cluster === key && count >= flapsFrom)?.since;
}

import type { Problem } from '../api/problem.js';
import type { Change } from '../plan/model.js';
import type { Result } from '../runtime/keyed-queue.js';

/** Why a change has not been made, and when to look at it again. With neither time set, only an event brings it back. */
export interface Hold extends Result {
  readonly problem?: Problem;
}

/** How one pool stands after it has been looked at. */
export interface Pass {
  readonly holds: readonly Hold[];
  /** The planned changes that were not made. */
  readonly undone: readonly Change[];
  readonly wrote?: boolean;
}

export function resultOf(holds: readonly Hold[]): Result {
  const soonestMs = holds.reduce((soonest, hold) => Math.min(soonest, hold.requeueAfterMs ?? Infinity), Infinity);
  return { retry: holds.some((hold) => hold.retry), requeueAfterMs: soonestMs === Infinity ? undefined : soonestMs };
}

/** What the reasons of a held wave mean to those who watch a rollout. */
import { conditionOf, type FleetTuningStatus } from '../api/fleet-tuning.js';
import type { WaveHold } from './model.js';

const checkFaults = ['CheckFiring', 'CheckUnanswered'] as const;

/** The holds that can last for hours. */
export const lastingHolds: readonly WaveHold['reason'][] = [
  'NoClusters',
  'AwaitingApproval',
  'OutsideWindow',
  ...checkFaults,
];

/** The other holds are the rollout going as planned. These need somebody to look. */
export function isHeldByCheck(reason: string): boolean {
  return checkFaults.some((one) => one === reason);
}

/** Whether its wave is about to start, or to say why it cannot. That passes too soon to be news. */
export function isFleeting(status: FleetTuningStatus): boolean {
  const reason = conditionOf(status, 'Ready')?.reason;
  return reason === 'Checking' || (reason === 'Progressing' && status.progress?.heldSince !== undefined);
}

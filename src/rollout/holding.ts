import type { FleetTuningStatus } from '../api/fleet-tuning.js';
import { type Holding, isSameContent, type Trial, unknownUid } from './ledger.js';
import { contentFor, type Labelled } from './plan.js';

/** All that a rollout remembers, apart from the clusters' ledgers. */
export type Memory = Pick<FleetTuningStatus, 'lastGood' | 'previous' | 'progress'>;

/**
 * What a cluster should hold of one FleetTuning. Finishing, rolling back and joining all follow from the stored
 * progress alone, so they go on after a restart. Only a `grant` gives a cluster anything unproven.
 */
export function holdingFor(
  uid: string,
  { lastGood, progress }: Memory,
  cluster: Labelled,
  held: Holding | undefined,
  grant?: Trial,
): Holding | undefined {
  // Where nothing was there before, the keys of a lost ledger can only have been on trial.
  const own: Holding = held === undefined || (held.uid === unknownUid && progress?.fromNothing) ? { uid } : held;
  const stable = lastGood === undefined ? own.stable : contentFor(lastGood, cluster);
  const phase = progress?.phase ?? 'Halted';
  // A second grant of the same content would only replace the witnesses.
  const isNew = grant !== undefined && !(own.trial !== undefined && isSameContent(own.trial.content, grant.content));
  const offered =
    phase === 'Progressing' && isNew ? grant : phase === 'Progressing' || phase === 'Halted' ? own.trial : undefined;
  const trial = offered !== undefined && !isSameContent(offered.content, stable) ? offered : undefined;
  return stable === undefined && trial === undefined ? undefined : { uid, stable, trial };
}

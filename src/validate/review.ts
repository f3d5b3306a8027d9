import type { Finding } from '../api/problem.js';
import { openShiftDefault } from '../tuned/selection/pool.js';
import { Findings } from './findings.js';
import { checkGroup, type Group } from './pool.js';

/** Plain data, so that it can be sent to another thread. */
export interface Review {
  readonly group: Group;
  readonly isOpenShift: boolean;
  /** A source of the pool cannot be read, and may define profiles that the others name. */
  readonly isPartial: boolean;
}

/**
 * The findings that the bridge reports for one group, by input. Notes are left out, as is what the
 * bridge learns in other ways: the reader's findings, duplicates, and what the hosted server refuses.
 */
export function review({ group, isOpenShift, isPartial }: Review): Map<string, Finding[]> {
  const findings = new Findings(group.judged, ['DuplicateTuned', ...(isPartial ? ['UnknownProfile'] : [])]);
  checkGroup(group, { defaultTuned: isOpenShift ? openShiftDefault : undefined }, findings);
  return new Map(
    [...findings.byInput()].map(([id, found]) => [id, found.filter(({ severity }) => severity !== 'note')]),
  );
}

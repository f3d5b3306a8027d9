import type { Progress } from '../api/fleet-tuning.js';
import type { Trial } from './ledger.js';
import type { Member } from './members.js';
import { type Plan, waveSizes } from './plan.js';
import { judge, nodesInScope, type Verdict, witnessesOf } from './verdict.js';

export interface Entry extends Verdict {
  readonly member: Member;
  /** What it may be given now. */
  readonly grant?: Trial;
}

/** How every member stands in the current wave. */
export interface Survey {
  readonly sizes: readonly number[];
  readonly entries: readonly Entry[];
}

export interface Moment {
  readonly now: Date;
  /** A node that is behind may be about to catch up, so its cluster's witnesses are not chosen yet. */
  readonly isPatient: boolean;
}

/**
 * Judges the clusters that have the revision, and fills what is left of the wave with the next in order. A place is
 * taken by a cluster that has passed, or still may.
 */
export function survey(members: readonly Member[], plan: Plan, progress: Progress, moment: Moment): Survey {
  const sizes = waveSizes(plan, members.filter(({ isReturning }) => !isReturning).length);
  const liveKeys = new Set(members.flatMap(({ pools, changeTo }) => pools.flatMap((pool) => changeTo(pool).effective)));
  const settled = members.map((member): Verdict | undefined => {
    if (progress.passedOver?.includes(member.key))
      return { standing: 'PassedOver', message: 'it failed or was silent' };
    return member.trial && judge(member, member.trial, liveKeys);
  });

  let places = (sizes[progress.wave - 1] ?? members.length) - settled.filter(takesPlace).length;
  const entries = members.map((member, index): Entry => {
    const verdict = settled[index];
    if (verdict !== undefined) return { member, ...verdict };
    if (places <= 0 && !member.isReturning) return { member, standing: 'Pending', message: 'its wave has not come' };
    const entry = admit(member, moment);
    if (entry.grant?.witnesses !== '') places--;
    return entry;
  });
  return { sizes, entries };
}

/** For a wave that has failed: the clusters that were about to get the revision no longer will. */
export function withoutGrants({ sizes, entries }: Survey): Survey {
  const withhold = (entry: Entry): Entry =>
    entry.grant === undefined || entry.member.obstacle !== undefined
      ? entry
      : { member: entry.member, standing: 'Pending', message: 'the wave failed before its turn' };
  return { sizes, entries: entries.map(withhold) };
}

function takesPlace(verdict: Verdict | undefined): boolean {
  return verdict?.standing === 'Passed' || verdict?.standing === 'Waiting';
}

function admit(member: Member, { now, isPatient }: Moment): Entry {
  const { sight, wanted: content, isReturning } = member;
  const waiting = (message: string, witnesses?: string): Entry => ({
    member,
    standing: 'Waiting',
    message: member.obstacle ?? message,
    grant: witnesses === undefined ? undefined : { content, givenAt: now.toISOString(), witnesses },
  });
  if (isReturning) return waiting('it is going back to its last good tuning', '');
  if (sight.state === 'unseen') return waiting(sight.why);
  if (isPatient && nodesInScope(member).some(({ health }) => health === 'behind')) {
    return waiting('its nodes are still applying an earlier change');
  }
  return waiting('it is being given this revision', witnessesOf(member));
}

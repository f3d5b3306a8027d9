import memoize from 'lodash/memoize.js';
import { acceptAnnotation, defaultTunedName } from '../api/names.js';
import type { StringMap } from '../api/tuned.js';
import { excerpt } from '../text/findings.js';
import type { Origin } from '../tuned/loader/model.js';
import type { PoolTuned } from '../tuned/selection/pool.js';
import { entriesIn } from './accept.js';
import type { Remark } from './model.js';

export type NodeTuned = PoolTuned & { readonly annotations: StringMap };

/** Something of a profile or a rule that the agent does not act on. */
export interface Skip {
  /** `fault`: TuneD would refuse the profile. `stock`: away from a node, a profile that the node must have. */
  readonly kind: 'section' | 'setting' | 'refusal' | 'include' | 'pod-match' | 'stock' | 'fault';
  /** `fatal`: the profile does not resolve. `degrading`: an error in the admin's own text, and elsewhere a warning. */
  readonly weight: 'fatal' | 'degrading' | 'harmless';
  /** Absent for what the rule itself names. */
  readonly origin?: Origin;
  /** The cause and the fix. */
  readonly message: string;
  readonly key?: string;
  /** The entry of the accept annotation that makes it harmless, if any can. */
  readonly entry?: string;
  /** It may be a slip that has cost the profile kernel arguments. While it is an error, they are unknown. */
  readonly mayHideArguments?: boolean;
}

export interface JudgedSkip extends Skip {
  readonly severity: Remark['severity'];
}

/** Unlike `quote`, it leaves room for a whole path under /sys. */
export function named(name: string): string {
  return `"${excerpt(name, 250)}"`;
}

/** Gives each skip its severity. `winner` is the Tuned whose rule won. */
export function judge(
  skips: readonly Skip[],
  tuneds: readonly NodeTuned[],
  winner: NodeTuned | undefined,
): JudgedSkip[] {
  const entriesOf = memoize((tuned: NodeTuned | undefined) => new Set(entriesIn(tuned?.annotations ?? {})));
  return skips.map((skip): JudgedSkip => {
    const { weight, origin, entry, message } = skip;
    const holder =
      origin === undefined
        ? winner
        : tuneds.find(({ name, source }) => name === origin.tuned && source === origin.source);
    const isOwn = holder !== undefined && holder.hostedName !== defaultTunedName;
    if (weight === 'harmless' || (weight === 'degrading' && !isOwn)) return { ...skip, severity: 'warning' };
    if (entry === undefined) return { ...skip, severity: 'error' };

    const acceptor = [holder, winner].find((tuned) => entriesOf(tuned).has(entry) || entriesOf(tuned).has('all'));
    if (acceptor !== undefined)
      return { ...skip, severity: 'warning', message: `${message} (the Tuned ${acceptor.name} accepts this)` };
    const annotated = isOwn ? 'the Tuned' : 'the Tuned whose rule wins';
    const advice = `to accept this, add "${excerpt(entry, 1000)}" to the annotation ${acceptAnnotation} of ${annotated}`;
    return { ...skip, severity: 'error', message: `${message}; ${advice}` };
  });
}

export function isFatal({ weight, severity }: JudgedSkip): boolean {
  return weight === 'fatal' && severity === 'error';
}

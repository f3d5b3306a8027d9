import memoize from 'lodash/memoize.js';
import { acceptAnnotation, defaultTunedName } from '../../api/names.js';
import type { StringMap } from '../../api/tuned.js';
import { excerpt } from '../../text/findings.js';
import { nearest } from '../../text/nearest.js';
import type { Origin } from '../loader/model.js';
import type { PoolTuned } from '../selection/pool.js';
import type { Diagnostic } from './tuning.js';

/**
 * @reference profiles Errors and warnings
 * An error makes the node Degraded, and the rest of the profile applies. In a stock profile or the Tuned `default` it
 * is only a warning, unless your variable spoilt the value. If a profile *does not resolve*, the node keeps its last
 * good tuning, so that a typo drops no key. Nor does an error in a section's header, or a key under the wrong one: the
 * node keeps what it has of those keys.
 *
 * | What | Result | Entry in `tunebridge.dev/accept-skipped` |
 * |---|---|---|
 * | A skipped section | Error | `section=NAME` |
 * | A key that is unsupported, invalid or cannot be known | Error | `key=KEY` |
 * | A pod label in a rule that could have won | Error | `pod-match` |
 * | An unreadable file of variables | Error | `include=PATH` |
 * | A [refused value](#refused-values) | Error | None |
 * | An optional include whose name cannot be known | Warning | |
 * | Any other include that is missing or cannot be known | Does not resolve | `include=NAME`. It then counts as empty |
 * | A file that has [lost its settings](#files-that-lose-their-settings) | Does not resolve | `include=NAME`, or `include=PATH` |
 * | A missing recommended profile, a syntax error, a failed assertion, a limit, or two texts for one profile | Does not resolve | None |
 *
 * Write a comma within a name as `%2C`. `all` accepts everything above that has an entry, even a misspelt include,
 * whose keys are then restored.
 *
 * A typo that may have cost kernel arguments, such as `[bootloadr]`, makes them unknown, so that no pool reboots.
 * So does a variable of yours that gives a stock profile's key an invalid value.
 */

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
  /** Those that stand where they cannot count, as under a header that is skipped. */
  readonly keys?: readonly string[];
  /** The name of the section that has that key. */
  readonly section?: string;
  /** The entry of the accept annotation that makes it harmless, if any can. */
  readonly entry?: string;
  /** It may be a slip that has cost the profile kernel arguments. While it is an error, they are unknown. */
  readonly mayHideArguments?: boolean;
}

export type RatedSkip = Skip & Pick<Diagnostic, 'severity'>;

/** The entries of the accept annotation that take a name, and those that stand alone. */
export const namedEntries = ['section', 'include', 'key'] as const;
export const bareEntries = ['pod-match', 'all'] as const;

/** The entry that accepts one thing. A comma or a line break in its name is escaped as in a URL. */
export function entryFor(kind: (typeof namedEntries)[number], name: string): string {
  return `${kind}=${name.trim().replace(/[,\n]/g, encodeURIComponent)}`;
}

export function entriesIn(annotations: StringMap): string[] {
  const entries = annotations[acceptAnnotation]?.split(',') ?? [];
  return entries.map((entry) => entry.trim().replace(/^(\w+)\s*=\s*/, '$1=')).filter(Boolean);
}

export function keySkip(key: string, origin: Origin, message: string, weight: Skip['weight'] = 'degrading'): Skip {
  const mayHideArguments = mayBringArguments(key);
  return { kind: 'setting', weight, origin, key, message, entry: entryFor('key', key), mayHideArguments };
}

/** Whether a key that is skipped looks like one that would have brought kernel arguments. */
export function mayBringArguments(key: string): boolean {
  return nearest(key, ['include']) !== undefined || nearest(key.slice(0, 'cmdline'.length), ['cmdline']) !== undefined;
}

/** A skip's severity depends on whose text it is in, and on what is accepted. `winner` is the Tuned whose rule won. */
export function withSeverities(
  skips: readonly Skip[],
  tuneds: readonly NodeTuned[],
  winner: NodeTuned | undefined,
): RatedSkip[] {
  return raterFor(tuneds)(skips, winner);
}

/** `withSeverities`, for many rules of one pool. */
export function raterFor(
  tuneds: readonly NodeTuned[],
): (skips: readonly Skip[], winner: NodeTuned | undefined) => RatedSkip[] {
  const entriesOf = memoize((tuned: NodeTuned | undefined) => new Set(entriesIn(tuned?.annotations ?? {})));
  const holders = new Map(tuneds.toReversed().map((tuned) => [`${tuned.source} ${tuned.name}`, tuned]));
  const rate = (skip: Skip, winner: NodeTuned | undefined): RatedSkip => {
    const { weight, origin, entry, message } = skip;
    const holder =
      origin === undefined
        ? winner
        : origin.tuned === undefined
          ? undefined
          : holders.get(`${origin.source} ${origin.tuned}`);
    const isOwn = holder !== undefined && holder.hostedName !== defaultTunedName;
    if (weight === 'harmless' || (weight === 'degrading' && !isOwn)) return { ...skip, severity: 'warning' };
    if (entry === undefined) return { ...skip, severity: 'error' };

    const acceptor = [holder, winner].find((tuned) => entriesOf(tuned).has(entry) || entriesOf(tuned).has('all'));
    if (acceptor !== undefined)
      return { ...skip, severity: 'warning', message: `${message} (the Tuned ${acceptor.name} accepts this)` };
    const annotated = isOwn ? 'the Tuned' : 'the Tuned whose rule wins';
    const advice = `to accept this, add "${excerpt(entry, 1000)}" to the annotation ${acceptAnnotation} of ${annotated}`;
    return { ...skip, severity: 'error', message: `${message}; ${advice}` };
  };
  return (skips, winner) => skips.map((skip) => rate(skip, winner));
}

export function isFatal({ weight, severity }: RatedSkip): boolean {
  return weight === 'fatal' && severity === 'error';
}

export function describeOrigin({ tuned, profile, source, line }: Origin): string {
  const text = tuned === undefined ? (source ?? profile) : `Tuned ${tuned}, profile ${profile}`;
  return `${excerpt(text, 500)}${line === undefined ? '' : `, line ${line}`}`;
}

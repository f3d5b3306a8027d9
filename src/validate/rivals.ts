/** Tries the layers' keys against one other, and words what comes of it. */
import type { Finding } from '../api/problem.js';
import { excerpt, quote } from '../text/findings.js';
import { describeContender, rulingsOn, type Traced } from '../tuned/desired/rulings.js';
import type { Translation } from '../tuned/desired/translate.js';
import { isBeaten, type Ruling } from '../tuned/layers/precedence.js';
import type { ClaimGroup, LayerClaim, Nodes } from './claims.js';
import { finding } from './model.js';
import { assumptionsOf } from './reach.js';
import type { RuleName } from './rules.js';

/** For one key, so that time grows with the number of layers and not with its square. */
const maxTried = 200;
export const maxRivalsShown = 10;

/** A profile's lines for one setting. */
export type ProfilePart = Pick<Translation, 'assignments' | 'sources'>;
export type Defeat = Ruling<Traced<LayerClaim>> & { readonly by: Traced<LayerClaim> };

const noProfile: ProfilePart = { assignments: [], sources: new Map() };

/**
 * Gives `report` each claim of the groups that `differs` picks, until it has said of enough that they were reported.
 * The first of a group stands for all. Returns whether it gave up before any was.
 */
export function tryRivals(
  groups: Iterable<ClaimGroup>,
  differs: (claim: LayerClaim) => boolean,
  report: (claim: LayerClaim) => boolean,
): boolean {
  let [tried, shown] = [0, 0];
  for (const group of groups) {
    for (const claim of differs(group[0]) ? group : [undefined]) {
      if (++tried > maxTried) return shown === 0;
      if (claim !== undefined && report(claim) && ++shown === maxRivalsShown) return false;
    }
  }
  return false;
}

export function notAllCompared(rule: RuleName, key: string, line: number | undefined): Finding {
  const message = `more than ${maxTried} layers may set ${quote(key)} on the same nodes, and the rest are not compared; check one cluster at a time, with --cluster-labels`;
  return finding(rule, line, message, 'warning');
}

/** Whoever does not get its value because of `winner`, which is among the claims. */
export function defeatsBy(
  winner: LayerClaim,
  weakestFirst: readonly LayerClaim[],
  part: ProfilePart = noProfile,
): Defeat[] {
  return rulingsOn(part, weakestFirst).filter((one): one is Defeat => isBeaten(one) && isClaim(one.by, winner));
}

export function isClaim(one: Traced<LayerClaim> | undefined, claim: LayerClaim): boolean {
  return one?.from === 'layer' && one.layered === claim;
}

export function describeDefeat({ contender, by }: Defeat): string {
  const winner = by.from === 'layer' ? describeClaim(by.layered) : describeContender(by);
  return `${describeContender(contender)} is ${contender.id === by.id ? 'overridden' : 'cancelled'} by ${winner}`;
}

export function describeClaim(claim: LayerClaim): string {
  const words = rulingsOn(noProfile, [claim]).map(({ contender }) => describeContender(contender));
  const place = claim.owner.placeOf?.(claim.key);
  return `${words.join('')}${place === undefined ? '' : ` at ${excerpt(place, 1000)}`}`;
}

/** What is taken for granted of a FleetTuning's selectors. */
export function describeAssumed({ owner }: LayerClaim, { namespace }: Nodes): string {
  const reach = owner.reachIn?.(namespace);
  const assumed = reach ? assumptionsOf(reach) : [];
  return assumed.length === 0 ? '' : ` (for the FleetTuning, ${assumed.join('; ')})`;
}

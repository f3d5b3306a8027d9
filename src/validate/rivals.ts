/** Tries the layers' keys against one other, and words what comes of it. */
import type { Finding } from '../api/problem.js';
import { excerpt } from '../text/findings.js';
import { describeContender, describeOverride, overrideOf, rulingsOn, type Traced } from '../tuned/desired/rulings.js';
import type { Translation } from '../tuned/desired/translate.js';
import { isBeaten, type Ruling } from '../tuned/layers/precedence.js';
import type { ClaimGroup, LayerClaim, Nodes } from './claims.js';
import type { RelatedFinding } from './model.js';
import { assumptionsOf } from './reach.js';
import type { Workload } from './workload.js';

export const maxRivalsShown = 10;
/** In steps of the workload, the cost of passing over a claim. */
const stepsToPass = 0.01;

/** A profile's lines for one setting. */
export type ProfilePart = Pick<Translation, 'assignments' | 'sources'>;
export type Defeat = Ruling<Traced<LayerClaim>> & { readonly by: Traced<LayerClaim> };

const noProfile: ProfilePart = { assignments: [], sources: new Map() };

interface Trial {
  /** Must be quick. */
  readonly counts: (claim: LayerClaim) => boolean;
  /** Goes by key and value alone, so that one claim answers for its group. */
  readonly differs?: (claim: LayerClaim) => boolean;
  /** Returns whether it has reported the claim. */
  readonly report: (claim: LayerClaim) => boolean;
}

/** Gives `report` each claim that counts and differs, until enough are reported. */
export function tryRivals(groups: Iterable<ClaimGroup>, { counts, differs, report }: Trial, workload: Workload): void {
  let shown = 0;
  for (const group of groups) {
    let isDifferent: boolean | undefined;
    for (const claim of group) {
      const isRival = counts(claim);
      workload.take(isRival ? 1 : stepsToPass);
      if (!isRival) continue;
      isDifferent ??= differs?.(claim) ?? true;
      if (!isDifferent) break;
      if (report(claim) && ++shown === maxRivalsShown) return;
    }
  }
}

/** A finding whose other place is that of `claim`. */
export function relatedTo({ owner, key }: LayerClaim, found: Finding): RelatedFinding {
  const related = owner.placeOf?.(key);
  return related ? { ...found, related } : found;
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

export function describeDefeat(defeat: Defeat): { cause: string; fix: string } {
  return describeOverride(overrideOf(defeat), { winner: defeat.by.from === 'layer' ? at(defeat.by.layered) : '' });
}

export function describeClaim(claim: LayerClaim): string {
  const words = rulingsOn(noProfile, [claim]).map(({ contender }) => describeContender(contender));
  return [...words, at(claim)].join(' ').trim();
}

function at({ owner, key }: LayerClaim): string {
  const place = owner.placeOf?.(key);
  return place ? `at ${excerpt(place.file, 1000)}:${place.line}` : '';
}

/** What is taken for granted of a FleetTuning's selectors. */
export function describeAssumed({ owner }: LayerClaim, { namespace }: Nodes): string {
  const reach = owner.reachIn?.(namespace);
  const assumed = reach ? assumptionsOf(reach) : [];
  return assumed.length === 0 ? '' : ` (for the FleetTuning, ${assumed.join('; ')})`;
}

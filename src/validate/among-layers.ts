import memoize from 'lodash/memoize.js';
import { allPools } from '../api/names.js';
import { type ClaimIndex, kindOf, type LayerClaim, type PlacedLayer, settingOf } from './claims.js';
import type { Findings } from './findings.js';
import { finding } from './model.js';
import { labelsAskedBy, type Overlap, overlapOf } from './reach.js';
import { defeatsBy, describeAssumed, describeDefeat, isClaim, maxRivalsShown, relatedTo, tryRivals } from './rivals.js';
import type { Workload } from './workload.js';

interface Run {
  readonly claims: ClaimIndex;
  readonly findings: Findings;
  readonly workload: Workload;
}

/** How one FleetTuning's nodes stand to another's. */
interface Meetings {
  readonly overlapWith: (other: PlacedLayer) => Overlap | undefined;
  /** Quick, and true wherever the overlap is certain. */
  readonly mayNest: (other: PlacedLayer) => boolean;
}

/** A FleetTuning's keys that lose to a scope's, or to another FleetTuning's. Each finding is on the key that loses. */
export function checkAmongLayers(run: Run): void {
  const { claims, workload } = run;
  const labelsOf = memoize(({ reach }: PlacedLayer) => (reach ? labelsAskedBy(reach) : new Set<string>()));
  const meetingsOf = memoize(
    (one: PlacedLayer): Meetings => ({
      overlapWith: memoize((other: PlacedLayer) => {
        workload.take(1);
        const sharesPool = one.nodePools?.some((pool) => claims.covers(other, pool)) ?? true;
        return sharesPool && one.reach && other.reach ? overlapOf(one.reach, other.reach) : undefined;
      }),
      mayNest: (other) => isSubset(labelsOf(one), labelsOf(other)) || isSubset(labelsOf(other), labelsOf(one)),
    }),
  );
  for (const claim of claims.all) {
    if (kindOf(claim) === 'scope') checkScope(claim, run);
    else checkConflicts(claim, meetingsOf(claim.owner), run);
  }
}

function isSubset(part: ReadonlySet<string>, whole: ReadonlySet<string>): boolean {
  for (const one of part) if (!whole.has(one)) return false;
  return true;
}

function checkScope(scope: LayerClaim, { claims, findings, workload }: Run): void {
  const { namespace = '', cluster, nodePools, ignored } = scope.owner;
  if (ignored?.has('KeyOverridden')) return;
  const report = (tuning: LayerClaim): boolean =>
    (nodePools ?? tuning.owner.nodePools ?? [allPools]).some((pool) => {
      const nodes = { namespace, pool, cluster };
      const stack = claims.reaches(tuning.owner, nodes) ? claims.stackWith(tuning, nodes) : [];
      const defeat = defeatsBy(scope, stack).find(({ contender }) => isClaim(contender, tuning));
      if (defeat === undefined) return false;
      const { cause, fix } = describeDefeat(defeat);
      const message = `${cause}${describeAssumed(tuning, nodes)}; ${fix}`;
      findings.add(tuning.owner.id, relatedTo(scope, finding('KeyOverridden', tuning.line, message)));
      return true;
    });
  const counts = ({ owner }: LayerClaim): boolean => owner.reachIn?.(namespace) !== undefined;
  const differs = (tuning: LayerClaim): boolean => defeatsBy(scope, [tuning, scope]).length > 0;
  tryRivals(claims.near(scope.owner, 'sysctls', settingOf(scope.key)), { counts, differs, report }, workload);
}

/** A default meets only defaults, since it is meant to yield to all else. */
function checkConflicts(claim: LayerClaim, { overlapWith, mayNest }: Meetings, run: Run): void {
  const { owner, key, line, rank } = claim;
  let notes = 0;
  // Enough notes end only the search for notes, so that they hide no error.
  const counts = ({ rank: theirs, owner: other }: LayerClaim): boolean =>
    theirs > rank &&
    !other.ignored?.has('KeySetTwice') &&
    (notes < maxRivalsShown
      ? overlapWith(other) !== undefined
      : mayNest(other) && overlapWith(other)?.isCertain === true);
  const report = (rival: LayerClaim): boolean => {
    const { isCertain = false, example } = overlapWith(rival.owner) ?? {};
    for (const { cause, fix } of defeatsBy(rival, [claim, rival]).map(describeDefeat)) {
      const message = isCertain
        ? `${cause}, only because its name sorts first; ${fix}`
        : `${example} would get both FleetTunings, and there ${cause}; ${fix}`;
      run.findings.add(owner.id, relatedTo(rival, finding('KeySetTwice', line, message, isCertain ? 'error' : 'note')));
    }
    if (!isCertain) notes += 1;
    return isCertain;
  };
  const differs = (rival: LayerClaim): boolean => defeatsBy(rival, [claim, rival]).length > 0;
  tryRivals(run.claims.near(owner, kindOf(claim), settingOf(key)), { counts, differs, report }, run.workload);
}

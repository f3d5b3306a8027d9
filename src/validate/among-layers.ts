import memoize from 'lodash/memoize.js';
import { allPools } from '../api/names.js';
import { type ClaimIndex, inOrder, kindOf, type LayerClaim, type PlacedLayer, settingOf } from './claims.js';
import type { Findings } from './findings.js';
import { finding } from './model.js';
import { type Overlap, overlapOf } from './reach.js';
import {
  defeatsBy,
  describeAssumed,
  describeDefeat,
  isClaim,
  maxRivalsShown,
  notAllCompared,
  tryRivals,
} from './rivals.js';

/** A FleetTuning's keys that lose to a scope's, or to another FleetTuning's. Each finding is on the key that loses. */
export function checkAmongLayers(claims: ClaimIndex, findings: Findings): void {
  const overlapsOf = memoize((one: PlacedLayer) =>
    memoize((other: PlacedLayer) => {
      const sharesPool = one.nodePools?.some((pool) => claims.covers(other, pool)) ?? true;
      return sharesPool && one.reach && other.reach ? overlapOf(one.reach, other.reach) : undefined;
    }),
  );
  for (const claim of claims.all) {
    if (kindOf(claim) === 'scope') checkScope(claim, claims, findings);
    else checkConflicts(claim, claims, overlapsOf(claim.owner), findings);
  }
}

function checkScope(scope: LayerClaim, claims: ClaimIndex, findings: Findings): void {
  const { id, namespace = '', cluster, nodePools, ignored } = scope.owner;
  if (ignored?.has('KeyOverridden')) return;
  const fix = 'remove that key from the scope, or move this one to spec.defaults if scopes may replace it';
  const report = (tuning: LayerClaim): boolean =>
    (nodePools ?? tuning.owner.nodePools ?? [allPools]).some((pool) => {
      const nodes = { namespace, pool, cluster };
      const stack = claims.reaches(tuning.owner, nodes) ? claims.stackWith(tuning, nodes) : [];
      const defeat = defeatsBy(scope, stack).find(({ contender }) => isClaim(contender, tuning));
      if (defeat === undefined) return false;
      const message = `${describeDefeat(defeat)}${describeAssumed(tuning, nodes)}; ${fix}`;
      findings.add(tuning.owner.id, finding('KeyOverridden', tuning.line, message));
      return true;
    });
  const rivals = claims.near(scope.owner, 'sysctls', settingOf(scope.key));
  if (tryRivals(rivals, (tuning) => defeatsBy(scope, [tuning, scope]).length > 0, report))
    findings.add(id, notAllCompared('KeyOverridden', scope.key, scope.line));
}

/** A default meets only defaults, since it is meant to yield to all else. */
function checkConflicts(
  claim: LayerClaim,
  claims: ClaimIndex,
  overlapWith: (other: PlacedLayer) => Overlap | undefined,
  findings: Findings,
): void {
  const { owner, key, line } = claim;
  const fix = 'make the two agree, remove one, or keep them apart with selectors or nodePools';
  let notes = 0;
  const report = (rival: LayerClaim): boolean => {
    const isStronger = rival.owner !== owner && inOrder([claim, rival])[1] === rival;
    const overlap = isStronger && !rival.owner.ignored?.has('KeySetTwice') ? overlapWith(rival.owner) : undefined;
    // Notes end no search, so that they hide no error.
    if (overlap === undefined || (!overlap.isCertain && ++notes > maxRivalsShown)) return false;
    const defeat = defeatsBy(rival, [claim, rival]).map(describeDefeat).join('');
    const message = overlap.isCertain
      ? `${defeat}, only because that name sorts first`
      : `${overlap.example} would get both FleetTunings, and there ${defeat}`;
    findings.add(owner.id, finding('KeySetTwice', line, `${message}; ${fix}`, overlap.isCertain ? 'error' : 'note'));
    return overlap.isCertain;
  };
  const rivals = claims.near(owner, kindOf(claim), settingOf(key));
  if (tryRivals(rivals, (rival) => defeatsBy(rival, [claim, rival]).length > 0, report))
    findings.add(owner.id, notAllCompared('KeySetTwice', key, line));
}

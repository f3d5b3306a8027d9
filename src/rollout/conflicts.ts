import { quote } from '../text/findings.js';
import { describeLayer, flatten, fleetLayer, fleetTuningOf, poolsNamedBy } from '../tuned/layers/stack.js';
import { inForce, layerOf } from './ledger.js';
import type { RolloutCluster } from './targets.js';

const maxShown = 5;

/** Where this FleetTuning and another set one key differently, in some pool of some cluster. Both get the same news. */
export function conflictsOf(
  name: string,
  clusters: readonly Pick<RolloutCluster, 'holding' | 'otherLayers'>[],
): string[] {
  const found = new Set<string>();
  for (const { holding, otherLayers } of clusters) {
    const own = layerOf(name, inForce(holding));
    if (own.length === 0) continue;
    for (const other of otherLayers.filter((layer) => fleetTuningOf(layer.name) !== undefined)) {
      const winner = `${other.name < fleetLayer(name) ? 'that' : 'this'} one wins, since its name sorts first`;
      for (const pool of poolsNamedBy([...own, other])) {
        const theirs = new Map(flatten([other], pool).map(({ key, value }) => [key, value]));
        for (const { key, value } of flatten(own, pool)) {
          const rival = theirs.get(key) ?? value;
          if (rival !== value) found.add(`${key} is ${quote(rival)} in ${describeLayer(other.name)}, and ${winner}`);
        }
      }
    }
  }
  const all = [...found].toSorted();
  return all.length > maxShown ? [...all.slice(0, maxShown), `and ${all.length - maxShown} more`] : all;
}

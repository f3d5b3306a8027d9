import type { Override } from '../api/profile.js';
import { quote } from '../text/findings.js';
import { describeLayer, fleetTuningOf } from '../tuned/layers/stack.js';
import { nodesOfPool } from './counts.js';

/** What a winning key does in a pool, and the fix. It has none of the nodes' words. */
export function overrideHeadline(pool: string, { by: { key, layer = '' } }: Override): string {
  const yielding = fleetTuningOf(layer) === undefined ? "a FleetTuning's spec.defaults" : 'spec.defaults';
  const fix = `to let that hold, move the key to ${yielding}, or else remove one of the two`;
  return `${key} of ${describeLayer(layer)} overrides another value on ${nodesOfPool(pool)}; ${fix}`;
}

export function overrideSides({ key, value, layer, profile = '', tuned, line, isCancelled, by }: Override): string {
  const place = tuned === undefined ? '' : ` in the Tuned ${tuned}${line ? `, line ${line}` : ''}`;
  const party = layer === undefined ? `the profile ${quote(profile)}${place}` : describeLayer(layer);
  return `${by.key}=${by.value} ${isCancelled ? 'cancels' : 'overrides'} ${key}=${value} of ${party}`;
}

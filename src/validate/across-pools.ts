import intersection from 'lodash/intersection.js';
import memoize from 'lodash/memoize.js';
import sortBy from 'lodash/sortBy.js';
import type { Finding } from '../api/problem.js';
import { quote } from '../text/findings.js';
import { finding, type Input, nameOfInput, type ReadInput } from './model.js';
import { overlapOf } from './reach.js';

type PoolsInput = Input & Pick<ReadInput, 'reach' | 'reachIn'>;

interface Definition {
  readonly input: PoolsInput;
  readonly tuned: string;
  readonly text: string;
}

/**
 * One profile name with different texts in two pools of a cluster. Each is held against the first
 * source, by name, that defines the profile, so the work and the findings grow only with the inputs.
 */
export function* checkAcrossPools(inputs: readonly PoolsInput[]): Generator<{ input: PoolsInput; finding: Finding }> {
  const firsts = new Map<string, Definition>();
  // Sources that every cluster gets come first, since any narrowed one can meet them.
  for (const input of sortBy(inputs, (one) => one.cluster !== undefined, 'name')) {
    if (input.pools.length === 0 || input.isGenerated || (input.reachIn && !input.reach)) continue;
    const mayClashWith = memoize(
      (other: PoolsInput) => intersection(input.pools, other.pools).length === 0 && !areApart(input, other),
    );
    for (const manifest of input.manifests) {
      for (const [index, { name, data: text }] of (manifest.spec.profile ?? []).entries()) {
        if (name === undefined || text === undefined) continue;
        const keyFor = (cluster = ''): string => `${input.namespace}/${cluster}/${name}`;
        const first = firsts.get(keyFor()) ?? firsts.get(keyFor(input.cluster));
        if (first === undefined) firsts.set(keyFor(input.cluster), { input, tuned: manifest.name, text });
        if (first === undefined || first.text === text || !mayClashWith(first.input)) continue;
        const other = `the Tuned ${quote(first.tuned)} in ${nameOfInput(first.input)}, for the pool ${quote(first.input.pools[0] ?? '')}`;
        const message = `the profile ${quote(name)} has another text in ${other}, and the Node Tuning Operator marks both invalid; give each pool's profile its own name`;
        yield { input, finding: finding('ProfileConflict', manifest.lines.profiles[index]?.item, message, 'warning') };
      }
    }
  }
}

/** One namespace holds the NodePools of many HostedClusters, and two FleetTunings may share no cluster. */
function areApart(one: PoolsInput, other: PoolsInput): boolean {
  const [ours, theirs] = [one.hostedClusters, other.hostedClusters];
  if (one.reach && other.reach) return overlapOf(one.reach, other.reach) === undefined;
  return ours !== undefined && theirs !== undefined && intersection(ours, theirs).length === 0;
}

import type { Rule } from '../../tuned/selection/pool.js';
import { alternativesOf, fewestLabelsFor, select } from '../../tuned/selection/select.js';

/** Gardener puts it on an OperatingSystemConfig, and on each of that pool's nodes. */
export const workerPoolLabel = 'worker.gardener.cloud/pool';

/**
 * Each rule that wins on some node that the pool could have, and `undefined` if on some node none does. A further
 * label never makes a match fail, so a rule that can win at all wins on a node with only the labels that it asks for.
 */
export function possibleWinners(rules: readonly Rule[], pool: string): (Rule | undefined)[] {
  const present = [{ label: 'kubernetes.io/hostname' }, { label: 'kubernetes.io/arch' }];
  const fixed = { [workerPoolLabel]: pool, 'kubernetes.io/os': 'linux' };
  const winners = [[], ...rules.flatMap(({ match }) => alternativesOf(match))].map(
    (conditions) => select(rules, { ...fewestLabelsFor([...present, ...conditions]), ...fixed }).winner,
  );
  return [...new Set(winners)];
}

import type { StringMap } from '../../api/tuned.js';
import type { Rule } from '../../tuned/selection/pool.js';
import { alternativesOf, select } from '../../tuned/selection/select.js';

/** Gardener puts it on an OperatingSystemConfig, and on each of that pool's nodes. */
export const workerPoolLabel = 'worker.gardener.cloud/pool';

/** No label can have this value, so it meets only a match that names none. */
const anyValue = '?';

/**
 * Each rule that wins on some node that the pool could have, and `undefined` if on some node none does. A further
 * label never makes a match fail, so a rule that can win at all wins on a node with only the labels that it asks for.
 */
export function possibleWinners(rules: readonly Rule[], pool: string): (Rule | undefined)[] {
  const present = { 'kubernetes.io/hostname': anyValue, 'kubernetes.io/arch': anyValue };
  const fixed = { [workerPoolLabel]: pool, 'kubernetes.io/os': 'linux' };
  const nodes = [[], ...rules.flatMap(({ match }) => alternativesOf(match))].map((conditions): StringMap => {
    const named = conditions.map(({ label = '' }) => [label, anyValue] as const);
    const valued = conditions.flatMap(({ label = '', value }) =>
      value === undefined ? [] : [[label, value] as const],
    );
    return { ...present, ...Object.fromEntries([...named, ...valued]), ...fixed };
  });
  return [...new Set(nodes.map((labels) => select(rules, labels).winner))];
}

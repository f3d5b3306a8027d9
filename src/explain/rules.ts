import type { Match, StringMap } from '../api/tuned.js';
import { describeMatch } from '../tuned/desired/statements.js';
import { isPoolWide, type RuleResult, type Selection } from '../tuned/selection/select.js';

/** Why a rule wins or loses, in words. */
export function reasonFor({ rule, outcome, unmet }: RuleResult, { winner }: Selection, labels: StringMap): string {
  if (outcome === 'no-match') return [...new Set(unmet.map((match) => describeUnmet(match, labels)))].join('; ');
  const match = describeMatch(rule.match ?? []);
  if (outcome === 'unresolved') return `it depends on the node's pods, and wins if the node has ${match}`;
  if (outcome === 'wins' || winner === undefined)
    return isPoolWide(rule) ? 'it has no match, so it covers the whole pool' : `the node has ${match}`;
  if (winner.priority < rule.priority) return `${winner.profile} has a lower priority number, ${winner.priority}`;
  const order =
    winner.tuned === rule.tuned ? 'is written first in the same Tuned' : `its Tuned, ${winner.tuned.name}, sorts first`;
  return `${winner.profile} has the same priority, and ${order}`;
}

function describeUnmet({ label = '', value }: Match, labels: StringMap): string {
  return Object.hasOwn(labels, label)
    ? `the node's label ${label} is "${labels[label]}", not "${value}"`
    : `the node has no label ${label}`;
}

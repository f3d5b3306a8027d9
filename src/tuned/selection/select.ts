import type { Match, StringMap } from '../../api/tuned.js';
import type { Rule } from './pool.js';

export interface RuleResult {
  readonly rule: Rule;
  /** `outranked`: it matches, or may, but an earlier rule wins. `unresolved`: it depends on the node's pods. */
  readonly outcome: 'wins' | 'outranked' | 'no-match' | 'unresolved';
  /** For `no-match`, a condition that fails in each of its alternatives. */
  readonly unmet: readonly Match[];
}

export interface Selection {
  /** It wins unless an earlier rule, marked `unresolved`, turns out to match. */
  readonly winner?: Rule;
  readonly results: readonly RuleResult[];
}

/** `true`, `undefined` if it depends on pods, or else the conditions that fail. */
type Fit = true | undefined | Match[];

/**
 * Picks a node's profile as the Node Tuning Operator does in a hosted cluster, where `machineConfigLabels` play no part.
 * `podLabels` are those of one pod that is known to be on the node.
 */
export function select(rules: readonly Rule[], nodeLabels: StringMap, podLabels: StringMap = {}): Selection {
  let winner: Rule | undefined;
  const results = rules.map((rule): RuleResult => {
    const fit = fitOfAny(rule.match, nodeLabels, podLabels);
    if (Array.isArray(fit)) return { rule, outcome: 'no-match', unmet: fit };
    if (winner !== undefined) return { rule, outcome: 'outranked', unmet: [] };
    if (fit === true) winner = rule;
    return { rule, outcome: fit === true ? 'wins' : 'unresolved', unmet: [] };
  });
  return { winner, results };
}

export function isPoolWide({ match }: Pick<Rule, 'match'>): boolean {
  return match === undefined || match.length === 0;
}

/** Each way in which a `match` can hold, as the conditions that must all be met. */
export function alternativesOf(matches: readonly Match[] | undefined, above: Match[] = []): Match[][] {
  if (matches === undefined || matches.length === 0) return [above];
  return matches.flatMap((match) => alternativesOf(match.match, [...above, match]));
}

/** The labels of a node that just meets these conditions. No label can be `*`, so that meets only one with no value. */
export function fewestLabelsFor(conditions: readonly Match[]): StringMap {
  const labels = new Map<string, string>();
  for (const { label = '', value } of conditions) labels.set(label, value ?? labels.get(label) ?? '*');
  return Object.fromEntries(labels);
}

/** Siblings are alternatives, and a nested `match` must hold as well as its parent. */
function fitOfAny(matches: readonly Match[] | undefined, nodeLabels: StringMap, podLabels: StringMap): Fit {
  if (matches === undefined || matches.length === 0) return true;
  const fits = matches.map((match): Fit => {
    const { label = '', value, type } = match;
    const labels = type === 'pod' ? podLabels : nodeLabels;
    const holds = Object.hasOwn(labels, label) && (value === undefined || labels[label] === value);
    const fit = holds || type === 'pod' ? fitOfAny(match.match, nodeLabels, podLabels) : [match];
    return !holds && fit === true ? undefined : fit;
  });
  if (fits.includes(true)) return true;
  return fits.includes(undefined) ? undefined : fits.flatMap((fit) => (Array.isArray(fit) ? fit : []));
}

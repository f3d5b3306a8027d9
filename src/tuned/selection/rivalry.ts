import type { Match } from '../../api/tuned.js';
import type { Rule } from './pool.js';
import { alternativesOf, isPoolWide } from './select.js';

/** Rules are compared in pairs, so only this many alternatives of the earliest rules are held against a later one. */
const maxCompared = 200;

/** How a rule stands to those that are tried before it, on any node. */
export interface Rivalry {
  readonly rule: Rule;
  /** An earlier rule that stands in its way, if together they match every node that it does. */
  readonly beatenBy?: Rule;
  /** An earlier rule of its priority, for another profile, that can match the same node. */
  readonly tiedWith?: Rule;
}

/** One way in which an earlier rule can match. */
interface Alternative {
  readonly rule: Rule;
  /** Its conditions, as `namesOf` gives them. */
  readonly needs: ReadonlySet<string>;
  /** The value that it needs of a node's label, or `null` for two. */
  readonly values: ReadonlyMap<string | undefined, string | null>;
}

/**
 * Of the `wanted` among `rules`, which are in the order in which they are tried. Each condition is visited once, however
 * many alternatives share it.
 */
export function rivalriesOf(rules: readonly Rule[], wanted: ReadonlySet<Rule> = new Set(rules)): Rivalry[] {
  const earlier: Alternative[] = [];
  let poolWide: Rule | undefined;
  const rivalryOf = (rule: Rule): Rivalry => {
    const missing = earlier.map(({ needs }) => needs.size);
    const beatenBy = poolWide ?? coveringRule(rule.match, earlier, missing, []);
    if (beatenBy) return { rule, beatenBy };
    const equals = earlier.filter(
      ({ rule: other }) => other.priority === rule.priority && other.profile !== rule.profile,
    );
    return { rule, tiedWith: equals[firstCompatible(rule.match, equals, [...equals.keys()])]?.rule };
  };
  return rules.flatMap((rule) => {
    const rivalry = wanted.has(rule) ? rivalryOf(rule) : [];
    if (isPoolWide(rule)) poolWide ??= rule;
    for (const conditions of earlier.length < maxCompared ? alternativesOf(rule.match) : [])
      if (earlier.length < maxCompared) earlier.push(alternativeOf(rule, conditions));
    return rivalry;
  });
}

function alternativeOf(rule: Rule, conditions: readonly Match[]): Alternative {
  const values = new Map<string | undefined, string | null>();
  for (const { label, value } of conditions.filter(isOfNode))
    if (value !== undefined) values.set(label, values.has(label) && values.get(label) !== value ? null : value);
  return { rule, values, needs: new Set(conditions.flatMap((one) => namesOf(one).slice(-1))) };
}

function isOfNode({ type }: Match): boolean {
  return type !== 'pod';
}

/** The conditions that hold wherever this one does, and last of all itself. */
function namesOf({ type = 'node', label, value }: Match): string[] {
  const name = JSON.stringify([type, label]);
  return value === undefined ? [name] : [name, `${name}${value}`];
}

/** `missing` counts, for each of `earlier`, what it needs beyond the conditions that are `held` on the way here. */
function coveringRule(
  matches: readonly Match[] | undefined,
  earlier: readonly Alternative[],
  missing: readonly number[],
  held: readonly string[],
): Rule | undefined {
  if (matches === undefined || matches.length === 0) return earlier[missing.indexOf(0)]?.rule;
  let first: Rule | undefined;
  for (const match of matches) {
    const added = namesOf(match).filter((name) => !held.includes(name));
    const left = earlier.map(({ needs }, at) =>
      added.reduce((n, name) => n - Number(needs.has(name)), missing[at] ?? 0),
    );
    const rule = coveringRule(match.match, earlier, left, [...held, ...added]);
    if (rule === undefined) return undefined;
    first ??= rule;
  }
  return first;
}

/** The lowest of the indexes that are `open` whose alternative some node can meet along with these matches. */
function firstCompatible(
  matches: readonly Match[] | undefined,
  earlier: readonly Alternative[],
  open: readonly number[],
): number {
  if (matches === undefined || matches.length === 0 || open.length === 0) return open[0] ?? Infinity;
  return matches.reduce((first, match) => {
    const allows = (at: number): boolean => {
      const needed = isOfNode(match) && match.value !== undefined ? earlier[at]?.values.get(match.label) : undefined;
      return at < first && (needed === undefined || needed === match.value);
    };
    return Math.min(first, firstCompatible(match.match, earlier, open.filter(allows)));
  }, Infinity);
}

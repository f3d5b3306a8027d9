import difference from 'lodash/difference.js';
import intersection from 'lodash/intersection.js';
import partition from 'lodash/partition.js';
import type { RevisionSpec } from '../api/fleet-tuning.js';
import { formatSelector, type Selector, selects } from '../api/selector.js';
import type { StringMap } from '../api/tuned.js';
import { selectorOf } from '../rollout/revision.js';
import { excerpt } from '../text/findings.js';
import { indexBy } from './model.js';

/** A server gives every namespace this label. */
export const nameLabel = 'kubernetes.io/metadata.name';

/** What files and flags tell of the cluster that is meant. Labels that are absent are not known. */
export interface KnownCluster {
  readonly labels?: StringMap;
  readonly namespace?: string;
  readonly namespaceLabels?: StringMap;
}

/** What is left of a FleetTuning's selectors once all that is known has been put in. With nothing left, it surely selects. */
export interface Reach {
  readonly cluster: Selector;
  readonly namespace: Selector;
}

/** Gives nothing if the FleetTuning does not select the cluster. */
export function reachOf(spec: RevisionSpec, { labels, namespace, namespaceLabels }: KnownCluster): Reach | undefined {
  const cluster = selectorOf(spec.clusterSelector);
  const [decided, open] = partition(
    selectorOf(spec.namespaceSelector),
    ({ key }) => namespace !== undefined && (namespaceLabels !== undefined || key === nameLabel),
  );
  if (labels !== undefined && !selects(cluster, labels)) return undefined;
  if (!selects(decided, { ...namespaceLabels, [nameLabel]: namespace ?? '' })) return undefined;
  return { cluster: labels === undefined ? cluster : [], namespace: open };
}

/** What is taken for granted when such a FleetTuning is counted, and how to settle it. Empty if nothing is. */
export function assumptionsOf({ cluster, namespace }: Reach): string[] {
  const assumed = (field: string, selector: Selector, fix: string): string[] =>
    selector.length === 0 ? [] : [`its ${field}, ${excerpt(formatSelector(selector), 200)}, is taken to match; ${fix}`];
  return [
    ...assumed('clusterSelector', cluster, "give the cluster's labels with --cluster-labels"),
    ...assumed('namespaceSelector', namespace, "put the cluster's Namespace among the inputs"),
  ];
}

export interface Overlap {
  /** Every cluster that one of the two selects, the other selects too. */
  readonly isCertain: boolean;
  /** A cluster that both select, in words. */
  readonly example: string;
}

/** Gives nothing if no cluster can be selected by both. */
export function overlapOf(a: Reach, b: Reach): Overlap | undefined {
  const [cluster, namespace] = [
    labelsMeeting([...a.cluster, ...b.cluster]),
    labelsMeeting([...a.namespace, ...b.namespace]),
  ];
  if (cluster === undefined || namespace === undefined) return undefined;
  const isWithin = (inner: Reach, outer: Reach): boolean =>
    implies(inner.cluster, outer.cluster) && implies(inner.namespace, outer.namespace);
  const having = (what: string, labels: readonly string[]): string =>
    labels.length === 0 ? '' : `${what} with ${excerpt(labels.join(','), 300)}`;
  const example = `${having('a cluster', cluster) || 'a cluster'}${having(' in a namespace', namespace)}`;
  return { isCertain: isWithin(a, b) || isWithin(b, a), example };
}

/** The fewest labels that a selector selects, if it selects any: `key=value`, `key` for any value, and `!key`. */
function labelsMeeting(selector: Selector): string[] | undefined {
  const labels = Array.from(indexBy(selector, ({ key }) => [key]).values(), labelMeeting);
  return labels.every((label) => label !== undefined) ? labels : undefined;
}

/** For requirements that are all about one key. */
function labelMeeting(requirements: Selector): string | undefined {
  const key = requirements[0]?.key ?? '';
  const [denials, demands] = partition(requirements, 'negated');
  if (demands.length === 0) return `!${key}`;
  if (denials.some(({ values }) => values === undefined)) return undefined;
  const lists = demands.flatMap(({ values }) => (values ? [values] : []));
  if (lists.length === 0) return key;
  const [value] = difference(
    intersection(...lists),
    denials.flatMap(({ values = [] }) => values),
  );
  return value === undefined ? undefined : `${key}=${value}`;
}

/** Whether nothing that meets `ours` can fail a requirement of `theirs`. */
function implies(ours: Selector, theirs: Selector): boolean {
  const byKey = indexBy(ours, ({ key }) => [key]);
  return theirs.every(
    (one) => labelMeeting([{ ...one, negated: !one.negated }, ...(byKey.get(one.key) ?? [])]) === undefined,
  );
}

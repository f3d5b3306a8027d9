import partition from 'lodash/partition.js';
import type { RevisionSpec } from '../../api/fleet-tuning.js';
import { formatSelector, type Selector, selects } from '../../api/selector.js';
import type { StringMap } from '../../api/tuned.js';
import { selectorOf } from '../../rollout/revision.js';
import { excerpt } from '../../text/findings.js';

/** A server gives every namespace this label. */
const nameLabel = 'kubernetes.io/metadata.name';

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

import memoize from 'lodash/memoize.js';
import { allPools, generatorAnnotation, kubeconfigLabel } from '../../api/names.js';
import type { ClusterStatus } from '../../api/status.js';
import type { Versioned } from '../../kube/resource.js';
import { totalOf } from '../../nodes/counts.js';
import { grouped } from '../../runtime/multi-map.js';
import { narrowingOf, scopeMeantBy } from '../../scopes/scope.js';
import { rationedTypoFix, type TypoFixer } from '../../text/nearest.js';
import type { RegisteringObject } from '../common/registrations.js';
import type { Inquiry, StatusFinding } from './findings.js';

/** A source or a scope, with where it is meant to go. */
interface Declared extends Pick<Versioned, 'namespace' | 'name'> {
  readonly cluster?: string;
  readonly pool?: string;
}

interface Left extends Declared {
  readonly reason: keyof typeof severities;
  readonly why: string;
  /** Its controller deletes it. */
  readonly isExpiring?: boolean;
}

/** A cluster is there if it has a status, or an object that may register it. By namespace, and then by name. */
type Known = ReadonlyMap<string, ReadonlyMap<string, ClusterStatus | RegisteringObject>>;

/** What is for a cluster that is not there may be a typo. A pool may only be scaled to zero. */
const severities = {
  NoCluster: 'fault',
  UnknownCluster: 'fault',
  PoolWithoutNodes: 'warning',
  LeftOver: 'note',
} as const;

/** What is there for clusters and pools that are not. */
export function leftovers(inquiry: Inquiry): StatusFinding[] {
  const { statuses, registrations, seesSecrets, covers, kubectl } = inquiry;
  const byNamespace = grouped([...registrations, ...statuses], ({ namespace }) => namespace);
  const known: Known = new Map(
    Array.from(byNamespace, ([namespace, all]) => [namespace, new Map(all.map((one) => [one.name, one]))]),
  );
  // A fixer remembers each word's answer, so each list of names needs its own.
  const fixerIn = memoize((_namespace: string | undefined) => rationedTypoFix());
  const judge = memoize(
    (one: Declared) => whyAstray(one, known, fixerIn),
    ({ namespace, cluster, pool }) => JSON.stringify([namespace, cluster, pool]),
  );
  const isAsked = ({ namespace, cluster }: Declared): boolean => covers(namespace, cluster);
  const astray = declaredIn(inquiry).flatMap((one): Left | [] => {
    const found = isAsked(one) && judge(one);
    return found ? { ...one, ...found } : [];
  });
  const left = [...astray, ...recordsLeft(inquiry, known).filter(isAsked)];
  return Array.from(grouped(left, ({ namespace, why }) => namespace + why).values(), (same) => {
    const [{ namespace, reason, why, isExpiring }] = same;
    const [names, severity] = [same.map(({ name }) => name).toSorted(), severities[reason]];
    // With no status and no sight of its Secrets, the namespace may only lack a controller.
    const verb = seesSecrets || known.has(namespace) ? 'delete' : 'get';
    const removal = kubectl('-n', namespace, verb, 'configmap', ...names);
    // An admin's own tuning may only lack its registration, so to look at that comes first.
    const look =
      reason === 'NoCluster' && seesSecrets ? [kubectl('-n', namespace, 'get', 'secrets', '--show-labels')] : [];
    return {
      subjects: names.map((name) => `configmap/${namespace}/${name}`),
      severity: severity === 'fault' ? 'warning' : severity,
      reason,
      message: reason === 'LeftOver' ? `left over: ${why}` : why,
      isFault: severity === 'fault',
      next: isExpiring ? [] : [...look, removal],
    };
  });
}

/** `fixerIn` gives the fixer for a namespace's clusters, or with none, for the namespaces. */
function whyAstray(
  { namespace, cluster, pool = allPools }: Declared,
  known: Known,
  fixerIn: (namespace: string | undefined) => TypoFixer,
): Pick<Left, 'reason' | 'why'> | undefined {
  const there = known.get(namespace);
  if (there === undefined) {
    const fix = fixerIn(undefined)(
      namespace,
      () => [...known.keys()],
      `label its kubeconfig Secret ${kubeconfigLabel}=true, or if the cluster is gone, delete this`,
    );
    return { reason: 'NoCluster', why: `it goes nowhere, since the namespace ${namespace} has no cluster; ${fix}` };
  }
  if (cluster !== undefined && !there.has(cluster)) {
    const fix = fixerIn(namespace)(cluster, () => [...there.keys()], 'register it, or if it is gone, delete this');
    return { reason: 'UnknownCluster', why: `it goes nowhere, since no cluster "${cluster}" is registered; ${fix}` };
  }
  const named = cluster === undefined ? [...there.values()] : [there.get(cluster) ?? []].flat();
  const reached = named.filter((one) => 'state' in one || asksForTuning(one));
  if (pool === allPools || reached.length === 0 || !reached.every((one) => 'state' in one && lacksNodes(one, pool)))
    return undefined;
  const why = `the pool "${pool}" has no node in any cluster that this reaches; correct the pool's name, or if the pool is gone, delete this`;
  return { reason: 'PoolWithoutNodes', why };
}

/** What the controller has stored for clusters that are gone. */
function recordsLeft({ generated, saved, histories }: Inquiry, known: Known): Left[] {
  const records: (Declared & Pick<Left, 'isExpiring'> & { what: string })[] = [
    ...generated.map((one) => ({
      ...one,
      what: 'what was generated',
      isExpiring: generatorAnnotation in one.annotations,
    })),
    ...saved.flatMap((one) =>
      typeof one.saved === 'string' ? [] : { ...one, cluster: one.saved.cluster, what: 'saved copies' },
    ),
    ...histories.map((one) => ({ ...one, cluster: undefined, what: 'the record of edits' })),
  ];
  return records.flatMap(({ namespace, name, cluster, what, isExpiring }): Left | [] => {
    const isUsed = cluster === undefined ? known.has(namespace) : known.get(namespace)?.has(cluster);
    const whose =
      cluster === undefined ? 'a namespace that has no cluster' : `the cluster "${cluster}", which is not registered`;
    const why = `${what} for ${whose}${isExpiring ? '; its controller deletes that after five minutes' : ''}`;
    return isUsed ? [] : { namespace, name, cluster, reason: 'LeftOver', why, isExpiring };
  });
}

/** Only our label on a Secret does. Any other object may be none of tunebridge's business. */
export function asksForTuning({ kind, labels, argoCdSecret }: RegisteringObject): boolean {
  return kind === 'Secret' && (argoCdSecret === undefined || labels[kubeconfigLabel] === 'true');
}

export function declaredIn({ sources, scopes }: Inquiry): Declared[] {
  return [
    ...sources.map(({ envelope: { namespace, name, cluster, pool } }) => ({ namespace, name, cluster, pool })),
    ...scopes.map((one) => ({
      namespace: one.namespace,
      name: one.name,
      cluster: narrowingOf(one),
      pool: scopeMeantBy(one.data)?.pool,
    })),
  ];
}

/** Not seeing a pool's nodes is not knowing that it has none. */
function lacksNodes({ pools, rollCall }: ClusterStatus, pool: string): boolean {
  const nodes = pools.find(({ name }) => name === pool)?.nodes;
  return nodes ? totalOf(nodes) === 0 : rollCall?.nodes?.every((group) => group.pool !== pool) === true;
}

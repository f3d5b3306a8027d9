import pickBy from 'lodash/pickBy.js';
import sortBy from 'lodash/sortBy.js';
import type { Problem } from '../api/problem.js';
import { unknownClusterMessage } from '../source/unknown-cluster.js';
import { isStrongest } from '../tuned/layers/precedence.js';
import { type Layer, settleKeys, sysctlsOf } from '../tuned/layers/stack.js';
import { bareKey } from '../tuned/layers/sysctls.js';
import { keysOfScope, narrowingOf, type Scope, type Scopes, type StoredScope, scopesIn } from './scope.js';

/**
 * @reference layers A scope for one cluster
 * Without `--cluster`, the commands edit and report only scopes that lack the label `tunebridge.dev/cluster`. A scope
 * whose label names no registered cluster reaches none, and gets the warning `UnknownCluster`. That may be a typo, so a
 * cluster that already has one of its keys keeps it until the scope is mended or deleted. Where a namespace has more than
 * ten clusters, only those have the warning in their status, for a source as for a scope. `status` always shows it.
 * Among up to 100 clusters, it suggests the name that was meant.
 */

export interface MisdirectedScope extends StoredScope {
  readonly problem: Problem;
}

/** Of a namespace's ConfigMaps, those that reach a cluster. With no cluster, those that reach every one. */
export function reaching<T extends Pick<StoredScope, 'labels'>>(
  stored: readonly T[],
  cluster: string | undefined,
): T[] {
  return stored.filter((one) => (narrowingOf(one) ?? cluster) === cluster);
}

/** What one cluster gets: a scope for each place, in which the keys that are narrowed to it lie over the common ones. */
export function scopesFor(stored: readonly StoredScope[], cluster: string | undefined): Scopes {
  const { scopes, problems } = scopesIn(reaching(stored, cluster));
  return { scopes: scopes && overlaid(sortBy(scopes, (scope) => scope.cluster !== undefined)), problems };
}

/** Those that are narrowed to a cluster that nobody knows, each with its warning. */
export function misdirectedAmong(
  stored: readonly StoredScope[],
  isKnown: (cluster: string) => boolean,
  clusterNames: () => readonly string[],
): MisdirectedScope[] {
  return stored.flatMap((one) => {
    const cluster = narrowingOf(one);
    if (cluster === undefined || isKnown(cluster)) return [];
    const message = unknownClusterMessage(cluster, clusterNames());
    const source = `${one.namespace}/${one.name}`;
    return { ...one, problem: { severity: 'warning', reason: 'UnknownCluster', source, message } };
  });
}

/**
 * A misdirected scope's label may be a typo for this cluster. So beneath its own `scopes`, the cluster keeps what it
 * `had` of the keys that such a scope declares. One that cannot be read may declare any. Unless it
 * `tellsOfAll`, it warns only of those that keep a key in place.
 */
export function withMisdirectedKept(
  { scopes, problems }: Scopes,
  misdirected: readonly MisdirectedScope[],
  had: readonly Layer[],
  tellsOfAll = true,
): Scopes {
  const claims = ({ reading }: MisdirectedScope, pool: string | undefined, key: string): boolean =>
    reading.state !== 'read' || (reading.scope.pool === pool && hasKey(reading.scope, key));
  const kept = had.flatMap(({ nodePools: [pool] = [], sysctls }) => {
    const claimed = pickBy(sysctls, (_, key) => misdirected.some((one) => claims(one, pool, key)));
    return Object.keys(claimed).length === 0 ? [] : { pool, sysctls: claimed };
  });
  const isDeclared = (pool: string | undefined, key: string): boolean =>
    scopes?.some((scope) => scope.pool === pool && hasKey(scope, key)) ?? false;
  const keepsAny = (one: MisdirectedScope): boolean =>
    kept.some(({ pool, sysctls }) =>
      Object.keys(sysctls).some((key) => claims(one, pool, key) && !isDeclared(pool, key)),
    );
  return {
    scopes: scopes && overlaid([...kept, ...scopes]),
    problems: [...problems, ...misdirected.flatMap((one) => (tellsOfAll || keepsAny(one) ? one.problem : []))],
  };
}

/** One scope for each pool, of several that come weakest first. */
function overlaid(scopes: readonly Scope[]): Scope[] {
  return [...new Set(scopes.map(({ pool }) => pool))].map((pool) => {
    const own = scopes.filter((scope) => scope.pool === pool);
    const rulings = settleKeys(own.flatMap((scope) => keysOfScope(scope).map((key) => ({ ...key, scope }))));
    // That a key is cancelled is a slip within one scope, and is kept to be told of. Across scopes it is meant.
    const kept = rulings.filter((one) => isStrongest(one) && (one.by ?? one.contender).scope === one.contender.scope);
    return { pool, sysctls: sysctlsOf(kept.map(({ contender }) => contender)) };
  });
}

function hasKey({ sysctls }: Scope, key: string): boolean {
  return bareKey(key) in sysctls || `-${bareKey(key)}` in sysctls;
}

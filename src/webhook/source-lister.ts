import pick from 'lodash/pick.js';
import sortBy from 'lodash/sortBy.js';
import uniqBy from 'lodash/uniqBy.js';
import { allPools, clusterLabel, fleetTuningLabel, generatedLabel, ledgerKey } from '../api/names.js';
import { pruneHeldReason } from '../api/prune.js';
import { type PoolStatus, parseStatus } from '../api/status.js';
import { type SourceObject, sourcesIn } from '../fleet/sources.js';
import { clusterNameIn, statusesIn } from '../fleet/statuses.js';
import { type ConfigMapObject, labelledConfigMaps } from '../kube/configmaps.js';
import type { InformerGroup } from '../kube/informer-group.js';
import { type Collection, type Versioned, versionOf } from '../kube/resource.js';
import { type ClusterInputs, inputsOf } from '../mutator/boot-tuning/pool-inputs.js';
import type { Envelope } from '../source/source.js';
import { isTooLarge } from '../text/limits.js';

/** A ConfigMap that the controller keeps for one registered cluster. */
interface ClusterConfigMap extends Versioned {
  readonly cluster: string;
  /** A ledger's text, unread. */
  readonly ledger?: string;
  /** From a status, why the cluster's tuning is being left as it is. */
  readonly hold?: string;
  /** From a status, the sources that the controller last saw in each pool. */
  readonly pools?: readonly Pick<PoolStatus, 'name' | 'sources'>[];
}

/** Gives a namespace's objects, or nothing while the watch is not current: old news must decide nothing. */
type Lister<T> = (namespace: string) => T[] | undefined;

/** The text is copied to another thread, on the one that serves every request. */
const maxPoolLength = 4 * 2 ** 20;

/** What each namespace holds for its pools, as watches last told of it. The texts are kept unread. */
export class SourceLister {
  readonly #watched: string | undefined;
  readonly #sources: Lister<SourceObject>;
  readonly #ledgers: Lister<ClusterConfigMap>;
  readonly #statuses: Lister<ClusterConfigMap>;

  constructor(informers: InformerGroup, watched: string | undefined) {
    this.#watched = watched;
    this.#sources = listerOf(informers, sourcesIn(watched));
    const ledgers = labelledConfigMaps(watched, `${generatedLabel}=ledger`, ledgerOf);
    this.#ledgers = listerOf(informers, ledgers);
    this.#statuses = listerOf(informers, statusesIn(watched, statusOf));
  }

  /** The other sources of its pool, shortest first. A cluster with no generated one for the pool has that of `ALL`. */
  othersInPool({ namespace, name, pool, cluster }: Envelope): Envelope[] {
    if (pool === undefined) return [];
    const all = (this.#sources(namespace) ?? [])
      .map(({ envelope }) => envelope)
      .filter((one) => one.name !== name && (one.cluster ?? cluster) === (cluster ?? one.cluster));
    const served = new Set(all.flatMap((one) => (one.isGenerated && one.pool === pool ? [one.cluster] : [])));
    const others = all.filter(
      (one) => one.pool === pool || (one.isGenerated && one.pool === allPools && !served.has(one.cluster)),
    );
    // A copy of a FleetTuning's Tuneds for each cluster would crowd out the rest.
    const distinct = uniqBy(others, (one) =>
      one.isGenerated && one.text?.includes(fleetTuningLabel) ? one.text : one,
    );
    let length = 0;
    return sortBy(distinct, ({ text = '' }) => text.length).filter(({ text = '' }) => {
      length += text.length;
      return length <= maxPoolLength && !isTooLarge(text);
    });
  }

  /**
   * The inputs of each cluster that the pool may belong to, or why they are not known. The webhook may not read the
   * Secrets that register clusters, so it knows a cluster by what the controller keeps for it.
   */
  inputsFor(namespace: string, pool: string): ClusterInputs[] | string {
    if (this.#watched !== undefined && this.#watched !== namespace)
      return `the webhook reads only the namespace ${this.#watched}; start it without --namespace`;
    const sources = this.#sources(namespace)?.map(({ envelope }) => envelope);
    const ledgers = this.#ledgers(namespace);
    const statuses = this.#statuses(namespace);
    if (!sources || !ledgers || !statuses)
      return "the webhook's cache of ConfigMaps is not current; if this lasts, see its log";
    const held = statuses.find(({ hold }) => hold !== undefined);
    if (held !== undefined) return `the cluster ${held.cluster} ${held.hold}; see "tunebridge status"`;
    const unjudged = statuses.find((status) => hasLostSource(status, pool, sources));
    if (unjudged !== undefined)
      return `a source has gone, and the status of the cluster ${unjudged.cluster} does not say so yet; check that the controller is running`;
    const generated = sources.filter(({ isGenerated }) => isGenerated);
    const names = new Set([...ledgers, ...statuses, ...generated].flatMap(({ cluster }) => cluster ?? []));
    // Gardener names a cluster like its namespace.
    return (names.size === 0 ? [namespace] : [...names].toSorted()).map((name) =>
      inputsOf(name, pool, sources, ledgers.find(({ cluster }) => cluster === name)?.ledger),
    );
  }
}

/** Whether to believe such a loss is for the controller to decide, and it has not yet. */
function hasLostSource({ pools = [] }: ClusterConfigMap, pool: string, sources: readonly Envelope[]): boolean {
  const isIn = (its: string, name: string): boolean =>
    sources.some((source) => source.name === name && (source.pool ?? its) === its);
  return pools.some(
    ({ name, sources: seen }) => (name === pool || name === allPools) && !seen.every((one) => isIn(name, one)),
  );
}

function listerOf<T extends Versioned>(informers: InformerGroup, collection: Collection<T>): Lister<T> {
  const informer = informers.add({ collection });
  const byNamespace = informer.store.index(({ namespace }) => namespace);
  return (namespace) => (informer.health.phase === 'current' ? [...byNamespace.get(namespace)] : undefined);
}

function ledgerOf({ annotations, data, ...object }: ConfigMapObject): ClusterConfigMap {
  return { ...versionOf(object), cluster: annotations[clusterLabel] ?? '', ledger: data[ledgerKey] ?? '' };
}

function statusOf(text: string | undefined, name: string): Pick<ClusterConfigMap, 'cluster' | 'hold' | 'pools'> {
  const [cluster, status] = [clusterNameIn(name), parseStatus(text)];
  if (typeof status === 'string') return { cluster };
  if (status.problems.some(({ reason }) => reason === pruneHeldReason)) return { cluster, hold: 'has a delete held' };
  if (status.state === 'Paused') return { cluster, hold: 'is paused' };
  return { cluster, pools: status.pools.map((pool) => pick(pool, 'name', 'sources')) };
}

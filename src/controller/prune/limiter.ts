import isEqual from 'lodash/isEqual.js';
import PQueue from 'p-queue';
import { formatDuration } from '../../api/duration.js';
import { pruneLabel } from '../../api/names.js';
import { clustersWithin, defaultPruneLimit, type HeldLoss, type PruneRecord } from '../../api/prune.js';
import type { Cluster, Fleet } from '../../fleet/cluster.js';
import { type PruneObject, pruneObjectsIn } from '../../fleet/prune-objects.js';
import type { KubeClient } from '../../kube/client.js';
import { asApiError } from '../../kube/errors.js';
import { list } from '../../kube/list.js';
import { keyOf } from '../../kube/resource.js';
import type { Allowance, LimitFacts } from '../../plan/facts.js';
import { TimeSlice } from '../../runtime/time-slice.js';
import type { ControllerContext } from '../context.js';
import { placeTakenBy, recordKeyOf, type Stamps, stampsOf, TakenPlaces } from './places.js';
import type { PruneRecords } from './records.js';

/**
 * @reference safeguards The limit on losses
 * Within `--prune-window`, at most `--prune-limit` clusters [lose tuning](#what-counts-as-a-loss). `0` holds every loss, and
 * `100%` none. A cluster that has been counted may lose more within its window, and stays counted if its tuning comes back.
 * So to rename a source, create the new one first, or set `--prune-delay`.
 *
 * A held loss stays held after the window, and under a `sync -n` that sees few clusters. A limit that covers every cluster
 * ends it. A wave that waits for a held cluster fails after its `timeout`.
 *
 * The count spans shards, and the controllers that serve one namespace with `--hosted-kubeconfig`; give them all the same
 * limit. Controllers with different `-n` count apart, so that one namespace cannot hold up the others. A loss whose
 * [record](formats.md#a-prune-record) cannot be written waits with `PruneBlocked`.
 */

/** Clusters that share the sources' namespace, each with a controller of its own. */
export interface Peers {
  /** As far as is known, with this controller's. */
  count(): number;
}

/** The fleet does not tell of a namespace that comes or goes with a registration that is no cluster yet. */
const recountMs = 1000;

/**
 * Lets only so many clusters lose tuning within the window. There is no object that every shard may write, so a cluster
 * claims a place in its own record, and has it if a list made afterwards shows that enough are free. Of any clusters that
 * go ahead, the last to make that list saw all the others.
 */
export class PruneLimiter implements LimitFacts {
  readonly #context: ControllerContext;
  readonly #fleet: Fleet;
  readonly #records: PruneRecords;
  readonly #peers: Peers | undefined;
  readonly #turns = new PQueue({ concurrency: 1 });
  readonly #slice: TimeSlice;
  /** A preview stores nothing, so it counts here when each cluster would have lost. By the key of its record. */
  readonly #previewed = new Map<string, Stamps>();
  /** As the cache has them. In a fleet-wide deletion every cluster asks, and nearly all are denied by the same count. */
  #cached: TakenPlaces | undefined;

  constructor(context: ControllerContext, fleet: Fleet, records: PruneRecords, peers: Peers | undefined) {
    this.#context = context;
    this.#fleet = fleet;
    this.#records = records;
    this.#peers = peers;
    this.#slice = new TimeSlice(context.clock);
    fleet.on('change', () => {
      this.#cached = undefined;
    });
  }

  /** Must hear of every change to the cache. To store a held loss moves no place. */
  recordChanged(before: PruneObject | undefined, after: PruneObject | undefined): void {
    if (!isEqual(stampsOf(before?.record), stampsOf(after?.record))) this.#cached = undefined;
  }

  /** Whether the limit can hold anything back. There may be peers that are not known. */
  get isBinding(): boolean {
    return this.#peers ? this.#context.pruneLimit.percent < 100 : this.#limit < this.#fleet.size;
  }

  /**
   * What has been held stays so when the window has passed, or a slip would only untune the fleet more slowly. A default
   * limit that does not bind may only mean that `-n` hides most of the fleet.
   */
  stillHolds(stored: HeldLoss | undefined): boolean {
    return stored?.cause === 'limit' && (this.isBinding || this.#context.pruneLimit === defaultPruneLimit);
  }

  /** For people. */
  get rule(): string {
    const window = formatDuration(this.#context.pruneWindowMs);
    return `the prune limit lets only ${this.#limit} of the clusters lose tuning within ${window}`;
  }

  get #limit(): number {
    return clustersWithin(this.#context.pruneLimit, Math.max(this.#fleet.size, this.#peers?.count() ?? 0));
  }

  /** Counts the cluster as having lost tuning now, unless the limit forbids that. `management` is the caller's, which writes only while that leads. */
  async admit(management: KubeClient, cluster: Cluster): Promise<Allowance> {
    if (!this.isBinding) {
      // The count matters only if the fleet grows, so a failure to store it holds nothing up.
      if (cluster.registration !== undefined) await this.#count(management, cluster).catch(() => {});
      return 'granted';
    }
    try {
      return await this.#turns.add(() => this.#admit(management, cluster));
    } catch (error) {
      const { kind, message } = asApiError(error);
      return { failure: kind === 'conflict' ? undefined : message };
    }
  }

  async #admit(management: KubeClient, cluster: Cluster): Promise<Allowance> {
    // A denial makes no request, so nothing else would let the event loop in between the turns.
    await this.#slice.wait();
    const { clock, dryRun, pruneWindowMs } = this.#context;
    const edit = (change: Partial<PruneRecord>): Promise<void> =>
      this.#records.update(management, cluster, (record) => ({ ...record, ...change }));
    const own = this.#previewed.get(recordKeyOf(cluster)) ?? stampsOf(this.#records.of(cluster));
    const isCounted = placeTakenBy(own, clock.date().getTime(), pruneWindowMs)?.kind === 'lost';
    let allowance = isCounted ? 'granted' : this.#allowance(cluster, this.#cachedPlaces());
    if (allowance === 'granted' && !isCounted && !dryRun) {
      await edit({ claimedAt: clock.date().toISOString() });
      const { items } = await list(management, pruneObjectsIn(this.#records.namespace, `${pruneLabel}=counted`));
      allowance = this.#allowance(cluster, this.#placesIn(items));
      if (allowance !== 'granted') await edit({ claimedAt: undefined });
    }
    if (allowance === 'granted') await this.#count(management, cluster);
    return allowance;
  }

  async #count(management: KubeClient, cluster: Cluster): Promise<void> {
    const { clock, dryRun } = this.#context;
    if (dryRun) {
      this.#previewed.set(recordKeyOf(cluster), stampsOf({ lostAt: clock.date().toISOString() }));
      this.#cached = undefined;
      return;
    }
    // To the second, so that the pools of one cluster share a write.
    const lostAt = new Date(Math.ceil(clock.date().getTime() / 1000) * 1000).toISOString();
    await this.#records.update(management, cluster, (record) => ({ ...record, lostAt, claimedAt: undefined }));
  }

  /** By how the other clusters stand. */
  #allowance(cluster: Cluster, places: TakenPlaces): Allowance {
    const [key, limit] = [recordKeyOf(cluster), this.#limit];
    const lost = places.beside(key, 'lost');
    if (lost >= limit) return 'denied';
    return lost + places.beside(key, 'claimed') < limit ? 'granted' : {};
  }

  #cachedPlaces(): TakenPlaces {
    if (!this.#cached?.holdAt(this.#context.clock.date().getTime(), recountMs))
      this.#cached = this.#placesIn(this.#records.store.values());
    return this.#cached;
  }

  #placesIn(objects: Iterable<PruneObject>): TakenPlaces {
    const { clock, pruneWindowMs } = this.#context;
    const stamps = new Map(this.#previewed);
    for (const object of objects) {
      const key = keyOf(object);
      // Whoever may write ConfigMaps in some other namespace must not be able to hold up the fleet.
      if (!stamps.has(key) && this.#fleet.hasNamespace(object.namespace)) stamps.set(key, stampsOf(object.record));
    }
    return new TakenPlaces(stamps, clock.date().getTime(), pruneWindowMs);
  }
}

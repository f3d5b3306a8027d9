import isEqual from 'lodash/isEqual.js';
import { approvalHint } from '../../api/prune.js';
import type { Cluster } from '../../fleet/cluster.js';
import type { FleetTuningObject } from '../../fleet/layer-objects.js';
import { keyOf } from '../../kube/resource.js';
import { type Holding, layersOf } from '../../rollout/ledger.js';
import { layerLossId } from '../../rollout/losses.js';
import type { RolloutInput } from '../../rollout/model.js';
import { orphansIn } from '../../rollout/orphans.js';
import { type ClusterLabels, selectsCluster } from '../../rollout/revision.js';
import { type RolloutCluster, TargetCache } from '../../rollout/targets.js';
import { fleetLayer } from '../../tuned/layers/stack.js';
import type { PruneRecords } from '../prune/records.js';
import type { StatusRecords } from '../status/records.js';
import {
  type FleetCaches,
  observeIdle,
  observeLabels,
  observeLayers,
  observeNodes,
  type ShardStates,
} from './observe.js';

interface RolloutObserverOptions extends FleetCaches {
  readonly statuses: StatusRecords;
  readonly prunes: PruneRecords;
  /** By cluster, why the generator's last pass over it failed. */
  readonly writeErrors: ReadonlyMap<string, string>;
}

interface Observations {
  /** What they all rest on, besides their own clusters. */
  readonly basis: readonly unknown[];
  readonly byCluster: WeakMap<Cluster, RolloutCluster>;
  readonly targets: TargetCache;
}

/** The fleet as each rollout sees it. A cluster is looked at again only after `forget`, so a step costs what has changed. */
export class RolloutObserver {
  readonly #options: RolloutObserverOptions;
  /** By the FleetTuning's name. */
  readonly #observed = new Map<string, Observations>();

  constructor(options: RolloutObserverOptions) {
    this.#options = options;
  }

  /** Call it when a cluster's labels, layers, status, prune record or write error may have changed. */
  forget(key: string): void {
    const cluster = this.#options.fleet.registered(key);
    if (cluster !== undefined) for (const { byCluster } of this.#observed.values()) byCluster.delete(cluster);
  }

  /** Call it when a FleetTuning comes or goes, and when a cache fails or is back. */
  forgetAll(): void {
    this.#observed.clear();
  }

  /** Call it when a FleetTuning decides something. Returns the keys of the clusters that it selects, or that may hold some of it. */
  forgetRollout(tuning: FleetTuningObject): string[] {
    const { fleet, directory } = this.#options;
    const last = this.#observed.get(tuning.name)?.byCluster;
    this.#observed.delete(tuning.name);
    const isConcerned = (cluster: Cluster): boolean => {
      const [seen, labels] = [last?.get(cluster), observeLabels(cluster, tuning, directory)];
      return !seen || !labels || concerns(tuning, labels, seen.holding);
    };
    return fleet.all().filter(isConcerned).map(keyOf);
  }

  observe(tuning: FleetTuningObject, shards: ShardStates): Pick<RolloutInput, 'clusters' | 'targets' | 'leftOut'> {
    const { fleet, directory } = this.#options;
    const basis = [tuning.generation, tuning.status?.progress?.passedOver, shards];
    const last = this.#observed.get(tuning.name);
    const observations: Observations =
      last && isEqual(last.basis, basis) ? last : { basis, byCluster: new WeakMap(), targets: new TargetCache() };
    const { byCluster, targets } = observations;
    this.#observed.set(tuning.name, observations);

    const [clusters, unlabelled]: [RolloutCluster[], Cluster[]] = [[], []];
    for (const cluster of fleet.all()) {
      if (cluster.settings.untuned) continue;
      const seen = byCluster.get(cluster) ?? this.#observeOne(cluster, tuning, shards);
      if (seen === undefined) unlabelled.push(cluster);
      else {
        byCluster.set(cluster, seen);
        clusters.push(seen);
      }
    }
    const isIsolated = unlabelled.every((cluster) => directory.isOrphan(cluster));
    return {
      clusters,
      targets,
      leftOut: unlabelled.length > 0 ? { why: directory.labelFailure, isIsolated } : undefined,
    };
  }

  /** Nothing is known of a cluster while its labels are not. */
  #observeOne(cluster: Cluster, tuning: FleetTuningObject, shards: ShardStates): RolloutCluster | undefined {
    const { directory, statuses, prunes, writeErrors } = this.#options;
    const labels = observeLabels(cluster, tuning, directory);
    if (labels === undefined) return undefined;
    const { phase, passedOver } = tuning.status?.progress ?? {};
    const key = keyOf(cluster);
    const layers = observeLayers(cluster, this.#options);
    const otherLayers = layersOf(layers.holdings).filter(({ name }) => name !== fleetLayer(tuning.name));
    const held = prunes.of(cluster).held[layerLossId(fleetLayer(tuning.name))];
    const hold = held && !held.approved ? `its loss of tuning is held; ${approvalHint(key)}` : undefined;
    const writeError = layers.isReadable ? (writeErrors.get(key) ?? hold) : 'its ledger cannot be read; see its status';
    const status = statuses.recall(cluster);
    const holding = Object.hasOwn(layers.holdings, tuning.name) ? layers.holdings[tuning.name] : undefined;
    const isFollowed = (phase === 'Progressing' && concerns(tuning, labels, holding)) || passedOver?.includes(key);
    const seen = isFollowed ? observeNodes(layers, status, shards) : 'no rollout is under way';
    return {
      labels: labels.labels,
      namespaceLabels: labels.namespaceLabels,
      key,
      holding,
      otherLayers: [...otherLayers, ...layers.scopes],
      orphans: orphansIn(layers.holdings, this.#options.layers.tunings()),
      nodes: typeof seen === 'string' ? (writeError ?? seen) : seen,
      idle: observeIdle(layers, status?.rollCall),
      overrides: (status && statuses.get(key)?.overrides) ?? [],
      pools: layers.populatedPools,
      writeError,
    };
  }
}

function concerns({ spec, status }: FleetTuningObject, labels: ClusterLabels, holding: Holding | undefined): boolean {
  const revisions = [spec, status?.lastGood].filter((one) => typeof one === 'object');
  return holding !== undefined || revisions.some((one) => selectsCluster(one, labels));
}

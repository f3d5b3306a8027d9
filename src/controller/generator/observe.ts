import mapValues from 'lodash/mapValues.js';
import type { RevisionSpec } from '../../api/fleet-tuning.js';
import { allPools } from '../../api/names.js';
import { type Cluster, type Fleet, noteFor } from '../../fleet/cluster.js';
import { type FleetTuningObject, isRestored } from '../../fleet/layer-objects.js';
import { type FleetMetadata, isControlPlane } from '../../fleet/metadata.js';
import { keyOf } from '../../kube/resource.js';
import {
  desiredSources,
  holdingsBehind,
  layersUndelivered,
  type ObservedLayers,
  type SourceDelivery,
  scopesBehind,
} from '../../rollout/generate.js';
import { layersOf } from '../../rollout/ledger.js';
import { inheritedLayers, layerOfKept, scopesInForce } from '../../rollout/losses.js';
import { type ClusterLabels, selectorOf } from '../../rollout/revision.js';
import { type RolloutCluster, shardIsChanging, statusIsOld } from '../../rollout/targets.js';
import { layerOfScope } from '../../scopes/scope.js';
import { partsOf, sourceContentOf } from '../../tuned/layers/stack.js';
import { digestOfLayers } from '../../tuned/layers/tuned.js';
import type { StatusHead, StatusRecords } from '../status/records.js';
import type { LayerCaches } from './caches.js';

/** The generator and the rollouts read these in the same way, so that they agree on what a cluster should have. */
export interface FleetCaches {
  readonly fleet: Fleet;
  readonly layers: LayerCaches;
  readonly statuses?: StatusRecords;
  readonly directory: FleetMetadata;
}

/** It is `changing` for as long as a standby or a successor may need to take over. */
export type ShardState = 'led' | 'changing' | 'down';
/** By name, of each other shard that has a Lease. */
export type ShardStates = ReadonlyMap<string, ShardState>;

export function observeLayers(cluster: Cluster, { fleet, layers, directory, statuses }: FleetCaches): ObservedLayers {
  const object = layers.ledgerOf(cluster);
  const stored = object?.ledger;
  const isReadable = typeof stored !== 'string';
  const ledger = isReadable ? stored : undefined;
  const removed = ledger?.removed ?? [];
  const sources = layers.sourcesByPool(cluster);
  const { scopes: read, problems: scopeProblems } = layers.scopesOf(cluster);
  const declaredScopes = read?.map(layerOfScope);
  let holdings = isReadable ? (ledger?.holdings ?? holdingsBehind(sources)) : {};
  if (object && isRestored(object, noteFor(cluster)))
    holdings = mapValues(holdings, (one) => ({ ...one, isRestored: true }));
  let keptScopes = (ledger?.keptScopes ?? []).map(layerOfKept);
  const status = statuses?.recall(cluster);
  if (isReadable && status && (status.inheritedLayers ?? status.inheritedTuneds)) {
    const inherited = inheritedLayers(status, layers.knownLayersOf(cluster));
    holdings = { ...inherited.holdings, ...holdings };
    keptScopes = [...keptScopes, ...inherited.scopes];
  }
  const scopes = scopesInForce(declaredScopes ?? scopesBehind(sources), keptScopes);

  const { mode, prune } = cluster.settings;
  let delivery: SourceDelivery = mode === 'write' ? { by: 'bridge', mayPrune: prune !== 'none' } : { by: 'operator' };
  if (mode !== 'write' && fleet.observedIn(cluster.namespace).size > 1) delivery = { by: 'operators' };
  else if (mode !== 'write' && isControlPlane(cluster)) {
    // Asking starts a watch, which a fleet with no layers must not need.
    const mayHaveLayers = scopes.length + Object.keys(holdings).length + layers.tunings().length > 0;
    const pools = mayHaveLayers ? directory.nodePoolsOf(cluster) : [];
    delivery = { by: 'hypershift', pools, failure: directory.poolFailure };
  }
  const reported = layers.problemsOf(cluster);
  return {
    name: cluster.name,
    isReadable,
    isUntuned: cluster.settings.untuned,
    holdings,
    reported,
    scopes,
    declaredScopes,
    keptScopes,
    removed,
    populatedPools: status?.rollCall?.nodes
      ?.map(({ pool }) => pool)
      .concat(statuses?.get(keyOf(cluster))?.pausedPools ?? []),
    scopeProblems,
    sources,
    delivery,
  };
}

/** The labels that a FleetTuning's selectors look at, or `undefined` while those are unknown. */
export function observeLabels(
  cluster: Cluster,
  tuning: FleetTuningObject,
  directory: FleetMetadata,
): ClusterLabels | undefined {
  const spec = typeof tuning.spec === 'string' ? undefined : tuning.spec;
  const selectors = [spec, tuning.status?.lastGood, ...(spec?.rollout.stages ?? [])];
  const uses = (field: 'clusterSelector' | 'namespaceSelector'): boolean =>
    selectors.some((one: Pick<RevisionSpec, typeof field> | undefined) => selectorOf(one?.[field]).length > 0);
  const labels = uses('clusterSelector') ? directory.labelsOf(cluster) : {};
  const namespaceLabels = uses('namespaceSelector') ? directory.namespaceLabelsOf(cluster) : {};
  return labels && namespaceLabels && { labels, namespaceLabels };
}

/** The nodes on which keys are idle, unless the status is about earlier layers. All are, in a pool that can get no source. */
export function observeIdle(
  { sources, holdings, reported }: Pick<ObservedLayers, 'sources' | 'holdings' | 'reported'>,
  rollCall: StatusHead['rollCall'],
): RolloutCluster['idle'] {
  const isUndelivered = reported.some(({ reason }) => reason === layersUndelivered) && !sources.has(allPools);
  const groups = (rollCall?.nodes ?? []).flatMap((group) => {
    if (!isUndelivered || sources.has(group.pool)) return group.idle ? group : [];
    const idle = partsOf(sourceContentOf(layersOf(holdings), group.pool)).map(({ key }) => key);
    return { ...group, idle, unexcused: idle };
  });
  return groups.length > 0 && rollCall?.about === digestOfLayers(sources) ? groups : [];
}

/** A cluster's nodes as its status has them, or why that says nothing of its current layers. */
export function observeNodes(
  layers: ObservedLayers,
  status: StatusHead | undefined,
  shards: ShardStates,
): RolloutCluster['nodes'] {
  if (status === undefined) return 'no controller has reported on it; check that one covers it';
  const { controller, state, rollCall } = status;
  if (shards.get(controller.name) === 'down') return `its controller, ${controller.name}, is not running`;
  if (state === 'Unknown') return 'it cannot be reached';
  if (state === 'Paused') return 'it is paused';
  if (shards.get(controller.name) === 'changing') return shardIsChanging;
  const sources = layers.isReadable ? desiredSources(layers).sources : undefined;
  if (sources === undefined) return 'its layers cannot be generated; see its status';
  if (rollCall?.about !== digestOfLayers(sources)) return statusIsOld;
  return rollCall.nodes ?? 'its nodes cannot be seen; see its status';
}

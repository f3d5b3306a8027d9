import memoize from 'lodash/memoize.js';
import sortBy from 'lodash/sortBy.js';
import type { RevisionSpec } from '../api/fleet-tuning.js';
import type { NodeGroup } from '../api/roll-call.js';
import { flatten, fleetLayer, type Layer } from '../tuned/layers/stack.js';
import { type Holding, isSameContent, type LayerContent, layerOf, type Trial } from './ledger.js';
import { nextHolding, type RolloutOwner } from './next-holding.js';
import type { RolloutPlan } from './plan.js';
import { type ClusterLabels, contentFor, selectsCluster, setsNothing } from './revision.js';

/** One cluster, as one FleetTuning's rollout sees it. */
export interface RolloutCluster extends ClusterLabels {
  /** `namespace/name`, which is also the order of the waves. */
  readonly key: string;
  /** As its ledger has it. */
  readonly holding: Holding | undefined;
  /** The scopes, and the other FleetTunings. */
  readonly otherLayers: readonly Layer[];
  /** From a status that is about the layers that the cluster should have now, or else why there is none. */
  readonly nodes: readonly NodeGroup[] | string;
  /** The pools that have nodes, if those can be seen. */
  readonly pools?: readonly string[];
  /** Why its ledger or sources cannot be written, if that is so. */
  readonly writeError?: string;
}

/** Whether a revision sets keys, and yet selects no cluster, or only pools in which none has a node. That is most likely a slip. */
export function goesNowhere(revision: RevisionSpec, clusters: readonly RolloutCluster[]): boolean {
  const hasPool = ({ pools }: RolloutCluster): boolean =>
    revision.nodePools?.some((one) => pools?.includes(one)) ?? true;
  return !setsNothing(revision) && !clusters.some((one) => selectsCluster(revision, one) && hasPool(one));
}

/** Why a cluster's nodes are not known for a moment after any change to its layers. */
export const statusIsOld = 'its status is not yet about its current layers';

/** What a revision does to one pool, against the cluster's stable content. */
interface PoolChange {
  /** Keys whose value on the nodes changes. */
  readonly effective: readonly string[];
  /** Keys that it changes, and that another layer decides. */
  readonly overridden: readonly string[];
}

/** A cluster that the revision changes. */
export interface RolloutTarget extends RolloutCluster {
  readonly desired: LayerContent | undefined;
  /** The unproven content that it holds, of this revision or of an abandoned one. */
  readonly trial: Trial | undefined;
  /** It holds an abandoned revision, and needs only to go back to its stable content. */
  readonly isReturning: boolean;
  /** The name of the FleetTuning's layer. */
  readonly layer: string;
  readonly changeTo: (pool: string) => PoolChange;
}

/** In the order of the waves. */
export function targetsOf(
  tuning: RolloutOwner,
  plan: RolloutPlan,
  clusters: readonly RolloutCluster[],
): RolloutTarget[] {
  return sortBy(clusters, 'key').flatMap((cluster): RolloutTarget | [] => {
    const { stable, trial } = nextHolding(cluster.holding, { tuning, cluster: cluster.key, labels: cluster }) ?? {};
    const desired = contentFor(plan.revision, cluster);
    const isReturning = isSameContent(desired, stable);
    if (isReturning && trial === undefined) return [];

    const [before, after, others] = [layerOf(tuning.name, stable), layerOf(tuning.name, desired), cluster.otherLayers];
    const changeTo = memoize((pool: string): PoolChange => {
      const effective = changedKeys([...others, ...before], [...others, ...after], pool);
      return { effective, overridden: changedKeys(before, after, pool).filter((key) => !effective.includes(key)) };
    });
    return { ...cluster, desired, trial, isReturning, layer: fleetLayer(tuning.name), changeTo };
  });
}

function changedKeys(before: readonly Layer[], after: readonly Layer[], pool: string): string[] {
  const valuesIn = (layers: readonly Layer[]): Map<string, string> =>
    new Map(flatten(layers, pool).map(({ key, value, isOptional }) => [key, `${isOptional} ${value}`]));
  const [old, next] = [valuesIn(before), valuesIn(after)];
  return [...new Set([...old.keys(), ...next.keys()])].filter((key) => old.get(key) !== next.get(key));
}

export function isOnTrial({ holding }: RolloutCluster): boolean {
  return holding?.trial !== undefined;
}

/** Its trial, unless that is of an abandoned revision. */
export function currentTrial({ trial, desired }: RolloutTarget): Trial | undefined {
  return trial && isSameContent(trial.content, desired) ? trial : undefined;
}

/** The nodes on which the revision changes something, without those that have gone quiet on their way out. */
export function affectedNodes({ nodes, changeTo }: RolloutTarget): NodeGroup[] {
  if (typeof nodes === 'string') return [];
  return nodes.filter(
    ({ pool, health, leaving }) => (!leaving || health === 'degraded') && changeTo(pool).effective.length > 0,
  );
}

import difference from 'lodash/difference.js';
import memoize from 'lodash/memoize.js';
import partition from 'lodash/partition.js';
import sortBy from 'lodash/sortBy.js';
import xorBy from 'lodash/xorBy.js';
import type { Revision, RevisionSpec } from '../api/fleet-tuning.js';
import type { Override } from '../api/profile.js';
import type { NodeGroup } from '../api/roll-call.js';
import { isSameData } from '../api/stored.js';
import type { RolloutAttempt } from '../api/trial.js';
import { isBeaten } from '../tuned/layers/precedence.js';
import {
  flattenTuneds,
  fleetLayer,
  type LayeredKey,
  type LayeredTuned,
  poolsNamedBy,
  settleKeys,
  stackOf,
  strongestOf,
  withTakeovers,
} from '../tuned/layers/stack.js';
import { digestOfTuned } from '../tuned/layers/whole.js';
import {
  type HeldLayer,
  type Holding,
  hasSameKeys,
  isSameContent,
  type LayerContent,
  layerOf,
  type Trial,
} from './ledger.js';
import { nextHolding, type RolloutOwner } from './next-holding.js';
import type { Orphan } from './orphans.js';
import { type ClusterLabels, contentFor, selectsCluster, setsNothing, specHash } from './revision.js';

/** One cluster, as one FleetTuning's rollout sees it. */
export interface RolloutCluster extends ClusterLabels {
  /** `namespace/name`, which is also the order of the waves. */
  readonly key: string;
  /** As its ledger has it. */
  readonly holding: Holding | undefined;
  /** The scopes, and the other FleetTunings. */
  readonly otherLayers: readonly HeldLayer[];
  readonly orphans: readonly Orphan[];
  /** From a status that is about the layers that the cluster should have now, or else why there is none. */
  readonly nodes: readonly NodeGroup[] | string;
  /** The nodes on which keys of its current layers are idle, whether or not a rollout is under way. */
  readonly idle: readonly NodeGroup[];
  /** What layers beat on its nodes. */
  readonly overrides: readonly Override[];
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
export const statusIsOld = 'it has yet to report on the latest change to its layers';
/** Likewise, while its shard is between two leaders. */
export const shardIsChanging = 'its controller is not running, though another may be about to take over';

/** What a revision does to one pool, against the cluster's stable content. */
interface PoolChange {
  /** Keys whose value on the nodes changes. */
  readonly effective: readonly string[];
  /** Keys that it changes, and that another layer decides. */
  readonly overridden: readonly string[];
  /** Keys that no longer lie on top of the profile. Their value changes even where a default for them yields. */
  readonly uncovered: readonly string[];
  /** What changes in the whole Tuneds that the pool gets, if anything. Only with `rules` may a node come to use them, or cease to. */
  readonly tuneds?: 'texts' | 'rules';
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
  /** The rollout's, which the ledger may be yet to follow. */
  readonly attempt: RolloutAttempt;
  readonly changeTo: (pool: string) => PoolChange;
}

/** What each cluster was last found to be. One that is seen as before, under the same decisions, is not worked out again. */
export class TargetCache {
  #basis: unknown;
  #targets = new WeakMap<RolloutCluster, RolloutTarget | []>();

  /** In the order of the waves. */
  targetsOf(tuning: RolloutOwner, revision: Revision, clusters: readonly RolloutCluster[]): RolloutTarget[] {
    const { name, uid, status } = tuning;
    const basis = [name, uid, status.lastGood, status.progress, revision];
    if (!isSameData(basis, this.#basis)) [this.#basis, this.#targets] = [basis, new WeakMap()];
    return sortBy(clusters, 'key').flatMap((cluster) => {
      const target = this.#targets.get(cluster) ?? targetOf(tuning, revision, cluster) ?? [];
      this.#targets.set(cluster, target);
      return target;
    });
  }
}

export function targetOf(tuning: RolloutOwner, revision: Revision, cluster: RolloutCluster): RolloutTarget | undefined {
  const { stable, trial } = nextHolding(cluster.holding, { tuning, cluster: cluster.key, labels: cluster }) ?? {};
  const content = contentFor(revision, cluster);
  const [before, after] = [layerOf(tuning.name, stable), layerOf(tuning.name, content)];
  const changeTo = memoize((pool: string) => changeIn(pool, before, after, cluster.otherLayers));
  // To take over an orphan's keys is nothing to try where it changes no value.
  const isReturning =
    isSameContent(content, stable) ||
    (hasSameKeys(content, stable) &&
      poolsNamedBy([...after, ...cluster.otherLayers]).every((pool) => !changesNodes(changeTo(pool))));
  if (isReturning && trial === undefined) return undefined;
  const desired = isReturning ? stable : content;
  const attempt = { fleetTuning: tuning.name, attempt: tuning.status.progress?.attempt ?? '' };
  return { desired, trial, isReturning, layer: fleetLayer(tuning.name), attempt, changeTo, ...cluster };
}

function changeIn(pool: string, before: HeldLayer[], after: HeldLayer[], others: readonly HeldLayer[]): PoolChange {
  const stackWith = (layers: HeldLayer[]): LayeredKey[] => stackOf(withTakeovers(layers), pool, (key) => key);
  const [old, next] = [stackWith([...others, ...before]), stackWith([...others, ...after])];
  const effective = changedKeys(old, next);
  const onTop = (keys: LayeredKey[]): string[] => keys.flatMap(({ key, isDefault }) => (isDefault ? [] : key));
  const uncovered = difference(onTop(old), onTop(next));
  const tuneds = changeOfTuneds(pool, [...others, ...before], [...others, ...after]);
  if (others.length === 0) return { effective, overridden: [], uncovered, tuneds };
  const met = settleKeys(next).flatMap((ruling) =>
    ruling.contender.layer === after[0]?.name && !isBeaten(ruling) ? ruling.contender.key : [],
  );
  const own = changedKeys(stackWith(before), stackWith(after));
  return { effective, overridden: difference(own, effective, met), uncovered, tuneds };
}

function changesNodes({ effective, tuneds }: PoolChange): boolean {
  return effective.length > 0 || tuneds !== undefined;
}

function changeOfTuneds(pool: string, ...sides: (readonly HeldLayer[])[]): PoolChange['tuneds'] {
  const [old = [], next = []] = sides.map((layers) => flattenTuneds(withTakeovers(layers), pool));
  if (xorBy(old, next, ({ tuned }) => `${tuned.name} ${digestOfTuned(tuned)}`).length === 0) return undefined;
  const frameOf = ({ layer, tuned }: LayeredTuned): string =>
    specHash([layer, tuned.recommend, tuned.profile?.map(({ name }) => name)]);
  return xorBy(old, next, frameOf).length === 0 ? 'texts' : 'rules';
}

function changedKeys(before: readonly LayeredKey[], after: readonly LayeredKey[]): string[] {
  // A profile comes between the defaults and the others, so each part may matter.
  const holdingIn = (keys: readonly LayeredKey[]): LayeredKey[] =>
    (keys.some(({ isDefault }) => isDefault) ? partition(strongestOf(keys), 'isDefault') : [keys])
      .flatMap(settleKeys)
      .flatMap(({ contender, fate }) => (fate === 'holds' ? contender : []));
  const meaningOf = (one: LayeredKey): string => `${one.key} ${one.isOptional} ${one.isDefault} ${one.value}`;
  return [...new Set(xorBy(holdingIn(before), holdingIn(after), meaningOf).map(({ key }) => key))];
}

export function isOnTrial({ holding }: RolloutCluster): boolean {
  return holding?.trial !== undefined;
}

/** Its trial, unless that is of an abandoned revision. */
export function currentTrial({ trial, desired }: RolloutTarget): Trial | undefined {
  return trial && isSameContent(trial.content, desired) ? trial : undefined;
}

/** The nodes on which the revision changes something, without those that have gone quiet on their way out. A reboot is no way out. */
export function affectedNodes({ nodes, changeTo }: RolloutTarget): NodeGroup[] {
  if (typeof nodes === 'string') return [];
  return nodes.filter(
    ({ pool, health, leaving, awaits }) =>
      (!leaving || health === 'degraded' || (awaits && changeTo(pool).tuneds)) && changesNodes(changeTo(pool)),
  );
}

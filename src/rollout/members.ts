import memoize from 'lodash/memoize.js';
import sortBy from 'lodash/sortBy.js';
import type { NodeGroup } from '../api/roll-call.js';
import { flatten, type Layer, type LayeredKey, poolsNamedBy } from '../tuned/layers/stack.js';
import { holdingFor, type Memory } from './holding.js';
import { type Content, type Holding, isSameContent, layerOf, type Trial } from './ledger.js';
import { contentFor, type Labelled, type Plan } from './plan.js';

/** What a cluster's status says of its nodes. One that is not `seen` says why, and counts for nothing. */
export type Sight =
  { readonly state: 'seen'; readonly nodes: readonly NodeGroup[] } | { readonly state: 'unseen'; readonly why: string };

/** One cluster, as one FleetTuning's rollout sees it. */
export interface Site extends Labelled {
  /** `namespace/name`, which is also the order of the waves. */
  readonly key: string;
  /** As its ledger has it. */
  readonly holding: Holding | undefined;
  /** The scopes, and the other FleetTunings. */
  readonly otherLayers: readonly Layer[];
  /** It is `seen` only if it is about the layers that the cluster should have now. */
  readonly sight: Sight;
  /** Why its ledger or sources cannot be written, if that is so. */
  readonly obstacle?: string;
}

/** What a revision does to one pool, against the cluster's stable content. */
interface Change {
  /** Keys whose value on the nodes changes. */
  readonly effective: readonly string[];
  /** Keys that it changes, and that another layer decides. */
  readonly overridden: readonly string[];
}

/** A cluster that the revision changes. */
export interface Member {
  readonly key: string;
  readonly sight: Sight;
  readonly obstacle: string | undefined;
  readonly wanted: Content | undefined;
  /** Present once it has been given this revision's content. */
  readonly trial: Trial | undefined;
  /** Those of the unproven revision that it holds, whichever that is. */
  readonly formerWitnesses: string;
  /** It holds an abandoned revision, and needs only to go back to its stable content. */
  readonly isReturning: boolean;
  /** Pools that stand for all of its pools. */
  readonly pools: readonly string[];
  readonly changeTo: (pool: string) => Change;
}

export interface Subject {
  readonly name: string;
  readonly uid: string;
  readonly memory: Memory;
}

export function isOnTrial({ holding }: Site): boolean {
  return holding?.trial !== undefined;
}

/** In the order of the waves. */
export function membersOf({ name, uid, memory }: Subject, { revision }: Plan, sites: readonly Site[]): Member[] {
  return sortBy(sites, 'key').flatMap((site): Member[] => {
    const { key, obstacle, otherLayers } = site;
    const { stable, trial } = holdingFor(uid, memory, site, site.holding) ?? {};
    const wanted = contentFor(revision, site);
    const isReturning = isSameContent(wanted, stable);
    if (isReturning && trial === undefined) return [];

    const [before, after] = [layerOf(name, stable), layerOf(name, wanted)];
    const changeTo = memoize((pool: string): Change => {
      const changed = differingKeys(flatten(before, pool), flatten(after, pool));
      const felt = differingKeys(flatten([...otherLayers, ...before], pool), flatten([...otherLayers, ...after], pool));
      return { effective: felt, overridden: changed.filter((one) => !felt.includes(one)) };
    });
    const pools = poolsNamedBy([...otherLayers, ...before, ...after]);
    const isGiven = trial !== undefined && isSameContent(trial.content, wanted);
    return [
      {
        key,
        sight: site.sight,
        obstacle,
        wanted,
        trial: isGiven ? trial : undefined,
        formerWitnesses: trial?.witnesses ?? '',
        isReturning,
        pools,
        changeTo,
      },
    ];
  });
}

function differingKeys(a: readonly LayeredKey[], b: readonly LayeredKey[]): string[] {
  const [first, second] = [a, b].map((keys) => new Map(keys.map((one) => [one.key, `${one.isOptional} ${one.value}`])));
  return [...new Set([...a, ...b].map(({ key }) => key))].filter((key) => first?.get(key) !== second?.get(key));
}

import isEqual from 'lodash/isEqual.js';
import xor from 'lodash/xor.js';
import { acceptAnnotation, allPools, hostedPoolLabel } from '../api/names.js';
import type { PresentTuned } from '../plan/model.js';
import type { NodeTuned } from '../tuned/desired/skips.js';
import { type Layer, type LayeredKey, stackOf, strongestOf } from '../tuned/layers/stack.js';
import { agentTuneds, digestOfLayers, isLayersTuned, layeredKeysOf, poolTuneds } from '../tuned/layers/tuned.js';
import type { ProfileFile } from '../tuned/loader/model.js';
import { type Effect, effectsOn, type PoolState } from './effects.js';
import { specOf } from './hosted.js';

export type Hosted = Pick<PresentTuned, 'name' | 'labels' | 'annotations' | 'digest' | 'spec'>;

/** A change to a hosted Tuned. A delete has no `tuned`. */
export interface TunedWrite {
  readonly name: string;
  readonly tuned?: Hosted;
}

/** What a cluster's generated Tuneds are made from. Only they show a key that another layer beats. */
interface LayersChange {
  readonly before: readonly Layer[];
  readonly after: readonly Layer[];
}

interface Side {
  readonly tuneds: readonly Hosted[];
  readonly stack: readonly LayeredKey[];
}

export function afterWrites(present: readonly Hosted[], writes: readonly TunedWrite[]): Hosted[] {
  const last = new Map(writes.map(({ name, tuned }) => [name, tuned]));
  return [...present.filter(({ name }) => !last.has(name)), ...[...last.values()].filter((one) => one !== undefined)];
}

/** What plans do to nodes. Clusters mostly share their pools' Tuneds, so each distinct change is worked out once. */
export class PlanEffects {
  readonly #known = new Map<string, readonly Effect[]>();
  readonly #stock: readonly ProfileFile[];

  constructor(stock: readonly ProfileFile[] = []) {
    this.#stock = stock;
  }

  /** `present` must hold its specs. To the Node Tuning Operator, a generated Tuned is an ordinary one. */
  of(present: readonly Hosted[], writes: readonly TunedWrite[], isNto = false, layers?: LayersChange): Effect[] {
    const planned = afterWrites(present, writes);
    const touched = poolsOf(xor(present, planned));
    const reachesAll = touched.includes(allPools) || !isEqual(layers?.before, layers?.after);
    return (reachesAll ? poolsOf([...present, ...planned]) : touched).flatMap((pool) => {
      const sideOf = (tuneds: readonly Hosted[], from: readonly Layer[] = []): Side => ({
        tuneds: (isNto ? poolTuneds : agentTuneds)(tuneds, pool),
        stack: stackOf(from, pool, (key) => key),
      });
      return this.#ofPool(pool, sideOf(present, layers?.before), sideOf(planned, layers?.after), isNto);
    });
  }

  #ofPool(pool: string, before: Side, after: Side, isNto: boolean): readonly Effect[] {
    const [from, to] = [before, after].map(identityOf);
    if (from === to) return [];
    const key = [pool, isNto, from, to].join();
    const effects =
      this.#known.get(key) ?? effectsOn(pool, stateOf(before, isNto), stateOf(after, isNto), isNto, this.#stock);
    this.#known.set(key, effects);
    return effects;
  }
}

function poolsOf(tuneds: readonly Hosted[]): string[] {
  return [...new Set(tuneds.flatMap(({ labels }) => labels[hostedPoolLabel] ?? []))].toSorted();
}

function identityOf({ tuneds, stack }: Side): string {
  const each = tuneds.map(({ name, digest, annotations }) => [name, digest, annotations[acceptAnnotation]].join());
  return JSON.stringify([each.toSorted(), stack]);
}

function stateOf({ tuneds, stack }: Side, isNto: boolean): PoolState {
  const given = tuneds.filter(isLayersTuned).flatMap((one) => layeredKeysOf(specOf(one) ?? {}));
  const [has, wants] = [given, strongestOf(stack)].map((keys) =>
    digestOfLayers(new Map([[allPools, { keys, tuneds: [] }]])),
  );
  return {
    tuneds: tuneds.filter((one) => isNto || !isLayersTuned(one)).map(nodeTunedOf),
    // A generated Tuned may lag behind its layers, or be held.
    keys: has === wants ? stack : given,
  };
}

function nodeTunedOf(tuned: Hosted): NodeTuned {
  return { name: tuned.name, hostedName: tuned.name, annotations: tuned.annotations, spec: specOf(tuned) ?? {} };
}

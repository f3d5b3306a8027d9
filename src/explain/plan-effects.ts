import { acceptAnnotation, allPools, hostedPoolLabel } from '../api/names.js';
import type { Change, PresentTuned } from '../plan/model.js';
import type { NodeTuned } from '../tuned/desired/skips.js';
import { agentTuneds, isLayersTuned, layeredKeysOf, poolTuneds } from '../tuned/layers/tuned.js';
import { type Effect, effectsOn, type PoolState } from './effects.js';
import { specOf } from './hosted.js';

type Hosted = Pick<PresentTuned, 'name' | 'labels' | 'annotations' | 'digest' | 'spec'>;

/** What plans do to nodes. Clusters mostly share their pools' Tuneds, so each distinct change is worked out once. */
export class PlanEffects {
  readonly #known = new Map<string, readonly Effect[]>();

  /** `present` must hold its specs. To the Node Tuning Operator, a generated Tuned is an ordinary one. */
  of(present: readonly Hosted[], changes: readonly Change[], isNto = false): Effect[] {
    const changed = new Set(changes.map(({ name }) => name));
    const written = changes.flatMap((change) => (change.verb === 'delete' ? [] : change.tuned));
    const planned = [...present.filter(({ name }) => !changed.has(name)), ...written];
    const touched = [...present.filter(({ name }) => changed.has(name)), ...written];
    const reached = touched.some(({ labels }) => labels[hostedPoolLabel] === allPools)
      ? [...present, ...written]
      : touched;
    const pools = new Set(reached.flatMap(({ labels }) => labels[hostedPoolLabel] ?? []));
    const seenIn = isNto ? poolTuneds : agentTuneds;
    return [...pools]
      .toSorted()
      .flatMap((pool) => this.#ofPool(pool, seenIn(present, pool), seenIn(planned, pool), isNto));
  }

  #ofPool(pool: string, before: readonly Hosted[], after: readonly Hosted[], isNto: boolean): readonly Effect[] {
    const key = JSON.stringify([
      pool,
      isNto,
      ...[before, after].map((side) =>
        side.map(({ name, digest, annotations }) => [name, digest, annotations[acceptAnnotation]]),
      ),
    ]);
    const isLayers = (tuned: Hosted): boolean => !isNto && isLayersTuned(tuned);
    const stateOf = (side: readonly Hosted[]): PoolState => ({
      tuneds: side.filter((one) => !isLayers(one)).map(nodeTunedOf),
      keys: side.filter(isLayers).flatMap((one) => layeredKeysOf(specOf(one) ?? {})),
    });
    const effects = this.#known.get(key) ?? effectsOn(pool, stateOf(before), stateOf(after), isNto);
    this.#known.set(key, effects);
    return effects;
  }
}

function nodeTunedOf(tuned: Hosted): NodeTuned {
  return { name: tuned.name, hostedName: tuned.name, annotations: tuned.annotations, spec: specOf(tuned) ?? {} };
}

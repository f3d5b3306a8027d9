import { hostedPoolLabel } from '../api/names.js';
import type { Change, PresentTuned } from '../plan/model.js';
import type { PoolTuned } from '../profile/pool.js';
import { type Effect, effectsOn } from './effects.js';
import { reaches, specOf } from './hosted.js';

type Hosted = Pick<PresentTuned, 'name' | 'labels' | 'digest' | 'spec'>;

/** What plans do to nodes. Clusters mostly share their pools' Tuneds, so each distinct change is worked out once. */
export class PlanEffects {
  readonly #known = new Map<string, readonly Effect[]>();

  /** `present` must hold its specs. */
  of(present: readonly Hosted[], changes: readonly Change[]): Effect[] {
    const changed = new Set(changes.map(({ name }) => name));
    const written = changes.flatMap((change) => (change.verb === 'delete' ? [] : change.tuned));
    const planned = [...present.filter(({ name }) => !changed.has(name)), ...written];
    const touched = [...present.filter(({ name }) => changed.has(name)), ...written];
    const pools = new Set(touched.flatMap(({ labels }) => labels[hostedPoolLabel] ?? []));
    return [...pools].toSorted().flatMap((pool) => {
      const isSeen = (tuned: Hosted): boolean => reaches(tuned, pool);
      return this.#ofPool(pool, present.filter(isSeen), planned.filter(isSeen));
    });
  }

  #ofPool(pool: string, before: readonly Hosted[], after: readonly Hosted[]): readonly Effect[] {
    const key = JSON.stringify([
      pool,
      ...[before, after].map((side) => side.map(({ name, digest }) => [name, digest])),
    ]);
    const effects = this.#known.get(key) ?? effectsOn(pool, before.map(poolTunedOf), after.map(poolTunedOf));
    this.#known.set(key, effects);
    return effects;
  }
}

function poolTunedOf(tuned: Hosted): PoolTuned {
  return { name: tuned.name, hostedName: tuned.name, spec: specOf(tuned) ?? {} };
}

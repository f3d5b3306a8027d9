import type { LayerCaches } from './generator/caches.js';

/** What FleetTunings ask of every cluster's status: no roll call, one, or one without delay. */
export type Demand = 'unknown' | 'none' | 'standing' | 'urgent';

/** While their watch fails, the FleetTunings that it last saw count. */
export function demandOf({ fleetTunings }: Pick<LayerCaches, 'fleetTunings'>): Demand {
  if (!fleetTunings.isKnown && fleetTunings.failure === undefined) return 'unknown';
  const phases = Array.from(fleetTunings.store.values(), ({ status }) => status?.progress?.phase);
  if (phases.length === 0) return 'none';
  return phases.some((phase) => phase === 'Progressing' || phase === 'RollingBack') ? 'urgent' : 'standing';
}

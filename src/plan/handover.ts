import { allPools } from '../api/names.js';
import { isLayersTuned, layersTunedOf } from '../tuned/layers/tuned.js';
import { type ClusterView, keyOfTuned } from './cluster-view.js';
import type { Change } from './model.js';

/**
 * Whether a change would take layers from a pool that is moving between its own generated Tuned and `ALL`'s, before
 * the one that it moves to is written. A create waits for nothing, so no two changes wait for each other.
 */
export function awaitsHandover(change: Change, view: ClusterView): boolean {
  if (change.verb === 'create' || !isLayersTuned(change.present)) return false;
  const isOfAll = change.name === layersTunedOf(allPools);
  if (!isOfAll && change.verb === 'update') return false;

  return view.generatedSources().some(({ reading: { pool, state } }) => {
    if (pool === undefined || (pool === allPools) === isOfAll) return false;
    if (state === 'unread') return true;
    const heir = layersTunedOf(pool);
    const { changes } = view.plan(keyOfTuned(heir));
    // A pool that has its own Tuned already takes nothing from ALL's.
    return changes.some(({ name, verb }) => name === heir && (verb === 'create' || (verb === 'update' && !isOfAll)));
  });
}

import differenceBy from 'lodash/differenceBy.js';
import intersectionBy from 'lodash/intersectionBy.js';
import { allPools, hostedPoolLabel } from '../api/names.js';
import { hostedName, writtenName } from '../source/hosted-name.js';
import { type LayeredKey, layerIdOf } from '../tuned/layers/stack.js';
import { isGeneratedTuned, isLayersTuned, isWholeTuned, layeredKeysOf } from '../tuned/layers/tuned.js';
import { layerOfTuned, placeholderFor } from '../tuned/layers/whole.js';
import { keyOfTuned } from './cluster-view.js';
import type { GuardFacts } from './facts.js';
import { type Hold, hold, unlessApproved } from './hold.js';
import type { Change, Delete, Update } from './model.js';

/** The keys, each with its layer, that a change takes from a generated Tuned. */
function droppedKeys(change: Update | Delete): LayeredKey[] {
  const { layered = [] } = change.present;
  const kept = change.verb === 'delete' || layered.length === 0 ? [] : layeredKeysOf(change.tuned.spec);
  return differenceBy(layered, kept, ({ key, layer }) => `${layer} ${key}`);
}

/** The layer that a change takes a whole Tuned from, if any. */
function ousted(change: Update | Delete): string | undefined {
  const layer = isWholeTuned(change.present) ? layerOfTuned(change.present) : undefined;
  return change.verb === 'update' && layerOfTuned(change.tuned) === layer ? undefined : layer;
}

function missingSource(change: Change): Hold {
  const message = 'its generated source is missing, and it is kept until "tunebridge run" has written that again';
  return { ...hold(change, 'warning', 'PruneWaiting', message), retry: true };
}

/** A generated source may have been edited or deleted, or may lag behind its ledger. It is about to be written again. */
export function wantedLayers(change: Change, { layers }: GuardFacts): Hold | undefined {
  if (change.verb === 'create' || !isLayersTuned(change.present)) return undefined;
  const dropped = droppedKeys(change);
  if (change.verb === 'update' && dropped.length === 0) return undefined;
  const wanted = layers().keysFor(change.present.labels[hostedPoolLabel] ?? '');
  if (change.verb === 'update') {
    if (wanted && intersectionBy(dropped, wanted, ({ key, layer }) => `${layer} ${key}`).length === 0) return undefined;
    return {
      ...hold(change, 'note', 'LayersWanted', 'its generated source lacks keys that are called for'),
      retry: true,
    };
  }
  return wanted?.length === 0 ? undefined : missingSource(change);
}

/** The same for a whole Tuned, which an admin's of its name must not replace meanwhile. */
export function wantedTuned(change: Change, { layers }: GuardFacts): Hold | undefined {
  if (change.verb === 'create' || ousted(change) === undefined) return undefined;
  if (change.verb === 'update' && change.source.isGenerated) return undefined;
  const wanted = layers().tunedsFor(change.present.labels[hostedPoolLabel] ?? '');
  return (wanted?.some(({ tuned }) => tuned.name === writtenName(change.name)) ?? true)
    ? missingSource(change)
    : undefined;
}

/** A layer leaves only when the ledger says that it was removed. The generator takes up one that nobody knows. */
export function unknownLayers(change: Change, facts: GuardFacts): Hold | undefined {
  if (change.verb === 'create') return undefined;
  const pool = change.present.labels[hostedPoolLabel] ?? '';
  const losers = [...droppedKeys(change).map(({ layer }) => layer), ...[ousted(change) ?? []].flat()];
  if (losers.every((layer) => facts.layers().knows(layerIdOf(layer, pool)))) return undefined;
  const held = unlessApproved(
    change,
    facts,
    'restore',
    'it has tuning of a scope or a FleetTuning that has not come back',
  );
  return held && { ...held, retry: true };
}

/**
 * A pool that moves between its own generated Tuned and `ALL`'s keeps the one until the other is written. If that fails,
 * the other's pool says why. A create waits for nothing, so no two changes wait for each other.
 */
export function layersHandover(change: Change, { generatedSources, unmade }: GuardFacts): Hold | undefined {
  if (change.verb === 'create' || !isGeneratedTuned(change.present)) return undefined;
  const isOfAll = change.present.labels[hostedPoolLabel] === allPools;
  if (!isOfAll && change.verb === 'update') return undefined;
  const heir = generatedSources().find(({ reading: { pool, state } }) => {
    if (pool === undefined || (pool === allPools) === isOfAll) return false;
    const namesake = hostedName(writtenName(change.name), pool);
    const verb = unmade(keyOfTuned(namesake)).find(({ name }) => name === namesake)?.verb;
    // A pool that has its own Tuned already takes nothing from ALL's.
    return state === 'unread' || verb === 'create' || (verb === 'update' && !isOfAll);
  });
  return heir && { ...hold(change, 'note', 'LayersHandover', `it waits for the Tuned of ${heir.name}`), retry: true };
}

/**
 * No node may lack both a proven Tuned and the placeholder with its mark, or the removal could cut it off for good. So a
 * Tuned leaves after its placeholder has come, and a placeholder after the Tuned is back.
 */
export function placeholderHandover(change: Change, { unmade }: GuardFacts): Hold | undefined {
  if (change.verb === 'create' || ousted(change) === undefined) return undefined;
  const pool = change.present.labels[hostedPoolLabel] ?? '';
  const placeholderOf = ({ name }: Change): string => hostedName(placeholderFor(writtenName(name)).name, pool);
  const heir = unmade(keyOfTuned(change.name)).find(
    (other) =>
      other.verb !== 'delete' && (other.name === placeholderOf(change) || change.name === placeholderOf(other)),
  );
  return heir && { ...hold(change, 'note', 'LayersHandover', `it waits for the Tuned ${heir.name}`), retry: true };
}

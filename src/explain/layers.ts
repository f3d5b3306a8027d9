import isEqual from 'lodash/isEqual.js';
import sortBy from 'lodash/sortBy.js';
import type { FleetTuningStatus } from '../api/fleet-tuning.js';
import type { StringMap } from '../api/tuned.js';
import { keyOfSource } from '../plan/model.js';
import { editOfKey } from '../rollout/edits.js';
import { type HeldLayer, type Ledger, layersOf } from '../rollout/ledger.js';
import { layerOfKept } from '../rollout/losses.js';
import { combineScopes, layerOfScope, type StoredScope } from '../scopes/scope.js';
import { keyStatement } from '../tuned/desired/statements.js';
import { fleetTuningOf, type Layer, type LayeredKey, stackOf, sysctlsOf } from '../tuned/layers/stack.js';
import { parseSysctlConf } from '../tuned/sysctl/conf.js';
import type { ShownEdit } from './history.js';
import type { PlacedKey, Question } from './model.js';

/** What the management cluster has for one cluster's layers. */
export interface DeclaredLayers extends Pick<Question, 'editOf'> {
  /** Those that reach it. */
  readonly scopes: readonly (StoredScope & { readonly data: StringMap })[];
  readonly ledger?: Ledger;
  /** By name, those that can be read. */
  readonly statuses: ReadonlyMap<string, FleetTuningStatus | undefined>;
}

type TracedLayer = Layer & { readonly trace: (key: LayeredKey) => Pick<PlacedKey, 'place' | 'edit'> };

/** Every key of every layer of a pool, weakest first, with where it is written and the edit that wrote it. */
export function declaredKeys({ scopes, ledger, statuses, editOf }: DeclaredLayers, pool: string): PlacedKey[] {
  // Of two layers of one name, the earlier is the stronger.
  const narrowedFirst = sortBy(combineScopes(scopes), ({ cluster }) => cluster === undefined);
  const ofScopes = narrowedFirst.map(
    ({ pool: own, keys }): TracedLayer => ({
      ...layerOfScope({ pool: own, sysctls: sysctlsOf(keys) }),
      trace: ({ key, value }) => {
        const holder = keys.find((one) => one.key === key)?.holder;
        if (holder === undefined) return { place: {} };
        const source = keyOfSource(holder);
        const line = parseSysctlConf(holder.data.sysctls ?? '').findLast((one) => one.key === key)?.line;
        return { place: { source, line }, edit: editOf?.(source, keyStatement('sysctl', key, value)) };
      },
    }),
  );
  const ofLedger = [...layersOf(ledger?.holdings ?? {}), ...(ledger?.keptScopes ?? []).map(layerOfKept)].map(
    (layer): TracedLayer => ({
      ...layer,
      trace: (key) => ({ place: {}, edit: revisionEditOf(statuses.get(fleetTuningOf(layer.name) ?? ''), layer, key) }),
    }),
  );
  return stackOf([...ofScopes, ...ofLedger], pool, (key, { trace }) => ({ ...key, ...trace(key) }));
}

/** An earlier release recorded no edits, so of what it rolled out only the revision is known. */
function revisionEditOf(
  status: FleetTuningStatus | undefined,
  layer: HeldLayer,
  one: LayeredKey,
): ShownEdit | undefined {
  const { revision, manager, time, cause } = editOfKey(layer, one) ?? {};
  if (revision !== undefined) return { revision, manager, time, cause };
  const known = [status?.lastGood, status?.previous].find((some) => isEqual(some?.sysctls, layer.sysctls));
  return known && { revision: known.id, orEarlier: true };
}

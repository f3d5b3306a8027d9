import { managedByLabel, pruneKey, pruneLabel, savedKey, savedLabel } from '../api/names.js';
import {
  type PruneRecord,
  parsePruneRecord,
  parseSaved,
  pruneRecordSchema,
  type SavedTuneds,
  savedSchema,
} from '../api/prune.js';
import { keepUnknownFields } from '../api/stored.js';
import { objectNameFor } from '../api/syntax.js';
import { type ConfigMapContent, type ConfigMapObject, labelledConfigMaps } from '../kube/configmaps.js';
import type { Collection } from '../kube/resource.js';

/** Each document is a string if it cannot be read, and then says why. */
export type PruneObject = ConfigMapObject & { readonly record: PruneRecord | string };
export type SavedObject = ConfigMapObject & { readonly saved: SavedTuneds | string };

export function pruneNameFor(cluster: string): string {
  return objectNameFor('tunebridge-prune-', cluster);
}

export function savedNameFor(cluster: string): string {
  return objectNameFor('tunebridge-saved-', cluster);
}

export function pruneObjectsIn(namespace: string | undefined, selector: string = pruneLabel): Collection<PruneObject> {
  return labelledConfigMaps(namespace, selector, (one) => ({ ...one, record: parsePruneRecord(one.data[pruneKey]) }));
}

export function savedObjectsIn(namespace: string | undefined): Collection<SavedObject> {
  return labelledConfigMaps(namespace, savedLabel, (one) => ({ ...one, saved: parseSaved(one.data[savedKey]) }));
}

/** These keep whatever the `stored` one has that this release does not know. */
export function pruneConfigMap(record: PruneRecord, stored: ConfigMapObject | undefined): ConfigMapContent {
  const labels = { [pruneLabel]: (record.lostAt ?? record.claimedAt) ? 'counted' : 'held' };
  const document = keepUnknownFields(pruneRecordSchema, JSON.parse(stored?.data[pruneKey] ?? '{}'), record);
  return contentOf(pruneNameFor(record.cluster), labels, {
    ...stored?.data,
    [pruneKey]: `${JSON.stringify(document, undefined, 2)}\n`,
  });
}

export function savedConfigMap(saved: SavedTuneds, stored: ConfigMapObject | undefined): ConfigMapContent {
  const document = keepUnknownFields(savedSchema, JSON.parse(stored?.data[savedKey] ?? '{}'), saved);
  return contentOf(
    savedNameFor(saved.cluster),
    { [savedLabel]: 'true' },
    { ...stored?.data, [savedKey]: JSON.stringify(document) },
  );
}

function contentOf(name: string, labels: ConfigMapContent['labels'], data: ConfigMapContent['data']): ConfigMapContent {
  return { name, labels: { ...labels, [managedByLabel]: 'tunebridge' }, annotations: {}, data };
}

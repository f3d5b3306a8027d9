import { type EditHistory, editHistorySchema, editHistoryVersion } from '../api/edit.js';
import { editsLabel, managedByLabel } from '../api/names.js';
import { parseStored } from '../api/stored.js';
import type { StringMap } from '../api/tuned.js';
import { type ConfigMapContent, type ConfigMapObject, labelledConfigMaps } from '../kube/configmaps.js';
import type { Collection } from '../kube/resource.js';

/** One for each namespace. Its keys are the names of sources and scopes. */
export const historiesName = 'tunebridge-edits';

export function historiesIn(namespace: string | undefined): Collection<ConfigMapObject> {
  return labelledConfigMaps(namespace, `${editsLabel}=true`, (one) => (one.name === historiesName ? one : undefined));
}

export function historiesConfigMap(data: StringMap): ConfigMapContent {
  return {
    name: historiesName,
    labels: { [editsLabel]: 'true', [managedByLabel]: 'tunebridge' },
    annotations: {},
    data,
  };
}

/** One that cannot be read is as none, since it only informs. */
export function parseHistory(text: string | undefined): EditHistory | undefined {
  const history = text === undefined ? '' : parseStored(editHistorySchema, editHistoryVersion, text);
  return typeof history === 'string' ? undefined : history;
}

import { annotationPrefix, clusterLabel, defaultTargetNamespace } from '../api/names.js';
import type { Problem } from '../api/problem.js';
import type { Cluster } from '../fleet/cluster.js';
import { keyOfSource } from '../plan/model.js';
import type { Narrowed } from './sources/catalog.js';

/** Which of our settings do nothing for a cluster that the Node Tuning Operator writes to. */
export function ignoredSettings({ settings }: Cluster, pruneDelayMs: number, narrowed: readonly Narrowed[]): Problem[] {
  if (settings.mode !== 'observe') return [];
  const ignored = (setting: string, what: string, source?: Narrowed): Problem => ({
    severity: 'warning',
    reason: 'SettingIgnored',
    source: source && keyOfSource(source),
    message: `${setting} has no effect on a cluster that is only observed: the Node Tuning Operator ${what}; remove the setting`,
  });
  return [
    settings.paused && ignored(`${annotationPrefix}paused`, 'goes on writing'),
    settings.prune !== 'all' && ignored(`the prune policy "${settings.prune}"`, 'deletes every undeclared Tuned'),
    pruneDelayMs > 0 && ignored('--prune-delay', 'deletes at once'),
    settings.targetNamespace !== defaultTargetNamespace &&
      ignored('the target namespace', `writes to ${defaultTargetNamespace}`),
    ...narrowed.map((source) => ignored(`the label ${clusterLabel}`, 'applies every source in the namespace', source)),
  ].filter((problem) => problem !== false);
}

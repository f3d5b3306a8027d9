import type { Fleet } from '../../fleet/cluster.js';
import type { InformerGroup } from '../../kube/informer-group.js';
import type { LayerCaches } from '../generator/caches.js';
import type { MachineConfigs } from '../machine-config/cache.js';
import type { PruneLimiter } from '../prune/limiter.js';
import type { PruneRecords } from '../prune/records.js';
import type { SourceCache } from '../sources/cache.js';
import type { StatusRecords } from '../status/records.js';
import type { ClashIndex } from './clashes.js';

/** What is known of the management cluster. Every cluster's controller reads the same caches. */
export interface Caches {
  readonly informers: InformerGroup;
  readonly fleet: Fleet;
  readonly sources: SourceCache;
  readonly layers: LayerCaches;
  readonly prunes: PruneRecords;
  readonly limiter: PruneLimiter;
  readonly clashes: ClashIndex;
  /** Absent for a single pass over a single cluster, which has no use for them. */
  readonly statuses?: StatusRecords;
  /** Absent without `--machine-configs`. */
  readonly machineConfigs?: MachineConfigs;
}

import type { Cluster } from '../../fleet/cluster.js';
import type { FleetTuningObject } from '../../fleet/layer-objects.js';
import { keyOf } from '../../kube/resource.js';
import { type Holdings, layersOf } from '../../rollout/ledger.js';
import type { Sight, Site } from '../../rollout/members.js';
import { fleetLayer } from '../../tuned/layers/stack.js';
import { digestOfLayers } from '../../tuned/layers/tuned.js';
import type { StatusHead, StatusRecords } from '../status/records.js';
import type { Inputs } from './inputs.js';

export interface SiteSources {
  readonly inputs: Inputs;
  readonly records: StatusRecords;
  /** Whether the controller that wrote a status has stopped keeping it true. */
  readonly hasLapsed: (controller: StatusHead['controller']) => boolean;
  /** Why the generator's last pass over a cluster failed. */
  readonly failureOf: (clusterKey: string) => string | undefined;
}

/** `undefined` while the labels that the FleetTuning selects by are unknown. */
export function siteOf(tuning: FleetTuningObject, cluster: Cluster, from: SiteSources): Site | undefined {
  const { inputs } = from;
  const labelled = inputs.labelledFor(tuning, cluster);
  if (labelled === undefined) return undefined;
  const holdings = inputs.holdingsOf(cluster);
  const others = layersOf(holdings ?? {}).filter(({ name }) => name !== fleetLayer(tuning.name));
  const obstacle =
    holdings === undefined ? 'its ledger cannot be read; see its status' : from.failureOf(keyOf(cluster));
  return {
    ...labelled,
    obstacle,
    key: keyOf(cluster),
    holding: holdings !== undefined && Object.hasOwn(holdings, tuning.name) ? holdings[tuning.name] : undefined,
    otherLayers: [...others, ...inputs.scopeLayersOf(cluster)],
    // Only a rollout that is under way looks.
    get sight() {
      const sight = sightOf(cluster, holdings, from);
      return sight.state === 'unseen' && obstacle !== undefined ? { ...sight, why: obstacle } : sight;
    },
  };
}

function sightOf(cluster: Cluster, holdings: Holdings | undefined, { inputs, records, hasLapsed }: SiteSources): Sight {
  const unseen = (why: string): Sight => ({ state: 'unseen', why });
  const status = records.recall(cluster);
  if (status === undefined) return unseen('no controller has reported on it');
  if (hasLapsed(status.controller)) return unseen(`its controller, ${status.controller.name}, is not running`);
  if (status.state === 'Unknown') return unseen('it cannot be reached');
  if (status.state === 'Paused') return unseen('it is paused');

  const sources = holdings && inputs.wantedFor(cluster, holdings).sources;
  if (sources === undefined) return unseen('its layers cannot be generated; see its status');
  const { about, nodes } = status.rollCall ?? {};
  if (about !== digestOfLayers(sources)) return unseen('its status is not yet about its current layers');
  return nodes === undefined ? unseen('its nodes cannot be seen; see its status') : { state: 'seen', nodes };
}

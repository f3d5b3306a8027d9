import { type FleetTuningObject, fleetTunings } from '../../fleet/layer-objects.js';
import type { KubeClient } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { list } from '../../kube/list.js';
import { UsageError } from '../../runtime/errors.js';
import { typoFix } from '../../text/nearest.js';
import { retrying } from '../common/management.js';
import type { Io } from '../common/subcommand.js';
import { say } from '../common/terminal.js';

/** Tells the user if there is none of that name. */
export async function findFleetTuning(
  client: KubeClient,
  name: string,
  io: Io,
): Promise<FleetTuningObject | undefined> {
  const tuning = await retrying(() => unless('not-found', client.get(fleetTunings, name)));
  if (tuning !== undefined) return tuning;
  const names = (await allFleetTunings(client)).map((one) => one.name);
  const fix = typoFix(name, names, 'run "tunebridge rollout status" for the list');
  say(io, 'error', `there is no FleetTuning named "${name}"; ${fix}`);
  return undefined;
}

export async function allFleetTunings(client: KubeClient): Promise<readonly FleetTuningObject[]> {
  const listing = await retrying(() => unless('not-found', list(client, fleetTunings)));
  if (listing !== undefined) return listing.items;
  throw new UsageError(`${client.server} has no FleetTuning CRD; apply deploy/crds/fleettunings.yaml there`);
}

import { type FleetTuningObject, fleetTunings } from '../../fleet/layer-objects.js';
import type { KubeClient } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { list } from '../../kube/list.js';
import { UsageError } from '../../runtime/errors.js';
import { nearest } from '../../text/nearest.js';
import type { ManagementFlags } from '../common/flags.js';
import { type ExitCode, exit, type Io } from '../common/io.js';
import { retrying, withManagement } from '../common/management.js';
import { say } from '../common/terminal.js';
import { visible } from '../common/visible.js';
import { steerings } from './steering.js';
import { unreadable } from './view.js';

export function steer(verb: keyof typeof steerings, name: string, flags: ManagementFlags, io: Io): Promise<ExitCode> {
  const title = `fleettuning.tunebridge.dev/${name}`;
  const refuse = (why: string): ExitCode => {
    say(io, 'error', `cannot ${verb} ${title}: ${why}`);
    return exit.findings;
  };
  return withManagement(flags, io, ({ client }) => {
    let first: FleetTuningObject | undefined;
    return retrying(async () => {
      const tuning = await find(client, name, io);
      if (tuning === undefined) return exit.findings;
      first ??= tuning;
      const { spec, status, resourceVersion, generation } = tuning;
      if (spec === undefined || status === undefined) return refuse(unreadable);
      // A new status is no reason to stop, but a second undo on top of someone's edit would take back the wrong thing.
      if (verb === 'undo' && generation !== first.generation)
        return refuse('someone has just changed its spec; look at it, and try again');
      const steering = steerings[verb](spec, status);
      if ('refusal' in steering) return refuse(steering.refusal);
      const { said, patch, notes = [] } = steering;
      if (patch !== undefined) await client.patch(fleetTunings, tuning, { metadata: { resourceVersion }, spec: patch });
      io.stdout.write(`${title} ${said}\n`);
      for (const note of notes) io.stderr.write(`${visible(note)}\n`);
      return exit.fine;
    });
  });
}

export async function allFleetTunings(client: KubeClient): Promise<readonly FleetTuningObject[]> {
  const listing = await retrying(() => unless('not-found', list(client, fleetTunings)));
  if (listing !== undefined) return listing.items;
  throw new UsageError(`${client.server} has no FleetTuning CRD; apply deploy/crds/fleettunings.yaml there`);
}

/** Tells the user if there is none of that name. */
export async function find(client: KubeClient, name: string, io: Io): Promise<FleetTuningObject | undefined> {
  const tuning = await retrying(() => unless('not-found', client.get(fleetTunings, name)));
  if (tuning !== undefined) return tuning;
  const meant = nearest(
    name,
    (await allFleetTunings(client)).map((one) => one.name),
  );
  const fix = meant === undefined ? 'run "tunebridge rollout status" for the list' : `did you mean "${meant}"?`;
  say(io, 'error', `there is no FleetTuning named "${name}"; ${fix}`);
  return undefined;
}

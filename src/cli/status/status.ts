import sortBy from 'lodash/sortBy.js';
import { statusKey } from '../../api/names.js';
import { isError } from '../../api/problem.js';
import { type ClusterStatus, clusterStates, statusVersion } from '../../api/status.js';
import { overlapsOf } from '../../controller/status/overlaps.js';
import { clusterNameIn } from '../../fleet/statuses.js';
import { type KubeClient, list } from '../../kube/client.js';
import { type Lease, leasesIn } from '../../kube/elector.js';
import { InformerGroup } from '../../kube/informer-group.js';
import { keyOf } from '../../kube/resource.js';
import { systemClock as clock } from '../../runtime/clock.js';
import { createLogger } from '../../runtime/logger.js';
import { shutdownSignal } from '../../runtime/process.js';
import { poll, withManagement } from '../common/management.js';
import { formatData } from '../common/output.js';
import {
  livenessReader,
  namesCluster,
  type StatusObject,
  statusObjectsIn,
  unknownClusterFix,
} from '../common/statuses.js';
import { type ExitCode, exit, type Io } from '../common/subcommand.js';
import { painterFor, say } from '../common/terminal.js';
import type { StatusFlags } from './command.js';
import { clusterView, fleetView, type ShownStatus } from './view.js';

/** Shows the statuses as the controller stored them. It adds only what Leases say: who is alive, and who waits. */
export function status(flags: StatusFlags, io: Io): Promise<ExitCode> {
  const { cluster } = flags;
  return withManagement(flags, io, async ({ client }) => {
    const caches = new InformerGroup(client, clock, createLogger(flags.logLevel ?? 'error'));
    const { store } = caches.add({ collection: statusObjectsIn(flags.namespace) });
    const livenessOf = livenessReader(client);
    const withLiveness = async (one: ClusterStatus): Promise<ShownStatus> => {
      // While our own watch is broken, what we hold may be old however alive the controller is.
      const liveness = caches.isHealthy ? await livenessOf(one) : 'unknown';
      return { ...one, controller: { ...one.controller, liveness } };
    };
    const stored = (): ClusterStatus[] => Array.from(store.values(), statusIn);
    const isAsked = (one: ClusterStatus): boolean => cluster === undefined || namesCluster(cluster, keyOf(one));
    const read = async (): Promise<ShownStatus[]> => {
      const asked = stored().filter(isAsked);
      const leases = await leasesBeside(asked, client);
      const withOverlaps = (one: ClusterStatus): ClusterStatus => ({
        ...one,
        problems: [...overlapsOf(one, leases, clock.date()), ...one.problems],
      });
      return problemsFirst(await Promise.all(asked.map(withOverlaps).map(withLiveness)));
    };

    await caches.fill();
    if (cluster !== undefined && !stored().some(isAsked)) {
      const fix = unknownClusterFix(cluster, stored().map(keyOf));
      say(io, 'error', `no cluster named "${cluster}" has a status; ${fix}`);
      if (!flags.watch) return exit.findings;
    }
    let statuses = await read();
    if (flags.watch) {
      const show = changePrinter(flags, io);
      await poll(caches, { signal: shutdownSignal() }, async () => show((statuses = await read())));
    } else io.stdout.write(textOf(statuses, flags, io));
    return statuses.some(isFaulty) ? exit.findings : exit.fine;
  });
}

/** Ours, in the namespaces where these statuses' controllers have theirs. Whoever may not list them is shown the rest. */
async function leasesBeside(statuses: readonly ClusterStatus[], client: KubeClient): Promise<Lease[]> {
  const namespaces = new Set(statuses.flatMap(({ controller }) => controller.leaseNamespace ?? []));
  const lists = Array.from(namespaces, (namespace) =>
    list(client, { ...leasesIn(namespace), labelSelector: 'app.kubernetes.io/name=tunebridge' }),
  );
  return (await Promise.allSettled(lists)).flatMap((one) => (one.status === 'fulfilled' ? one.value.items : []));
}

function changePrinter(flags: StatusFlags, io: Io): (statuses: readonly ShownStatus[]) => void {
  const redraws = io.stdout.isTTY && flags.output === undefined;
  const separator = redraws ? '\x1b[H\x1b[2J' : { text: '\n', yaml: '---\n', json: '' }[flags.output ?? 'text'];
  let shown: string | undefined;
  return (statuses) => {
    // Ages move on a terminal. In a pipe they would make every second a change.
    const content = redraws ? textOf(statuses, flags, io) : JSON.stringify(statuses);
    if (content !== shown) io.stdout.write(separator + textOf(statuses, flags, io));
    shown = content;
  };
}

function textOf(clusters: readonly ShownStatus[], { cluster, output }: StatusFlags, io: Io): string {
  if (output !== undefined) return formatData({ clusters }, output);
  const paint = painterFor(io.stdout, io.env);
  if (cluster === undefined) return fleetView(clusters, clock.date(), paint);
  return clusters.map((one) => clusterView(one, clock.date(), paint)).join('\n');
}

function isFaulty({ state, problems, controller }: ShownStatus): boolean {
  return state === 'Unknown' || problems.some(isError) || controller.liveness === 'lapsed';
}

function problemsFirst(statuses: readonly ShownStatus[]): ShownStatus[] {
  return sortBy(
    statuses,
    (one) => !isFaulty(one),
    (one) => one.problems.length === 0,
    (one) => clusterStates.indexOf(one.state),
    keyOf,
  );
}

/** A status that cannot be read is shown as any other is: as an Unknown cluster with a problem. */
function statusIn({ namespace, name, status: stored }: StatusObject): ClusterStatus {
  if (typeof stored !== 'string') return { ...stored, namespace };
  const message = `${statusKey} in the ConfigMap ${name} cannot be read: ${stored}; use the controller's release of tunebridge, or delete the ConfigMap`;
  return {
    version: statusVersion,
    namespace,
    name: clusterNameIn(name),
    state: 'Unknown',
    since: new Date(0).toISOString(),
    mode: 'write',
    target: { namespace: '' },
    controller: { name: '' },
    pools: [],
    problems: [{ severity: 'error', reason: 'StatusUnreadable', message }],
  };
}

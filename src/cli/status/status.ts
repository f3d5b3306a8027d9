import { statusKey } from '../../api/names.js';
import { type ClusterStatus, parseStatus, statusVersion } from '../../api/status.js';
import { clusterNameIn, statusesIn } from '../../controller/status/configmap.js';
import { KubeClient } from '../../kube/client.js';
import { InformerGroup } from '../../kube/informer-group.js';
import { loadAccess } from '../../kube/kubeconfig.js';
import { isHeldAt, leasesIn } from '../../kube/lease.js';
import { keyOf, type Versioned } from '../../kube/resource.js';
import { systemClock as clock, sleep } from '../../runtime/clock.js';
import { createLogger } from '../../runtime/logger.js';
import { shutdownSignal } from '../../runtime/shutdown.js';
import { nearest } from '../../text/nearest.js';
import type { ManagementFlags, OutputFormat } from '../common/flags.js';
import { type ExitCode, exit, type Io } from '../common/io.js';
import { formatData } from '../common/output.js';
import { painterFor, say } from '../common/terminal.js';
import { clusterView, fleetView, isFaulty, type Liveness, problemsFirst, type Standing } from './view.js';

export interface StatusFlags extends ManagementFlags {
  readonly cluster?: string;
  readonly watch?: boolean;
  readonly output?: OutputFormat;
}

type Stored = Versioned & { readonly status: ClusterStatus | string };

const redrawMs = 500;
const leasePollMs = 2000;

export async function status(flags: StatusFlags, io: Io): Promise<ExitCode> {
  const client = new KubeClient((await loadAccess(flags, io.env)).endpoint, { clock });
  const caches = new InformerGroup(client, clock, createLogger(flags.logLevel ?? 'error'));
  const { store } = caches.add({ collection: statusesIn(flags.namespace, (text) => ({ status: parseStatus(text) })) });
  const leases = new Leases(client);
  const read = async (): Promise<Standing[]> => {
    const statuses = [...store.values()].map(statusIn);
    const wanted = statuses.filter(
      (one) => flags.cluster === undefined || [one.name, keyOf(one)].includes(flags.cluster),
    );
    // While our own watch is broken, what we hold may be old however alive the controller is.
    const livenessOf = (one: ClusterStatus): Promise<Liveness> =>
      caches.isHealthy ? leases.liveness(one) : Promise.resolve('unknown');
    return problemsFirst(
      await Promise.all(
        wanted.map(async (one) => ({ ...one, controller: { ...one.controller, liveness: await livenessOf(one) } })),
      ),
    );
  };

  try {
    await caches.fill();
    let standings = await read();
    if (flags.cluster !== undefined && standings.length === 0) {
      const meant = nearest(
        flags.cluster,
        [...store.values()].map(statusIn).flatMap((one) => [one.name, keyOf(one)]),
      );
      const fix = meant === undefined ? 'run "tunebridge status" for the list' : `did you mean "${meant}"?`;
      say(io, 'error', `no cluster named "${flags.cluster}" has a status; ${fix}`);
      if (!flags.watch) return exit.findings;
    }
    if (flags.watch) standings = await follow(read, caches, flags, io);
    else io.stdout.write(render(standings, flags, io));
    return standings.some(isFaulty) ? exit.findings : exit.fine;
  } finally {
    client.close();
  }
}

/** Prints each change until it is interrupted. Returns what it last printed. */
async function follow(
  read: () => Promise<Standing[]>,
  caches: InformerGroup,
  flags: StatusFlags,
  io: Io,
): Promise<Standing[]> {
  const interrupted = shutdownSignal();
  const redraws = io.stdout.isTTY && flags.output === undefined;
  const separator = redraws ? '\x1b[H\x1b[2J' : flags.output === 'yaml' ? '---\n' : flags.output ? '' : '\n';
  caches.start(interrupted);
  let standings: Standing[] = [];
  let shown: string | undefined;
  while (!interrupted.aborted) {
    standings = await read();
    // Ages move on a terminal. In a pipe they would make every second a change.
    const content = redraws ? render(standings, flags, io) : JSON.stringify(standings);
    if (content !== shown) io.stdout.write(separator + render(standings, flags, io));
    shown = content;
    await sleep(clock, redrawMs, interrupted);
  }
  return standings;
}

function render(standings: readonly Standing[], flags: StatusFlags, io: Io): string {
  if (flags.output !== undefined) return formatData({ clusters: standings }, flags.output);
  const paint = painterFor(io.stdout, io.env);
  if (flags.cluster === undefined) return fleetView(standings, clock.date(), paint);
  return standings.map((standing) => clusterView(standing, clock.date(), paint)).join('\n');
}

function statusIn({ namespace, name, status: stored }: Stored): ClusterStatus {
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

/** Reads each Lease once for all its clusters, and again when the reading is old. */
class Leases {
  readonly #client: KubeClient;
  readonly #readings = new Map<string, { readonly atMs: number; readonly liveness: Promise<Liveness> }>();

  constructor(client: KubeClient) {
    this.#client = client;
  }

  liveness({ controller: { name, leaseNamespace } }: ClusterStatus): Promise<Liveness> {
    if (leaseNamespace === undefined) return Promise.resolve('unknown');
    const key = keyOf({ namespace: leaseNamespace, name });
    const known = this.#readings.get(key);
    if (known !== undefined && clock.elapsedMs() - known.atMs < leasePollMs) return known.liveness;
    const liveness = this.#client.get(leasesIn(leaseNamespace), name).then(
      (lease): Liveness => (lease !== undefined && isHeldAt(lease, clock.date()) ? 'alive' : 'lapsed'),
      (): Liveness => 'unknown',
    );
    this.#readings.set(key, { atMs: clock.elapsedMs(), liveness });
    return liveness;
  }
}

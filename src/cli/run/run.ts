import { generatorAnnotation } from '../../api/names.js';
import type { ControllerContext, Telemetry } from '../../controller/context.js';
import { LayerClaims, layersLeaseOf } from '../../controller/generator/claims.js';
import { LayersController } from '../../controller/generator/controller.js';
import { type PrometheusAddress, PrometheusSession } from '../../controller/generator/prometheus.js';
import { AgentWaves } from '../../controller/install/waves.js';
import { Manager } from '../../controller/manager/manager.js';
import type { Scrape } from '../../controller/manager/metrics.js';
import { overlapNote } from '../../controller/status/overlaps.js';
import { KubeClient } from '../../kube/client.js';
import { Elector } from '../../kube/elector.js';
import { EventRecorder } from '../../kube/events.js';
import { type Access, loadAccess } from '../../kube/kubeconfig.js';
import { lead, type Service } from '../../kube/leadership.js';
import { LeaseReader } from '../../kube/lease-reader.js';
import { systemClock as clock } from '../../runtime/clock.js';
import { UsageError } from '../../runtime/errors.js';
import { keepHeapSmall, steerHeap } from '../../runtime/heap.js';
import { listen, probe, type Route } from '../../runtime/http.js';
import { createLogger, type Logger } from '../../runtime/logger.js';
import { aborted, shutdownSignal } from '../../runtime/process.js';
import { processIdentity } from '../../runtime/process-identity.js';
import { Watchdog } from '../../runtime/watchdog.js';
import { assemble } from '../common/assemble.js';
import { controllerName } from '../common/identity.js';
import { type ExitCode, exit, type Io } from '../common/subcommand.js';
import { agentReleaseFrom } from './agent-install.js';
import type { RunFlags } from './command.js';

/** About a tenth of what a cluster takes anyway. */
const youngBytesPerCluster = 20 * 1024;
const maxYoungBytes = 32 * 2 ** 20;
/** The least that to serve a cluster adds to the heap. */
const heapBytesPerCluster = 40 * 1024;

export async function run(flags: RunFlags, io: Io): Promise<ExitCode> {
  keepHeapSmall();
  const shutdown = shutdownSignal();
  const logger = createLogger(flags.logLevel ?? 'info');
  const access = await loadAccess(flags, io.env);
  const prometheus = await prometheusFrom(flags);
  const release = await agentReleaseFrom(flags);
  const watchdog = new Watchdog(clock);
  const metrics = flags.metricsBindAddress
    ? new (await import('../../controller/manager/metrics.js')).Metrics(watchdog)
    : undefined;
  const telemetry: Telemetry = metrics ?? { queue: watchdog };

  const name = controllerName(flags, access.namespace);
  const fleetName = controllerName({ ...flags, shard: undefined, shardSelector: undefined }, access.namespace);
  // A dry run that held a Lease would keep the real controller from working.
  const elects = !flags.dryRun;
  const isShard = elects && name !== fleetName;
  // Leases have their own connection, so that no burst of other work delays a renewal.
  const client = new KubeClient(access.endpoint, { clock });
  const leases = new LeaseReader(client, clock);
  const leaseNamespace = await leaseNamespaceFor(flags, access.namespace, name, leases);
  const candidate = { client, clock, logger, identity: processIdentity(), namespace: leaseNamespace };
  const notes = { [generatorAnnotation]: fleetName };
  const elector: Elector | undefined = elects
    ? new Elector({ ...candidate, name, annotations: () => ({ ...notes, ...overlapNote(manager.overlaps()) }) })
    : undefined;
  const mayWrite = elector && (() => elector.isLeader);
  const assembly = await assemble(flags, access, { command: 'run', logger, telemetry, mayWrite });
  const { context, caches } = assembly;
  const { informers, fleet, layers, statuses } = caches;
  const identity = { name, leaseNamespace };
  const waves = release && statuses && new AgentWaves({ clock, informers, fleet, statuses, version: release.version });
  const agentInstall = waves && { release, waves, soakMs: flags.agentSoak };
  const manager: Manager = new Manager({ context, caches, identity, agentInstall });
  steerHeap(() => ({
    youngBytes: Math.min(fleet.size * youngBytesPerCluster, maxYoungBytes),
    comingBytes: manager.unstarted * heapBytesPerCluster,
    isHurried: manager.isStarting,
  }));
  const watching = new AbortController();

  // Shards elect the one that drives rollouts, which needs no lead in its own shard. A controller without shards goes first.
  let isYielding = false;
  const runsUnsharded = async (): Promise<boolean> => {
    const { isHeld, failure } = await leases.read(leaseNamespace, fleetName);
    isYielding = isHeld && failure === undefined;
    return isYielding;
  };
  const layersElector = isShard
    ? new Elector({ ...candidate, name: layersLeaseOf(fleetName), annotations: () => notes, mustYield: runsUnsharded })
    : undefined;
  const apart = layersElector && writersUnder(layersElector, access, context);
  // The queue's metrics are about pools.
  const driverContext = { ...context, ...apart, telemetry: { queue: watchdog } };
  const drivers: Service[] = [];
  if (!context.dryRun && statuses !== undefined) {
    const shared = { fleet, layers, statuses, prunes: caches.prunes, name: fleetName };
    const driving = { ...shared, claims: new LayerClaims({ ...shared, leases, controller: identity }) };
    drivers.push(
      new LayersController({
        ...driving,
        context: driverContext,
        prometheus,
        shardName: name,
        signal: watching.signal,
      }),
    );
  }

  const { healthProbeBindAddress: probes, metricsBindAddress: scrapes } = flags;
  const routes: Route[] = [];
  if (probes) {
    const unready = (): string | undefined => {
      // So a rolling upgrade keeps the pods that work.
      if (elector?.isBarred) return `the Lease ${leaseNamespace}/${name} cannot be taken; see the log`;
      return informers.isFilled
        ? undefined
        : 'the management cluster has not been listed yet; if that lasts, see the log';
    };
    routes.push(
      probe(probes, '/healthz', () => watchdog.fault),
      probe(probes, '/readyz', unready),
    );
  }
  if (scrapes && metrics !== undefined) {
    const observe = (): Scrape => ({
      snapshots: manager.snapshots.latest(),
      registered: fleet.size,
      backlog: manager.backlog(),
      fleetTunings: layers.tunings(),
      managementIsHealthy: informers.isFilled && informers.isHealthy,
      // A Lease that is rightly left free must not look like one that lacks a leader.
      elections: [elector, isYielding ? undefined : layersElector].filter((one) => one !== undefined),
    });
    routes.push({
      address: scrapes,
      path: '/metrics',
      answer: async () => ({ code: 200, ...(await metrics.scrape(observe())) }),
    });
  }
  const closeListeners = await listen(routes);

  informers.start(watching.signal);
  // A dry run generates nothing, and so needs no permission for FleetTunings.
  if (!context.dryRun) layers.fleetTunings.start(watching.signal);
  await informers.filled(shutdown);
  await Promise.race([fleet.complete(), aborted(shutdown)]);
  const leadUnder = (lease: Elector | undefined, services: Service[], log: Logger): Promise<void> =>
    lead(
      { context: { clock, logger: log }, election: lease && { elector: lease, caches: informers }, services },
      shutdown,
    );
  await Promise.all([
    leadUnder(elector, isShard ? [manager] : [manager, ...drivers], logger),
    isShard && leadUnder(layersElector, drivers, logger.child({ lease: 'layers' })),
  ]);

  watching.abort();
  waves?.close();
  closeListeners();
  client.close();
  apart?.management.close();
  await Promise.all([apart?.events.close(), assembly.close()]);
  return exit.fine;
}

/** A file that cannot be used stops the start, and not a rollout weeks later. */
async function prometheusFrom(flags: RunFlags): Promise<PrometheusAddress | undefined> {
  const { prometheusUrl: url, prometheusTokenFile: tokenFile, prometheusCaFile: caFile } = flags;
  if (url === undefined) {
    if ((tokenFile ?? caFile) === undefined) return undefined;
    throw new UsageError('--prometheus-token-file and --prometheus-ca-file need --prometheus-url; give it too');
  }
  const address = { url, tokenFile, caFile };
  (await PrometheusSession.open(address, clock)).close();
  return address;
}

/** An account that is confined to the namespace of `-n` has its Lease there, unless a flag has asked for the usual place. */
async function leaseNamespaceFor(flags: RunFlags, usual: string, name: string, leases: LeaseReader): Promise<string> {
  const { leaderElectionNamespace: given, namespace = usual } = flags;
  if (given !== undefined || flags.leaderElect || flags.dryRun || namespace === usual) return given ?? usual;
  const isForbidden = async (home: string): Promise<boolean> =>
    (await leases.read(home, name)).failure?.kind === 'forbidden';
  return (await isForbidden(usual)) && !(await isForbidden(namespace)) ? namespace : usual;
}

/** What writes while this Lease is held, whoever leads the shard. */
function writersUnder(
  elector: Elector,
  { endpoint }: Access,
  { logger, telemetry }: ControllerContext,
): { management: KubeClient; events: EventRecorder } {
  const management = new KubeClient(endpoint, {
    clock,
    mayWrite: () => elector.isLeader,
    onRequest: (method, code) => telemetry?.requested?.('management', method, code),
  });
  return { management, events: new EventRecorder({ client: management, clock, logger, maxAttempts: 20 }) };
}

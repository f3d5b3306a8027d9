import { createHash, randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { formatSelector } from '../../api/selector.js';
import type { ControllerContext, Telemetry } from '../../controller/context.js';
import { LayersController } from '../../controller/generator/controller.js';
import { wholeFleet } from '../../controller/generator/rollouts.js';
import { Manager } from '../../controller/manager/manager.js';
import { KubeClient } from '../../kube/client.js';
import { Elector } from '../../kube/elector.js';
import { EventRecorder } from '../../kube/events.js';
import { type Access, loadAccess } from '../../kube/kubeconfig.js';
import { lead, showAlive } from '../../kube/leadership.js';
import { systemClock as clock } from '../../runtime/clock.js';
import { listen, probe, type Route } from '../../runtime/http.js';
import { createLogger } from '../../runtime/logger.js';
import { aborted, keepHeapSmall, shutdownSignal } from '../../runtime/process.js';
import { Watchdog } from '../../runtime/watchdog.js';
import { assemble } from '../common/assemble.js';
import { type ExitCode, exit, type Io } from '../common/subcommand.js';
import type { RunFlags } from './command.js';

export async function run(flags: RunFlags, io: Io): Promise<ExitCode> {
  keepHeapSmall();
  const shutdown = shutdownSignal();
  const logger = createLogger(flags.logLevel ?? 'info');
  const access = await loadAccess(flags, io.env);
  const watchdog = new Watchdog(clock);
  const metrics = flags.metricsBindAddress
    ? new (await import('../../controller/manager/metrics.js')).Metrics(watchdog)
    : undefined;
  const telemetry: Telemetry = metrics ?? { queue: watchdog };

  // A dry run that held the Lease would keep the real controller from working.
  const elects = flags.leaderElect === true && !flags.dryRun;
  const name = controllerName(flags, access.namespace);
  const fleetName = controllerName({ ...flags, shardSelector: undefined }, access.namespace);
  const leaseNamespace = flags.leaderElectionNamespace ?? access.namespace;
  // Leases have their own connection, so that no burst of other work delays a renewal.
  const client = new KubeClient(access.endpoint, { clock });
  const identity = `${hostname()}_${randomUUID()}`;
  const electorOf = (lease: string): Elector =>
    new Elector({ client, clock, logger, name: lease, identity, namespace: leaseNamespace });
  const elector = elects ? electorOf(name) : undefined;
  // A rollout must not take the last report of a shard that has died for news.
  const heartbeat = name === fleetName || elects || flags.dryRun ? undefined : electorOf(name);

  const assembly = await assemble(flags, access, {
    command: 'run',
    logger,
    telemetry,
    mayWrite: elector && (() => elector.isLeader),
  });
  const { context, caches } = assembly;
  const { informers, fleet, layers, statuses } = caches;
  const watching = new AbortController();
  const manager = new Manager({
    context,
    caches,
    identity: { name, leaseNamespace: (elector ?? heartbeat) && leaseNamespace },
  });

  // Shards always elect the one that drives, whether or not each has replicas. That needs no lead in its own shard.
  const layersElector = name === fleetName ? undefined : electorOf(`${fleetName}-layers`);
  const apart = layersElector && !context.dryRun ? writersUnder(layersElector, access, context) : undefined;
  const drivers =
    context.dryRun || statuses === undefined
      ? []
      : [
          new LayersController({
            // The queue's metrics are about pools.
            context: { ...context, ...apart, telemetry: { queue: watchdog } },
            fleet,
            layers,
            statuses,
            name: fleetName,
            shardName: name,
            signal: watching.signal,
          }),
        ];

  const routes: Route[] = [];
  if (flags.healthProbeBindAddress) {
    routes.push(
      probe(flags.healthProbeBindAddress, '/healthz', () => watchdog.fault),
      probe(flags.healthProbeBindAddress, '/readyz', () =>
        informers.isFilled ? undefined : 'the management caches are not filled',
      ),
    );
  }
  if (flags.metricsBindAddress && metrics !== undefined) {
    const answer: Route['answer'] = async () => {
      const election = elector && { name, isLeader: elector.isLeader };
      const managementIsHealthy = informers.isFilled && informers.isHealthy;
      return {
        code: 200,
        ...(await metrics.scrape({
          snapshots: manager.snapshots.latest(),
          fleetTunings: layers.tunings(),
          managementIsHealthy,
          election,
        })),
      };
    };
    routes.push({ address: flags.metricsBindAddress, path: '/metrics', answer });
  }
  const closeListeners = await listen(routes);

  informers.start(watching.signal);
  // A dry run generates nothing, and so needs no permission for FleetTunings.
  if (!context.dryRun) layers.fleetTunings.start(watching.signal);
  await informers.filled(shutdown);
  await Promise.race([fleet.complete(), aborted(shutdown)]);
  const services = apart ? [manager] : [manager, ...drivers];
  await Promise.all([
    heartbeat && showAlive(heartbeat, shutdown),
    lead({ context, election: elector && { elector, caches: informers }, services }, shutdown),
    apart &&
      layersElector &&
      lead(
        {
          context: { ...context, logger: logger.child({ lease: 'layers' }) },
          election: { elector: layersElector, caches: informers },
          services: drivers,
        },
        shutdown,
      ),
  ]);

  watching.abort();
  closeListeners();
  client.close();
  apart?.management.close();
  await Promise.all([apart?.events.close(), assembly.close()]);
  return exit.fine;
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

/** Names the Lease too. Processes that cover the same clusters get the same name, and so take turns. */
function controllerName(flags: RunFlags, contextNamespace: string): string {
  const single =
    flags.hostedKubeconfig === undefined ? '' : `${flags.namespace ?? contextNamespace}/${flags.cluster ?? ''}`;
  const selectors = [flags.shardSelector, flags.namespaceSelector].map((selector = []) => formatSelector(selector));
  const scope = [single || (flags.namespace ?? ''), ...selectors];
  if (scope.every((part) => part === '')) return wholeFleet;
  return `tunebridge-${createHash('sha256').update(scope.join('\n')).digest('hex').slice(0, 10)}`;
}

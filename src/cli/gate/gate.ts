import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { GateCaches } from '../../gate/caches.js';
import { Gate } from '../../gate/gate.js';
import { KubeClient } from '../../kube/client.js';
import { Elector } from '../../kube/elector.js';
import { EventRecorder } from '../../kube/events.js';
import { loadAccess } from '../../kube/kubeconfig.js';
import { lead } from '../../kube/leadership.js';
import { systemClock as clock } from '../../runtime/clock.js';
import { keepHeapCompact, keepHeapSmall } from '../../runtime/heap.js';
import { type HttpReply, listen, probe, type Route } from '../../runtime/http.js';
import { createLogger } from '../../runtime/logger.js';
import { shutdownSignal } from '../../runtime/process.js';
import { Watchdog } from '../../runtime/watchdog.js';
import { type ExitCode, exit, type Io } from '../common/subcommand.js';
import type { GateFlags } from './command.js';

export async function gate(flags: GateFlags, io: Io): Promise<ExitCode> {
  keepHeapSmall();
  keepHeapCompact();
  const { namespace, targetNamespace, nodepoolLabel: nodePoolLabel } = flags;
  const { healthProbeBindAddress: probes, metricsBindAddress: scrapes } = flags;
  const shutdown = shutdownSignal();
  const logger = createLogger(flags.logLevel ?? 'info');
  const access = await loadAccess(flags, io.env);

  // The Lease has its own connection, so that no burst of other work delays a renewal.
  const leaseClient = new KubeClient(access.endpoint, { clock });
  const lease = {
    name: namespace === undefined ? 'tunebridge-gate' : `tunebridge-gate-${namespace}`,
    namespace: flags.leaderElectionNamespace ?? access.namespace,
    identity: `${hostname()}_${randomUUID()}`,
  };
  const elector = flags.leaderElect ? new Elector({ ...lease, client: leaseClient, clock, logger }) : undefined;
  const client = new KubeClient(access.endpoint, { clock, mayWrite: elector && (() => elector.isLeader) });
  const context = { client, clock, logger };
  const caches = new GateCaches({ ...context, namespace, targetNamespace });
  const events = new EventRecorder({ ...context, maxAttempts: 20 });
  const watchdog = new Watchdog(clock);
  const metrics = scrapes ? new (await import('../../gate/metrics.js')).GateMetrics() : undefined;
  const service = new Gate({ ...context, caches, events, nodePoolLabel, observer: watchdog, metrics });

  const routes: Route[] = [];
  if (probes) {
    routes.push(
      probe(probes, '/healthz', () => watchdog.fault),
      probe(probes, '/readyz', () => (caches.group.isFilled ? undefined : 'the caches are not filled')),
    );
  }
  if (scrapes && metrics !== undefined) {
    const answer = async (): Promise<HttpReply> => {
      const seesAll = caches.group.isFilled && caches.group.isHealthy;
      const election = elector && { name: lease.name, isLeader: elector.isLeader };
      return { code: 200, ...(await metrics.scrape({ ...service.summary(), seesAll, election })) };
    };
    routes.push({ address: scrapes, path: '/metrics', answer });
  }
  const closeListeners = await listen(routes);

  const watching = new AbortController();
  caches.group.start(watching.signal);
  // A process that cannot see must not take the Lease from one that can.
  if (elector !== undefined) await caches.group.filled(shutdown);
  await lead({ context, services: [service], election: elector && { elector, caches: caches.group } }, shutdown);

  watching.abort();
  closeListeners();
  leaseClient.close();
  client.close();
  await events.close();
  return exit.fine;
}

import { defaultPruneLimit } from '../../api/prune.js';
import type { Caches } from '../../controller/cluster/caches.js';
import { ClashIndex } from '../../controller/cluster/clashes.js';
import type { ControllerContext } from '../../controller/context.js';
import { LayerCaches } from '../../controller/generator/caches.js';
import { MachineConfigs } from '../../controller/machine-config/cache.js';
import { PruneRecords } from '../../controller/prune/records.js';
import { SourceCache } from '../../controller/sources/cache.js';
import { StatusRecords } from '../../controller/status/records.js';
import { singleFleet, unnamedCluster } from '../../fleet/cluster.js';
import { Discovery } from '../../fleet/discovery.js';
import { KubeClient } from '../../kube/client.js';
import { EventRecorder } from '../../kube/events.js';
import { InformerGroup } from '../../kube/informer-group.js';
import { type Access, loadRotatingEndpoint } from '../../kube/kubeconfig.js';
import { TlsContexts } from '../../kube/tls-contexts.js';
import { BackgroundTimers } from '../../runtime/background-timers.js';
import { systemClock } from '../../runtime/clock.js';
import { UsageError } from '../../runtime/errors.js';
import type { BridgeFlags } from './flags.js';

/** The parts that `run`, `sync` and `diff` share, built and not yet started. */
export interface Assembly {
  readonly context: ControllerContext;
  readonly caches: Caches;
  /** The one namespace that is covered, if it is not all of them. */
  readonly namespace: string | undefined;
  close(): Promise<void>;
}

export async function assemble(
  flags: BridgeFlags,
  access: Access,
  base: Pick<ControllerContext, 'command' | 'logger' | 'telemetry' | 'mayWrite'> &
    Partial<Pick<ControllerContext, 'clock'>>,
): Promise<Assembly> {
  const { command, logger, mayWrite, telemetry, clock = systemClock } = base;
  const { hostedKubeconfig, targetNamespace, prune, mode, nodepoolLabel: nodePoolLabel } = flags;
  if (hostedKubeconfig === undefined && flags.cluster !== undefined) {
    throw new UsageError(
      '--cluster names the cluster of --hosted-kubeconfig; to cover part of the fleet, use -n or --shard-selector',
    );
  }
  const tlsContexts = new TlsContexts();
  const management = new KubeClient(access.endpoint, {
    clock,
    tlsContexts,
    mayWrite,
    onRequest: (method, code) => telemetry?.requested?.('management', method, code),
  });
  const dryRun = command === 'diff' || flags.dryRun === true;
  const maxAttempts = command === 'run' ? 20 : 1;
  const events = dryRun ? undefined : new EventRecorder({ client: management, clock, logger, maxAttempts });
  const pruning = {
    pruneDelayMs: flags.pruneDelay ?? 0,
    adoptionDelayMs: flags.adoptionDelay ?? 0,
    pruneLimit: flags.pruneLimit ?? defaultPruneLimit,
    pruneWindowMs: flags.pruneWindow,
  };
  const informers = new InformerGroup(management, clock, logger);

  const namespace = hostedKubeconfig === undefined ? flags.namespace : (flags.namespace ?? access.namespace);
  const fleet =
    hostedKubeconfig === undefined
      ? new Discovery({
          ...flags,
          client: management,
          caches: informers,
          clock,
          kinds: flags.discover,
          defaults: { targetNamespace, prune, mode, nodePoolLabel },
        })
      : singleFleet(
          {
            namespace: flags.namespace ?? access.namespace,
            name: flags.cluster ?? unnamedCluster,
            settings: { targetNamespace, prune, mode: mode === 'auto' ? 'write' : mode, paused: false, nodePoolLabel },
            endpoint: await loadRotatingEndpoint(hostedKubeconfig),
            problems: [],
          },
          flags.cluster !== undefined,
        );
  const context = {
    ...base,
    ...pruning,
    dryRun,
    management,
    tlsContexts,
    clock,
    events,
    background: new BackgroundTimers(clock),
  };
  const sources = new SourceCache(context, informers, fleet, namespace);
  const statuses =
    command === 'run' || hostedKubeconfig === undefined
      ? new StatusRecords(management, informers, namespace)
      : undefined;
  // A cluster is given a name to tell it from others that read the same sources.
  const peers = flags.cluster === undefined ? undefined : { count: () => statuses?.clusterKeys().length ?? 1 };
  const prunes = new PruneRecords(context, informers, fleet, namespace, peers);
  const caches: Caches = {
    prunes,
    limiter: prunes.limiter,
    informers,
    fleet,
    sources,
    statuses,
    layers: new LayerCaches(context, informers, fleet, namespace),
    clashes: new ClashIndex(fleet, statuses),
    machineConfigs: flags.machineConfigs ? new MachineConfigs(context, informers, fleet, namespace) : undefined,
  };
  const close = async (): Promise<void> => {
    sources.close();
    caches.machineConfigs?.close();
    management.close();
    await Promise.all([events?.close(), fleet.close()]);
  };
  return { context, caches, namespace, close };
}

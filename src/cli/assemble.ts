import { Catalog } from '../controller/catalog.js';
import type { Context } from '../controller/context.js';
import type { Roster } from '../fleet/cluster.js';
import { singleRoster } from '../fleet/single.js';
import { KubeClient } from '../kube/client.js';
import { EventRecorder } from '../kube/events.js';
import { InformerGroup } from '../kube/informer-group.js';
import { type Access, loadRotatingEndpoint } from '../kube/kubeconfig.js';
import { TlsContexts } from '../kube/tls-contexts.js';
import { systemClock as clock } from '../runtime/clock.js';
import { UsageError } from '../runtime/errors.js';
import type { BridgeFlags } from './flags.js';

/** The parts that `run`, `sync` and `diff` share, built and not yet started. */
export interface Assembly {
  readonly context: Context;
  readonly caches: InformerGroup;
  readonly roster: Roster;
  readonly catalog: Catalog;
  /** The one namespace that is covered, if it is not all of them. */
  readonly namespace: string | undefined;
  close(): Promise<void>;
}

const unnamedCluster = 'hosted';

export async function assemble(
  flags: BridgeFlags,
  access: Access,
  base: Pick<Context, 'command' | 'logger' | 'telemetry' | 'mayWrite'>,
): Promise<Assembly> {
  const { command, logger, mayWrite } = base;
  const tlsContexts = new TlsContexts();
  const management = new KubeClient(access.endpoint, { clock, tlsContexts, mayWrite });
  const dryRun = command === 'diff' || flags.dryRun === true;
  const maxAttempts = command === 'run' ? 20 : 1;
  const events = dryRun ? undefined : new EventRecorder({ client: management, clock, logger, maxAttempts });
  const context = { ...base, dryRun, pruneDelayMs: flags.pruneDelay ?? 0, management, tlsContexts, clock, events };
  const caches = new InformerGroup(management, clock, logger);

  if (flags.hostedKubeconfig === undefined) throw new UsageError('pass --hosted-kubeconfig');
  const namespace = flags.namespace ?? access.namespace;
  const roster = singleRoster(
    {
      namespace,
      name: flags.cluster ?? unnamedCluster,
      settings: { targetNamespace: flags.targetNamespace, mode: 'write', prune: flags.prune, paused: false },
      endpoint: await loadRotatingEndpoint(flags.hostedKubeconfig),
      problems: [],
    },
    flags.cluster !== undefined,
  );
  const catalog = new Catalog(context, caches, roster, namespace);
  const close = async (): Promise<void> => {
    catalog.close();
    management.close();
    await events?.close();
  };
  return { context, caches, roster, catalog, namespace, close };
}

import { readFile } from 'node:fs/promises';
import { KubeClient } from '../../kube/client.js';
import { KubeconfigError } from '../../kube/endpoint.js';
import { InformerGroup } from '../../kube/informer-group.js';
import { loadAccess } from '../../kube/kubeconfig.js';
import { tuningEnsurer } from '../../mutator/boot-tuning/ensurer.js';
import { Planners } from '../../mutator/boot-tuning/planners.js';
import { declaredEnsurer } from '../../mutator/declared.js';
import type { Ensurer } from '../../mutator/ensurer.js';
import { readEnsurerConfig } from '../../mutator/ensurer-config.js';
import { systemClock as clock, sleep } from '../../runtime/clock.js';
import { messageOf, UsageError } from '../../runtime/errors.js';
import { type BindAddress, listen, probe } from '../../runtime/listeners.js';
import { createLogger, type Logger } from '../../runtime/logger.js';
import { aborted, shutdownSignal } from '../../runtime/shutdown.js';
import { followKeyPair, readKeyPair } from '../../webhook/certificate.js';
import type { Settings } from '../../webhook/judge.js';
import { Judges } from '../../webhook/judges.js';
import { controlPlaneMutator, mutatorPath } from '../../webhook/mutate-controlplane.js';
import { NamespaceCache } from '../../webhook/namespace-cache.js';
import { AdmissionServer } from '../../webhook/server.js';
import { Siblings } from '../../webhook/siblings.js';
import { configMapValidator } from '../../webhook/validate-configmap.js';
import type { ManagementFlags } from '../common/flags.js';
import { ignoredRules } from '../common/ignored-rules.js';
import { type ExitCode, exit, type Io } from '../common/io.js';

export interface WebhookFlags extends ManagementFlags, Settings {
  readonly port: number;
  readonly bindAddress?: string;
  readonly certDir: string;
  readonly ensurerConfig?: string;
  readonly allowProgramKeys?: boolean;
  readonly checkTimeout: number;
  readonly healthProbeBindAddress?: BindAddress | false;
}

/** How long a new replica waits for its cache before it serves without one. */
const cacheWaitMs = 3000;
/** Well within the time that all hooks have together, after which a request is denied. */
const maxPlanMs = 5000;

export async function webhook(flags: WebhookFlags, io: Io): Promise<ExitCode> {
  const { certDir: folder, targetNamespace, openshift, healthProbeBindAddress: probeAddress } = flags;
  const ignore = ignoredRules(flags.ignore);
  const declared = await loadEnsurers(flags.ensurerConfig);
  const shutdown = shutdownSignal();
  const logger = createLogger(flags.logLevel ?? 'info');
  const keyPair = await readKeyPair(folder);
  const judges = new Judges({ clock, timeoutMs: flags.checkTimeout });
  const planners = new Planners({ clock, timeoutMs: Math.min(flags.checkTimeout, maxPlanMs) });

  const client = await connect(flags, io, logger);
  const caches = client && new InformerGroup(client, clock, logger);
  const siblings = caches && new Siblings(caches, flags.namespace);
  const cache = caches && siblings && new NamespaceCache(caches, siblings, flags.namespace);
  const watching = new AbortController();
  caches?.start(watching.signal);
  await Promise.race([caches?.filled(shutdown), sleep(clock, cacheWaitMs, shutdown)]);

  const validator = configMapValidator({ judges, siblings, logger, settings: { targetNamespace, openshift, ignore } });
  const allowsProgramKeys = flags.allowProgramKeys === true;
  const tuning = tuningEnsurer({ cache, planners, settings: { allowsProgramKeys, openshift } });
  const mutator = controlPlaneMutator({ ensurers: [...declared, tuning], client, clock, logger });
  const server = new AdmissionServer({
    reviewers: new Map([
      ['/validate-configmap', validator],
      [mutatorPath, mutator],
    ]),
    keyPair,
    clock,
    logger,
  });
  await server.listen({ host: flags.bindAddress, port: flags.port });
  void followKeyPair(
    { folder, current: keyPair, clock, logger, onChange: (pair) => server.useKeyPair(pair) },
    shutdown,
  );
  const closeProbes = await listen(
    probeAddress
      ? [
          probe(probeAddress, '/healthz', () => undefined),
          probe(probeAddress, '/readyz', () => (shutdown.aborted ? 'it is stopping' : undefined)),
        ]
      : [],
  );
  logger.info(`serving on port ${flags.port}`);

  await aborted(shutdown);
  logger.info('stopping once the requests in flight are answered');
  await server.close();
  watching.abort();
  closeProbes();
  client?.close();
  await Promise.all([judges.close(), planners.close()]);
  return exit.fine;
}

async function loadEnsurers(file: string | undefined): Promise<Ensurer[]> {
  if (file === undefined) return [];
  const text = await readFile(file, 'utf8').catch((error: unknown) => {
    throw new UsageError(`cannot read --ensurer-config: ${messageOf(error)}`);
  });
  return [declaredEnsurer(readEnsurerConfig(file, text))];
}

/** A cluster is optional, but one that was asked for by flag must be usable. */
async function connect(flags: ManagementFlags, io: Io, logger: Logger): Promise<KubeClient | undefined> {
  try {
    return new KubeClient((await loadAccess(flags, io.env)).endpoint, { clock });
  } catch (error) {
    if (!(error instanceof KubeconfigError) || flags.kubeconfig || flags.context) throw error;
    logger.warn(`each source is judged alone: ${error.message}`);
    return undefined;
  }
}

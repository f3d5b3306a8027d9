import { KubeClient } from '../kube/client.js';
import { KubeconfigError } from '../kube/endpoint.js';
import { loadAccess } from '../kube/kubeconfig.js';
import type { Ensurer } from '../mutator/ensurer.js';
import { systemClock as clock } from '../runtime/clock.js';
import { createLogger, type Logger } from '../runtime/logger.js';
import { followKeyPair, readKeyPair } from './certificate.js';
import { controlPlaneMutator, mutatorPath } from './mutate-controlplane.js';
import { AdmissionServer } from './server.js';

export interface MutatorOptions {
  /** At each step, their hooks are called in this order. */
  readonly ensurers: readonly Ensurer[];
  /** Holds `tls.crt` and `tls.key`, which are read again when they change. */
  readonly certDir: string;
  /** By default 9443. */
  readonly port?: number;
  /** By default every interface. */
  readonly bindAddress?: string;
  /** The file with which Clusters are read. By default `KUBECONFIG`, `~/.kube/config` or the pod's ServiceAccount. */
  readonly kubeconfig?: string;
}

export interface RunningMutator {
  /** Takes no more connections, and resolves once the requests in flight are answered. */
  close(): Promise<void>;
}

/** Serves `/mutate-controlplane` over HTTPS, and resolves once it listens. It logs to standard error, and handles no signal. */
export async function startMutator(options: MutatorOptions): Promise<RunningMutator> {
  const { ensurers, certDir: folder, port = 9443, bindAddress: host, kubeconfig } = options;
  const logger = createLogger('info');
  const keyPair = await readKeyPair(folder);
  const client = await connect(kubeconfig, logger);
  const reviewers = new Map([[mutatorPath, controlPlaneMutator({ ensurers, client, clock, logger })]]);
  const server = new AdmissionServer({ reviewers, keyPair, clock, logger });
  await server.listen({ host, port });
  const serving = new AbortController();
  void followKeyPair(
    { folder, current: keyPair, clock, logger, onChange: (pair) => server.useKeyPair(pair) },
    serving.signal,
  );
  return {
    async close() {
      serving.abort();
      await server.close();
      client?.close();
    },
  };
}

async function connect(kubeconfig: string | undefined, logger: Logger): Promise<KubeClient | undefined> {
  try {
    return new KubeClient((await loadAccess({ kubeconfig }, process.env)).endpoint, { clock });
  } catch (error) {
    if (!(error instanceof KubeconfigError) || kubeconfig) throw error;
    logger.warn(`hooks cannot read a Cluster: ${error.message}`);
    return undefined;
  }
}

import { type Clock, sleep } from '../runtime/clock.js';
import type { Logger } from '../runtime/logger.js';
import { aborted } from '../runtime/process.js';
import type { Elector } from './elector.js';
import type { InformerGroup } from './informer-group.js';

/** The shape of every controller. One that runs under a Lease can be started again after it has stopped. */
export interface Service {
  start(): void;
  /** Lets writes in flight finish, and starts no other. */
  drain(): Promise<void>;
  stop(): void;
}

export interface LeadOptions {
  readonly context: { readonly clock: Clock; readonly logger: Logger };
  readonly services: readonly Service[];
  /** Without one, this process always leads. */
  readonly election?: { readonly elector: Elector; readonly caches?: Pick<InformerGroup, 'isHealthy'> };
}

/** Together they leave room to exit within 10 s of SIGTERM. */
const drainMs = 6000;
const releaseMs = 2000;
const healthPollMs = 200;

/** Runs the services whenever this process leads, until the signal aborts. A lost Lease makes it a standby again. */
export async function lead(
  { context: { clock, logger }, services, election }: LeadOptions,
  shutdown: AbortSignal,
): Promise<void> {
  const elector = election?.elector;
  // A process whose caches are stale must not take over, or it could undo what the last leader wrote.
  const isStale = (): boolean => election?.caches?.isHealthy === false;
  const release = async (): Promise<void> => elector?.release(AbortSignal.timeout(releaseMs));
  const stop = (): void => services.forEach((service) => service.stop());
  while (!shutdown.aborted) {
    while (isStale() && !shutdown.aborted) await sleep(clock, healthPollMs, shutdown);
    await elector?.acquire(shutdown);
    if (shutdown.aborted) break;
    if (isStale()) {
      await release();
      continue;
    }

    logger.info(elector === undefined ? 'started' : 'leading');
    for (const service of services) service.start();
    await (elector?.hold(shutdown) ?? aborted(shutdown));
    if (shutdown.aborted) {
      logger.info('stopping, once the writes in flight have finished');
      const drained = new AbortController();
      const isDrained = await Promise.race([
        Promise.all(services.map((service) => service.drain())).then(() => true),
        sleep(clock, drainMs, drained.signal),
      ]);
      drained.abort();
      // To close thousands of connections takes seconds, for which the next leader need not wait.
      if (isDrained) return release().finally(stop);
    } else logger.error('the Lease is lost; writing has stopped, and this process is now a standby');
    stop();
  }
  await release();
}

import { z } from 'zod';
import { type Clock, sleep, withDeadline } from '../runtime/clock.js';
import type { Logger } from '../runtime/logger.js';
import type { KubeClient } from './client.js';
import { asApiError, unless } from './errors.js';
import { type Collection, metadataSchema, resourceOf, type Versioned } from './resource.js';

const leaseDurationMs = 15_000;
const renewDeadlineMs = 10_000;
const retryPeriodMs = 2000;

export interface ElectorOptions {
  readonly client: Pick<KubeClient, 'get' | 'create' | 'replace'>;
  readonly namespace: string;
  readonly name: string;
  readonly identity: string;
  readonly clock: Clock;
  readonly logger: Logger;
}

/**
 * Leader election on a Lease, by client-go's rules. Nobody compares clocks: a candidate waits until the
 * Lease has stood unchanged for 15 s on its own, and the leader stands down 10 s after its last renewal began.
 */
export class Elector {
  readonly #options: ElectorOptions;
  #lease: Lease | undefined;
  #changedAtMs = 0;
  #leadsUntilMs = -Infinity;
  #failure: string | undefined;

  constructor(options: ElectorOptions) {
    this.#options = options;
  }

  /** Read from the clock and not from a timer, so it is right even just after the process was frozen. */
  get isLeader(): boolean {
    return this.#options.clock.elapsedMs() < this.#leadsUntilMs;
  }

  /** Resolves when we lead, or when the signal aborts. */
  async acquire(signal: AbortSignal): Promise<void> {
    while (!signal.aborted && (await this.#attempt(signal)) !== 'held') {
      await sleep(this.#options.clock, retryPeriodMs * (1 + Math.random() / 5), signal);
    }
  }

  /** Renews the Lease. Resolves when it is lost, or when the signal aborts. */
  async hold(signal: AbortSignal): Promise<void> {
    const { clock } = this.#options;
    for (;;) {
      await sleep(clock, Math.min(retryPeriodMs, this.#leadsUntilMs - clock.elapsedMs()), signal);
      if (signal.aborted) return;
      if (!this.isLeader || (await this.#attempt(signal)) === 'taken') break;
    }
    this.#leadsUntilMs = -Infinity;
  }

  /** Lets another lead at once. Call it only when our writes have ended. */
  async release(signal: AbortSignal): Promise<void> {
    const { client, namespace, name, identity, logger } = this.#options;
    this.#leadsUntilMs = -Infinity;
    try {
      // Read afresh, since a renewal that was called off may have landed.
      const lease = await unless('not-found', client.get(leasesIn(namespace), name, signal));
      if (lease?.spec.holderIdentity !== identity) return;
      await this.#write(lease, { ...lease.spec, holderIdentity: '', leaseDurationSeconds: 1 }, signal);
    } catch (error) {
      logger.warn(`cannot release the Lease ${namespace}/${name}, so it will run out: ${asApiError(error).message}`);
    }
  }

  async #attempt(outer: AbortSignal): Promise<'held' | 'taken' | 'unknown'> {
    const { clock, logger, namespace, name } = this.#options;
    const startedAtMs = clock.elapsedMs();
    const leftMs = this.isLeader ? this.#leadsUntilMs - startedAtMs : renewDeadlineMs;
    try {
      const held = await withDeadline(
        clock,
        leftMs,
        () => new Error('no answer in time'),
        outer,
        (signal) => this.#take(signal),
      );
      this.#failure = undefined;
      if (held) this.#leadsUntilMs = startedAtMs + renewDeadlineMs;
      return held ? 'held' : 'taken';
    } catch (thrown) {
      const { kind, message } = asApiError(thrown);
      if (kind !== 'conflict' && kind !== this.#failure && !outer.aborted) {
        logger.error(`cannot take or renew the Lease ${namespace}/${name}: ${message}`);
      }
      this.#failure = kind;
      return 'unknown';
    }
  }

  async #take(signal: AbortSignal): Promise<boolean> {
    const { client, clock, namespace, name, identity } = this.#options;
    // The leader renews what it last wrote. If that is out of date, the conflict sends it the long way next time.
    if (!this.isLeader || this.#failure !== undefined) {
      this.#see(await unless('not-found', client.get(leasesIn(namespace), name, signal)));
    }
    const spec = this.#lease?.spec;
    const isOurs = spec?.holderIdentity === identity;
    const lastsMs = spec?.leaseDurationSeconds ? spec.leaseDurationSeconds * 1000 : leaseDurationMs;
    if (spec?.holderIdentity && !isOurs && clock.elapsedMs() - this.#changedAtMs < lastsMs) return false;

    const current = this.#lease?.resourceVersion === '' ? undefined : this.#lease;
    const now = clock.date().toISOString().replace('Z', '000Z');
    const next = {
      holderIdentity: identity,
      leaseDurationSeconds: leaseDurationMs / 1000,
      acquireTime: isOurs ? spec.acquireTime : now,
      renewTime: now,
      leaseTransitions: (spec?.leaseTransitions ?? 0) + (spec === undefined || isOurs ? 0 : 1),
    };
    this.#see(await this.#write(current, next, signal));
    return true;
  }

  #see(lease: Lease | undefined): void {
    // Deleting a Lease does not stop its holder, who must still be given the time to stand down.
    const seen = lease ?? (this.#lease && { ...this.#lease, resourceVersion: '' });
    if (seen?.resourceVersion !== this.#lease?.resourceVersion) this.#changedAtMs = this.#options.clock.elapsedMs();
    this.#lease = seen;
  }

  #write(current: Lease | undefined, spec: Lease['spec'], signal: AbortSignal): Promise<Lease | undefined> {
    const { client, namespace, name } = this.#options;
    const object = { apiVersion: leaseApiVersion, kind: 'Lease', spec };
    if (current === undefined) {
      const metadata = { name, labels: { 'app.kubernetes.io/name': 'tunebridge' } };
      return client.create(leasesIn(namespace), { ...object, metadata }, signal);
    }
    const { resourceVersion, labels, annotations } = current;
    return client.replace(
      leasesIn(namespace),
      { ...object, metadata: { name, resourceVersion, labels, annotations } },
      signal,
    );
  }
}

const specSchema = z.looseObject({
  holderIdentity: z.string().nullish(),
  leaseDurationSeconds: z.number().nullish(),
  acquireTime: z.string().nullish(),
  renewTime: z.string().nullish(),
  leaseTransitions: z.number().nullish(),
});
const leaseSchema = z.object({ metadata: metadataSchema, spec: specSchema.default({}) });

export interface Lease extends Versioned, Pick<z.infer<typeof metadataSchema>, 'labels' | 'annotations'> {
  readonly spec: z.infer<typeof specSchema>;
}

export const leaseApiVersion = 'coordination.k8s.io/v1';

export function leasesIn(namespace: string): Collection<Lease> {
  const resource = resourceOf(leaseApiVersion, 'leases', leaseSchema, ({ metadata, spec }) => ({ ...metadata, spec }));
  return { resource, namespace };
}

/** For a process that is no candidate, and so has only its own wall clock to go by. */
export function isHeldAt({ spec }: Lease, now: Date): boolean {
  const endsAtMs = Date.parse(spec.renewTime ?? '') + (spec.leaseDurationSeconds ?? 0) * 1000;
  return Boolean(spec.holderIdentity) && now.getTime() < endsAtMs;
}

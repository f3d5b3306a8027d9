import * as z from 'zod';
import type { StringMap } from '../api/tuned.js';
import { type Clock, countdown, sleep, withDeadline } from '../runtime/clock.js';
import { printable } from '../runtime/errors.js';
import type { Logger } from '../runtime/logger.js';
import { isProcessGone } from '../runtime/process-identity.js';
import type { KubeClient } from './client.js';
import { asApiError, unless } from './errors.js';
import { type Collection, metadataSchema, resourceOf, type Versioned } from './resource.js';

/**
 * @reference clusters Replicas and the Lease
 * `run` writes only while it holds its Lease, which lasts 15 s and is renewed every 2 s. A leader that cannot renew it
 * for 10 s stops writing, and after 15 s becomes a standby. On SIGTERM it finishes its writes, releases the Lease, and
 * exits within 10 s, plus a second for each 1,000 clusters. A standby takes over within 2.4 s of that, or of a kill in
 * the same PID namespace. After any other kill it waits 15 s.
 *
 * A process that may not take its Lease writes nothing, logs what to grant, and fails `/readyz`. `--dry-run` takes no
 * Lease, and claims no cluster.
 */

const leaseDurationMs = 15_000;
const renewDeadlineMs = 10_000;
const retryPeriodMs = 2000;
/** After a renewal that was throttled, and once the term has run out. */
const urgentRetryMs = 500;
/** From the end of a term until anyone else may take the Lease for lapsed. A renewal within it has missed nothing. */
const graceMs = leaseDurationMs - renewDeadlineMs;
const noTime = (): number => -graceMs;

export interface ElectorOptions {
  readonly client: Pick<KubeClient, 'get' | 'create' | 'replace'>;
  readonly namespace: string;
  readonly name: string;
  readonly identity: string;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Asked at each write. An empty value removes its annotation. */
  readonly annotations?: () => StringMap;
  /** While this is so, the Lease is neither taken nor renewed. */
  readonly mustYield?: () => Promise<boolean>;
}

/**
 * Leader election on a Lease, by client-go's rules. Nobody compares clocks: a candidate waits until the
 * Lease has stood unchanged for 15 s on its own, and the leader stops writing 10 s after its last renewal began.
 */
export class Elector {
  readonly #options: ElectorOptions;
  readonly #sighting = new LeaseSighting();
  #leftMs = noTime;
  #failure: string | undefined;

  constructor(options: ElectorOptions) {
    this.#options = options;
  }

  get name(): string {
    return this.#options.name;
  }

  /** Read from the clock and not from a timer, so it is right even just after the process was frozen. */
  get isLeader(): boolean {
    return this.#leftMs() > 0;
  }

  /** Whether its last attempt showed that it cannot hold the Lease: it may not, or there is no such namespace. */
  get isBarred(): boolean {
    return !this.isLeader && (this.#failure === 'forbidden' || this.#failure === 'not-found');
  }

  /** Resolves when we lead, or when the signal aborts. */
  async acquire(signal: AbortSignal): Promise<void> {
    const { clock, logger, namespace, name } = this.#options;
    let told: string | undefined;
    while (!signal.aborted) {
      const outcome = await this.#attempt(signal);
      if (outcome === 'held') return;
      const holder = this.#sighting.lease?.spec.holderIdentity;
      if (outcome === 'taken' && holder && holder !== told) {
        logger.info(`standing by, since ${printable(holder)} holds the Lease ${namespace}/${name}`);
        told = holder;
      }
      await sleep(clock, retryPeriodMs * (1 + Math.random() / 5), signal);
    }
  }

  /** Renews the Lease. Resolves when another may have it, or when the signal aborts. Until then `isLeader` can come back. */
  async hold(signal: AbortSignal): Promise<void> {
    const { clock } = this.#options;
    for (;;) {
      const term = this.#leftMs;
      const isUrgent = this.#failure === 'throttled' || !this.isLeader;
      await sleep(clock, Math.min(isUrgent ? urgentRetryMs : retryPeriodMs, term() + graceMs), signal);
      if (signal.aborted) return;
      const isOver = (): boolean => term() + graceMs <= 0;
      if (isOver() || (await this.#attempt(signal, term() + graceMs)) === 'taken' || isOver()) break;
    }
    this.#leftMs = noTime;
  }

  /** Lets another lead at once. Call it only when our writes have ended. */
  async release(signal: AbortSignal): Promise<void> {
    const { client, namespace, name, identity, logger } = this.#options;
    this.#leftMs = noTime;
    try {
      // Read afresh, since a renewal that was called off may have landed.
      const lease = await unless('not-found', client.get(leasesIn(namespace), name, signal));
      if (lease?.spec.holderIdentity !== identity) return;
      await this.#write(lease, { ...lease.spec, holderIdentity: '', leaseDurationSeconds: 1 }, signal);
    } catch (error) {
      logger.warn(`cannot release the Lease ${namespace}/${name}, so it will run out: ${asApiError(error).message}`);
    }
  }

  async #attempt(outer: AbortSignal, limitMs = renewDeadlineMs): Promise<'held' | 'taken' | 'unknown'> {
    const { clock, logger, namespace, name } = this.#options;
    const term = countdown(clock, renewDeadlineMs);
    try {
      const held = await withDeadline(
        clock,
        Math.min(limitMs, renewDeadlineMs),
        () => new Error('no answer in time'),
        outer,
        (signal) => this.#take(signal),
      );
      this.#failure = undefined;
      if (held) this.#leftMs = term;
      return held ? 'held' : 'taken';
    } catch (thrown) {
      const { kind, message } = asApiError(thrown);
      const isNews = kind !== 'conflict' && kind !== this.#failure && !outer.aborted;
      this.#failure = kind;
      const fix = this.isBarred
        ? '; nothing is written without it, so let this account get, create and update Leases there, or set --leader-election-namespace'
        : '';
      if (isNews) logger.error(`cannot take or renew the Lease ${namespace}/${name}: ${message}${fix}`);
      return 'unknown';
    }
  }

  async #take(signal: AbortSignal): Promise<boolean> {
    const { client, clock, namespace, name, identity, mustYield } = this.#options;
    const sighting = this.#sighting;
    if (await mustYield?.()) return false;
    // The leader renews what it last wrote. If that is out of date, the conflict sends it the long way next time.
    // A write that was throttled has changed nothing.
    if (!this.isLeader || (this.#failure !== undefined && this.#failure !== 'throttled')) {
      sighting.see(await unless('not-found', client.get(leasesIn(namespace), name, signal)), clock.elapsedMs());
    }
    const spec = sighting.lease?.spec;
    const isOurs = spec?.holderIdentity === identity;
    if (!isOurs && clock.elapsedMs() < sighting.lapsesAtMs) return false;

    const current = sighting.lease?.resourceVersion === '' ? undefined : sighting.lease;
    const now = clock.date().toISOString().replace('Z', '000Z');
    const next = {
      holderIdentity: identity,
      leaseDurationSeconds: leaseDurationMs / 1000,
      acquireTime: isOurs ? spec.acquireTime : now,
      renewTime: now,
      leaseTransitions: (spec?.leaseTransitions ?? 0) + (spec === undefined || isOurs ? 0 : 1),
    };
    sighting.see(await this.#write(current, next, signal), clock.elapsedMs());
    return true;
  }

  #write(current: Lease | undefined, spec: Lease['spec'], signal: AbortSignal): Promise<Lease | undefined> {
    const { client, namespace, name } = this.#options;
    const object = { apiVersion: leaseApiVersion, kind: 'Lease', spec };
    const annotations = { ...current?.annotations };
    for (const [key, value] of Object.entries(this.#options.annotations?.() ?? {})) {
      if (value === '') delete annotations[key];
      else annotations[key] = value;
    }
    if (current === undefined) {
      const metadata = { name, labels: { 'app.kubernetes.io/name': 'tunebridge' }, annotations };
      return client.create(leasesIn(namespace), { ...object, metadata }, signal);
    }
    const { resourceVersion, labels } = current;
    return client.replace(
      leasesIn(namespace),
      { ...object, metadata: { name, resourceVersion, labels, annotations } },
      signal,
    );
  }
}

/** A Lease as one process has seen it, timed by that process's own clock. */
export class LeaseSighting {
  /** One that has been deleted since has an empty resourceVersion. */
  lease: Lease | undefined;
  #changedAtMs = -Infinity;

  /** A holder that is known to have ended counts for nothing. */
  get hasHolder(): boolean {
    const identity = this.lease?.spec.holderIdentity;
    return identity ? !isProcessGone(identity) : false;
  }

  /** From when it is free, unless it changes first. */
  get lapsesAtMs(): number {
    const seconds = this.lease?.spec.leaseDurationSeconds;
    const lastsMs = seconds ? seconds * 1000 : leaseDurationMs;
    return this.#changedAtMs + (this.hasHolder ? lastsMs : 0);
  }

  see(lease: Lease | undefined, nowMs: number): void {
    // Deleting a Lease does not stop its holder, who must still be given the time to stand down.
    const seen = lease ?? (this.lease && { ...this.lease, resourceVersion: '' });
    if (seen?.resourceVersion !== this.lease?.resourceVersion) this.#changedAtMs = nowMs;
    this.lease = seen;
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

export function leasesIn(namespace: string | undefined): Collection<Lease> {
  const resource = resourceOf(leaseApiVersion, 'leases', leaseSchema, ({ metadata, spec }) => ({ ...metadata, spec }));
  return { resource, namespace };
}

/** For a single look, which has only the wall clock to go by. */
export function isHeldAt({ spec }: Lease, now: Date): boolean {
  const endsAtMs = Date.parse(spec.renewTime ?? '') + (spec.leaseDurationSeconds ?? 0) * 1000;
  return Boolean(spec.holderIdentity) && now.getTime() < endsAtMs;
}

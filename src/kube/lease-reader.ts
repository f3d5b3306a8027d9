import type { StringMap } from '../api/tuned.js';
import type { Clock } from '../runtime/clock.js';
import type { KubeClient } from './client.js';
import { type Lease, LeaseSighting, leasesIn } from './elector.js';
import { type ApiError, asApiError, unless } from './errors.js';

export interface LeaseReading {
  /** Whether somebody may be writing under it. That is so of one that cannot be read. */
  readonly isLed: boolean;
  /** Whether it is led, or its standbys have yet to have their turn. */
  readonly isHeld: boolean;
  readonly lease?: Lease;
  readonly annotations: StringMap;
  readonly failure?: ApiError;
}

interface Entry {
  readonly sighting: LeaseSighting;
  reading?: Promise<LeaseReading>;
  staleAtMs: number;
}

/** A reading serves everyone who asks within this time. Who waits for a Lease asks again after it. */
export const leasePollMs = 1000;
/** A Lease's own standbys get their turn before it counts as free. */
const standbyTurnMs = 3000;

/** Follows Leases for which this process is no candidate. Like a candidate, it compares no clocks. */
export class LeaseReader {
  readonly #client: Pick<KubeClient, 'get'>;
  readonly #clock: Clock;
  readonly #entries = new Map<string, Entry>();

  constructor(client: Pick<KubeClient, 'get'>, clock: Clock) {
    this.#client = client;
    this.#clock = clock;
  }

  read(namespace: string, name: string): Promise<LeaseReading> {
    const key = `${namespace}/${name}`;
    const entry = this.#entries.get(key) ?? { sighting: new LeaseSighting(), staleAtMs: 0 };
    this.#entries.set(key, entry);
    if (entry.reading !== undefined && this.#clock.elapsedMs() < entry.staleAtMs) return entry.reading;
    entry.staleAtMs = Infinity;
    entry.reading = this.#ask(namespace, name, entry);
    return entry.reading;
  }

  /** A reading that begins now. */
  reread(namespace: string, name: string): Promise<LeaseReading> {
    const entry = this.#entries.get(`${namespace}/${name}`);
    if (entry !== undefined) entry.reading = undefined;
    return this.read(namespace, name);
  }

  async #ask(namespace: string, name: string, entry: Entry): Promise<LeaseReading> {
    const { sighting } = entry;
    const askedAtMs = this.#clock.elapsedMs();
    let failure: ApiError | undefined;
    try {
      const lease = await unless('not-found', this.#client.get(leasesIn(namespace), name));
      sighting.see(lease, this.#clock.elapsedMs());
    } catch (error) {
      failure = asApiError(error);
    }
    entry.staleAtMs = askedAtMs + leasePollMs;
    const { lease, lapsesAtMs } = sighting;
    const isLed = failure !== undefined || (askedAtMs < lapsesAtMs && sighting.hasHolder);
    const isHeld = failure !== undefined || askedAtMs < lapsesAtMs + standbyTurnMs;
    return { isLed, isHeld, lease, annotations: lease?.annotations ?? {}, failure };
  }
}

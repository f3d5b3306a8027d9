import { setMaxListeners } from 'node:events';
import type { Clock } from '../runtime/clock.js';
import { UsageError } from '../runtime/errors.js';
import type { Logger } from '../runtime/logger.js';
import { aborted } from '../runtime/shutdown.js';
import type { KubeClient } from './client.js';
import { type ApiError, asApiError } from './errors.js';
import { type Health, Informer } from './informer.js';
import type { Collection, Versioned } from './resource.js';
import type { ChangeHandler } from './store.js';

export interface MemberOptions<T> {
  readonly collection: Collection<T>;
  readonly onChange?: ChangeHandler<T>;
  /** Its CRD may be absent. It then counts as empty, and is waited for. */
  readonly optional?: boolean;
}

interface Member {
  readonly informer: Pick<Informer<Versioned>, 'fill' | 'run'>;
  readonly plural: string;
  readonly optional: boolean;
  filled: boolean;
  failure: ApiError['kind'] | undefined;
}

/** The caches of one server, which start, fill and stop together. It logs when each is lost and when it is back. */
export class InformerGroup {
  readonly #client: KubeClient;
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #members: Member[] = [];
  readonly #listeners = new Set<() => void>();
  #signal: AbortSignal | undefined;

  constructor(client: KubeClient, clock: Clock, logger: Logger) {
    this.#client = client;
    this.#clock = clock;
    this.#logger = logger;
  }

  /** Whether every cache has been filled at least once. */
  get isFilled(): boolean {
    return this.#members.every((member) => member.filled);
  }

  /** Whether no cache is failing now. */
  get isHealthy(): boolean {
    return this.#members.every(
      ({ failure, optional }) => failure === undefined || (optional && failure === 'not-found'),
    );
  }

  /** In a group that is already running, the informer starts at once. */
  add<T extends Versioned>({ collection, onChange, optional = false }: MemberOptions<T>): Informer<T> {
    const onHealth = (health: Health): void => this.#observe(member, health);
    const informer = new Informer({ client: this.#client, clock: this.#clock, collection, onChange, onHealth });
    const member: Member = {
      informer,
      optional,
      plural: collection.resource.plural,
      filled: false,
      failure: undefined,
    };
    this.#members.push(member);
    if (this.#signal !== undefined) void informer.run(this.#signal);
    return informer;
  }

  /** Calls back whenever a cache's health changes. */
  onHealth(listener: () => void): void {
    this.#listeners.add(listener);
  }

  /** Lists everything once, for a command that does not watch. */
  async fill(): Promise<void> {
    // A cache can be added while the others fill.
    for (let next = 0; next < this.#members.length; ) {
      const batch = this.#members.slice(next);
      next = this.#members.length;
      await Promise.all(batch.map((member) => this.#fillOne(member)));
    }
  }

  /** Watches until the signal aborts. */
  start(signal: AbortSignal): void {
    setMaxListeners(0, signal);
    this.#signal = signal;
    for (const { informer } of this.#members) void informer.run(signal);
  }

  /** Resolves when every cache is filled, or when the signal aborts. */
  async filled(signal: AbortSignal): Promise<void> {
    const filled = new Promise<void>((resolve) => this.onHealth(() => this.isFilled && resolve()));
    if (!this.isFilled) await Promise.race([filled, aborted(signal)]);
  }

  async #fillOne(member: Member): Promise<void> {
    try {
      await member.informer.fill();
    } catch (thrown) {
      const error = asApiError(thrown);
      if (member.optional && error.kind === 'not-found') return this.#observe(member, { phase: 'failed', error });
      throw new UsageError(`cannot list ${member.plural} at ${this.#client.server}: ${error.message}`);
    }
  }

  #observe(member: Member, health: Health): void {
    const { plural, optional, failure } = member;
    const where = `${plural} at ${this.#client.server}`;
    if (health.phase === 'current') {
      if (failure !== undefined) this.#logger.info(`watching ${where}`);
      member.filled = true;
      member.failure = undefined;
    } else if (health.phase === 'failed' && health.error.kind !== failure) {
      const absent = optional && health.error.kind === 'not-found';
      if (absent) this.#logger.warn(`there are no ${where}, because their CRD is not installed`);
      else this.#logger.error(`cannot watch ${where}, and will keep trying: ${health.error.message}`);
      member.filled ||= absent;
      member.failure = health.error.kind;
    }
    for (const listener of this.#listeners) listener();
  }
}

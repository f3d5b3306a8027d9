import type { Clock } from '../runtime/clock.js';
import type { KubeClient } from './client.js';
import type { ApiError } from './errors.js';
import { Informer } from './informer.js';
import type { Collection, Versioned } from './resource.js';
import type { ChangeHandler, Store } from './store.js';

export interface OptionalWatchOptions<T> {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly collection: Collection<T>;
  readonly onChange?: ChangeHandler<T>;
  /** `isKnown` or `failure` has changed. */
  readonly onHealth: () => void;
}

/** A cache that the process can do without. If its CRD is not installed, it is known to be empty. */
export class OptionalWatch<T extends Versioned> {
  readonly store: Store<T>;
  readonly #informer: Informer<T>;
  #isStarted = false;

  constructor({ onHealth, ...options }: OptionalWatchOptions<T>) {
    let last = '';
    this.#informer = new Informer({
      ...options,
      onHealth: (health) => {
        const now = health.phase === 'failed' ? health.error.kind : health.phase;
        if (now === 'not-found') this.store.listed([], '');
        if (now !== last) onHealth();
        last = now;
      },
    });
    this.store = this.#informer.store;
  }

  /** Whether `store` is the truth. */
  get isKnown(): boolean {
    const { health } = this.#informer;
    return health.phase === 'current' || (health.phase === 'failed' && health.error.kind === 'not-found');
  }

  /** Why it is not, once that is known. */
  get failure(): ApiError | undefined {
    const { health } = this.#informer;
    return health.phase === 'failed' && !this.isKnown ? health.error : undefined;
  }

  /** Watches until the signal aborts. Only the first call counts. */
  start(signal: AbortSignal): void {
    if (!this.#isStarted) void this.#informer.run(signal);
    this.#isStarted = true;
  }
}

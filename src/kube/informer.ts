import { z } from 'zod';
import { backoffMs } from '../runtime/backoff.js';
import { type Cancel, type Clock, sleep } from '../runtime/clock.js';
import type { TokenBucket } from '../runtime/token-bucket.js';
import type { KubeClient } from './client.js';
import { type ApiError, asApiError } from './errors.js';
import { type Capacity, checkCapacity, list } from './list.js';
import { type Collection, keyOf, parseReply, type Versioned } from './resource.js';
import { type ChangeHandler, Store } from './store.js';

/** Only a `current` cache may be acted on. In the other phases it holds nothing, or old news. */
export type Health =
  | { readonly phase: 'filling' }
  | { readonly phase: 'current' }
  | { readonly phase: 'failed'; readonly error: ApiError };

export interface InformerOptions<T> {
  readonly client: KubeClient;
  readonly collection: Collection<T>;
  readonly clock: Clock;
  readonly onChange?: ChangeHandler<T>;
  readonly onHealth?: (health: Health) => void;
  readonly capacity?: Capacity<T>;
  /** Meters the watch. When the budget is spent the stream rests, and `onFlood` is told. */
  readonly meter?: { readonly budget: TokenBucket; readonly onFlood: () => void };
}

const maxRetryDelayMs = 15_000;
/** A watch that lasts this long shows that the trouble before it is over. */
const steadyAfterMs = 5000;
const routineAttempts = 3;
const bytesPerToken = 64 * 1024;

const eventSchema = z.object({
  type: z.enum(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK', 'ERROR']),
  object: z.unknown(),
});
const placeSchema = z.object({
  metadata: z.object({
    namespace: z.string().default(''),
    name: z.string().default(''),
    resourceVersion: z.string().min(1),
  }),
});

/** The list-and-watch loop. It keeps a store equal to a collection, and never gives up. */
export class Informer<T extends Versioned> {
  readonly store: Store<T>;
  readonly #options: InformerOptions<T>;
  #health: Health = { phase: 'filling' };
  #heldBytes = 0;
  #failures = 0;

  constructor(options: InformerOptions<T>) {
    this.#options = options;
    const bytesOf = (item: T | undefined): number => (item && options.capacity?.bytesOf(item)) ?? 0;
    this.store = new Store((before, after) => {
      this.#heldBytes += bytesOf(after) - bytesOf(before);
      options.onChange?.(before, after);
    });
  }

  get health(): Health {
    return this.#health;
  }

  /** For a single pass, in place of `run`: lists once, and rejects if that fails. */
  async fill(signal?: AbortSignal): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        await this.#list(signal);
        return this.#setHealth({ phase: 'current' });
      } catch (thrown) {
        const error = asApiError(thrown);
        if (isRoutine(error) && attempt <= routineAttempts) {
          await sleep(this.#options.clock, error.retryAfterMs ?? 0, signal);
          continue;
        }
        this.#setHealth({ phase: 'failed', error });
        throw error;
      }
    }
  }

  /** Resolves once the signal has aborted. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        await this.#list(signal);
        while (!signal.aborted) await this.#watch(signal);
      } catch (thrown) {
        if (signal.aborted) return;
        // Every failure leads to a new list. A server restored from a backup would accept our
        // resourceVersion from its future, and stay silent about everything before it.
        const error = asApiError(thrown);
        const excused = isRoutine(error) && this.#failures < routineAttempts && this.#health.phase !== 'failed';
        this.#setHealth(excused ? { phase: 'filling' } : { phase: 'failed', error });
        await this.#rest(signal, error.retryAfterMs);
      }
    }
  }

  async #list(signal: AbortSignal | undefined): Promise<void> {
    const { client, collection, capacity } = this.#options;
    const { items, resourceVersion } = await list(client, collection, { signal, capacity });
    this.store.listed(items, resourceVersion);
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const { client, collection, clock, meter } = this.#options;
    const from = this.store.resourceVersion;
    let openedAtMs = Infinity;
    let holdBack = (_restMs: number): void => {};
    let cancelHold: Cancel | undefined;
    try {
      await client.watch(
        collection,
        from,
        {
          onOpen: (stream) => {
            openedAtMs = clock.elapsedMs();
            holdBack = (restMs) => {
              stream.pause();
              cancelHold?.();
              cancelHold = clock.after(restMs, () => stream.resume());
              meter?.onFlood();
            };
            this.#setHealth({ phase: 'current' });
          },
          onEvent: (event, bytes) => {
            this.#receive(event);
            const restMs = meter?.budget.spend(1 + bytes / bytesPerToken) ?? 0;
            if (restMs > 0) holdBack(restMs);
          },
        },
        signal,
      );
    } finally {
      cancelHold?.();
      if (clock.elapsedMs() - openedAtMs >= steadyAfterMs) this.#failures = 0;
    }
    // A server closes a watcher that cannot keep up with a burst, and may do so many times in a row.
    if (this.store.resourceVersion !== from) this.#failures = 0;
    await this.#rest(signal);
  }

  #receive(raw: unknown): void {
    const { client, collection, capacity } = this.#options;
    const { type, object } = parseReply(eventSchema, raw);
    if (type === 'ERROR') throw client.refusalIn(object);
    const { metadata } = parseReply(placeSchema, object);
    if (type === 'BOOKMARK') {
      this.store.resourceVersion = metadata.resourceVersion;
      return;
    }
    this.store.watched(keyOf(metadata), metadata.resourceVersion, () =>
      type === 'DELETED' ? undefined : collection.resource.decode(object),
    );
    checkCapacity(collection, capacity, this.#heldBytes);
  }

  /** The first return to a server is immediate. Only a run of fruitless attempts, or a spent budget, delays it. */
  #rest(signal: AbortSignal, retryAfterMs = 0): Promise<void> {
    const delayMs = this.#failures === 0 ? 0 : backoffMs(this.#failures, maxRetryDelayMs);
    this.#failures++;
    const debtMs = this.#options.meter?.budget.spend(0) ?? 0;
    return sleep(this.#options.clock, Math.max(delayMs, retryAfterMs, debtMs), signal);
  }

  #setHealth(health: Health): void {
    if (health.phase === this.#health.phase && health.phase !== 'failed') return;
    this.#health = health;
    this.#options.onHealth?.(health);
  }
}

/** A healthy server answers so now and then, for instance while its watch cache fills. */
function isRoutine({ kind }: ApiError): boolean {
  return kind === 'expired' || kind === 'throttled';
}

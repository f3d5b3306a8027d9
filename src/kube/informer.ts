import * as z from 'zod';
import { backoffMs, type Cancel, type Clock, sleep } from '../runtime/clock.js';
import { TimeSlice } from '../runtime/time-slice.js';
import type { TokenBucket } from '../runtime/token-bucket.js';
import type { KubeClient } from './client.js';
import { type ApiError, asApiError, Cut, EarlyCut } from './errors.js';
import { type Capacity, checkCapacity, list } from './list.js';
import { type Collection, keyOf, parseReply, type Versioned } from './resource.js';
import { type ChangeHandler, Store } from './store.js';
import type { WatchStream } from './watch.js';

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
  /** Told of each change of phase, and of each failure. */
  readonly onHealth?: (health: Health) => void;
  /** As `onHealth`, but a run of failures of one kind counts once. */
  readonly onTransition?: (before: Health) => void;
  /** Its CRD may be absent. It is then known to be empty, and is waited for. */
  readonly optional?: boolean;
  /** An optional cache keeps what it had. A gateway's 404 looks just like an absent CRD. */
  readonly keepIfAbsent?: boolean;
  readonly capacity?: Capacity<T>;
  /** Its owner can do without it. After a refusal that only a person can mend, it holds nothing and asks less often. */
  readonly dispensable?: boolean;
  /** Meters the watch. When the budget is spent the stream rests, and `onFlood` is told. */
  readonly meter?: { readonly budget: TokenBucket; readonly onFlood: () => void };
}

const maxRetryDelayMs = 15_000;
/** A watch that lasts this long shows that the trouble before it is over. */
const steadyAfterMs = 5000;
/** One that lasts this long was ended for being idle, and can be resumed at once. */
const idleAfterMs = 500;
/** A watch that is cut at once this often in a row, which takes about 3 s, does not work. */
const maxFruitlessCuts = 6;
/** While no watch gets as far as its head, a list this often finds what a gateway may be keeping back. */
const maxUnheardMs = 120_000;
const lastingKinds: readonly ApiError['kind'][] = ['forbidden', 'not-found', 'too-large'];
/** After about 3 s at first, and in the end once a minute. */
const lastingDelayMs = (failures: number): number => backoffMs(6 + failures, 60_000);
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
  /** When a list, or a watch that got its head, last ended. */
  #heardAtMs = 0;
  #hasSynced = false;
  #isStarted = false;
  #onAttempt: (() => void) | undefined;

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

  /** Whether `store` is the truth. */
  get isKnown(): boolean {
    return this.#health.phase !== 'filling' && this.failure === undefined;
  }

  /** Why it is not, once that is known. */
  get failure(): ApiError | undefined {
    const error = this.#health.phase === 'failed' ? this.#health.error : undefined;
    return this.#options.optional && error?.kind === 'not-found' ? undefined : error;
  }

  /** Whether it has ever been known. */
  get hasSynced(): boolean {
    return this.#hasSynced;
  }

  /** Runs in the background until the signal aborts. Only the first call counts. */
  start(signal: AbortSignal): void {
    if (!this.#isStarted) void this.run(signal);
    this.#isStarted = true;
  }

  /** As `run`, but resolves when its first attempt has ended, one way or the other. */
  attempt(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      this.#onAttempt = resolve;
      void this.run(signal).then(resolve);
    });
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
        if (this.isKnown) return;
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
        // Every failure, unlike a cut, leads to a new list. A server restored from a backup would accept
        // our resourceVersion from its future, and stay silent about everything before it.
        const error = asApiError(thrown);
        const excused = isRoutine(error) && this.#failures < routineAttempts && this.#health.phase !== 'failed';
        const lasts = this.#options.dispensable && lastingKinds.includes(error.kind);
        if (lasts) this.store.listed([], '');
        this.#setHealth(excused ? { phase: 'filling' } : { phase: 'failed', error });
        await this.#rest(signal, lasts ? lastingDelayMs(this.#failures) : error.retryAfterMs);
      }
    }
  }

  async #list(signal: AbortSignal | undefined): Promise<void> {
    const { client, collection, capacity, clock } = this.#options;
    const { items, resourceVersion } = await list(client, collection, { signal, capacity });
    // A later list is told of at once. It has changes out of order, and nobody may act on some without the rest.
    if (this.#hasSynced) this.store.listed(items, resourceVersion);
    else {
      const slice = new TimeSlice(clock);
      for (const _ of this.store.listing(items, resourceVersion)) if (!slice.take()) await slice.wait();
    }
    this.#heardAtMs = clock.elapsedMs();
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const { client, collection, clock, meter } = this.#options;
    const from = this.store.resourceVersion;
    const askedAtMs = clock.elapsedMs();
    let openedAtMs = Infinity;
    let cut: Cut | undefined;
    let stream: WatchStream | undefined;
    let cancelHold: Cancel | undefined;
    const onOpen = (opened: WatchStream): void => {
      stream = opened;
      openedAtMs = clock.elapsedMs();
      this.#setHealth({ phase: 'current' });
    };
    const onEvent = (event: unknown, bytes: number): void => {
      this.#receive(event);
      const restMs = meter?.budget.spend(1 + bytes / bytesPerToken) ?? 0;
      if (restMs <= 0) return;
      stream?.pause();
      cancelHold?.();
      cancelHold = clock.after(restMs, () => stream?.resume());
      meter?.onFlood();
    };
    try {
      await client.watch(collection, from, { onOpen, onEvent }, signal);
    } catch (error) {
      if (!(error instanceof Cut)) throw error;
      cut = error;
    } finally {
      cancelHold?.();
      if (clock.elapsedMs() - openedAtMs >= steadyAfterMs) this.#failures = 0;
    }
    const wasIdle = clock.elapsedMs() - askedAtMs >= idleAfterMs;
    // A gateway that keeps the head back may give up on an idle watch before it counts as open.
    if (wasIdle && !signal.aborted) this.#setHealth({ phase: 'current' });
    // A server closes a watcher that cannot keep up with a burst, and may do so many times in a row.
    if (wasIdle || this.store.resourceVersion !== from) this.#failures = 0;
    else if (cut !== undefined && this.#failures >= maxFruitlessCuts) throw cut;
    if (!(cut instanceof EarlyCut)) this.#heardAtMs = clock.elapsedMs();
    else if (clock.elapsedMs() - this.#heardAtMs >= maxUnheardMs) await this.#list(signal);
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
    const { onHealth, onTransition, keepIfAbsent } = this.#options;
    const before = this.#health;
    this.#health = health;
    this.#onAttempt?.();
    this.#onAttempt = undefined;
    this.#hasSynced ||= this.isKnown;
    if (health.phase === 'failed' && this.isKnown && !keepIfAbsent) this.store.listed([], '');
    const isNews = stateOf(health) !== stateOf(before);
    if (isNews) onTransition?.(before);
    if (isNews || health.phase === 'failed') onHealth?.(health);
  }
}

function stateOf(health: Health): string {
  return health.phase === 'failed' ? health.error.kind : health.phase;
}

/** A healthy server answers so now and then, for instance while its watch cache fills. */
function isRoutine({ kind }: ApiError): boolean {
  return kind === 'expired' || kind === 'throttled';
}

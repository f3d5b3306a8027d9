import PQueue from 'p-queue';
import type { Cancel, Clock } from './clock.js';
import { backoffMs } from './clock.js';
import { LazyMap } from './lazy-collections.js';
import { TimeSlice } from './time-slice.js';

export interface Result {
  /** Something failed that may work later. The key returns after a back-off. */
  readonly retry?: boolean;
  /** Nothing failed, but the key is due again after this long. */
  readonly requeueAfterMs?: number;
}

/** Sees every key pass through a queue, for metrics and for the liveness probe. */
export interface QueueObserver {
  queued(): void;
  /** Returns what to call when the key is done. */
  started(waitedMs: number): (result: Result) => void;
}

export interface KeyedQueueOptions {
  readonly concurrency: number;
  readonly clock: Clock;
  readonly reconcile: (key: string) => Promise<Result>;
  /** Told of a reconcile that threw. Its key is retried. An error with `retryAfterMs` pauses the queue for that long. */
  readonly onError: (error: unknown, key: string) => void;
  readonly observer?: QueueObserver;
}

interface Entry {
  state: 'resting' | 'waiting' | 'running' | 'running-and-due';
  failures: number;
  queuedAtMs: number;
  cancelTimer?: Cancel;
}

/** Keys that need no request follow each other with no turn of the event loop. From this many, that would stall it. */
const longBacklog = 64;

/**
 * A work queue of keys. Repeats merge, one key never runs beside itself, and a key that is
 * added while it runs is run once more. This is the only place that retries a write.
 */
export class KeyedQueue {
  readonly #options: KeyedQueueOptions;
  readonly #slots: PQueue;
  readonly #entries = new LazyMap<string, Entry>();
  #slice: TimeSlice | undefined;
  #backlog = 0;
  #cancelPause: Cancel | undefined;
  #pausedUntilMs = -Infinity;
  #closed = false;

  constructor(options: KeyedQueueOptions) {
    this.#options = options;
    this.#slots = new PQueue({ concurrency: options.concurrency });
  }

  /** How many keys wait for a slot. */
  get backlog(): number {
    return this.#backlog;
  }

  /** Runs the key as soon as a slot is free, even if it was backing off. */
  add(key: string): void {
    if (this.#closed) return;
    const entry = this.#entries.get(key) ?? { state: 'resting', failures: 0, queuedAtMs: 0 };
    this.#entries.set(key, entry);
    if (entry.state === 'running') entry.state = 'running-and-due';
    if (entry.state !== 'resting') return;

    entry.cancelTimer?.();
    entry.state = 'waiting';
    this.#options.observer?.queued();
    entry.queuedAtMs = this.#options.clock.elapsedMs();
    this.#backlog++;
    void this.#slots.add(() => this.#run(key, entry));
  }

  /** If the key waits for a slot, it goes ahead of all with a lower priority. */
  hurry(key: string, priority = 1): void {
    const entry = this.#entries.get(key);
    if (entry?.state === 'waiting') void this.#slots.add(() => this.#run(key, entry), { priority });
  }

  /** Starts no key for a while, as a server that throttles asks. It never shortens an earlier pause. */
  pause(delayMs: number): void {
    const untilMs = this.#options.clock.elapsedMs() + delayMs;
    if (this.#closed || untilMs <= this.#pausedUntilMs) return;
    this.#pausedUntilMs = untilMs;
    this.#cancelPause?.();
    this.#slots.pause();
    this.#cancelPause = this.#options.clock.after(delayMs, () => this.#slots.start());
  }

  /** Resolves when no key is running or waiting for a slot. Keys that are due later do not count. */
  idle(): Promise<void> {
    return this.#slots.onIdle();
  }

  /** Drops what has not started, and resolves when what has started is done. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#cancelPause?.();
    for (const [, entry] of this.#entries) entry.cancelTimer?.();
    await this.#slots.start().onIdle();
  }

  async #run(key: string, entry: Entry): Promise<void> {
    const { clock, observer, reconcile, onError } = this.#options;
    // Keys that arrive together are queued together, before the first of them reads any cache.
    await (this.#backlog < longBacklog ? undefined : (this.#slice ??= new TimeSlice(clock)).wait());
    // It was hurried, and has had its slot.
    if (entry.state !== 'waiting') return;
    this.#backlog--;
    const finished = observer?.started(clock.elapsedMs() - entry.queuedAtMs);
    entry.state = 'running';
    let result: Result = {};
    try {
      if (!this.#closed) result = await reconcile(key);
    } catch (error) {
      if (error instanceof Error && 'retryAfterMs' in error && typeof error.retryAfterMs === 'number')
        this.pause(error.retryAfterMs);
      onError(error, key);
      result = { retry: true };
    }
    finished?.(result);
    if (!this.#closed) this.#settle(key, entry, result);
  }

  #settle(key: string, entry: Entry, result: Result): void {
    const due = entry.state === 'running-and-due';
    entry.state = 'resting';
    entry.failures = result.retry ? entry.failures + 1 : 0;
    const delayMs = Math.min(result.retry ? backoffMs(entry.failures) : Infinity, result.requeueAfterMs ?? Infinity);
    if (due || delayMs <= 0) this.add(key);
    else if (delayMs === Infinity) this.#entries.delete(key);
    else entry.cancelTimer = this.#options.clock.after(delayMs, () => this.add(key));
  }
}

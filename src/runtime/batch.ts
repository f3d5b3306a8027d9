import type { Cancel, Clock } from './clock.js';

/** Gathers items, each once, and hands them over together a while after the first. */
export class Batch<T> {
  readonly #timers: Pick<Clock, 'after'>;
  readonly #delayMs: number;
  readonly #take: (item: T) => void;
  readonly #items = new Set<T>();
  #cancel: Cancel | undefined;

  constructor(timers: Pick<Clock, 'after'>, delayMs: number, take: (item: T) => void) {
    this.#timers = timers;
    this.#delayMs = delayMs;
    this.#take = take;
  }

  add(item: T): void {
    this.#items.add(item);
    this.#cancel ??= this.#timers.after(this.#delayMs, () => this.release());
  }

  /** Hands over what is waiting, at once. */
  release(): void {
    this.#cancel?.();
    this.#cancel = undefined;
    const items = [...this.#items];
    this.#items.clear();
    for (const item of items) this.#take(item);
  }

  close(): void {
    this.#cancel?.();
  }
}

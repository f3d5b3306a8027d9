import PQueue from 'p-queue';
import type { Cancel, Clock } from './clock.js';
import { MultiMap } from './multi-map.js';
import { TimeSlice } from './time-slice.js';

/**
 * @reference clusters Starts and overload
 * After a start, a fail-over or a loss of many connections, 32 clusters connect at a time, and nodes are listed when no
 * connection waits. Clusters with an edit in the last minute go first, and of those the ones that it was for alone. One that does not answer gives up its turn after
 * 0.5 s, and goes last after a failure. A controller that lacks CPU starts no further cluster until it has caught up.
 * The log and `tunebridge_waiting_clusters` say how many wait.
 *
 * If the management cluster answers 429, writes wait as asked, and none is dropped. If the Lease is lost that way, give
 * Leases a FlowSchema of their own.
 */

/** Tuning goes before reports on it, and both before a server that did not answer last time. */
const priorities = { connection: 2, nodes: 1, retry: 0 } as const;
/** Each outweighs any kind. An edit that reaches a whole fleet must not hold up one for a single cluster. */
const urgencies = { own: 6, shared: 3 } as const;

export type StartKind = keyof typeof priorities;
/** Whether an edit is for one cluster alone. */
export type EditReach = keyof typeof urgencies;

/** Runs the task when its turn comes. The turn lasts until the task has ended, and the task must not fail. */
export type InTurn = (kind: StartKind, task: () => Promise<void>) => void;

interface Start {
  readonly key: string;
  readonly kind: StartKind;
  readonly task: () => Promise<void>;
}

/** A task that has had this many beats gives up its slot and runs on, so hung servers can never stop the others. */
const maxBeats = 5;
const beatMs = 100;
/** A beat that comes this late shows that the slow one is this process, which more tasks would only slow further. */
const maxLagMs = 50;
/** Longer than a fail-over, so that the edits that no leader carried go first. */
const hurryMs = 60_000;

/** Spreads out what is costly to start for a whole fleet at once. The key of a task is its cluster's. */
export class StartLimiter {
  readonly #clock: Clock;
  readonly #slice: TimeSlice;
  readonly #slots = new PQueue({ concurrency: 32, interval: 100, intervalCap: 100 });
  readonly #waiting = new MultiMap<string, Start>();
  readonly #counts: Record<StartKind, number> = { connection: 0, nodes: 0, retry: 0 };
  /** Oldest first. */
  readonly #edits = new Map<string, { readonly atMs: number; readonly urgency: number }>();

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#slice = new TimeSlice(clock);
  }

  /** How many tasks wait for their turn. */
  get backlog(): Readonly<Record<StartKind, number>> {
    return this.#counts;
  }

  /** Resolves when the task does. */
  add(key: string, kind: StartKind, task: () => Promise<void>): Promise<void> {
    return new Promise((resolve, reject) => {
      const start = { key, kind, task: () => Promise.resolve().then(task).then(resolve, reject) };
      this.#waiting.add(key, start);
      this.#counts[kind]++;
      this.#enqueue(start);
    });
  }

  /** Puts this key's tasks ahead of others: those that wait, and those of the next minute. */
  hurry(key: string, edit: EditReach): void {
    const before = this.urgencyOf(key);
    this.#edits.delete(key);
    this.#edits.set(key, { atMs: this.#clock.elapsedMs(), urgency: Math.max(before, urgencies[edit]) });
    for (const oldest of this.#edits.keys()) {
      if (this.urgencyOf(oldest) > 0) break;
      this.#edits.delete(oldest);
    }
    if (urgencies[edit] > before) for (const start of this.#waiting.get(key)) this.#enqueue(start);
  }

  /** The higher goes first. It is 0 without a recent edit. */
  urgencyOf(key: string): number {
    const { atMs = -Infinity, urgency = 0 } = this.#edits.get(key) ?? {};
    return this.#clock.elapsedMs() - atMs < hurryMs ? urgency : 0;
  }

  /** A task may be queued twice. Its first turn counts. */
  #enqueue(start: Start): void {
    const priority = this.urgencyOf(start.key) + priorities[start.kind];
    void this.#slots.add(() => this.#run(start), { priority });
  }

  async #run(start: Start): Promise<void> {
    await this.#slice.wait();
    if (!this.#waiting.get(start.key).has(start)) return;
    this.#waiting.delete(start.key, start);
    this.#counts[start.kind]--;
    let cancel: Cancel | undefined;
    const patience = new Promise<void>((giveUp) => {
      const beat = (left: number): void => {
        if (left === 0) return giveUp();
        const lateAtMs = this.#clock.elapsedMs() + beatMs + maxLagMs;
        cancel = this.#clock.after(beatMs, () => beat(this.#clock.elapsedMs() < lateAtMs ? left - 1 : left));
      };
      beat(maxBeats);
    });
    await Promise.race([start.task(), patience]);
    cancel?.();
  }
}

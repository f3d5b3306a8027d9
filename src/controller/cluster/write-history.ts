import type { Problem } from '../../api/problem.js';
import { type Change, placeOfChange } from '../../plan/model.js';
import { hasIntent, type Intent, intentOf } from '../../plan/wanted.js';
import type { Clock } from '../../runtime/clock.js';
import { backoffMs } from '../../runtime/clock.js';
import type { Result } from '../../runtime/keyed-queue.js';
import { LazyMap, LazySet } from '../../runtime/lazy-collections.js';

/**
 * @reference sources Failed writes and drift
 * A Tuned that the hosted server refuses as invalid keeps its last good version, and is tried again when its manifest
 * changes. Other failures are retried at most 30 s apart. Drift is repaired at once. After five equal repairs, each
 * within a minute of the last, they slow down and `Contested` is reported.
 */

/** How often in a row the same write is repeated at once. A few are ordinary drift; more are a fight. */
const freeRepeats = 5;
/** A write that stands this long ends a fight. It is above the longest back-off. */
const peaceMs = 60_000;
/** A hosted cluster's owner chooses how many names there are. */
const maxRemembered = 2000;

/** Something that did not go as planned, and when to look again. */
export interface Setback extends Result {
  readonly problem?: Problem;
}

interface PastWrite {
  readonly intent: Intent;
  readonly place: ReturnType<typeof placeOfChange>;
  readonly atMs: number;
  readonly repeats: number;
  readonly notBeforeMs: number;
}

/** Remembers recent writes to one cluster, to stop those that are no use repeating. Forgetting costs only a write. */
export class WriteHistory {
  readonly #clock: Clock;
  /** Oldest first. */
  readonly #attempts = new Map<string, PastWrite>();
  readonly #contested = new LazySet<string>();
  readonly #refusals = new LazyMap<string, { readonly intent: Intent; readonly problem: Problem }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Why this change should not be tried now, if it should not. */
  holdOn(change: Change): Setback | undefined {
    const refusal = this.#refusals.get(change.name);
    if (refusal !== undefined && hasIntent(change, refusal.intent)) {
      return { problem: { ...refusal.problem, ...placeOfChange(change) } };
    }
    const waitMs = (this.#lastLike(change)?.notBeforeMs ?? 0) - this.#clock.elapsedMs();
    return waitMs > 0 ? { requeueAfterMs: waitMs } : undefined;
  }

  refused(change: Change, problem: Problem): void {
    this.#refusals.set(change.name, { intent: intentOf(change), problem });
  }

  /** The write was made, or lost to another writer's. */
  attempted(change: Change): void {
    const atMs = this.#clock.elapsedMs();
    const repeats = (this.#lastLike(change)?.repeats ?? -1) + 1;
    const contested = repeats >= freeRepeats;
    this.#forget(change.name);
    this.#attempts.set(change.name, {
      intent: intentOf(change),
      place: placeOfChange(change),
      atMs,
      repeats,
      notBeforeMs: contested ? atMs + backoffMs(repeats - 2) : 0,
    });
    if (contested) this.#contested.add(change.name);
    for (const [name, attempt] of this.#attempts) {
      if (this.#attempts.size <= maxRemembered && atMs - attempt.atMs < peaceMs) break;
      this.#forget(name);
    }
  }

  /** Drops the refusals, among the given names, of changes that are no longer planned. */
  keepRefusals(among: (name: string) => boolean, planned: readonly Change[]): void {
    for (const [name] of this.#refusals) {
      if (among(name) && !planned.some((change) => change.name === name)) this.#refusals.delete(name);
    }
  }

  /** The fights that are still on, among the given names. */
  fights(among: (name: string) => boolean): Setback[] {
    return [...this.#contested].filter(among).flatMap((name) => {
      const attempt = this.#attempts.get(name);
      const leftMs = (attempt?.atMs ?? -Infinity) + peaceMs - this.#clock.elapsedMs();
      if (attempt === undefined || leftMs <= 0) return [];
      const message = `another writer keeps undoing the controller's changes to ${name}, so they are slowed down; find it in the hosted audit log or in managedFields, and stop it`;
      const problem: Problem = { ...attempt.place, severity: 'error', reason: 'Contested', message };
      return [{ problem, requeueAfterMs: leftMs }];
    });
  }

  #lastLike(change: Change): PastWrite | undefined {
    const last = this.#attempts.get(change.name);
    const recent = last !== undefined && this.#clock.elapsedMs() - last.atMs < peaceMs;
    return recent && hasIntent(change, last.intent) ? last : undefined;
  }

  #forget(name: string): void {
    this.#attempts.delete(name);
    this.#contested.delete(name);
  }
}

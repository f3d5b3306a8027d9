import type { Change } from '../../plan/model.js';
import { hasIntent, intentOf } from '../../plan/wanted.js';
import type { Clock } from '../../runtime/clock.js';
import { LazyMap } from '../../runtime/lazy-collections.js';

interface Seen {
  readonly change: Change;
  readonly sinceMs: number;
}

/** Knows for how long each change has been seen without a break. It stores nothing, so a restart only lengthens a wait. */
export class ChangeAges {
  readonly #clock: Clock;
  /** By key, then by name. */
  readonly #seen = new LazyMap<string, ReadonlyMap<string, Seen>>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** `undefined` for a change that was not among its key's last. */
  ageMs(key: string, change: Change): number | undefined {
    const known = this.#find(key, change);
    return known && this.#clock.elapsedMs() - known.sinceMs;
  }

  /** Takes these for all that the key has now. */
  track(key: string, changes: readonly Change[]): void {
    const sinceMs = this.#clock.elapsedMs();
    const seen = new Map(changes.map((change) => [change.name, this.#find(key, change) ?? { change, sinceMs }]));
    if (seen.size === 0) this.#seen.delete(key);
    else this.#seen.set(key, seen);
  }

  #find(key: string, change: Change): Seen | undefined {
    const last = this.#seen.get(key)?.get(change.name);
    return last && hasIntent(change, intentOf(last.change)) && uidOf(last.change) === uidOf(change) ? last : undefined;
  }
}

function uidOf(change: Change): string | undefined {
  return change.verb === 'create' ? undefined : change.present.uid;
}

import { formatDuration } from '../api/duration.js';
import { notes } from '../api/names.js';
import type { Change, PresentTuned } from '../plan/model.js';
import type { Clock } from '../runtime/clock.js';
import { isLayersTuned } from '../tuned/layers/tuned.js';
import type { Hold } from './hold.js';

export interface AdoptionOptions {
  readonly clock: Clock;
  readonly delayMs: number;
  /** What this registration notes on the Tuneds that it writes. */
  readonly note: string | undefined;
  /** From the stored status. Without one the wait starts again, which is the safe way to be wrong. */
  readonly firstSourceAt: Date | undefined;
}

/**
 * After a restore or a GitOps bootstrap, a registration can arrive before its sources. So the Tuneds
 * that a cluster already had are not pruned until its first source has been there for a while.
 */
export class Adoption {
  readonly #options: AdoptionOptions;
  #firstSourceAt: Date | undefined;
  /** UIDs. */
  #inherited: ReadonlySet<string> | undefined;

  constructor(options: AdoptionOptions) {
    this.#options = options;
    this.#firstSourceAt = options.firstSourceAt;
  }

  get firstSourceAt(): Date | undefined {
    return this.#firstSourceAt;
  }

  /** Only the first look counts. */
  meet(present: Iterable<PresentTuned>): void {
    if (this.#inherited !== undefined) return;
    const found = this.#leftMs() > 0 ? [...present] : [];
    const foreign = found.filter(
      (tuned) => tuned.annotations[notes.registration] !== this.#options.note && !isLayersTuned(tuned),
    );
    this.#inherited = new Set(foreign.map((tuned) => tuned.uid));
  }

  /** Returns whether any Tuned has been waiting for this. */
  sawFirstSource(): boolean {
    this.#firstSourceAt = this.#options.clock.date();
    return Boolean(this.#inherited?.size);
  }

  holdOn(change: Change): Hold | undefined {
    const { delayMs } = this.#options;
    const leftMs = change.verb === 'delete' && this.#inherited?.has(change.present.uid) ? this.#leftMs() : 0;
    if (leftMs <= 0) return undefined;
    const until =
      this.#firstSourceAt === undefined
        ? `${formatDuration(delayMs)} after the cluster's first source arrives`
        : new Date(this.#firstSourceAt.getTime() + delayMs).toISOString();
    const message = `no source declares it, but it was there before the cluster was registered, so it is kept until ${until}; to keep it longer, add it to a source`;
    return {
      requeueAfterMs: leftMs === Infinity ? undefined : leftMs,
      problem: { severity: 'warning', reason: 'PruneWaiting', tuned: change.name, message },
    };
  }

  #leftMs(): number {
    const { clock, delayMs } = this.#options;
    return this.#firstSourceAt === undefined
      ? Infinity
      : this.#firstSourceAt.getTime() + delayMs - clock.date().getTime();
  }
}

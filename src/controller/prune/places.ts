import type { PruneRecord } from '../../api/prune.js';
import type { Cluster } from '../../fleet/cluster.js';
import { pruneNameFor } from '../../fleet/prune-objects.js';
import { keyOf } from '../../kube/resource.js';

/** Longer than the three requests of a claim may take. An older one was left by a process that died. */
const claimMs = 60_000;

/** When a cluster last lost tuning, and when it claimed a place. `NaN` is never. */
export interface Stamps {
  readonly lostAtMs: number;
  readonly claimedAtMs: number;
}

interface Place {
  readonly kind: 'lost' | 'claimed';
  readonly untilMs: number;
}

/** Places go by this, since a record that cannot be read names no cluster. */
export function recordKeyOf({ namespace, name }: Cluster): string {
  return keyOf({ namespace, name: pruneNameFor(name) });
}

/** A record that cannot be read may be of a loss, however long ago it was written. */
export function stampsOf(record: Partial<PruneRecord> | string = {}): Stamps {
  if (typeof record === 'string') return { lostAtMs: Infinity, claimedAtMs: Number.NaN };
  return { lostAtMs: Date.parse(record.lostAt ?? ''), claimedAtMs: Date.parse(record.claimedAt ?? '') };
}

/** The place under the limit that a cluster takes now, if any. */
export function placeTakenBy({ lostAtMs, claimedAtMs }: Stamps, nowMs: number, windowMs: number): Place | undefined {
  if (nowMs < lostAtMs + windowMs) return { kind: 'lost', untilMs: lostAtMs + windowMs };
  return nowMs < claimedAtMs + claimMs ? { kind: 'claimed', untilMs: claimedAtMs + claimMs } : undefined;
}

/** The places that are taken at one moment, counted once for every cluster that asks. */
export class TakenPlaces {
  readonly #kinds = new Map<string, Place['kind']>();
  readonly #counts = { lost: 0, claimed: 0 };
  readonly #atMs: number;
  #untilMs = Infinity;

  constructor(stamps: ReadonlyMap<string, Stamps>, nowMs: number, windowMs: number) {
    this.#atMs = nowMs;
    for (const [key, one] of stamps) {
      const place = placeTakenBy(one, nowMs, windowMs);
      if (place === undefined) continue;
      this.#kinds.set(key, place.kind);
      this.#counts[place.kind] += 1;
      this.#untilMs = Math.min(this.#untilMs, place.untilMs);
    }
  }

  /** Whether no place has run out since, and the count is younger than `maxAgeMs`. The clock may have been set back. */
  holdAt(nowMs: number, maxAgeMs: number): boolean {
    return nowMs >= this.#atMs && nowMs < Math.min(this.#untilMs, this.#atMs + maxAgeMs);
  }

  /** How many others have a place of this kind. */
  beside(key: string, kind: Place['kind']): number {
    return this.#counts[kind] - (this.#kinds.get(key) === kind ? 1 : 0);
  }
}

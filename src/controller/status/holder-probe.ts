import type { Clock } from '../../runtime/clock.js';
import { isProcessGone } from '../../runtime/process-identity.js';
import { type ControllerName, isSync, type StatusRecord, type StatusRecords } from './records.js';

/** A controller puts a status right within a second, or a few during a burst of edits. */
const answerMs = 5000;
/** One that is cut off goes on writing for as long as its Lease lets it. */
const leaseAnswerMs = 18_000;
/** A `sync` stops writing sooner than this after it last found its claim untouched. */
export const syncAnswerMs = 8000;
/** How long an answer stands. */
const askAgainMs = 10_000;

/** Tells whether the holder of a cluster still runs where no Lease can be read: it touches the status, and sees whether that is undone. */
export class HolderProbe {
  readonly #statuses: StatusRecords;
  readonly #clock: Clock;
  /** By cluster, the touched version of its status, and when that was first seen. Anyone's touch serves. */
  readonly #asked = new Map<string, { readonly version: string | undefined; readonly atMs: number }>();

  constructor(statuses: StatusRecords, clock: Clock) {
    this.#statuses = statuses;
    this.#clock = clock;
  }

  /** It is true until the holder has had its time to answer, so ask again. */
  async mayBeRunning(key: string, record: StatusRecord): Promise<boolean> {
    if (isProcessGone(record.holder?.name ?? '')) return false;
    const asked = this.#asked.get(key);
    const ageMs = this.#clock.elapsedMs() - (asked?.atMs ?? -Infinity);
    if (asked?.version === record.resourceVersion) return ageMs < answerMsOf(record.holder);
    if (!record.isTouched && ageMs < askAgainMs) return true;

    if (!record.isTouched) await this.#statuses.touch(record);
    const now = this.#statuses.get(key);
    this.#asked.set(key, { version: now?.isTouched ? now.resourceVersion : undefined, atMs: this.#clock.elapsedMs() });
    return true;
  }

  forget(key: string): void {
    this.#asked.delete(key);
  }
}

function answerMsOf(holder: ControllerName | undefined): number {
  if (isSync(holder)) return syncAnswerMs;
  return holder?.leaseNamespace === undefined ? answerMs : leaseAnswerMs;
}

import { formatDuration } from '../api/duration.js';
import type { Cancel, Clock } from '../runtime/clock.js';
import type { Traffic } from './traffic.js';

export interface Patience {
  /** How long it may go without progress. */
  readonly quietMs: number;
  /** How long it may take with progress, so that a trickle ends too. */
  readonly limitMs: number;
  /** The limit grows by a second for each so many bytes of the reply. */
  readonly minBytesPerSecond?: number;
  /** What it may be queued behind. An upload, or a link that is busy with other replies, then counts as progress. */
  readonly behind?: Traffic;
}

/** Far more, between two looks, than the chatter of idle watches. */
const busyBytes = 256 * 1024;

/** Decides when one exchange has taken too long. */
export class Deadline {
  /** Whether any of the reply has come, if only its head. */
  hasHeard = false;
  readonly #clock: Clock;
  readonly #startedAtMs: number;
  #patience: Patience;
  #movedAtMs: number;
  #replyBytes = 0;
  #linkBytes: number;
  #onMissed: ((message: string) => void) | undefined;
  #cancelTimer: Cancel | undefined;

  constructor(clock: Clock, patience: Patience) {
    this.#clock = clock;
    this.#patience = patience;
    this.#startedAtMs = clock.elapsedMs();
    this.#movedAtMs = this.#startedAtMs;
    this.#linkBytes = patience.behind?.receivedBytes ?? 0;
  }

  /** Whether much of the reply has come, and has taken long. */
  get isSlow(): boolean {
    return this.#replyBytes >= busyBytes && this.#movedAtMs - this.#startedAtMs > this.#patience.quietMs;
  }

  start(onMissed: (message: string) => void): void {
    this.#onMissed = onMissed;
    this.change(this.#patience);
  }

  change(patience: Patience): void {
    this.#patience = patience;
    this.#lookAfter(Math.min(patience.quietMs, patience.limitMs));
  }

  received(bytes: number): void {
    this.hasHeard = true;
    this.#replyBytes += bytes;
    this.#movedAtMs = this.#clock.elapsedMs();
  }

  stop(): void {
    this.#onMissed = undefined;
    this.#cancelTimer?.();
  }

  #lookAfter(delayMs: number): void {
    this.#cancelTimer?.();
    if (this.#onMissed !== undefined) this.#cancelTimer = this.#clock.after(delayMs, () => this.#look());
  }

  #look(): void {
    const { quietMs, limitMs, minBytesPerSecond = Infinity, behind } = this.#patience;
    const nowMs = this.#clock.elapsedMs();
    const linkBytes = behind?.receivedBytes ?? 0;
    if (linkBytes - this.#linkBytes >= busyBytes) this.#movedAtMs = nowMs;
    this.#linkBytes = linkBytes;

    const quietAtMs = Math.max(this.#movedAtMs, this.#startedAtMs + (behind?.uploadMs ?? 0)) + quietMs;
    const limitAtMs = this.#startedAtMs + limitMs + Math.floor(this.#replyBytes / minBytesPerSecond) * 1000;
    if (nowMs >= quietAtMs) this.#onMissed?.(`no answer within ${formatDuration(quietMs)}`);
    else if (nowMs >= limitAtMs)
      this.#onMissed?.(`no whole answer within ${formatDuration(nowMs - this.#startedAtMs)}`);
    else this.#lookAfter(Math.min(quietAtMs - nowMs, limitAtMs - nowMs, quietMs));
  }
}

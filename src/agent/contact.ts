import clamp from 'lodash/clamp.js';
import { isSameData } from '../api/stored.js';
import type { KubeClient } from '../kube/client.js';
import type { Clock } from '../runtime/clock.js';
import type { Result } from '../runtime/keyed-queue.js';
import type { NodeTrial } from './state/format.js';

/** However short a trial's time is, a probe has a fair chance, and the server is not flooded. */
const intervalsMs = [250, 15_000] as const;
const timeoutsMs = [2000, 10_000] as const;

interface Watch {
  readonly trial: NodeTrial;
  silentMs: number;
  /** When the last probe ended, if it failed. */
  failedAtMs?: number;
  hasAnswer: boolean;
}

/**
 * Times the API server's silence while a trial is in force. An idle watch shows no black hole, and a value may break
 * only new connections, so each probe dials afresh. Only time in which probes fail counts: an agent that was stopped or
 * frozen has not thereby been cut off.
 */
export class Contact {
  readonly #client: Pick<KubeClient, 'answersAfresh'>;
  readonly #clock: Clock;
  readonly #stopping = new AbortController();
  #watch: Watch | undefined;

  constructor({ client, clock }: { readonly client: Pick<KubeClient, 'answersAfresh'>; readonly clock: Clock }) {
    this.#client = client;
    this.#clock = clock;
  }

  /** With what an earlier agent has counted. Absent without a trial. */
  get silentMs(): number | undefined {
    return this.#watch?.silentMs;
  }

  /** Whether a trial is in force under which no probe has been answered yet. */
  get isInDoubt(): boolean {
    return this.#watch?.hasAnswer === false;
  }

  /** Takes the trial that a pass has left in force. Returns whether it is a new one, so that a probe is due. */
  follow(trial: NodeTrial | undefined): boolean {
    const last = this.#watch?.trial;
    if (isSameData([trial?.attempts, trial?.revertAfterMs], [last?.attempts, last?.revertAfterMs])) return false;
    this.#watch = trial && { trial, silentMs: trial.silentMs ?? 0, hasAnswer: false };
    return trial !== undefined;
  }

  async probe(): Promise<Result> {
    const watch = this.#watch;
    if (watch === undefined) return {};
    const { revertAfterMs } = watch.trial;
    const [intervalMs, timeoutMs] = [clamp(revertAfterMs / 6, ...intervalsMs), clamp(revertAfterMs, ...timeoutsMs)];
    const startMs = this.#clock.elapsedMs();
    const isAnswered = await this.#client.answersAfresh(timeoutMs, this.#stopping.signal);
    if (this.#stopping.signal.aborted) return {};

    const endMs = this.#clock.elapsedMs();
    const failingMs = Math.min(endMs - (watch.failedAtMs ?? startMs), intervalMs + timeoutMs);
    watch.silentMs = isAnswered ? 0 : watch.silentMs + failingMs;
    watch.failedAtMs = isAnswered ? undefined : endMs;
    watch.hasAnswer ||= isAnswered;
    return { requeueAfterMs: intervalMs };
  }

  stop(): void {
    this.#stopping.abort();
  }
}

import { setImmediate as nextTurn } from 'node:timers/promises';
import sumBy from 'lodash/sumBy.js';
import PQueue from 'p-queue';
import type { Finding } from '../../api/problem.js';
import type { Cancel, Clock } from '../../runtime/clock.js';
import type { Logger } from '../../runtime/logger.js';
import type { Rush } from '../../runtime/rush.js';
import { WorkerThread } from '../../runtime/worker-thread.js';
import { type Review, review } from '../../validate/review.js';

/** Reviews wait this long, and wait out a rush, so that they hold up no edit's write and a burst makes one. */
const batchMs = 300;
const maxInlineLength = 4096;
/** Of the time that other work takes. With one review for each turn of the event loop, long turns would starve them. */
const share = 0.25;

/** Runs the checks of every namespace's tuning, in the background: small ones between other work, the rest on a thread. */
export class Reviewer {
  readonly #clock: Clock;
  readonly #rush: Rush;
  readonly #logger: Logger;
  readonly #due = new Set<() => void>();
  readonly #small = new PQueue({ concurrency: 1 });
  readonly #large = new PQueue({ concurrency: 1 });
  readonly #thread: WorkerThread<Review, Map<string, Finding[]>>;
  #cancelBatch: Cancel | undefined;
  #sliceEndsAtMs = -Infinity;

  constructor(clock: Clock, rush: Rush, logger: Logger) {
    this.#clock = clock;
    this.#rush = rush;
    this.#logger = logger;
    this.#thread = new WorkerThread(new URL('./review-worker.js', import.meta.url), clock);
  }

  /** Calls back once with the next batch, however often it is asked to. */
  soon(begin: () => void): void {
    this.#due.add(begin);
    this.#cancelBatch ??= this.#rush.after(batchMs, () => this.#release());
  }

  /** Calls back with the findings, unless they are no longer wanted. A review that fails finds nothing. */
  run(question: Review, isWanted: () => boolean, onDone: (found: ReadonlyMap<string, Finding[]>) => void): void {
    const size = sizeOf(question);
    const small = size <= maxInlineLength;
    const task = async (): Promise<void> => {
      await this.#giveWay();
      if (!isWanted()) return;
      let found = new Map<string, Finding[]>();
      try {
        found = small ? review(question) : await this.#thread.ask(question);
      } catch (err) {
        if (isWanted()) this.#logger.error({ err, pool: question.group.pool }, "a pool's tuning could not be checked");
      }
      if (isWanted()) onDone(found);
    };
    // Smaller ones go first, so that one namespace's large sources hold up no other's.
    void (small ? this.#small.add(task) : this.#large.add(task, { priority: -size }));
  }

  /** Runs what is due without the usual wait, and resolves when it is done. */
  async finish(): Promise<void> {
    this.#release();
    await Promise.all([this.#small.onIdle(), this.#large.onIdle()]);
  }

  close(): void {
    this.#cancelBatch?.();
    this.#thread.close();
  }

  async #giveWay(): Promise<void> {
    const fromMs = this.#clock.elapsedMs();
    if (fromMs < this.#sliceEndsAtMs) return;
    await nextTurn();
    const nowMs = this.#clock.elapsedMs();
    this.#sliceEndsAtMs = nowMs + (nowMs - fromMs) * share;
  }

  #release(): void {
    this.#cancelBatch?.();
    this.#cancelBatch = undefined;
    const due = [...this.#due];
    this.#due.clear();
    for (const begin of due) begin();
  }
}

/** About the length of its text. With variables and functions, even a short profile can take the resolver's whole budget. */
function sizeOf({ group }: Review): number {
  const specs = group.inputs.flatMap(({ manifests }) => manifests.map(({ spec }) => spec));
  const texts = specs.flatMap(({ profile = [] }) => profile.map(({ data = '' }) => data));
  const rules = specs.flatMap(({ recommend = [] }) => recommend);
  const expands = texts.some((text) => text.includes('${'));
  return (
    (expands ? maxInlineLength : 0) +
    sumBy(texts, (text) => text.length + 50) +
    sumBy(rules, ({ match }) => 200 + JSON.stringify(match ?? 0).length)
  );
}

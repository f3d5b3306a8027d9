import { setImmediate as nextTurn } from 'node:timers/promises';
import sumBy from 'lodash/sumBy.js';
import type { Finding } from '../../api/problem.js';
import { BackgroundQueue, maxInlineLength } from '../../runtime/background-queue.js';
import type { BackgroundTimers } from '../../runtime/background-timers.js';
import { Batch } from '../../runtime/batch.js';
import type { Clock } from '../../runtime/clock.js';
import type { Logger } from '../../runtime/logger.js';
import { packageFile } from '../../runtime/package.js';
import { type Review, review } from '../../validate/pool.js';

/** Reviews wait this long, and wait out a burst of writes, so that they hold up no edit's write and a burst makes one. */
const batchMs = 300;
/** Of the time that other work takes. With one review for each turn of the event loop, long turns would starve them. */
const share = 0.25;

/** Runs the checks of every namespace's tuning in the background. */
export class Reviewer {
  readonly #clock: Clock;
  readonly #batch: Batch<() => void>;
  readonly #queue: BackgroundQueue<Review, Map<string, Finding[]>>;
  #sliceEndsAtMs = -Infinity;

  constructor(clock: Clock, background: BackgroundTimers, logger: Logger) {
    this.#clock = clock;
    this.#batch = new Batch(background, batchMs, (begin) => begin());
    this.#queue = new BackgroundQueue({
      clock,
      module: packageFile('dist/validate/pool.js'),
      name: 'review' satisfies keyof typeof import('../../validate/pool.js'),
      run: review,
      giveWay: () => this.#giveWay(background),
      recover: (err, { group }) => {
        logger.error(
          { err, pool: group.pool },
          `a pool's tuning could not be checked; run "tunebridge validate" on its sources`,
        );
        return new Map<string, Finding[]>();
      },
    });
  }

  /** Calls back once with the next batch, however often it is asked to. */
  soon(begin: () => void): void {
    this.#batch.add(begin);
  }

  /** Calls back with the findings, unless they are no longer wanted. A review that fails finds nothing. */
  run(question: Review, isWanted: () => boolean, onDone: (found: ReadonlyMap<string, Finding[]>) => void): void {
    this.#queue.add(question, sizeOf(question), isWanted, onDone);
  }

  /** Runs what is due without the usual wait, and resolves when it is done. */
  async finish(): Promise<void> {
    this.#batch.release();
    await this.#queue.idle();
  }

  close(): void {
    this.#batch.close();
    this.#queue.close();
  }

  async #giveWay(background: BackgroundTimers): Promise<void> {
    const fromMs = this.#clock.elapsedMs();
    if (fromMs < this.#sliceEndsAtMs) return;
    await nextTurn();
    const otherWorkMs = this.#clock.elapsedMs() - fromMs;
    await background.giveWay();
    this.#sliceEndsAtMs = this.#clock.elapsedMs() + otherWorkMs * share;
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

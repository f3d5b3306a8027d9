import { setImmediate as nextTurn } from 'node:timers/promises';
import { BackgroundQueue, maxInlineLength } from '../../runtime/background-queue.js';
import type { Clock } from '../../runtime/clock.js';
import { messageOf } from '../../runtime/errors.js';
import { packageFile } from '../../runtime/package.js';
import { type ReadText, readNewValues } from '../../source/new-values.js';
import { readTuning, type TuningReading } from '../../source/tuning.js';
import { Interner } from '../../text/interner.js';

/** How much parsing one turn of the event loop may do before it lets other work in. */
const turnBudgetMs = 4;

/** How many characters within one token cost as much as one character of the densest YAML. */
const plainRun = 16;

/**
 * The length of the densest YAML that would take as long to parse. The time goes into tokens, and only these signs can
 * start one. A profile's lines have few, so hundreds of keys need no trip to a thread.
 */
function weightOf(text: string): number {
  if (text.length > plainRun * maxInlineLength) return text.length;
  const signs = text.match(/\n *|[ \t]+|[\r,[\]{}"'\\]/g)?.length ?? 0;
  return Math.min(text.length, 2 * signs + text.length / plainRun);
}

/** Parses tuning text without stalling the event loop. */
export class SourceParser {
  readonly #clock: Clock;
  readonly #queue: BackgroundQueue<string, TuningReading>;
  /** A fleet's sources are often alike, and its generated ones mostly are. */
  readonly #shared = new Interner<TuningReading>();
  #spentMs = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#queue = new BackgroundQueue<string, TuningReading>({
      clock,
      module: packageFile('dist/source/tuning.js'),
      name: 'readTuning' satisfies keyof typeof import('../../source/tuning.js'),
      run: (text) => this.#parse(text),
      giveWay: async () => {
        while (this.#spentMs >= turnBudgetMs) await nextTurn();
      },
      recover: (error) => {
        const message = `the text could not be parsed (${messageOf(error)}); make it smaller`;
        return { state: 'unreadable', names: [], findings: [{ severity: 'error', reason: 'LimitExceeded', message }] };
      },
    });
  }

  /** The reading, if it can be had at once. `earlier` is the source's last version. */
  now(text: string, earlier?: ReadText): TuningReading | undefined {
    const known = this.#shared.find(text);
    if (known !== undefined) return known;
    const edited = earlier && readNewValues(earlier, text);
    if (edited !== undefined) return this.#share(text, edited);
    if (weightOf(text) > maxInlineLength || this.#spentMs >= turnBudgetMs) return undefined;
    return this.#share(text, this.#parse(text));
  }

  later(text: string, isWanted: () => boolean, onRead: (reading: TuningReading) => void): void {
    this.#queue.add(text, weightOf(text), isWanted, (reading) => onRead(this.#share(text, reading)));
  }

  idle(): Promise<void> {
    return this.#queue.idle();
  }

  close(): void {
    this.#queue.close();
  }

  #share(text: string, reading: TuningReading): TuningReading {
    return reading.state === 'read' ? this.#shared.get(text, () => reading) : reading;
  }

  #parse(text: string): TuningReading {
    if (this.#spentMs === 0) {
      setImmediate(() => {
        this.#spentMs = 0;
      });
    }
    const startMs = this.#clock.elapsedMs();
    const reading = readTuning(text);
    this.#spentMs += Math.max(this.#clock.elapsedMs() - startMs, 0.01);
    return reading;
  }
}

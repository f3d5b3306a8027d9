import sum from 'lodash/sum.js';
import { formatDuration } from '../../api/duration.js';
import type { Cancel } from '../../runtime/clock.js';
import type { ControllerContext } from '../context.js';

/** How many clusters wait for their turn: to be claimed, to be connected to, and to have their nodes listed. */
export type Backlog = Readonly<Record<'claim' | 'connection' | 'nodes', number>>;

const intervalMs = 5000;

/** Logs how far a start or a reconnect has come, if it takes long enough for anyone to wonder. */
export class StartProgress {
  readonly #context: Pick<ControllerContext, 'clock' | 'logger'>;
  readonly #backlog: () => Backlog;
  #cancel: Cancel | undefined;
  #hasCaughtUp = false;

  constructor(context: Pick<ControllerContext, 'clock' | 'logger'>, backlog: () => Backlog) {
    this.#context = context;
    this.#backlog = backlog;
  }

  /** Whether clusters have been waiting ever since the first one did, as far as it has looked. */
  get isStarting(): boolean {
    return this.#cancel !== undefined && !this.#hasCaughtUp;
  }

  /** Call when a cluster has begun to wait. */
  watch(): void {
    if (this.#cancel === undefined) this.#lookSoon(this.#context.clock.elapsedMs(), false);
  }

  close(): void {
    this.#cancel?.();
    this.#cancel = undefined;
    this.#hasCaughtUp = false;
  }

  #lookSoon(sinceMs: number, hasTold: boolean): void {
    const { clock, logger } = this.#context;
    this.#cancel = clock.after(intervalMs, () => {
      this.#cancel = undefined;
      const waiting = this.#backlog();
      if (sum(Object.values(waiting)) > 0) {
        const { claim, connection, nodes } = waiting;
        const words = `${claim} to be claimed, ${connection} for a connection, and ${nodes} for a list of their nodes`;
        logger.info({ waiting }, `clusters wait for their turn: ${words}`);
        this.#lookSoon(sinceMs, true);
        return;
      }
      this.#hasCaughtUp = true;
      const tookMs = Math.round((clock.elapsedMs() - sinceMs) / 1000) * 1000;
      if (hasTold) logger.info(`every cluster has had its turn, within ${formatDuration(tookMs)}`);
    });
  }
}

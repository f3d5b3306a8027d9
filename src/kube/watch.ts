import type { Cancel, Clock } from '../runtime/clock.js';
import { LineReader, maxReplyBytes, parseJson } from './body.js';
import type { Connection } from './connection.js';
import type { Deadline } from './deadline.js';
import { type ApiError, Cut, EarlyCut, isPathFailure, Outage } from './errors.js';
import { Exchange, type ExchangeOptions } from './exchange.js';
import type { WireReply, WireRequest } from './transport.js';

/** Pausing it holds its events back. */
export type WatchStream = { pause(): void; resume(): void };

export interface WatchHandlers {
  /** The server has accepted the watch, or is answering and has not refused it. */
  onOpen(stream: WatchStream): void;
  onEvent(event: unknown, bytes: number): void;
}

interface WatchOptions {
  readonly connection: Connection;
  readonly deadline: Deadline;
  readonly signal: AbortSignal;
  readonly handlers: WatchHandlers;
  /** By then the server must have ended it. */
  readonly limitMs: number;
  /** Whether the API server itself answers, if only to refuse. */
  readonly isAnswering: (signal: AbortSignal) => Promise<boolean>;
}

/** A server sends a watch's head at once. Some gateways keep it back until the first event. */
const headOverdueMs = 2000;
/** A server that has anything to tell sends a bookmark each minute. */
const maxSilenceMs = 75_000;

/** One watch request. It tells a cut on the way, after which the watch can resume, from a server that is gone. */
export class Watch implements WatchStream {
  readonly #options: WatchOptions;
  #body: WatchStream | undefined;
  #isPending = true;
  #cancelOverdue: Cancel | undefined;

  constructor(options: WatchOptions) {
    this.#options = options;
  }

  run(request: WireRequest, clock: Clock): Promise<void> {
    const { connection, deadline, signal } = this.#options;
    const exchange: ExchangeOptions<void> = { connection, deadline, signal, readerFor: this.#readerFor.bind(this) };
    this.#cancelOverdue = clock.after(headOverdueMs, () => void this.#openIfAnswering());
    return Exchange.run(request, exchange).catch((error: ApiError) => this.#fail(error));
  }

  pause(): void {
    this.#body?.pause();
  }

  resume(): void {
    this.#body?.resume();
  }

  #readerFor({ body, isUnpinged }: WireReply): LineReader {
    this.#cancelOverdue?.();
    this.#cancelOverdue = undefined;
    this.#body = body;
    this.#open(isUnpinged ? maxSilenceMs : undefined);
    return new LineReader(maxReplyBytes, (line) => this.#options.handlers.onEvent(parseJson(line), line.length));
  }

  async #openIfAnswering(): Promise<void> {
    const { connection, signal, isAnswering } = this.#options;
    connection.suspect();
    if ((await isAnswering(signal)) && this.#isPending) this.#open();
  }

  #open(quietMs = this.#options.limitMs): void {
    const { deadline, limitMs, handlers } = this.#options;
    deadline.change({ quietMs, limitMs });
    if (this.#isPending) handlers.onOpen(this);
    this.#isPending = false;
  }

  async #fail(error: ApiError): Promise<never> {
    const { signal, isAnswering } = this.#options;
    this.#cancelOverdue?.();
    this.#isPending = false;
    if (error instanceof Outage || !isPathFailure(error)) throw error;
    if (this.#body !== undefined) throw new Cut(error.message);
    throw (await isAnswering(signal)) ? new EarlyCut(error.message) : error;
  }
}

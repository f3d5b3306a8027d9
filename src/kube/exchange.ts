import { type BodyReader, maxReplyBytes, TextReader } from './body.js';
import type { Connection } from './connection.js';
import type { Deadline } from './deadline.js';
import { ApiError, asApiError, Outage, refusal } from './errors.js';
import type { Attempt, Carrier, WireReply, WireRequest } from './transport.js';

export interface ExchangeOptions<T> {
  readonly connection: Connection;
  readonly deadline: Deadline;
  readonly signal: AbortSignal | undefined;
  /** Called with the head of a reply that is no refusal. */
  readerFor(reply: WireReply): BodyReader<T>;
}

/**
 * One request, until its reply has ended, its deadline has passed or its signal aborts. A fleet keeps three open for
 * each cluster, so it is one object: a chain of promises and signals would take twice the memory.
 */
export class Exchange<T> implements Attempt {
  failure: ApiError | undefined;
  readonly #options: ExchangeOptions<T>;
  readonly #resolve: (result: T) => void;
  readonly #reject: (error: ApiError) => void;
  #carrier: Carrier | undefined;

  private constructor(options: ExchangeOptions<T>, resolve: (result: T) => void, reject: (error: ApiError) => void) {
    this.#options = options;
    this.#resolve = resolve;
    this.#reject = reject;
  }

  /** It fails only with an `ApiError`. */
  static run<T>(request: WireRequest, options: ExchangeOptions<T>): Promise<T> {
    return new Promise((resolve, reject) => new Exchange(options, resolve, reject).#start(request));
  }

  carryBy(carrier: Carrier): void {
    this.#carrier = carrier;
  }

  /** The signal has aborted. */
  handleEvent(): void {
    this.#fail(new ApiError('cancelled', 'the request was cancelled'));
  }

  #start(request: WireRequest): void {
    const { connection, deadline, signal } = this.#options;
    if (signal?.aborted) return this.handleEvent();
    signal?.addEventListener('abort', this);
    deadline.start(this.#missDeadline.bind(this));
    connection
      .send(request, this)
      .then((reply) => this.#read(reply))
      .catch((error: unknown) => this.#fail(error));
  }

  #read(reply: WireReply): void {
    const { connection, deadline } = this.#options;
    const { body, code } = reply;
    if (this.failure !== undefined) return;
    deadline.received(0);
    const reader = code >= 200 && code < 300 ? this.#options.readerFor(reply) : refusalReader(reply, connection);
    if (body.destroyed) throw body.errored ?? new Error('the connection was cut');
    body.on('error', (error) => this.#fail(error));
    body.on('data', (chunk: Buffer) => {
      deadline.received(chunk.length);
      try {
        if (!body.destroyed) reader.push(chunk);
      } catch (error) {
        this.#fail(error);
      }
    });
    body.on('close', () => {
      try {
        if (this.failure !== undefined) return;
        if (!reply.isWhole()) throw new Error('the connection was cut');
        this.#resolve(reader.end());
        this.#release();
      } catch (error) {
        this.#fail(error);
      }
    });
  }

  #missDeadline(message: string): void {
    this.#fail(this.#options.deadline.hasHeard ? new ApiError('unreachable', message) : new Outage(message));
    this.#options.connection.suspect();
  }

  #fail(error: unknown): void {
    if (this.failure !== undefined) return;
    this.failure = asApiError(error);
    this.#release();
    this.#reject(this.failure);
    this.#carrier?.cancel();
  }

  #release(): void {
    this.#options.deadline.stop();
    this.#options.signal?.removeEventListener('abort', this);
  }
}

function refusalReader(reply: WireReply, connection: Connection): BodyReader<never> {
  const text = new TextReader(maxReplyBytes);
  return {
    push: (chunk) => text.push(chunk),
    end: () => {
      const error = refusal(statusIn(text.end()), reply, (words) => connection.redact(words));
      if (error.kind === 'unauthorised') connection.refused(error);
      throw error;
    },
  };
}

/** A gateway, or a path that the server does not serve, answers in plain text or HTML. */
function statusIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

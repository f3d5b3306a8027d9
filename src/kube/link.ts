import { setMaxListeners } from 'node:events';
import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { formatDuration } from '../api/duration.js';
import { type Cancel, type Clock, withDeadline } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import { type DialTarget, dial } from './dial.js';
import { ApiError, asApiError, Outage } from './errors.js';
import { Traffic } from './traffic.js';
import type { Attempt, Transport, TransportEvents, WireReply, WireRequest } from './transport.js';
import { Http1Transport } from './transport-http1.js';
import { Http2Transport } from './transport-http2.js';

export interface Timings {
  readonly connectTimeoutMs: number;
  /** Longer than a request may take, since a plugin may be waiting for a login in a browser. */
  readonly credentialsTimeoutMs: number;
  /** How long a request may go without progress. */
  readonly requestTimeoutMs: number;
  readonly pingIntervalMs: number;
  readonly pingTimeoutMs: number;
  /** A watch is renewed after one to two times this, which bounds how long a silent gateway can hide changes. */
  readonly watchTimeoutMs: number;
}

interface LinkOptions {
  readonly target: DialTarget;
  readonly traffic: Traffic;
  readonly clock: Clock;
  readonly timings: Timings;
  readonly onClosed: (link: Link) => void;
}

const unneeded = (): Error => new ApiError('cancelled', 'the connection is not needed');

/**
 * One connection, from dialling to its end. It pings the server, because a frozen one keeps
 * TCP alive while every watch goes silent, and closes itself when no answer comes.
 */
export class Link {
  readonly #options: LinkOptions;
  readonly #closing = new AbortController();
  readonly #opening: Promise<Transport>;
  #transport: Transport | undefined;
  #cancelTimer: Cancel | undefined;
  /** Opened while a ping is overdue, to tell a connection that was dropped in silence from a server that is gone. */
  #spare: { readonly link: Link; hasAnswered: boolean } | undefined;
  #pinging = false;
  #draining = false;

  constructor(options: LinkOptions) {
    this.#options = options;
    // Over HTTP/1.1 any number of sockets may be dialling at once.
    setMaxListeners(0, this.#closing.signal);
    this.#opening = this.#open();
    this.#opening.catch((error: unknown) => this.close(asApiError(error)));
  }

  get takesRequests(): boolean {
    return !this.#draining && !this.#closing.signal.aborted;
  }

  get hasOpened(): boolean {
    return this.#transport !== undefined;
  }

  /** Resolves once requests can be sent. */
  async opened(): Promise<void> {
    await this.#opening;
  }

  async send(request: WireRequest, attempt: Attempt): Promise<WireReply> {
    const transport = this.#transport ?? (await this.#opening);
    this.#closing.signal.throwIfAborted();
    if (attempt.failure !== undefined) throw attempt.failure;
    return transport.send(request, attempt);
  }

  /** Asks the server for a sign of life now. */
  check(): void {
    if (this.#pinging || this.#transport === undefined || !this.takesRequests) return;
    this.#pinging = true;
    this.#awaitAnswer(this.#options.clock.elapsedMs());
    this.#transport.ping(() => this.#rest());
  }

  close(cause: Error): void {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort(cause);
    this.#cancelTimer?.();
    this.#closeSpare();
    this.#transport?.close(cause);
    this.#options.onClosed(this);
  }

  async #open(): Promise<Transport> {
    const { server } = this.#options.target.address;
    const socket = await this.#dial(['h2', 'http/1.1']);
    const events: TransportEvents = {
      onDraining: () => this.#drain(),
      onClosed: () => this.close(new ApiError('unreachable', 'the connection was closed')),
    };
    this.#transport =
      socket instanceof TLSSocket && socket.alpnProtocol === 'h2'
        ? new Http2Transport(server, socket, events)
        : new Http1Transport(server, socket, () => this.#dial(['http/1.1']), events);
    if (this.#closing.signal.aborted) this.#transport.close(asApiError(this.#closing.signal.reason));
    this.#rest();
    return this.#transport;
  }

  async #dial(protocols: readonly string[]): Promise<Socket> {
    const { target, traffic, clock, timings } = this.#options;
    const late = (): Error => new Outage(`no connection within ${formatDuration(timings.connectTimeoutMs)}`);
    const socket = await withDeadline(clock, timings.connectTimeoutMs, late, this.#closing.signal, (signal) =>
      dial(target, protocols, signal),
    ).catch((error: unknown) => {
      throw error instanceof ApiError ? error : new Outage(messageOf(error));
    });
    traffic.count(socket);
    return socket;
  }

  /** On a slow link a ping queues behind other bytes, so its time runs only while none move. */
  #awaitAnswer(sentAtMs: number): void {
    const { traffic, clock, timings } = this.#options;
    const bytesBefore = traffic.receivedBytes;
    this.#setTimer(timings.pingTimeoutMs / 2, () => {
      if (traffic.receivedBytes > bytesBefore || clock.elapsedMs() < sentAtMs + traffic.uploadMs) this.#closeSpare();
      else if (this.#spare === undefined) this.#openSpare();
      else {
        const message = `no answer to a ping within ${formatDuration(timings.pingTimeoutMs)}`;
        return this.close(this.#spare.hasAnswered ? new ApiError('unreachable', message) : new Outage(message));
      }
      this.#awaitAnswer(sentAtMs);
    });
  }

  #openSpare(): void {
    const link = new Link({ ...this.#options, traffic: new Traffic(), onClosed: () => {} });
    const spare = { link, hasAnswered: false };
    this.#spare = spare;
    const onAnswer = (): void => {
      spare.hasAnswered = true;
      link.close(unneeded());
    };
    link.#opening.then((transport) => transport.ping(onAnswer)).catch(() => {});
  }

  #closeSpare(): void {
    this.#spare?.link.close(unneeded());
    this.#spare = undefined;
  }

  /** After GOAWAY Node sends no ping, so the link gets only as long as a frozen one would go unnoticed. */
  #drain(): void {
    if (!this.takesRequests) return;
    const { pingIntervalMs, pingTimeoutMs } = this.#options.timings;
    this.#draining = true;
    this.#setTimer(pingIntervalMs + pingTimeoutMs, () =>
      this.close(new ApiError('unreachable', 'the server asked for a new connection')),
    );
  }

  #rest(): void {
    if (!this.takesRequests) return;
    this.#pinging = false;
    this.#closeSpare();
    this.#setTimer(this.#options.timings.pingIntervalMs, () => this.check());
  }

  #setTimer(delayMs: number, callback: () => void): void {
    this.#cancelTimer?.();
    this.#cancelTimer = this.#options.clock.after(delayMs, callback);
  }
}

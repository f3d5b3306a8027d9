import http2, { type ClientHttp2Session, type ClientHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import {
  type Attempt,
  type Carrier,
  type Transport,
  type TransportEvents,
  Unprocessed,
  type WireReply,
  type WireRequest,
} from './transport.js';

const { NGHTTP2_CANCEL, NGHTTP2_NO_ERROR, NGHTTP2_REFUSED_STREAM } = http2.constants;
const windowBytes = 1 << 20;
const ignore = (): void => {};

/** Every request and watch as a stream of one connection. */
export class Http2Transport implements Transport {
  readonly #session: ClientHttp2Session;
  readonly #socket: Socket;
  readonly #events: TransportEvents;
  /** Node's own would lack the brackets of an IPv6 address. */
  readonly #authority: string;

  constructor(server: URL, socket: Socket, events: TransportEvents) {
    this.#socket = socket;
    this.#events = events;
    this.#authority = server.host;
    this.#session = http2.connect(server.origin, {
      createConnection: () => socket,
      // Tables of past headers would fill with paths and audit IDs, on every connection.
      settings: { enablePush: false, initialWindowSize: windowBytes, headerTableSize: 0 },
      maxDeflateDynamicTableSize: 0,
      // In megabytes. The default resets streams when a few large writes are queued at once.
      maxSessionMemory: 64,
    });
    this.#session
      .once('connect', (session) => session.destroyed || session.setLocalWindowSize(windowBytes))
      .on('goaway', () => events.onDraining())
      // The session's error reaches each of its streams as well.
      .on('error', () => events.onClosed())
      .once('close', () => events.onClosed());
  }

  send({ method, path, headers, body }: WireRequest, attempt: Attempt): Promise<WireReply> {
    return new Promise((resolve, reject) => {
      // A session's streams hear of its end before we do, and a watch comes straight back.
      if (this.#session.closed || this.#session.destroyed) {
        this.#events.onDraining();
        throw new Unprocessed();
      }
      const stream = this.#session.request(
        { ':method': method, ':authority': this.#authority, ':path': path, ...headers },
        { endStream: body === undefined },
      );
      const reply = new Http2Reply(stream);
      attempt.carryBy(reply);
      const fail = (): void => {
        if (stream.rstCode === NGHTTP2_REFUSED_STREAM) reject(new Unprocessed());
        else reject(stream.errored ?? new Error('the connection was cut before the server answered'));
      };
      stream.on('error', ignore).on('close', fail);
      stream.once('response', (head) => {
        stream.off('close', fail);
        // A server that refuses a body stops reading it, and Node would wait for ever to send the rest.
        if (body !== undefined && !stream.writableFinished) stream.once('end', () => stream.destroy());
        reply.code = head[':status'] ?? 0;
        reply.retryAfter = head['retry-after'];
        resolve(reply);
      });
      if (body !== undefined) stream.end(body);
    });
  }

  ping(onAnswer: () => void): void {
    if (!this.#session.destroyed) this.#session.ping((error) => error === null && onAnswer());
  }

  close(cause: Error): void {
    this.#session.destroy(cause);
    // The session would only half-close the socket, and a frozen peer never closes its half.
    this.#socket.destroy();
  }
}

class Http2Reply implements WireReply, Carrier {
  code = 0;
  retryAfter: string | undefined;
  readonly body: ClientHttp2Stream;

  constructor(stream: ClientHttp2Stream) {
    this.body = stream;
  }

  /** A cut stream ends without an error; only its reset code tells. */
  isWhole(): boolean {
    return this.body.rstCode === NGHTTP2_NO_ERROR;
  }

  cancel(): void {
    this.body.close(NGHTTP2_CANCEL);
    this.body.destroy();
  }
}

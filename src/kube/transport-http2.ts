import http2, { type ClientHttp2Session } from 'node:http2';
import type { Socket } from 'node:net';
import type { Reply, Transport, TransportEvents, WireRequest } from './transport.js';

const windowBytes = 1 << 20;

/** Every request and watch as a stream of one connection. */
export class Http2Transport implements Transport {
  readonly #session: ClientHttp2Session;
  readonly #socket: Socket;

  constructor(server: URL, socket: Socket, events: TransportEvents) {
    this.#socket = socket;
    this.#session = http2.connect(server.origin, {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: windowBytes },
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

  send({ method, path, headers, body }: WireRequest, signal: AbortSignal): Promise<Reply> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const stream = this.#session.request(
        { ':method': method, ':path': path, ...headers },
        { endStream: body === undefined, signal },
      );
      let answered = false;
      stream.on('error', reject);
      stream.once('close', () => answered || reject(new Error('the connection was cut before the server answered')));
      stream.once('response', (head) => {
        answered = true;
        resolve({
          code: head[':status'] ?? 0,
          retryAfter: head['retry-after'],
          body: stream,
          // A cut stream ends without an error; only its reset code tells.
          isWhole: () => stream.rstCode === http2.constants.NGHTTP2_NO_ERROR,
        });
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

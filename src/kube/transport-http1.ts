import http from 'node:http';
import type { Socket } from 'node:net';
import type { Reply, Transport, TransportEvents, WireRequest } from './transport.js';

/** For `kubectl proxy` and gateways without HTTP/2: a pool of kept sockets, of which each watch holds one. */
export class Http1Transport implements Transport {
  readonly #server: URL;
  readonly #events: TransportEvents;
  readonly #agent = new http.Agent({ keepAlive: true, maxFreeSockets: 8 });
  #unused: Socket | undefined;
  #closed = false;

  constructor(server: URL, first: Socket, dialAnother: () => Promise<Socket>, events: TransportEvents) {
    this.#server = server;
    this.#events = events;
    this.#unused = first;
    Object.assign(this.#agent, {
      createConnection: (_: unknown, done: (error: unknown, socket?: Socket) => void): Socket | undefined => {
        const unused = this.#unused;
        this.#unused = undefined;
        if (unused !== undefined && !unused.destroyed) return unused;
        dialAnother().then((socket) => done(null, this.#closed ? socket.destroy() : socket), done);
        return undefined;
      },
    });
  }

  send({ method, path, headers, body }: WireRequest, signal?: AbortSignal): Promise<Reply> {
    return new Promise((resolve, reject) => {
      // Node would send the body of a DELETE with no length, and the server would not see its preconditions.
      const length = body === undefined ? {} : { 'content-length': Buffer.byteLength(body) };
      const head = { ...headers, ...length, host: this.#server.host };
      http
        .request({ agent: this.#agent, method, path, headers: head, signal }, (response) =>
          resolve({
            code: response.statusCode ?? 0,
            retryAfter: response.headers['retry-after'],
            body: response,
            isWhole: () => response.complete,
          }),
        )
        .on('error', reject)
        .end(body);
    });
  }

  /** HTTP/1.1 has no PING. Any answer to a cheap request, even a refusal, stands in for one. */
  ping(onAnswer: () => void): void {
    this.send({ method: 'GET', path: `${this.#server.pathname.replace(/\/$/, '')}/version`, headers: {} }).then(
      (reply) => reply.body.once('end', onAnswer).resume(),
      (error: unknown) => this.close(error),
    );
  }

  close(_cause: unknown): void {
    this.#closed = true;
    this.#unused?.destroy();
    this.#agent.destroy();
    this.#events.onClosed();
  }
}

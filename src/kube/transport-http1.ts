import type { ClientRequest, IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { messageOf } from '../runtime/errors.js';
import { http } from '../runtime/node-http.js';
import { Outage } from './errors.js';
import {
  type Attempt,
  pathPrefixOf,
  type Transport,
  type TransportEvents,
  Unprocessed,
  type WireReply,
  type WireRequest,
} from './transport.js';

/** For `kubectl proxy` and gateways without HTTP/2: a pool of kept sockets, of which each watch holds one. */
export class Http1Transport implements Transport {
  readonly #server: URL;
  readonly #events: TransportEvents;
  readonly #agent = new http.Agent({ keepAlive: true, maxFreeSockets: 8 });
  readonly #exchanges = new Map<ClientRequest, IncomingMessage | undefined>();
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

  send({ method, path, headers, body, veto }: WireRequest, attempt?: Attempt): Promise<WireReply> {
    return new Promise((resolve, reject) => {
      // Node would send the body of a DELETE with no length, and the server would not see its preconditions.
      const length = body === undefined ? {} : { 'content-length': Buffer.byteLength(body) };
      const head = { ...headers, ...length, host: this.#server.host };
      const request = http.request({ agent: this.#agent, method, path, headers: head }, (response) => {
        this.#exchanges.set(request, response);
        resolve({
          code: response.statusCode ?? 0,
          retryAfter: response.headers['retry-after'],
          body: response,
          isUnpinged: true,
          isWhole: () => response.complete,
        });
      });
      attempt?.carryBy({ cancel: () => request.destroy(new Error('the request was cancelled')) });
      this.#exchanges.set(request, undefined);
      request.once('close', () => this.#exchanges.delete(request));
      request.on('error', (error: NodeJS.ErrnoException) => {
        // A gateway may close an idle socket just as we use it. Only a read is sure to have done nothing.
        const crossed = method === 'GET' && request.reusedSocket && /^(ECONNRESET|EPIPE)$/.test(error.code ?? '');
        reject(crossed ? new Unprocessed() : error);
      });
      request.once('socket', () => {
        const objection = veto?.();
        if (objection === undefined) request.end(body);
        else request.destroy(objection);
      });
    });
  }

  /** HTTP/1.1 has no PING. Any answer to a cheap request, even a refusal, stands in for one. */
  ping(onAnswer: () => void): void {
    if (this.#closed) return;
    this.send({ method: 'GET', path: `${pathPrefixOf(this.#server)}/version`, headers: {} }).then(
      (reply) => reply.body.once('end', onAnswer).resume(),
      (error: unknown) =>
        error instanceof Unprocessed ? this.ping(onAnswer) : this.close(new Outage(messageOf(error))),
    );
  }

  close(cause: Error): void {
    if (this.#closed) return;
    this.#closed = true;
    for (const [request, response] of this.#exchanges) (response ?? request).destroy(cause);
    this.#unused?.destroy();
    this.#agent.destroy();
    this.#events.onClosed();
  }
}

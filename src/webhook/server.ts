import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import { finished } from 'node:stream/promises';
import { type Clock, sleep } from '../runtime/clock.js';
import { messageOf, UsageError } from '../runtime/errors.js';
import type { Answer, BindAddress } from '../runtime/listeners.js';
import type { Logger } from '../runtime/logger.js';
import { Bodies } from './bodies.js';
import type { KeyPair } from './certificate.js';
import { formatReview, parseReview, RequestError, type Reviewer } from './review.js';

export interface ServerOptions {
  /** By path. */
  readonly reviewers: ReadonlyMap<string, Reviewer>;
  readonly keyPair: KeyPair;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** For each of the handshake, the headers and the body. */
export const arrivalTimeoutMs = 10_000;
/** Longer than the API server keeps an idle connection, so that we never close one that it is about to use. */
const keepAliveTimeout = 120_000;
/** Within the 30 s that a pod gets to stop. */
const maxDrainMs = 20_000;

/** Serves AdmissionReviews over HTTPS. It knows nothing of tuning. */
export class AdmissionServer {
  readonly #options: ServerOptions;
  readonly #server: Server;
  readonly #bodies: Bodies;
  readonly #inFlight = new Set<Promise<void>>();

  constructor(options: ServerOptions) {
    this.#options = options;
    this.#bodies = new Bodies(options.clock, arrivalTimeoutMs);
    const timeouts = {
      handshakeTimeout: arrivalTimeoutMs,
      headersTimeout: arrivalTimeoutMs,
      // Ends a refused body that goes on arriving.
      requestTimeout: 3 * arrivalTimeoutMs,
      connectionsCheckingInterval: 1000,
      keepAliveTimeout,
    };
    this.#server = createServer({ ...options.keyPair, ...timeouts }, (request, response) => {
      const served = this.#serve(request, response).finally(() => this.#inFlight.delete(served));
      this.#inFlight.add(served);
    });
  }

  async listen(address: BindAddress): Promise<void> {
    try {
      await once(this.#server.listen(address), 'listening');
    } catch (error) {
      throw new UsageError(`cannot listen on ${address.host ?? ''}:${address.port}: ${messageOf(error)}`);
    }
  }

  /** For new connections. Those that are open go on. */
  useKeyPair(keyPair: KeyPair): void {
    this.#server.setSecureContext(keyPair);
  }

  /** Takes no more connections, and resolves once the requests in flight are answered. */
  async close(): Promise<void> {
    this.#server.close();
    const drained = new AbortController();
    const drain = async (): Promise<void> => {
      while (this.#inFlight.size > 0) await Promise.all(this.#inFlight);
      drained.abort();
    };
    await Promise.race([drain(), sleep(this.#options.clock, maxDrainMs, drained.signal)]);
    this.#server.closeAllConnections();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    // A client that has left is no fault of ours.
    const sent = finished(response).catch(() => {});
    const { code, body, contentType = 'text/plain; charset=utf-8' } = await this.#answer(request);
    if (code === 405) response.setHeader('allow', 'POST');
    if (code === 408 || !this.#server.listening) response.setHeader('connection', 'close');
    response.writeHead(code, { 'content-type': contentType }).end(body);
    await sent;
  }

  async #answer(request: IncomingMessage): Promise<Answer> {
    try {
      const reviewer = this.#reviewerFor(request);
      return await this.#bodies.with(request, async (body) => {
        const review = parseReview(body);
        return { code: 200, contentType: 'application/json', body: formatReview(review, await reviewer(review)) };
      });
    } catch (error) {
      if (error instanceof RequestError) return { code: error.code, body: `${error.message}\n` };
      this.#options.logger.error(`cannot answer a review: ${messageOf(error)}`);
      return { code: 500, body: 'the webhook failed; its log says why\n' };
    }
  }

  #reviewerFor({ url = '', method, headers }: IncomingMessage): Reviewer {
    const { reviewers } = this.#options;
    const reviewer = reviewers.get(url.split('?')[0] ?? '');
    if (reviewer === undefined) throw new RequestError(404, `not found; use ${[...reviewers.keys()].join(' or ')}`);
    if (method !== 'POST') throw new RequestError(405, 'use POST');
    if (!/^application\/json\s*(;|$)/i.test(headers['content-type'] ?? ''))
      throw new RequestError(415, 'send the content type application/json');
    return reviewer;
  }
}

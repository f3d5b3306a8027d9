import type { Clock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import type { Credentials, Endpoint } from './endpoint.js';
import { ApiError } from './errors.js';
import { Link, type LinkTimings } from './link.js';
import type { TlsContexts } from './tls-contexts.js';
import type { Reply, WireRequest } from './transport.js';

/** How soon a replaced token file or certificate is noticed when the server still accepts the old one. */
const credentialsLifetimeMs = 60_000;

export interface ConnectionOptions {
  readonly endpoint: Endpoint;
  readonly clock: Clock;
  readonly tlsContexts: TlsContexts;
  readonly timings: LinkTimings;
  /** Asked at the last moment before each write leaves. A leader whose Lease has run out says no. */
  readonly mayWrite?: () => boolean;
}

/** The kept connection to one server: it dials on demand, and again when the link is lost or the certificates change. */
export class Connection {
  readonly #options: ConnectionOptions;
  readonly #links = new Set<Link>();
  #link: Link | undefined;
  #credentials: Credentials | undefined;
  #credentialsExpireAtMs = 0;
  #loading: Promise<Credentials> | undefined;
  #refused = false;
  #closed = false;

  constructor(options: ConnectionOptions) {
    this.#options = options;
  }

  async send(request: WireRequest, signal: AbortSignal): Promise<Reply> {
    const { clock, endpoint, mayWrite } = this.#options;
    const fresh = clock.elapsedMs() < this.#credentialsExpireAtMs ? this.#credentials : undefined;
    const credentials = fresh ?? (await this.#loadCredentials());
    signal.throwIfAborted();
    if (this.#closed) throw new ApiError('cancelled', 'the client is closed');
    const link = this.#link?.takesRequests ? this.#link : this.#dial(credentials);
    await link.opened();
    if (request.method !== 'GET' && mayWrite?.() === false) throw new ApiError('cancelled', 'this is not the leader');

    const path = endpoint.server.pathname.replace(/\/$/, '') + request.path;
    return link.send({ ...request, path, headers: { ...request.headers, ...credentials.headers } }, signal);
  }

  /** After a 401: loads the credentials afresh, and ends the watches that were opened with the old ones. */
  refused(cause: ApiError): void {
    this.#refused = true;
    this.#credentialsExpireAtMs = 0;
    this.#dropLinks(cause);
  }

  /** After a missed deadline: finds out whether the whole connection is dead. */
  suspect(): void {
    this.#link?.check();
  }

  /** Removes our own credential from a server's words, since a gateway may quote the request. */
  redact(text: string): string {
    const secret = this.#credentials?.headers.authorization?.replace(/^\w+ /, '');
    return secret ? text.replaceAll(secret, '[redacted]') : text;
  }

  close(): void {
    this.#closed = true;
    this.#dropLinks(new ApiError('cancelled', 'the client is closed'));
  }

  #loadCredentials(): Promise<Credentials> {
    this.#loading ??= this.#options.endpoint
      .credentials(this.#refused)
      .then(
        (credentials) => this.#adopt(credentials),
        (error: unknown) => Promise.reject(new ApiError('unauthorised', messageOf(error))),
      )
      .finally(() => {
        this.#loading = undefined;
      });
    return this.#loading;
  }

  #adopt(credentials: Credentials): Credentials {
    const old = this.#credentials;
    if (old?.cert !== credentials.cert || old?.key !== credentials.key || old?.ca !== credentials.ca) {
      this.#dropLinks(new ApiError('expired', 'the certificates have changed'));
    }
    this.#refused = false;
    this.#credentials = credentials;
    this.#credentialsExpireAtMs = this.#options.clock.elapsedMs() + credentialsLifetimeMs;
    return credentials;
  }

  #dial(credentials: Credentials): Link {
    const { endpoint, clock, timings, tlsContexts } = this.#options;
    const secureContext = tlsContexts.for(credentials);
    this.#link = new Link({ endpoint, clock, timings, secureContext, onClosed: (link) => this.#links.delete(link) });
    this.#links.add(this.#link);
    return this.#link;
  }

  #dropLinks(cause: ApiError): void {
    for (const link of this.#links) link.close(cause);
  }
}

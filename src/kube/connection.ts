import { formatDuration } from '../api/duration.js';
import type { Clock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import type { Credentials, Endpoint } from './endpoint.js';
import { ApiError } from './errors.js';
import { Link, type LinkTimings } from './link.js';
import type { TlsContexts } from './tls-contexts.js';
import { type Reply, Unprocessed, type WireRequest } from './transport.js';

/** How soon a replaced token file or certificate is noticed when the server still accepts the old one. */
const credentialsLifetimeMs = 60_000;
/** How often to send a request that the server turns away unread. */
const maxSends = 5;

export interface ConnectionTimings extends LinkTimings {
  /** Longer than a request may take, since a plugin may be waiting for a login in a browser. */
  readonly credentialsTimeoutMs: number;
}

/** Credentials, with the address that they were issued for. */
interface Identity {
  readonly credentials: Credentials;
  readonly endpoint: Endpoint;
  readonly pathPrefix: string;
}

export interface ConnectionOptions {
  readonly endpoint: Endpoint;
  readonly clock: Clock;
  readonly tlsContexts: TlsContexts;
  readonly timings: ConnectionTimings;
  /** Asked at the last moment before each write leaves. A leader whose Lease has run out says no. */
  readonly mayWrite?: () => boolean;
}

/** The kept connection to one server: it dials on demand, and again when the link is lost or the certificates change. */
export class Connection {
  readonly #options: ConnectionOptions;
  readonly #links = new Set<Link>();
  #link: Link | undefined;
  #identity: Identity | undefined;
  /** A watch can outlive the token that opened it. */
  #formerAuthorization: string | undefined;
  #credentialsExpireAtMs = 0;
  #loading: Promise<Identity> | undefined;
  #abortLoading: ((cause: ApiError) => void) | undefined;
  #refused = false;
  #closedBy: ApiError | undefined;
  readonly #veto = (): ApiError | undefined =>
    this.#options.mayWrite?.() === false ? new ApiError('cancelled', 'this is not the leader') : undefined;

  constructor(options: ConnectionOptions) {
    this.#options = options;
  }

  async send(request: WireRequest, signal: AbortSignal): Promise<Reply> {
    const veto = request.method === 'GET' ? undefined : this.#veto;
    for (let sends = 1; ; sends++) {
      const fresh = this.#options.clock.elapsedMs() < this.#credentialsExpireAtMs ? this.#identity : undefined;
      const identity = fresh ?? (await this.#loadIdentity());
      signal.throwIfAborted();
      if (this.#closedBy !== undefined) throw this.#closedBy;
      const link = this.#link?.takesRequests ? this.#link : this.#dial(identity);
      await link.opened();
      const objection = veto?.();
      if (objection !== undefined) throw objection;

      const headers = { ...request.headers, ...identity.credentials.headers };
      try {
        return await link.send({ ...request, path: identity.pathPrefix + request.path, headers, veto }, signal);
      } catch (error) {
        if (!(error instanceof Unprocessed) || sends === maxSends) throw error;
      }
    }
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
    return [this.#identity?.credentials.headers.authorization, this.#formerAuthorization].reduce<string>(
      (rest, header) => (header ? rest.replaceAll(header.replace(/^\w+ /, ''), '[redacted]') : rest),
      text,
    );
  }

  close(): void {
    this.#closedBy ??= new ApiError('cancelled', 'the client is closed');
    this.#abortLoading?.(this.#closedBy);
    this.#dropLinks(this.#closedBy);
  }

  #loadIdentity(): Promise<Identity> {
    if (this.#closedBy !== undefined) throw this.#closedBy;
    this.#loading ??= this.#askForCredentials()
      .then(
        (credentials) => this.#adopt(credentials),
        (error: unknown) => {
          // A file may be in the middle of being replaced. What the server still accepts will do until next time.
          if (this.#identity !== undefined && !this.#refused) return this.#keep(this.#identity);
          throw error instanceof ApiError ? error : new ApiError('unauthorised', messageOf(error));
        },
      )
      .finally(() => {
        this.#loading = undefined;
      });
    return this.#loading;
  }

  #askForCredentials(): Promise<Credentials> {
    const { endpoint, clock, timings } = this.#options;
    const attempt = new AbortController();
    const cancelDeadline = clock.after(timings.credentialsTimeoutMs, () => {
      const limit = formatDuration(timings.credentialsTimeoutMs);
      this.#abortLoading?.(new ApiError('unauthorised', `the kubeconfig gave no credentials within ${limit}`));
    });
    return new Promise<Credentials>((resolve, reject) => {
      this.#abortLoading = (cause) => {
        reject(cause);
        attempt.abort(cause);
      };
      endpoint.credentials(this.#refused, attempt.signal).then(resolve, reject);
    }).finally(() => {
      cancelDeadline();
      this.#abortLoading = undefined;
    });
  }

  #adopt(credentials: Credentials): Identity {
    const source = this.#options.endpoint;
    const { server, proxy, serverName, insecure } = source;
    const endpoint = { server, proxy, serverName, insecure, credentials: source.credentials.bind(source) };
    const identity = { credentials, endpoint, pathPrefix: server.pathname.replace(/\/$/, '') };
    const old = this.#identity;
    if (old !== undefined && !mayShareLink(old, identity)) {
      this.#dropLinks(new ApiError('expired', 'the certificates or the address have changed'));
    }
    const authorization = old?.credentials.headers.authorization;
    if (authorization !== credentials.headers.authorization) this.#formerAuthorization = authorization;
    this.#refused = false;
    return this.#keep(identity);
  }

  #keep(identity: Identity): Identity {
    const { clock } = this.#options;
    const leftMs = (identity.credentials.expiresAt?.getTime() ?? Infinity) - clock.date().getTime();
    this.#credentialsExpireAtMs = clock.elapsedMs() + Math.min(credentialsLifetimeMs, leftMs);
    this.#identity = identity;
    return identity;
  }

  #dial({ endpoint, credentials }: Identity): Link {
    const { clock, timings, tlsContexts } = this.#options;
    const secureContext = tlsContexts.for(credentials);
    this.#link = new Link({ endpoint, clock, timings, secureContext, onClosed: (link) => this.#links.delete(link) });
    this.#links.add(this.#link);
    return this.#link;
  }

  #dropLinks(cause: ApiError): void {
    for (const link of this.#links) link.close(cause);
  }
}

function mayShareLink(one: Identity, other: Identity): boolean {
  const factsOf = ({ credentials: { ca, cert, key }, endpoint }: Identity): unknown[] => [
    ca,
    cert,
    key,
    endpoint.server.href,
    endpoint.proxy?.href,
    endpoint.serverName,
    endpoint.insecure,
  ];
  const others = factsOf(other);
  return factsOf(one).every((fact, index) => fact === others[index]);
}

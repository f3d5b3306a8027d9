import { setImmediate as nextTurn } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { formatDuration } from '../api/duration.js';
import { type Clock, withDeadline } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import type { InTurn } from '../runtime/start-limiter.js';
import type { DialTarget } from './dial.js';
import type { Credentials, Endpoint } from './endpoint.js';
import { ApiError } from './errors.js';
import { Link, type Timings } from './link.js';
import type { TlsContexts } from './tls-contexts.js';
import { Traffic } from './traffic.js';
import { type Attempt, pathPrefixOf, Unprocessed, type WireReply, type WireRequest } from './transport.js';

/** How soon a replaced token file or certificate is noticed when the server still accepts the old one. */
const credentialsLifetimeMs = 60_000;
/** How often to send a request that the server turns away unread. */
const maxSends = 5;
const acceptGzip = { 'accept-encoding': 'gzip' };

export interface ConnectionOptions {
  readonly endpoint: Endpoint;
  readonly clock: Clock;
  readonly tlsContexts: TlsContexts;
  readonly timings: Timings;
  /** Asked at the last moment before each write leaves. A leader whose Lease has run out says no. */
  readonly mayWrite?: () => boolean;
  /** Spreads out the reconnects of a fleet. */
  readonly inTurn?: InTurn;
  /** Told of each request. `code` is absent if no answer came. */
  readonly onRequest?: (method: string, code: number | undefined) => void;
}

/** The kept connection to one server: it dials on demand, and again when the link is lost or the certificates change. */
export class Connection {
  readonly traffic = new Traffic();
  readonly #options: ConnectionOptions;
  readonly #links = new Set<Link>();
  #link: Link | undefined;
  #credentials: Credentials | undefined;
  /** A watch can outlive the token that opened it. */
  #formerAuthorization: string | undefined;
  #credentialsExpireAtMs = 0;
  #loading: Promise<Credentials> | undefined;
  #refused = false;
  #turn: { readonly begun: Promise<void>; readonly begin: () => void } | undefined;
  readonly #closing = new AbortController();
  readonly #veto = (): ApiError | undefined =>
    this.#options.mayWrite?.() === false ? new ApiError('cancelled', 'this is not the leader') : undefined;

  constructor(options: ConnectionOptions) {
    this.#options = options;
  }

  /** Whether the link is lost, so that a request must await `turn` before its deadline starts. */
  get mustWait(): boolean {
    return this.#options.inTurn !== undefined && this.#link?.takesRequests === false && !this.#closing.signal.aborted;
  }

  /** Resolves when it may dial again, or is closed. */
  turn(): Promise<void> {
    if (this.#turn !== undefined) return this.#turn.begun;
    let begin: () => void;
    const begun = new Promise<void>((resolve) => {
      begin = resolve;
    });
    this.#turn = { begun, begin: () => begin() };
    this.#options.inTurn?.(this.#link?.hasOpened ? 'connection' : 'retry', async () => {
      begin();
      // By then the requests that waited have dialled.
      await nextTurn();
      this.#turn = undefined;
      await this.#link?.opened().catch(() => {});
    });
    return begun;
  }

  async send(request: WireRequest, attempt: Attempt): Promise<WireReply> {
    const send = (): Promise<WireReply> => this.#send(request, attempt);
    let reply: WireReply | undefined;
    try {
      reply = await (request.body === undefined ? send() : this.traffic.upload(request.body.length, send));
      return reply;
    } finally {
      this.#options.onRequest?.(request.method, reply?.code);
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

  /** Another to the same server, which shares nothing with this one and is not counted. */
  another(): Connection {
    return new Connection({ ...this.#options, onRequest: undefined });
  }

  /** Removes our own credential from a server's words, since a gateway may quote the request. */
  redact(text: string): string {
    return [this.#credentials?.headers.authorization, this.#formerAuthorization].reduce<string>(
      (rest, header) => (header ? rest.replaceAll(header.replace(/^\w+ /, ''), '[redacted]') : rest),
      text,
    );
  }

  close(): void {
    const cause = new ApiError('cancelled', 'the client is closed');
    this.#closing.abort(cause);
    this.#turn?.begin();
    this.#dropLinks(cause);
  }

  async #send(request: WireRequest, attempt: Attempt): Promise<WireReply> {
    const veto = request.method === 'GET' ? undefined : this.#veto;
    for (let sends = 1; ; sends++) {
      const fresh = this.#options.clock.elapsedMs() < this.#credentialsExpireAtMs ? this.#credentials : undefined;
      const credentials = fresh ?? (await this.#loadCredentials());
      if (attempt.failure !== undefined) throw attempt.failure;
      this.#closing.signal.throwIfAborted();
      const link = this.#link?.takesRequests ? this.#link : this.#dial(credentials);
      await link.opened();
      const objection = veto?.();
      if (objection !== undefined) throw objection;

      const encoding = request.mayCompress && credentials.address.compression ? acceptGzip : undefined;
      const headers = Object.assign({}, request.headers, encoding, credentials.headers);
      const path = pathPrefixOf(credentials.address.server) + request.path;
      try {
        return await link.send({ method: request.method, path, headers, body: request.body, veto }, attempt);
      } catch (error) {
        if (!(error instanceof Unprocessed) || sends === maxSends) throw error;
      }
    }
  }

  #loadCredentials(): Promise<Credentials> {
    this.#closing.signal.throwIfAborted();
    this.#loading ??= this.#askForCredentials()
      .then(
        (credentials) => this.#adopt(credentials),
        (error: unknown) => {
          // A file may be in the middle of being replaced. What the server still accepts will do until next time.
          if (this.#credentials !== undefined && !this.#refused) return this.#keep(this.#credentials);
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
    const late = (): Error =>
      new ApiError(
        'unauthorised',
        `the kubeconfig gave no credentials within ${formatDuration(timings.credentialsTimeoutMs)}`,
      );
    return withDeadline(clock, timings.credentialsTimeoutMs, late, this.#closing.signal, (signal) =>
      endpoint.credentials(this.#refused, signal),
    );
  }

  #adopt(credentials: Credentials): Credentials {
    const old = this.#credentials;
    if (old !== undefined && !isDeepStrictEqual(handshakeOf(old), handshakeOf(credentials))) {
      this.#dropLinks(new ApiError('expired', 'the certificates or the address have changed'));
    }
    const authorization = old?.headers.authorization;
    if (authorization !== credentials.headers.authorization) this.#formerAuthorization = authorization;
    this.#refused = false;
    return this.#keep(credentials);
  }

  #keep(credentials: Credentials): Credentials {
    const { clock } = this.#options;
    const leftMs = (credentials.expiresAt?.getTime() ?? Infinity) - clock.date().getTime();
    this.#credentialsExpireAtMs = clock.elapsedMs() + Math.min(credentialsLifetimeMs, leftMs);
    this.#credentials = credentials;
    return credentials;
  }

  #dial(credentials: Credentials): Link {
    const { clock, timings, tlsContexts } = this.#options;
    const { address } = credentials;
    const isSecured = [address.server, address.proxy].some((url) => url?.protocol === 'https:');
    const target: DialTarget = {
      address,
      secureContext: tlsContexts.for(credentials, isSecured && !address.insecure),
      machineContext: () => tlsContexts.for({}, true),
    };
    const { traffic } = this;
    this.#link = new Link({ target, traffic, clock, timings, onClosed: (link) => this.#links.delete(link) });
    this.#links.add(this.#link);
    return this.#link;
  }

  #dropLinks(cause: ApiError): void {
    for (const link of this.#links) link.close(cause);
  }
}

/** What a link was opened with. Credentials that differ in anything else can share it. */
function handshakeOf({ ca, cert, key, address: { server, proxy, serverName, insecure } }: Credentials): unknown[] {
  return [ca, cert, key, server.href, proxy?.href, serverName, insecure];
}

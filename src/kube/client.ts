import * as z from 'zod';
import { type Clock, sleep } from '../runtime/clock.js';
import { maxReplyBytes, parseJson, TextReader } from './body.js';
import { Connection, type ConnectionOptions } from './connection.js';
import { Deadline } from './deadline.js';
import type { Endpoint } from './endpoint.js';
import { type ApiError, asApiError, Cut, isPathFailure, refusal } from './errors.js';
import { Exchange } from './exchange.js';
import type { Timings } from './link.js';
import { apiPathOf, apiQueryOf, readRequest, writeRequest } from './requests.js';
import { type Collection, parseReply } from './resource.js';
import { TlsContexts } from './tls-contexts.js';
import type { WireRequest } from './transport.js';
import { Watch, type WatchHandlers } from './watch.js';

/**
 * @reference clusters Gateways and slow links
 * These hold for the controller, the agent and the gate.
 *
 * | What happens | Result |
 * |---|---|
 * | No connection in 10 s, or no answer in 10 s to the ping that goes every 20 s | `Unreachable`. Everything is listed again when the server is back |
 * | The server is restored from a backup with no outage | That is not noticed. Restart the controller, the agents and the gate |
 * | A watch is closed, reset or answered with a gateway's 5xx | It resumes silently. Seven cuts in a row, each within 0.5 s, are a failure |
 * | A gateway keeps back the head of an idle watch | After 2 s it counts as open, if `/version` answers. While no head comes, a cut leads to a list, at most every 2 minutes |
 * | One connection hangs for 5 s, and a second one works | Watches move to a new one |
 * | An HTTP/1.1 watch is silent for 75 s | It is renewed |
 * | A request is slow | It fails after 15 s without progress, or 60 s in all. Uploads get time for 256 kbit/s |
 * | A page of a list is slow | It may pass 60 s while it averages 128 kbit/s. If it is cut late, smaller pages are asked for |
 */

const defaultTimings: Timings = {
  connectTimeoutMs: 10_000,
  credentialsTimeoutMs: 120_000,
  requestTimeoutMs: 15_000,
  pingIntervalMs: 20_000,
  pingTimeoutMs: 10_000,
  watchTimeoutMs: 300_000,
};

export interface ClientOptions extends Pick<ConnectionOptions, 'clock' | 'mayWrite' | 'inTurn' | 'onRequest'> {
  readonly tlsContexts?: TlsContexts;
  readonly timings?: Partial<Timings>;
}

interface Page {
  readonly items: readonly unknown[];
  readonly resourceVersion: string;
  readonly next?: string;
}

/** The API server's own limit on a request. */
const requestLimitMs = 60_000;
/** 128 kbit/s. A page may outlast the limit for as long as it averages this. */
const minPageBytesPerSecond = 16 * 1024;

/** How often to ask for one page of a list while the server is too busy. */
const maxPageAttempts = 10;

const pageSchema = z.object({
  metadata: z.object({ resourceVersion: z.string(), continue: z.string().optional() }),
  items: z.array(z.unknown()).nullable(),
});

interface Replacement {
  readonly metadata: { readonly name: string; readonly resourceVersion: string; [field: string]: unknown };
}

export interface Applied {
  readonly metadata: { readonly name: string };
  readonly [field: string]: unknown;
}

/** The verbs of one API server. Each call is one attempt with a deadline, and fails only with an `ApiError`. */
export class KubeClient {
  readonly #endpoint: Endpoint;
  readonly #clock: Clock;
  readonly #timings: Timings;
  readonly #connection: Connection;

  constructor(endpoint: Endpoint, options: ClientOptions) {
    const { clock, tlsContexts = new TlsContexts(), timings, mayWrite, inTurn, onRequest } = options;
    this.#endpoint = endpoint;
    this.#clock = clock;
    this.#timings = timings === undefined ? defaultTimings : { ...defaultTimings, ...timings };
    this.#connection = new Connection({
      endpoint,
      clock,
      tlsContexts,
      timings: this.#timings,
      mayWrite,
      inTurn,
      onRequest,
    });
  }

  /** The server's address, for messages. */
  get server(): string {
    return this.#endpoint.server.href.replace(/\/$/, '');
  }

  async get<T>(from: Collection<T>, name: string, signal?: AbortSignal): Promise<T | undefined> {
    return from.resource.decode(await this.#json(readRequest(apiPathOf(from, name)), signal));
  }

  async create<T>(into: Collection<T>, object: object, signal?: AbortSignal): Promise<T | undefined> {
    return into.resource.decode(await this.#json(writeRequest('POST', apiPathOf(into), object), signal));
  }

  /** The object's resourceVersion makes this a conflict if someone else wrote since it was read. */
  async replace<T>(into: Collection<T>, object: Replacement, signal?: AbortSignal): Promise<T | undefined> {
    return into.resource.decode(
      await this.#json(writeRequest('PUT', apiPathOf(into, object.metadata.name), object), signal),
    );
  }

  /** As `replace`, for the status alone. */
  async replaceStatus<T>(into: Collection<T>, object: Replacement): Promise<T | undefined> {
    const path = `${apiPathOf(into, object.metadata.name)}/status`;
    return into.resource.decode(await this.#json(writeRequest('PUT', path, object), undefined));
  }

  /** A JSON merge patch, in which `null` removes a field. A `uid` or `resourceVersion` in it is a precondition. */
  async patch<T>(
    into: Collection<T>,
    { name, subresource }: { readonly name: string; readonly subresource?: 'status' },
    patch: object,
    signal?: AbortSignal,
  ): Promise<T | undefined> {
    const path = apiPathOf(into, name) + (subresource === undefined ? '' : `/${subresource}`);
    return into.resource.decode(await this.#json(writeRequest('PATCH', path, patch), signal));
  }

  /** Server-side apply, forced. Unlike `create` it names the object, so RBAC can grant it by `resourceNames`. */
  async apply<T>(into: Collection<T>, object: Applied): Promise<T | undefined> {
    const request = writeRequest(
      'PATCH',
      `${apiPathOf(into, object.metadata.name)}?fieldManager=tunebridge&force=true`,
      object,
    );
    const headers = { ...request.headers, 'content-type': 'application/apply-patch+yaml' };
    return into.resource.decode(await this.#json({ ...request, headers }, undefined));
  }

  /** Deletes exactly the version that was seen, and is a conflict otherwise. */
  async delete(
    from: Collection<unknown>,
    { name, uid, resourceVersion }: { readonly name: string; readonly uid: string; readonly resourceVersion: string },
    signal?: AbortSignal,
  ): Promise<void> {
    await this.#json(
      writeRequest('DELETE', apiPathOf(from, name), { preconditions: { uid, resourceVersion } }),
      signal,
    );
  }

  /** A later page that is throttled is asked for again. To start over would cost a busy server all the pages before it. */
  async page(of: Collection<unknown>, limit: number, next?: string, signal?: AbortSignal): Promise<Page> {
    const path = apiQueryOf(of, { limit: String(limit), ...(next === undefined ? {} : { continue: next }) });
    const as = of.resource.metadataOnly ? 'PartialObjectMetadataList' : undefined;
    for (let attempt = 1; ; attempt++) {
      try {
        const { metadata, items } = parseReply(
          pageSchema,
          await this.#json(readRequest(path, as), signal, minPageBytesPerSecond),
        );
        return { items: items ?? [], resourceVersion: metadata.resourceVersion, next: metadata.continue || undefined };
      } catch (error) {
        const { kind, retryAfterMs = 0 } = asApiError(error);
        if (kind !== 'throttled' || next === undefined || attempt === maxPageAttempts) throw error;
        await sleep(this.#clock, retryAfterMs, signal);
      }
    }
  }

  /**
   * Resolves when the server ends the watch in good order, and fails with a `Cut` if something on the way ended it.
   * Whatever a handler throws ends it too.
   */
  async watch(
    of: Collection<unknown>,
    resourceVersion: string,
    handlers: WatchHandlers,
    signal: AbortSignal,
  ): Promise<void> {
    if (this.#connection.mustWait) await this.#connection.turn();
    const { watchTimeoutMs, requestTimeoutMs } = this.#timings;
    const seconds = Math.ceil((watchTimeoutMs * (1 + Math.random())) / 1000);
    const query = { watch: '1', allowWatchBookmarks: 'true', resourceVersion, timeoutSeconds: `${seconds}` };
    const request = readRequest(apiQueryOf(of, query), of.resource.metadataOnly ? 'PartialObjectMetadata' : undefined);
    const watch = new Watch({
      connection: this.#connection,
      deadline: this.#deadline(),
      signal,
      handlers,
      limitMs: seconds * 1000 + requestTimeoutMs,
      isAnswering: this.#isAnswering,
    });
    return watch.run(request, this.#clock);
  }

  /** Whether a new connection gets any HTTP answer in that time, be it a refusal or a gateway's. It never rejects. */
  async answersAfresh(timeoutMs: number, signal: AbortSignal): Promise<boolean> {
    const connection = this.#connection.another();
    const deadline = new Deadline(this.#clock, { quietMs: timeoutMs, limitMs: timeoutMs });
    const exchange = { connection, deadline, signal, readerFor: () => new TextReader(maxReplyBytes) };
    try {
      await Exchange.run(readRequest('/version'), exchange);
      return true;
    } catch {
      return deadline.hasHeard;
    } finally {
      connection.close();
    }
  }

  /** Classifies the Status that a watch sent as an event. */
  refusalIn(status: unknown): ApiError {
    return refusal(status, {}, (text) => this.#connection.redact(text));
  }

  /** Ends every request and watch at once. */
  close(): void {
    this.#connection.close();
  }

  readonly #isAnswering = (signal: AbortSignal): Promise<boolean> =>
    this.#json(readRequest('/version'), signal).then(
      () => true,
      (error: ApiError) => error.kind !== 'cancelled' && !isPathFailure(error),
    );

  #deadline(minBytesPerSecond?: number): Deadline {
    const quietMs = this.#timings.requestTimeoutMs;
    return new Deadline(this.#clock, {
      quietMs,
      limitMs: requestLimitMs,
      minBytesPerSecond,
      behind: this.#connection.traffic,
    });
  }

  async #json(request: WireRequest, signal: AbortSignal | undefined, minBytesPerSecond?: number): Promise<unknown> {
    if (this.#connection.mustWait) await this.#connection.turn();
    const deadline = this.#deadline(minBytesPerSecond);
    const exchange = { connection: this.#connection, deadline, signal, readerFor: () => new TextReader(maxReplyBytes) };
    return Exchange.run({ ...request, mayCompress: true }, exchange).then(parseJson, (error: ApiError) => {
      throw error.kind === 'unreachable' && deadline.isSlow ? new Cut(error.message) : error;
    });
  }
}
